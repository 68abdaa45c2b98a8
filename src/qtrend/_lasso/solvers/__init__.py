"""The simplex method on a design matrix."""
