"""A trial's subjects and adverse events, and their readers."""
