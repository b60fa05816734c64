"""The graph network: its inputs, its definition and its training. All torch is here."""
