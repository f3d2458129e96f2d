"""Stored frames and their labels, the class map, and the exports."""
