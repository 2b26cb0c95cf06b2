"""Every product against the rest, for every event."""
