"""Additive models: small ones against HiGHS in plain units, and long ones against each other."""

from unittest import mock

import numpy as np
from oracle_additive import additive_optimum, random_model

import qtrend as qt
from qtrend._additive import problem
from qtrend._additive.solvers import program


def check(rng):
    return (check_long if rng.random() < 0.2 else check_small)(rng)


def check_small(rng):
    X, y, options = random_model(rng)
    try:
        best = additive_optimum(X, y, **options)
    except AssertionError:
        return "that HiGHS could not solve"
    weights = options.get("weights", np.ones(len(y)))
    # Powers of 2 change the problem in ways that can be undone exactly.
    x_unit, y_unit, w_unit = 2.0 ** rng.choice([0, 0, -60, 60], 3)
    X = {name: each if each.dtype.kind == "U" else each * x_unit for name, each in X.items()}
    options["periodic"] = {name: each * x_unit for name, each in options["periodic"].items()}
    for name, order in options["order"].items():
        options["lam"][name] *= w_unit * x_unit ** (order - 1)
    options["weights"] = weights * w_unit
    # Half the problems take the route of long ones: a sample first, then only the near rows.
    is_long = rng.random() < 0.5
    with (
        mock.patch.dict(vars(problem), {"_LONG": 40, "_THINNING": 2} if is_long else {}),
        mock.patch.dict(vars(program), {"_MOST_NEAR": 1.0} if is_long else {}),
    ):
        fit = qt.additive(X, y * y_unit, **options)
    assert abs(fit.objective / y_unit / w_unit - best) <= 1e-7 * (best + weights.sum())
    qt.additive(X, y * y_unit, **options | {"lam": "auto"})
    return None


def draw_column(rng, n):
    return [
        rng.random(n),
        np.arange(n) * 0.1,
        rng.lognormal(0, 2, n),
        rng.standard_cauchy(n),
        rng.integers(0, 30, n) * 0.1 + rng.integers(0, 30, n) * 0.1,  # Equal but for rounding.
        rng.normal(0, 1, n) + 1e4 * rng.integers(0, 3, n),
        rng.poisson(2, n) * 1.0,
    ][rng.integers(7)]


def check_long(rng):
    n = int(rng.choice([200, 1000, 4000]))
    X = {name: draw_column(rng, n) for name in "abcd"[: rng.integers(1, 5)]}
    signal = sum(np.sin(rng.uniform(0, 12) * each.argsort().argsort() / n) for each in X.values())
    if rng.random() < 0.3:
        X["copy"] = X["a"] * 3.0 + 1.0
    order = {name: int(rng.integers(1, 4)) for name in X}
    periodic = {name: 2.4 for name in X if rng.random() < 0.15}
    monotone = {name: "increasing" for name in X.keys() - periodic.keys() if name in "b"}
    if rng.random() < 0.3:
        X["kind"] = np.minimum(rng.geometric(0.3, n), 20).astype(str)
    y = [
        signal + rng.standard_cauchy(n),
        signal + 1e-3 * rng.standard_normal(n),
        rng.poisson(np.exp(signal / 2)) * 1.0,
        np.maximum(signal + rng.standard_normal(n) - 1, 0),
        1e9 + signal + rng.standard_normal(n) * np.exp(signal),
        3.0 * X["a"],
    ][rng.integers(6)]
    if rng.random() < 0.2:
        y[rng.integers(n, size=3)] = rng.choice([1e8, -1e15, 1e36])
    options = {"order": order, "periodic": periodic, "tau": rng.choice([0.5, 0.5, 0.9, 0.02])}
    options["monotone"] = monotone if rng.random() < 0.4 else None
    options["weights"] = 10 ** rng.uniform(-2, 2, n) if rng.random() < 0.2 else None
    fit = qt.additive(X, y, **options)
    lam = {name: each * 10 ** rng.uniform(-1, 2) for name, each in fit.lam.items()}
    try:
        other = qt.additive(X, y, lam=lam, **options)
    except qt.ConvergenceError:
        if np.abs(y).max() < 1e15 or all(lam[name] >= each for name, each in fit.lam.items()):
            raise
        return "refused, with a fill value and a lam below the default"
    # Each fit is a candidate for the other's problem.
    rival = fit.loss + sum(lam[name] * each for name, each in fit.roughness.items() if each)
    assert other.objective <= rival * (1 + 1e-9) + other.duality_gap + 1e-12 * np.abs(y).sum()
    return None
