"""Trends that no oracle can follow: each must be certified, feasible and consistent."""

from extremes import assert_sound, draw_wild


def check(rng):
    assert_sound(*draw_wild(rng))
