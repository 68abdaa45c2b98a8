"""Which rows are near enough to the fit to change sides. The others pull with a fixed force."""

from collections.abc import Sequence

import numpy as np

from qtrend._additive.solvers.sites import Indices
from qtrend._core.arrays import Flags, Floats
from qtrend._core.compiled import kernel

_INNER, _OUTER = 56, 23
"""Shells on either side of the median distance, four to each doubling."""
_SPARE_ROWS = 3.0
"""For each piece, beyond its share: enough to pin its polynomial."""


def quotas(counts: Floats, terms: int, reach: float) -> Floats:
    """A refit moves a piece past about the root of its number of rows, and each term adds to it."""
    return np.minimum(reach * np.sqrt(terms * counts) + _SPARE_ROWS, counts)


def near_rows(distances: Floats, pieces: Sequence[Indices], quotas: Sequence[Floats]) -> Flags:
    """The nearest rows of every piece, so that noisy and sparse regions get their share."""
    # The exponent and two more bits sort the rows well enough, by counting.
    shells = distances.view(np.int64) >> 50
    shells = (
        np.clip(shells - int(np.median(shells[:: len(shells) // 255 + 1])), -_INNER, _OUTER)
        + _INNER
    )
    shells, is_near = shells.astype(np.uint8), np.zeros(len(distances), np.bool_)
    for own, quota in zip(pieces, quotas, strict=True):
        _mark(shells, own, quota, is_near)
    return is_near


@kernel
def _mark(shells: Indices, pieces: Indices, quota: Floats, is_near: Flags) -> None:
    counts, outermost = (
        np.zeros((len(quota), _INNER + _OUTER + 1), np.uint32),
        np.zeros(len(quota), np.uint8),
    )
    for i in range(len(pieces)):
        counts[pieces[i], shells[i]] += 1
    for piece in range(len(quota)):
        shell, total = 0, counts[piece, 0]
        while total < quota[piece]:
            shell += 1
            total += counts[piece, shell]
        outermost[piece] = shell
    for i in range(len(pieces)):
        is_near[i] |= shells[i] <= outermost[pieces[i]]


@kernel
def sum_far_rows(
    count: int, pieces: Indices, offsets: Floats, distances: Floats, weight: Floats, duals: Floats
) -> Floats:
    """For each piece: three moments of the rows' force, their weight, and the least distance.

    A row that is not far has an infinite distance, and no weight or dual.
    """
    sums = np.zeros((count, 5))
    sums[:, 4] = np.inf
    for i in range(len(pieces)):
        piece, offset, dual = pieces[i], offsets[i], duals[i]
        sums[piece, 0] += dual
        sums[piece, 1] += dual * offset
        sums[piece, 2] += dual * offset * offset * 0.5
        sums[piece, 3] += weight[i]
        sums[piece, 4] = min(sums[piece, 4], distances[i])
    return sums
