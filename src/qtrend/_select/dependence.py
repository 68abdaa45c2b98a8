"""Statistics of the dependence between neighbouring residuals."""

import math

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.compiled import kernel, signed, vector_kernel


@vector_kernel
def _lagged_sum(values: Floats, lag: int) -> float:
    later, total = values[lag:], 0.0
    for i in range(len(later)):
        total += values[i] * later[i]
    return total


def autocorrelation(centred: Floats) -> float:
    """At lag 1; 0 for a constant sequence."""
    return _lagged_sum(centred, 1) / (_lagged_sum(centred, 0) or 1.0)


@vector_kernel
def centred_signs(y: Floats, fitted: Floats, share: Floats, pulls: Floats) -> float:
    """Fill `pulls` with each row's share of the residuals' centred signs; return their variance."""
    mean = variance = 0.0
    for i in range(len(y)):
        pulls[i] = (y[i] > fitted[i]) - (y[i] < fitted[i])
        mean += share[i] * pulls[i]
    for i in range(len(y)):
        variance += share[i] * (pulls[i] - mean) * (pulls[i] - mean)
        pulls[i] = share[i] * (pulls[i] - mean)
    return variance


@kernel
def long_run_sum_of_squares(centred: Floats) -> float:
    """The variance of the sum: autocovariances added up while they last (after Geyer).

    Where they outlast a few lags, neighbours are added in pairs, in place, and the sum restarts.
    That keeps the work linear for any correlation length.
    """
    while True:
        count, lag = len(centred), signed(0)
        variance = total = _lagged_sum(centred, lag)
        while lag < 16 and lag + 1 < count // 4:
            pair = _lagged_sum(centred, lag + 1) + _lagged_sum(centred, lag + 2)
            if pair <= variance * math.sqrt(2.0 / count):
                return total
            total, lag = total + 2.0 * pair, lag + 2
        if count < 128:
            return total
        for i in range(count // 2):
            centred[i] = centred[2 * i] + centred[2 * i + 1]
        centred = centred[: count // 2]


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
