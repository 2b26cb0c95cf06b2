"""From the bytes of a saved table to cleaned cells and values."""
