"""Quantile regression within any convex set."""
