"""Seeded random problems, and the comparison of a fit with the oracle."""

import numpy as np
import oracle
import pytest

import qtrend as qt


def random_data(rng, n):
    """Data with any mix of ties, uneven and repeated x, weights and missing values."""
    x = [np.arange(n), np.cumsum(rng.uniform(0.3, 2, n)), rng.integers(0, n // 2 + 1, n)]
    x = rng.permutation(x[rng.integers(3)]).astype(float)
    y = rng.uniform(0, 4) * np.sin(rng.uniform(1, 12) * x / n) + rng.standard_t(2, n)
    y = [y, y.round(), np.maximum(y.round(1), 0)][rng.integers(3)]
    weights = [np.ones(n), rng.integers(0, 4, n), rng.lognormal(size=n)][rng.integers(3)]
    y[1:][rng.random(n - 1) < rng.choice([0, 0.15])] = np.nan
    weights[0] = 1
    return {"y": y, "x": x, "weights": weights}


def random_options(rng, data, order, form, curves=1, shaped=False):
    levels = [0.03, 0.1, 0.25, 0.3, 0.45, 0.5, 0.55, 0.7, 0.9, 0.95]
    options = {"tau": rng.choice(levels, curves, replace=False), "order": order}
    if shaped:
        monotone, curvature = (
            rng.choice(["increasing", "decreasing"]),
            rng.choice(["convex", "concave"]),
        )
        shapes = [{"monotone": monotone}, {"curvature": curvature}]
        options |= [*shapes, shapes[0] | shapes[1]][rng.integers(3)]
    amounts = 10 ** rng.uniform(-1.5, 2.5, curves)
    if form == "bound":
        amounts *= len(data["y"]) / 50 / 2.0**order
    options[form] = amounts * (rng.random(curves) > 0.12)
    return options


def assert_consistent(fit, x):
    """`fitted`, `predict`, `segments`, `knots` and `roughness` describe one curve."""
    fitted, x, table = np.asarray(fit.fitted), np.asarray(x, float), fit.segments()
    y = fitted + np.asarray(fit.residuals)
    steps = abs(np.diff(y[np.argsort(x)]))
    noise = np.median(steps[steps > 0]) if (steps > 0).any() else 1.0
    np.testing.assert_allclose(fit.predict(x), fitted, rtol=1e-11, atol=1e-8 * noise)
    np.testing.assert_allclose(fit.predict(table.start), table.level, rtol=1e-11, atol=1e-8 * noise)
    np.testing.assert_array_equal(table.start[1:], fit.knots)
    top = table.iloc[:, -1].to_numpy()
    jumps, rounding = abs(np.diff(top)), 1e-12 * abs(top).sum()
    step = np.median(np.diff(np.unique(x))) if np.ptp(x) else 1.0
    blur = 1e-11 * abs(fitted).max() + 2e-16 * np.nanmax(abs(y))
    rounding += len(top) * blur / step ** (fit.order - 1)
    assert fit.roughness == pytest.approx(jumps.sum(), rel=1e-6, abs=rounding)


def assert_optimal(data, options):
    """The fit is feasible, reports its own numbers truly, and costs what the oracle's does."""
    fits = qt.trend_filter(**data, **options)
    used = ~np.isnan(data["y"]) & (data["weights"] > 0)
    sites, first = np.unique(data["x"][used], return_index=True)
    for fit in fits.values():
        assert_consistent(fit, data["x"])
        curve = fit.fitted[used][first]
        penalty = oracle.penalty_matrix(sites, fit.order)
        rounding = 1e-13 * (abs(penalty) @ (1 + abs(curve))).sum()
        loss = oracle.check_loss(data["y"], fit.fitted, fit.tau, data["weights"])
        assert fit.loss == pytest.approx(loss, rel=1e-12)
        assert fit.roughness == pytest.approx(abs(penalty @ curve).sum(), rel=1e-9, abs=rounding)
        assert fit.bound is None or fit.roughness <= fit.bound * (1 + 1e-9)
        for level, name in enumerate(["monotone", "curvature"], 1):
            if name in options:
                differences = oracle.divided_differences(sites, level) @ curve
                assert (oracle.SIGNS[options[name]] * differences >= -1e-9).all()
    assert (np.diff(fits.fitted[:, fits.tau.argsort()]) >= 0).all()
    assert fits.objective == pytest.approx(oracle.optimum(**data, **options), rel=1e-8, abs=1e-8)
    return fits


def wave(n, seed=0, noise=0.3):
    return np.sin(9 * np.arange(n) / n) + noise * np.random.default_rng(seed).normal(size=n)


def usual_lam(n, order):
    """One that leaves some ten knots in `wave`, and at which the optimum is unique."""
    return (n / 29.3) ** (order - 0.5) / 10 ** (order - 1)


def assert_certified(fit, y):
    """The gap is small, and each level has its share of the points below it."""
    y = np.asarray(y, float)
    y, residuals = y[~np.isnan(y)], np.asarray(fit.residuals)[~np.isnan(y)]
    scale = max(np.median(abs(residuals)), np.median(abs(np.diff(y))[np.diff(y) != 0]))
    assert 0 <= fit.duality_gap <= 2e-8 * len(y) * scale
    assert np.mean(residuals < -1e-9 * scale) <= fit.tau <= np.mean(residuals <= 1e-9 * scale)
