"""Spontaneous reports in memory, and choosing among them."""
