"""Tiny trends with extreme tau, lam, scales, offsets, weights, ties and gaps."""

from fractions import Fraction

import numpy as np
import oracle
import oracle_exact
from problems import assert_consistent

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
    assert_consistent(fit, x)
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


def draw_filled(rng):
    """With one minimiser, since nothing but the fill values is tied."""
    n, order = int(rng.integers(6, 15)), int(rng.integers(1, 5))
    y = rng.normal(size=n)
    y[rng.choice(n, rng.integers(1, n - 4), replace=False)] = rng.choice([1e15, -3.4e38, 9.97e36])
    problem = {"y": y, "x": np.cumsum(rng.uniform(0.5, 1.5, n)), "weights": rng.uniform(0.5, 2, n)}
    return problem | {
        "tau": rng.uniform(0.05, 0.95),
        "order": order,
        "lam": 10 ** rng.uniform(-2, 1),
    }


def assert_exact_on_every_row(problem):
    """The objective is all fill values, so it could hide any error on the other rows."""
    fit = qt.trend_filter(**problem)
    assert_consistent(fit, problem["x"])
    curve = oracle_exact.solve(**problem)[1]
    # A piece has the rounding of its own largest value.
    piece = np.searchsorted(fit.knots, problem["x"], "right")
    largest = np.array([np.abs(curve[piece == each]).max() for each in piece])
    np.testing.assert_array_less(np.abs(fit.fitted - curve), 1e-3 + 1e-9 * largest)


def draw_wild(rng):
    """Bursts, long gaps, many decades and fill values, with levels, shapes and bounds."""
    n = int(rng.integers(5, 80))
    i, burst = np.arange(n), int(rng.integers(2, 11))
    bursts = i // burst + i % burst * 10 ** rng.uniform(-7, -1.5)
    x = [i, i, bursts, i + 10 ** rng.uniform(2, 9) * (i >= rng.integers(n))][rng.integers(4)]
    wave = np.sin(5 * i / n) + rng.choice([0, 0.2]) * rng.normal(size=n)
    decades = np.exp(rng.uniform(-200, 60) * i / n) * (
        1 + rng.choice([0, 0.05]) * rng.normal(size=n)
    )
    filled = np.where(rng.random(n) < rng.uniform(0, 0.6), rng.choice([1e15, 9.97e36]), wave)
    y = [wave, -1.0 * i, decades, filled][rng.integers(4)]
    taus = [[0.5], [0.95], [0.2], [0.05, 0.5, 0.95], [0.49, 0.51]][rng.integers(5)]
    options = {"x": x, "tau": taus, "order": int(rng.integers(1, 5))}
    options |= [{}, {}, {}, {"monotone": "increasing"}, {"curvature": "convex"}][rng.integers(5)]
    amount = 10 ** rng.uniform(-2, 3)
    return y, options | [{}, {"lam": amount}, {"lam": amount}, {"bound": amount}][rng.integers(4)]


def assert_sound(y, options):
    fits = qt.trend_filter(y, **options)
    assert (np.diff(fits.fitted) >= 0).all()
    for fit in fits.values():
        assert_consistent(fit, options["x"])
        last_digits = 1e-15 * abs(fit.fitted).max() * (fit.order == 1)
        assert fit.bound is None or fit.roughness <= fit.bound * (1 + 1e-9) + last_digits
    # A constant is feasible, so it is no better.
    constants = [np.quantile(y, tau, method="inverted_cdf") for tau in fits]
    flat = sum(oracle.check_loss(y, level, tau) for level, tau in zip(constants, fits, strict=True))
    assert fits.objective <= flat * (1 + 1e-7) + 1e-7 * len(y) * np.abs(y).max()
