"""Descriptive tables, which need no model."""
