"""Every product's effect on every event, given the other products in each report."""
