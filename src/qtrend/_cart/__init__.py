"""Quantile dyadic CART."""
