"""The exact solver of additive models, and its certificate."""
