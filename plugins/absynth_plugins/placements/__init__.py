"""The built-in camera placements."""
