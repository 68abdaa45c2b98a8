"""Penalised cubic splines on unit knots (Eilers and Marx), by weighted least squares.

A symmetric band is stored by rows: `band[j, k]` is the entry at (j, j + k).
"""

import math

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, kernel

PAD = 3
"""Spare coefficients at the end, so that no loop has a short last turn."""


@kernel
def basis(positions: Floats, last: int) -> tuple[Ints, Floats]:
    """Each position's knot interval, from 0 to `last`, and the values of its four B-splines."""
    first, values = np.empty(len(positions), np.int64), np.empty((len(positions), 4))
    for i in range(len(positions)):
        first[i] = min(max(int(positions[i]), 0), last)
        t = positions[i] - first[i]
        s = 1.0 - t
        values[i, 0], values[i, 3] = s * s * s / 6.0, t * t * t / 6.0
        values[i, 1] = 2.0 / 3.0 - t * t * (1.0 - t / 2.0)
        values[i, 2] = 2.0 / 3.0 - s * s * (1.0 - s / 2.0)
    return first, values


@kernel
def evaluate(first: Ints, values: Floats, coefficients: Floats) -> Floats:
    curve = np.empty(len(first))
    for i in range(len(first)):
        total = 0.0
        for k in range(4):
            total += values[i, k] * coefficients[at(first[i] + k)]
        curve[i] = total
    return curve


def curve_at(positions: Floats, coefficients: Floats) -> Floats:
    return evaluate(*basis(positions, len(coefficients) - 4 - PAD), coefficients)


@kernel
def normal_equations(first: Ints, values: Floats, y: Floats, weights: Floats) -> Floats:
    """The band of B'WB, with B'Wy as a fifth column."""
    system = np.zeros((first[-1] + 4 + PAD, 5))
    for i in range(len(first)):
        if weights[i] > 0.0:
            for j in range(4):
                share, row = weights[i] * values[i, j], at(first[i] + j)
                system[row, 4] += share * y[i]
                for k in range(4 - j):
                    system[row, k] += share * values[i, j + k]
    return system


@kernel
def solve(
    system: Floats, prices: Floats, tension: Floats, start: Floats
) -> tuple[Floats, Floats, float]:
    """The step from `start` that best fits its residuals, whose normal equations are `system`.

    Each squared third difference costs its price, and each second difference `tension` times that.
    Also returns the LDL' factors, and -2 log marginal likelihood up to a constant.
    """
    size = len(system) - PAD
    band, step, score = system.copy(), np.zeros(len(system)), 0.0
    for j in range(size - 2):
        for signs, price in (
            ((-1.0, 3.0, -3.0, 1.0), prices[j] if j < size - 3 else 0.0),
            ((1.0, -2.0, 1.0, 0.0), prices[j] * tension[j]),
        ):
            bend = 0.0
            for a in range(4):
                bend += signs[a] * start[j + a]
            score += price * bend * bend
            for a in range(4):
                band[j + a, 4] -= price * signs[a] * bend
                for k in range(4 - a):
                    band[j + a, k] += price * signs[a] * signs[a + k]
    product = 1.0
    for j in range(size):
        # A pivot that rounding has emptied belongs to a direction that no row determines.
        pivot = max(band[j, 0], 1e-14 * prices[j])
        inverse = 1.0 / pivot
        for a in range(1, 4):
            factor = band[j, a] * inverse
            band[j + a, 4] -= factor * band[j, 4]
            for k in range(4 - a):
                band[j + a, k] -= factor * band[j, a + k]
            band[j, a] = factor
        band[j, 0] = inverse
        score -= band[j, 4] ** 2 * inverse
        product *= pivot / prices[j] if j >= 3 else pivot
        if j % 8 == 0 or j == size - 1:
            score, product = score + math.log(product), 1.0
    for j in range(size - 1, -1, -1):
        step[j] = band[j, 4] * band[j, 0]
        for a in range(1, 4):
            step[j] -= band[j, a] * step[j + a]
    return step, band, score


@kernel
def variances(factors: Floats) -> Floats:
    """About the curve's posterior variance in each knot interval, by Takahashi's recurrence."""
    inverse = np.zeros((len(factors), 4))
    for j in range(len(factors) - PAD - 1, -1, -1):
        for k in range(3, -1, -1):
            total = factors[j, 0] if k == 0 else 0.0
            for a in range(1, 4):
                total -= factors[j, a] * inverse[j + min(a, k), abs(a - k)]
            inverse[j, k] = total
    means = np.zeros(len(factors))
    for j in range(len(factors) - 2):
        means[j] = max(inverse[j + 1, 0] + inverse[j + 2, 0], 0.0) / 2.0
    return means
