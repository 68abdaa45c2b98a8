"""Dyadic partitions."""
