"""One reader for each format. Each gives an `Assembly`, and raises whatever it meets in a damaged file."""
