"""Tiny trends at the limits of double precision, against rational arithmetic."""

from extremes import assert_exact, draw


def check(rng):
    assert_exact(*draw(rng))
