"""Which rows are near enough to the fit to change sides. The others only pull with a fixed force."""

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import kernel

_SPARE_ROWS = 3.0
"""For each piece, beyond its share: enough to pin its polynomial."""


def quotas(counts: Floats, terms: int, reach: float) -> Floats:
    """A refit moves a piece past about the root of its number of rows, and every term adds to it."""
    return np.minimum(reach * np.sqrt(terms * counts) + _SPARE_ROWS, counts)


def near_rows(distances: Floats, pieces: Ints, quota: Floats) -> Flags:
    """The nearest rows of every piece, so that noisy and sparse regions get their share."""
    return _fill(np.argsort(distances), pieces, quota.copy())


@kernel
def _fill(rising: Ints, pieces: Ints, quota: Floats) -> Flags:
    is_near = np.zeros(len(rising), np.bool_)
    left = np.count_nonzero(quota > 0.0)
    for i in rising:
        for piece in pieces[i]:
            if quota[piece] > 0.0:
                is_near[i] = True
                quota[piece] -= 1.0
                left -= quota[piece] <= 0.0
        if not left:
            break
    return is_near


@kernel
def add_far_rows(
    columns: Ints,
    values: Floats,
    residuals: Floats,
    weight: Floats,
    duals: Floats,
    pull: Floats,
    mass: Floats,
    room: Floats,
) -> None:
    """For each coefficient: the rows' force, their weight, and the distance to the nearest."""
    for i in range(len(residuals)):
        for e in range(columns.shape[1]):
            column = columns[i, e]
            pull[column] += values[i, e] * duals[i]
            mass[column] += values[i, e] * weight[i]
            room[column] = min(room[column], abs(residuals[i]))
