"""The built-in plugins. They use the same API and entry points as anyone else's."""
