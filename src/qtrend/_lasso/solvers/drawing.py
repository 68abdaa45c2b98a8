"""The rows of a round: all those close to the plane, and ever fewer of those further off."""

from typing import Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.compiled import bare_kernel, inlined

_THINNING = 0.4
"""The chance of the first row that is not close. It then falls as one over the rank."""
_SHIFT = 49
"""Distances are ranked by their exponent and three more bits, which takes no sort."""


def draw_rows(
    residuals: Floats, leverage: Floats, weight: Floats, close: int, tie: float
) -> Floats:
    """How many rows each one stands for, or 0. Within `tie` of the plane, a row is on it."""
    stretch, bins = np.empty(len(residuals)), np.zeros((2, 2 ** (64 - _SHIFT)))
    _draw(residuals, leverage, weight, close, tie, bins, stretch)
    return stretch


@inlined
def _bin(distance: float) -> Any:
    return np.float64(distance).view(np.uint64) >> np.uint64(_SHIFT)


@bare_kernel
def _draw(
    residuals: Floats,
    leverage: Floats,
    weight: Floats,
    close: int,
    tie: float,
    bins: Floats,
    stretch: Floats,
) -> None:
    """Systematic sampling in order of distance, with more chance for rows that can pull hard."""
    ranks, sums, total, tied = bins[0], bins[1], 0.0, 0
    for i in range(len(residuals)):
        stretch[i], pull = abs(residuals[i]) / leverage[i], weight[i] * leverage[i] ** 2
        ranks[_bin(stretch[i])] += 1.0
        sums[_bin(stretch[i])] += pull
        total, tied = total + pull, tied + (stretch[i] < tie)
    # A crowd of rows on the plane must not hide the nearest of those off it.
    tied = tied if 2 * tied > close else 0
    unit, rank, drawn = _THINNING * close * len(residuals) / total, 0.0, 0.0
    for k in range(len(ranks)):
        count, pull = ranks[k], sums[k]
        ranks[k], sums[k] = rank - (tied if rank >= tied else 0), drawn
        if count:
            rank, drawn = rank + count, (drawn + unit * pull / (ranks[k] + 0.5 * count)) % 1.0
    for i in range(len(residuals)):
        k = _bin(stretch[i])
        ranks[k] += 1.0
        chance = unit * weight[i] * leverage[i] ** 2 / ranks[k]
        stretch[i] = 0.0
        if ranks[k] <= close or chance >= 1.0:
            stretch[i] = 1.0
        elif sums[k] + chance >= 1.0:
            stretch[i], sums[k] = 1.0 / chance, sums[k] + chance - 1.0
        else:
            sums[k] += chance
