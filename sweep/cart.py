"""Dyadic CART on tiny hard arrays, against exact fractions."""

import numpy as np
from oracle_cart import Oracle

import qtrend as qt


def check(rng):
    dimensions = rng.integers(1, 5)
    shape = tuple(rng.integers(1, [40, 8, 4, 3][dimensions - 1] + 1, dimensions))
    scale = 10.0 ** rng.choice([-40, -6, 0, 0, 6, 40])
    y = rng.standard_cauchy(shape) + 4 * (np.indices(shape).sum(0) > 3)
    y = y.round() if rng.random() < 0.4 else y
    y[rng.random(shape) < rng.choice([0, 0.1])] = rng.choice([-1e15, 1e30])
    y = scale * (y + rng.choice([0, 0, 1e9]))
    weights = [
        np.ones(shape),
        rng.integers(0, 4, shape) * 1.0,
        10.0 ** rng.uniform(-8, 8, shape),
        np.full(shape, 1e-9),
    ][rng.integers(4)]
    y[rng.random(shape) < rng.choice([0, 0.2, 0.8])] = np.nan
    kept = rng.integers(y.size)
    y.flat[kept], weights.flat[kept] = scale, weights.max() or 1.0
    tau = rng.choice([1e-12, 0.01, 0.25, 0.5, 0.5, 0.9, 1 - 1e-12])
    usual = scale * weights.mean() * min(tau, 1 - tau) * 10 ** rng.uniform(-1, 1.5)
    lam = ["auto", 0.0, 1e200, usual * 1e-12, usual, usual, usual][rng.integers(7)]
    fit = qt.dyadic_cart(y, tau=tau, lam=lam, weights=weights, channel_axis=None)
    oracle = Oracle(y, tau, fit.lam, weights)
    oracle.check(fit, oracle.best(oracle.whole))
