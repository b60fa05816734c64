"""The anxiety paper's screener: which models to fit, the nested protocol, and its worth in use."""
