"""The graph network as an analysis: its plan, training, scores and saved model."""
