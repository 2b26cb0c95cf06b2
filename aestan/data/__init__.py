"""Readers and the objects they return. Nothing here knows a model."""
