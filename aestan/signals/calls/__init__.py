"""From posterior draws to signals."""
