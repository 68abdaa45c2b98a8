"""Minimum cuts at order 1, and the interior-point method above it."""
