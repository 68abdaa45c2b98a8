"""Additive quantile models, and decompositions into a trend and seasons."""
