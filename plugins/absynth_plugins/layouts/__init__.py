"""The built-in layouts, and the physics of `drop`."""
