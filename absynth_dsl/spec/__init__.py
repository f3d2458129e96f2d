"""The scene language: YAML in, a typed and checked `Spec` out."""
