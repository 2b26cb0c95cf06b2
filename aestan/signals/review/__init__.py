"""One product and one event: the cases, and how far their excess holds up."""
