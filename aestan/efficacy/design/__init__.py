"""Case-driven sequential designs, with exact error rates."""
