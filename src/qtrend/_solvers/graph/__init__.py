"""Lattices and graphs."""
