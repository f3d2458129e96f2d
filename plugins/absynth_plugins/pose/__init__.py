"""The built-in pose estimators."""
