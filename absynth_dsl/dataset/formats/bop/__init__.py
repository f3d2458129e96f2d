"""BOP's scenes, with poses and depth."""
