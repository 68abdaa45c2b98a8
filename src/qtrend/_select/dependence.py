"""Statistics of the dependence between neighbouring residuals."""

import math

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.compiled import kernel, vector_kernel


@vector_kernel
def _lagged_sum(values: Floats, lag: int) -> float:
    later, total = values[lag:], 0.0
    for i in range(len(later)):
        total += values[i] * later[i]
    return total


def autocorrelation(centred: Floats) -> float:
    """At lag 1; 0 for a constant sequence."""
    return _lagged_sum(centred, 1) / (_lagged_sum(centred, 0) or 1.0)


def long_run_sum_of_squares(centred: Floats) -> float:
    """The variance of the sum: autocovariances added up while they last (after Geyer).

    Where they outlast a few lags, neighbours are added in pairs and the sum restarts, which keeps
    the work linear for any correlation length.
    """
    while True:
        variance = total = _lagged_sum(centred, 0)
        for lag in range(1, min(17, len(centred) // 4), 2):
            pair = _lagged_sum(centred, lag) + _lagged_sum(centred, lag + 1)
            if pair <= variance * math.sqrt(2.0 / len(centred)):
                return total
            total += 2.0 * pair
        if len(centred) < 128:
            return total
        centred = centred[:-1:2] + centred[1::2]


@vector_kernel
def recurrence(centred: Floats, longest: int) -> tuple[float, float]:
    """The highest autocorrelation after the first negative one, and its standard error (Bartlett).

    A cycle brings the autocorrelation back. That of noise only dies away.
    """
    variance, squares, highest, has_turned = _lagged_sum(centred, 0), 1.0, 0.0, False
    for lag in range(1, longest + 1 if variance > 0.0 else 0):
        correlation = _lagged_sum(centred, lag) / variance
        has_turned = has_turned or correlation < 0.0
        if has_turned:
            highest = max(highest, correlation)
        else:
            squares += 2.0 * correlation**2
    return highest, math.sqrt(squares / len(centred))


@kernel
def agreeing_pairs(residuals: Floats, far: float) -> int:
    """Neighbours that are both beyond `far`: those on one side, less those on opposite sides."""
    total, before = 0, 0
    for residual in residuals:
        side = int(residual > far) - int(residual < -far)
        total, before = total + side * before, side
    return total


@kernel
def log_innovations(residuals: Floats, memory: float, floor: float) -> float:
    """Σ log(1 + |eᵢ - memory·eᵢ₋₁| / floor): a heavy-tailed log-likelihood of an AR(1) model."""
    total, product = 0.0, 1.0
    for i in range(1, len(residuals)):
        innovation = abs(residuals[i] - memory * residuals[np.uint64(i - 1)])
        product *= 1.0 + min(innovation / floor, 1e100)
        if product > 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)
