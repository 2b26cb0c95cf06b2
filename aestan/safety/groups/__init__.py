"""Groups of events, in the whole trial and in subgroups of its subjects."""
