"""Readers of spontaneous reports: the agencies' downloads, and tables."""
