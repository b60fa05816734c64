"""Confounds, leaks and robustness: what could explain a result away."""
