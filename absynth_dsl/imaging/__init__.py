"""Images: reading and writing them, colour, masks, crops and drawing on them."""
