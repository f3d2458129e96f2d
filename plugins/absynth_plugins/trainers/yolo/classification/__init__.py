"""Classifiers, of whole images and of crops."""
