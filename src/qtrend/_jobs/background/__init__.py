"""Uneven light under the spots of an image."""
