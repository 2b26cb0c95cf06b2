"""Which terms are in excess."""
