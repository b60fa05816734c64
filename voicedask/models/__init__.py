"""Models of a feature table, their tuning, and their saved form."""
