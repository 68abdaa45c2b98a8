"""Regression on a design matrix."""
