"""Smoothing on a grid with holes, and interpolation from it, one axis at a time."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import cholesky_banded
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from qtrend._core.arrays import Floats
from qtrend._core.compiled import kernel

_STEPS = 25
"""Of conjugate gradients. Each round goes on from the last, so none need finish."""


class Smoother:
    """Whittaker's smoother of third differences, along each axis in turn."""

    def __init__(self, shape: tuple[int, ...], bandwidth: float) -> None:
        self._factors = [_factor(size, bandwidth) for size in shape]
        # The trace along an axis, to within a few per cent.
        self.freedom = float(np.prod([min(n / (3.0 * bandwidth) + 1.6, n) for n in shape]))

    def __call__(self, values: Floats) -> Floats:
        for factor in reversed(self._factors):
            values = _solve_down(factor, values.T.copy())
        return values

    def weighted(self, values: Floats, weights: Floats, start: Floats) -> Floats:
        """With `weights` from 0 to 1: the surface that is the smooth of its own blend with them."""
        holes, shape = np.sqrt(1.0 - weights), values.shape
        first = self(start + weights * (values - start))

        def unexplained(flat: Any) -> Any:
            return flat - (holes * self(holes * flat.reshape(shape))).ravel()

        operator = LinearOperator((values.size, values.size), unexplained, dtype=np.float64)
        wanted = (holes * (first - start)).ravel()
        change = cg(operator, wanted, atol=1e-3 * float(np.linalg.norm(wanted)), maxiter=_STEPS)[0]
        return first + self(holes * change.reshape(shape))


@kernel
def _solve_down(factor: Floats, values: Floats) -> Floats:
    """`cho_solve_banded` in place, a row at a time. LAPACK goes by columns, ten times as slowly."""
    size = len(values)
    for turn in range(2 * size):
        i, way = (turn, -1) if turn < size else (2 * size - 1 - turn, 1)
        row = values[i]
        for k in range(1, min(i if way < 0 else size - 1 - i, 3) + 1):
            other, entry = values[i + way * k], factor[k, min(i, i + way * k)]
            for j in range(len(row)):
                row[j] -= entry * other[j]
        scale = 1.0 / factor[0, i]
        for j in range(len(row)):
            row[j] *= scale
    return values


@lru_cache(64)
def _factor(size: int, bandwidth: float) -> Floats:
    band, signs = np.zeros((4, size)), (-1.0, 3.0, -3.0, 1.0)
    for a in range(4 if size > 3 else 0):
        for b in range(a, 4):
            band[b - a, a : size - 3 + a] += bandwidth**6 * signs[a] * signs[b]
    band[0] += 1.0
    return np.ascontiguousarray(cholesky_banded(band, lower=True))


def interpolator(positions: Floats, size: int) -> Any:
    """The matrix of cubic interpolation from the nodes 0 … size-1."""
    taps = min(size, 4)
    first = np.clip(np.floor(positions).astype(np.int64) - 1, 0, size - taps)
    weights = np.ones((len(positions), taps))
    for a in range(taps):
        for b in set(range(taps)) - {a}:
            weights[:, a] *= (positions - first - b) / (a - b)
    columns, starts = first[:, None] + np.arange(taps), taps * np.arange(len(positions) + 1)
    return csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(positions), size))
