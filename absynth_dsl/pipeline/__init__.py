"""The stages of a run, each redone only when what it was made from has changed."""
