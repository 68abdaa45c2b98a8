"""The paper's comparison methods."""
