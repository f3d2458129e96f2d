"""The command that trains the `geometric` style's network."""
