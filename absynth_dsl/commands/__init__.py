"""The commands that are no stage of a run and need no model."""
