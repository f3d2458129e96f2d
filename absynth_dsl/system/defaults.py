"""Defaults that the command line shows without loading anything."""

MIN_SCORE = 0.5
"""The least confidence of a detection that is shown."""
MOST_FRAMES = 300
"""How many different frames or unlabelled pictures are labelled, at most."""
