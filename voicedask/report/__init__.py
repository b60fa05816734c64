"""The report: figures, tables and sentences drawn from a result. It computes no statistics."""
