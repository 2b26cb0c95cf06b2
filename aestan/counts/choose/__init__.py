"""Choices made on the data: terms, merged levels, the formula for zeros, and families."""
