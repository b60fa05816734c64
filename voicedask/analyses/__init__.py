"""The questions that a study asks. Each analysis returns a Result."""
