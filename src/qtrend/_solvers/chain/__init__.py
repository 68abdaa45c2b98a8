"""Trends: piecewise polynomials along sorted positions."""
