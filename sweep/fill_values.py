"""Tiny trends with fill values, row by row against rational arithmetic."""

from extremes import assert_exact_on_every_row, draw_filled


def check(rng):
    assert_exact_on_every_row(draw_filled(rng))
