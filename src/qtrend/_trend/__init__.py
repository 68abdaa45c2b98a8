"""Quantile trend filtering along one axis."""
