"""A trained model: prediction and scores."""

MIN_SCORE = 0.5
"""The least score of a detection that is shown, unless the user says otherwise."""
