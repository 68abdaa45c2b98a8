"""Baselines under peaks."""
