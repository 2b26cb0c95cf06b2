"""Reports counted by stratum, for a target and a comparator."""
