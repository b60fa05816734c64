"""Splits, metrics and the result."""
