"""Each event's data reduced to a likelihood of its log ROR."""
