"""Meshes, generated shapes and coordinate conventions."""
