"""The tables of a clinical paper."""
