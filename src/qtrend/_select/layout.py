"""How the rows lie along x, which says what their noise can have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats, sum_by
from qtrend._core.problem import Problem, Rows

_FEWEST_TICKS = 30
"""Fewer evenly spaced positions are the levels of a factor sooner than the ticks of a clock."""
_REGULAR, _MONTHS = 0.75, 0.12
"""The share of a clock's steps that are equal, and a tolerance that lets months count as equal."""
_MOST_APART = 1.5
"""The variance from tick to tick over that within one. Even a random walk reaches only 1."""
_STEADY = 3.0
"""Between the busiest tenth of the sites and the quietest. Poisson counts of 8 are within it."""


class Curve:
    """A problem whose sites lie along a line."""

    x: Floats
    order: int

    @abstractmethod
    def with_order(self, order: int) -> Problem[Any]: ...


def is_grouped(rows: Rows) -> bool:
    """Whether most rows share their position with another."""
    if rows.site[-1] + 1 == len(rows.y):
        return False
    return bool(2 * np.count_nonzero(np.bincount(rows.site) == 1) <= len(rows.y))


def is_clock(x: Floats, rows: Rows) -> bool:
    """Whether grouped rows could be a series whose times were rounded to `x`.

    They could not if neighbouring sites differ by more than the rows at one site do: each site is
    then a group with a level of its own.
    """
    steps = np.diff(x)
    if len(x) < _FEWEST_TICKS:
        return False
    if np.isclose(steps, np.median(steps), rtol=_MONTHS, atol=0.0).mean() < _REGULAR:
        return False
    low, high = np.quantile(rows.y, [0.02, 0.98])
    y = (rows.y.clip(low, high) - low) / (high - low or 1.0)
    counts = np.bincount(rows.site)
    means = sum_by(rows.site, y) / counts
    within = np.square(y - means[rows.site]).sum() / (len(y) - len(x))
    return bool(np.square(np.diff(means, 2)).mean() / 6.0 <= _MOST_APART * within)


def is_steady(rows: Rows) -> bool:
    """Whether the sites weigh about the same."""
    if rows.site[-1] + 1 == len(rows.y):
        return bool(rows.weight.max() <= _STEADY * rows.weight.min())
    light, heavy = np.quantile(sum_by(rows.site, rows.weight), [0.1, 0.9])
    return bool(heavy <= _STEADY * light)
