"""Thin layers on the estimators."""
