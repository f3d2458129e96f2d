"""The `cascade` model: a small network proposes boxes, and DINOv2 names, rejects and refines a crop of each."""
