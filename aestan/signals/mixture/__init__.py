"""The prior that the curves share, and its posterior."""
