"""Baselines, change points, outliers and stacks: their invariants, and the oracle's optima."""

import numpy as np
from numpy.testing import assert_array_equal
from oracle import optimum

import qtrend as qt


def draw(rng):
    """Rows with ties, gaps, spikes and steps, in units of about 1."""
    n = int(rng.choice([1, 2, 3, 5, 12, 40, 90]))
    steps = [
        np.ones(n),
        rng.uniform(0.1, 2, n),
        rng.integers(0, 3, n),
        30.0 ** (rng.random(n) < 0.1),
    ]
    x = steps[rng.integers(4)].cumsum().astype(float)
    noises = [rng.normal(size=n), rng.standard_cauchy(n), rng.poisson(0.7, n), np.zeros(n)]
    y = (
        noises[rng.integers(4)]
        + rng.choice([0, 20]) * (x > rng.choice(x))
        + rng.choice([0, 0.5]) * x
    )
    y = y + rng.choice([0, 1e4]) * (rng.random(n) < 0.05)
    y[1:][rng.random(n - 1) < rng.choice([0, 0.3])] = np.nan
    weights = [np.ones(n), rng.integers(0, 4, n), 10 ** rng.uniform(-2, 2, n)][rng.integers(3)]
    weights[0] += weights[0] == 0
    return y, x, weights.astype(float)


def in_other_units(rng, y, x, weights):
    y_unit, x_unit, weight_unit = 10.0 ** rng.choice([-9, 0, 0, 9], 3)
    offset = rng.choice([0, 1e6])
    return (y + offset) * y_unit, (x + offset) * x_unit, weights * weight_unit, x_unit


def baseline(rng):
    y, x, weights = draw(rng)
    options = {
        "order": int(rng.integers(1, 4)),
        "tau": float(rng.choice([0.001, 0.05, 0.3, 0.5])),
        "peaks": str(rng.choice(["up", "down"])),
    }
    used = np.unique(x[~np.isnan(y) & (weights > 0)])
    window = np.diff(used).max(initial=1) * rng.choice([2.1, 5])
    low = qt.baseline(y, x=x, weights=weights, window=window, centre=False, **options)
    centred = qt.baseline(y, x=x, weights=weights, window=window, **options)
    for fit in low.fit, centred.fit:  # Each is the optimum for the series as it was mended.
        posed = fit._contents.curves.series
        least = optimum(posed.y, x, fit.tau, fit.order, fit.lam, weights=posed.weights)
        assert abs(fit.objective - least) <= 1e-6 * (least + weights.sum()), (fit, least)

    y, x, weights, x_unit = in_other_units(rng, y, x, weights)
    options["window"] = window * x_unit * rng.choice([1, 1e30])
    result, mixed = qt.baseline(y, x=x, weights=weights, **options), rng.permutation(len(y))
    assert np.isfinite(result.baseline).all()
    assert_array_equal(result.corrected, y - result.baseline)
    shuffled = qt.baseline(y[mixed], x=x[mixed], weights=weights[mixed], **options)
    assert_array_equal(shuffled.baseline, result.baseline[mixed])
    table = result.peaks()
    assert ((table.start <= table.position) & (table.position <= table.end)).all()
    assert (table.start.to_numpy()[1:] >= table.end.to_numpy()[:-1]).all()
    assert shuffled.noise == result.noise >= 0


def changes_and_outliers(rng):
    y, x, weights, x_unit = in_other_units(rng, *draw(rng))
    order = int(rng.integers(1, 4))
    lam = float(rng.choice([0, 0.5, 20, np.inf]) * weights.mean() * x_unit ** (order - 1))
    tau = [float(rng.choice([0.001, 0.25, 0.5])), float(rng.choice([0.51, 0.75, 0.999]))]
    mixed = rng.permutation(len(y))
    fits, shuffled = (
        qt.trend_filter(y[rows], x=x[rows], weights=weights[rows], tau=tau, order=order, lam=lam)
        for rows in (np.arange(len(y)), mixed)
    )
    level, used = rng.choice(tau), np.unique(x[~np.isnan(y) & (weights > 0)])
    changes = fits[level].changepoints()
    assert np.isin(changes, used[1:]).all()
    assert (np.diff(changes) > 0).all()
    assert_array_equal(shuffled[level].changepoints(), changes)
    if np.nanmin(y) == np.nanmax(y):
        assert len(changes) == 0
        assert not fits.outliers().any()

    near, far = fits.outliers(fence=0.5), fits.outliers(fence=3)
    assert not (far & ~near).any()
    assert not near[np.isnan(y)].any()
    assert_array_equal(shuffled.outliers(fence=0.5), near[mixed])


def stack(rng):
    y, x, weights = (dict(enumerate(each)) for each in zip(*map(draw, [rng] * 3), strict=True))
    broken = int(rng.integers(4))
    y[broken] = np.full(len(x.setdefault(broken, [0.0])), rng.choice([np.nan, np.inf]))
    weights.setdefault(broken, [1.0])
    options = {"tau": rng.uniform(0.01, 0.99), "order": int(rng.integers(1, 4)), "lam": 2.0}
    many = qt.trend_filter_many(y, x=x, weights=weights, on_failure="record", **options)
    assert list(many.failures) == [broken], many.failures
    assert np.isnan(many.fitted[broken]).all()
    for name, fit in many.items():
        least = optimum(y[name], x[name], weights=weights[name], **options)
        assert abs(fit.objective - least) <= 1e-6 * (least + weights[name].sum()), (fit, least)
        assert_array_equal(many.fitted[name], fit.fitted)


def check(rng):
    [baseline, baseline, changes_and_outliers, changes_and_outliers, stack][rng.integers(5)](rng)
