"""The penalised trend in rational arithmetic, for tiny inputs on which HiGHS's tolerances fail."""

import math
from fractions import Fraction

import numpy as np


def penalty_rows(sites, order):
    rows = np.eye(len(sites), dtype=int).astype(object) * Fraction(1)
    for k in range(1, order):
        rows = (rows[1:] - rows[:-1]) / (sites[k:] - sites[:-k])[:, None]
    return math.factorial(order - 1) * (rows[1:] - rows[:-1])


def rationals(values):
    return np.array([Fraction(float(each)) for each in values], dtype=object)


def optimum(y, x, weights, tau, order, lam):
    return solve(y, x, weights, tau, order, lam)[0]


def solve(y, x, weights, tau, order, lam):
    """The least Σ max(lo·e, hi·e) over e = b - Aθ, and Aθ, by the simplex method (Bland's rule)."""
    sites, first, site = np.unique(x, return_index=True, return_inverse=True)
    y, weights, tau, lam = rationals(y), rationals(weights), Fraction(tau), Fraction(lam)
    penalty = penalty_rows(rationals(sites), order)
    matrix = np.vstack([np.eye(len(sites), dtype=int).astype(object)[site], penalty])
    jumps = np.full(len(penalty), lam, dtype=object)
    hi, lo = np.r_[tau * weights, jumps], np.r_[(tau - 1) * weights, -jumps]

    # The curve begins through one row at each site. Every other residual is then table @ (1, held).
    held = list(first)
    rest = [k for k in range(len(matrix)) if k not in held]
    targets = np.r_[y, 0 * jumps]
    table = np.c_[(targets - matrix @ y[first])[rest], matrix[rest]] * Fraction(1)
    side = {k: 1 if value >= 0 else -1 for k, value in zip(rest, table[:, 0], strict=True)}
    while True:
        slopes = np.array([hi[k] if side[k] > 0 else lo[k] for k in rest], dtype=object)
        value, *pulls = slopes @ table if rest else [0] * (len(held) + 1)
        descents = [
            (k, column, sign)
            for column, (k, pull) in enumerate(zip(held, pulls, strict=True), 1)
            for sign, own in ((1, hi[k]), (-1, lo[k]))
            if sign * (pull + own) < 0
        ]
        if not descents:
            residuals = dict(zip(rest, table[:, 0], strict=True))
            return value, np.array([float(each - residuals.get(k, 0)) for k, each in enumerate(y)])
        entering, column, sign = min(descents)
        _, leaving, row = min(
            (abs(table[row, 0] / table[row, column]), k, row)
            for row, k in enumerate(rest)
            if side[k] * sign * table[row, column] < 0
        )
        solved = -table[row] / table[row, column]
        solved[column] = 1 / table[row, column]
        factors = table[:, column].copy()
        table[:, column] = 0
        table += factors[:, None] * solved
        table[row], rest[row], held[column - 1], side[entering] = solved, entering, leaving, sign
