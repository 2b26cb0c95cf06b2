"""Fitting one specification: by maximum likelihood, or by NUTS."""
