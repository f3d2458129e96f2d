"""A trained model: prediction and scores."""
