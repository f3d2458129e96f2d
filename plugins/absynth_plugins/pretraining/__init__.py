"""The command that pretrains the `cascade` model."""
