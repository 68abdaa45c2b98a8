"""Tiny trends with extreme tau, lam, scales, offsets, weights, ties and gaps."""

from fractions import Fraction

import numpy as np
import oracle
import oracle_exact

import qtrend as qt


def draw(rng):
    def sometimes(extreme, usual):
        return extreme if rng.random() < 0.3 else usual

    n, order = int(rng.integers(1, 13)), int(rng.integers(1, 5))
    steps = [np.ones(n), rng.uniform(0.3, 2, n), rng.integers(0, 2, n), 10 ** rng.uniform(-4, 4, n)]
    steps = steps[rng.integers(4)].astype(float)
    steps[rng.integers(n)] *= sometimes(10 ** rng.uniform(-8, 8), 1.0)
    x_unit, y_unit, weight = (sometimes(10 ** rng.uniform(-12, 12), 1.0) for _ in range(3))
    x = x_unit * (np.cumsum(steps) + sometimes(1e9, 0.0))
    y = rng.standard_t(2, n) + sometimes(10 ** rng.uniform(0, 6), 0.0) * np.arange(n)
    y = [y, y.round(), np.maximum(y, 0.0)][rng.integers(3)]
    y[rng.integers(n)] += sometimes(rng.choice([-1, 1]) * 10 ** rng.uniform(2, 9), 0.0)
    y = y_unit * (y + sometimes(10 ** rng.uniform(3, 9), 0.0))
    weights = weight * sometimes(10 ** rng.uniform(-4, 4, n), np.ones(n))
    tail = 10 ** rng.uniform(-9, -2)
    tau = sometimes(rng.choice([tail, 1 - tail]), rng.choice([0.5, 0.25, rng.uniform(0.02, 0.98)]))
    amount = sometimes(10 ** rng.uniform(-30, 30), 10 ** rng.uniform(-2, 2)) * (rng.random() > 0.05)
    lever = x_unit ** (order - 1)
    form = {"lam": amount * weight * lever}
    form = sometimes({"bound": amount * y_unit / lever}, form)
    return {"y": y, "x": x, "weights": weights, "tau": float(tau), "order": order}, form


def assert_exact(problem, form):
    y, x, weights, tau, order = problem.values()
    fit = qt.trend_filter(**problem, **form)
    least = oracle_exact.optimum(**problem, lam=fit.lam)
    if fit.bound is not None:
        assert fit.roughness <= fit.bound * (1 + 1e-9)
        least -= Fraction(fit.lam) * Fraction(fit.bound)
    steps = abs(np.diff(y))
    scale = max(np.median(abs(fit.residuals)), np.median(steps[steps > 0]) if steps.any() else 0)
    rounding = 1e-14 * 2**order * abs(fit.fitted).max()
    allowed = weights.sum() * (2e-8 * scale + rounding) + 1e-12 * fit.objective
    assert abs(fit.objective - float(least)) <= allowed, (fit.objective, float(least), allowed)
    assert abs(fit.loss - oracle.check_loss(y, fit.fitted, tau, weights)) <= allowed
    sites, first = np.unique(x, return_index=True)
    penalty = oracle_exact.penalty_rows(oracle_exact.rationals(sites), order)
    roughness = float(abs(penalty @ oracle_exact.rationals(fit.fitted[first])).sum())
    blur = float(abs(penalty).sum()) * (10 * rounding + 1e-8 * scale)
    assert abs(fit.roughness - roughness) <= 1e-9 * roughness + blur, (fit.roughness, roughness)
