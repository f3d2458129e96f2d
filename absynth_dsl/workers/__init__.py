"""Worker processes, here or on Ray, and what they do for a scene."""
