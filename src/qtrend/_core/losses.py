"""Sums of the check loss."""

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import kernel, larger, vector_kernel


@vector_kernel
def check_loss(y: Floats, weight: Floats, tau: float, fitted: Floats) -> float:
    total = 0.0
    for i in range(len(y)):
        residual = y[i] - fitted[i]
        total += weight[i] * larger(tau * residual, (tau - 1.0) * residual)
    return total


@kernel
def excess_loss(y: Floats, weight: Floats, tau: float, fitted: Floats, other: Floats) -> float:
    """The loss of `fitted` less that of `other`, with no cancellation from outliers."""
    total = 0.0
    for i in range(len(y)):
        clipped = min(max(y[i], min(fitted[i], other[i])), max(fitted[i], other[i]))
        mine, theirs = clipped - fitted[i], clipped - other[i]
        change = max(tau * mine, (tau - 1.0) * mine) - max(tau * theirs, (tau - 1.0) * theirs)
        total += weight[i] * change
    return total


@kernel
def snap(site: Ints, y: Floats, weight: Floats, curve: Floats, rounding: Floats) -> float:
    """Put the curve on the rows that it misses only by `rounding`: one, or one for each site.

    Returns the most that this can add to the loss.
    """
    rise = moved = mass = 0.0
    for i in range(len(y)):
        here = np.uint64(site[i])
        mass += weight[i]
        if abs(y[i] - curve[here]) <= rounding[min(here, np.uint64(len(rounding) - 1))]:
            moved += abs(y[i] - curve[here])
            curve[here] = y[i]
        if i + 1 == len(y) or site[i + 1] != site[i]:
            rise, moved, mass = rise + moved * mass, 0.0, 0.0
    return rise
