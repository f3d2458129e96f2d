"""A trained model: inference and evaluation."""
