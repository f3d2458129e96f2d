"""The command that pretrains the `cascade` model, and what it shares with that of the `geometric` style."""
