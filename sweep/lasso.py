"""Small hard regressions in both forms, against HiGHS on the same problem in plain units."""

from unittest import mock

import numpy as np
import oracle_lasso as oracle
from scipy import sparse
from scipy.optimize import LinearConstraint

import qtrend as qt
from qtrend._lasso.solvers import sifting


def draw_dense(rng):
    n, p = rng.choice([1, 2, 3, 8, 25, 60, 150]), rng.choice([1, 2, 5, 20, 70])
    return [
        rng.standard_normal((n, p)),
        rng.standard_normal((n, 1)) + 0.05 * rng.standard_normal((n, p)),
        rng.integers(0, 3, (n, p)) * 1.0,
        (rng.random((n, p)) < 0.08) * 1.0,
        np.eye(p)[rng.integers(p, size=n)],
        rng.standard_t(1.5, (n, p)),
    ][rng.integers(6)]


def draw_sparse(rng):
    """Empty enough for the sparse simplex method."""
    n, p = rng.choice([5, 40, 150, 400]), rng.choice([36, 60, 120])
    levels = np.arange(3) * (p // 3) + (p // 3 * rng.random((n, 3)) ** 2).astype(int)
    return [
        (rng.random((n, p)) < rng.choice([0.01, 0.06])) * rng.integers(1, 4, (n, p)) * 1.0,
        (rng.random((n, p)) < 0.05) * rng.standard_t(1.5, (n, p)),
        (rng.random((n, p)) < 0.7 / np.arange(1, p + 1)) * 1.0,
        np.eye(p)[levels].sum(axis=1),
    ][rng.integers(4)]


def draw(rng, design):
    X = np.round(design(rng) * 1024) / 1024  # So that an offset can be added exactly.
    n, p = X.shape
    for column in rng.integers(p, size=rng.integers(3)):
        other = X[:, rng.integers(p)]
        X[:, column] = [other, -other, 0.0, 3.0, other + X[:, 0]][rng.integers(5)]
    signal = X @ (rng.integers(-2, 3, p) * (rng.random(p) < 4 / p))
    noise = [
        rng.standard_normal(n),
        rng.standard_cauchy(n),
        np.zeros(n),
        rng.integers(-1, 2, n) * 1.0,
        rng.standard_normal(n) * (rng.random(n) < 0.3),
    ][rng.integers(5)]
    y = [signal + noise, noise, np.round(signal + noise), np.maximum(signal + noise, 0)]
    weights = [None, rng.integers(1, 4, n) * 1.0, 10 ** rng.uniform(-3, 3, n)][rng.integers(3)]
    if weights is not None:
        weights[1:] *= rng.random(n - 1) > 0.1
    return X, np.round(y[rng.integers(4)] * 2**16) / 2**16, weights


def check(rng):
    kind = rng.random()
    (check_sequence if kind < 0.15 else check_lasso)(rng)
    if kind > 0.8:
        check_lasso(rng, draw_sparse)


def check_sequence(rng):
    """Shapes against `trend_filter`, which shares no solver with `quantile_sequence`."""
    n, order = rng.choice([3, 10, 60]), rng.choice([1, 2])
    y = [rng.standard_cauchy(n), rng.integers(0, 3, n), np.zeros(n), np.arange(n)][rng.integers(4)]
    y = (y + rng.choice([0, 1e6])) * rng.choice([1, 1e-9, 1e9])
    y[n // 2] = rng.choice([y[n // 2], np.nan])
    weights = [None, 10 ** rng.uniform(-2, 2, n) * rng.choice([1e-9, 1e9])][rng.integers(2)]
    options = {"tau": rng.choice([0.5, 0.2, 0.99]), "weights": weights}
    steps = np.diff(np.eye(n), order, axis=0)
    constraints = LinearConstraint(steps * 10 ** rng.uniform(-6, 6), lb=0)
    if rng.random() < 0.3:
        constraints = lambda theta: [steps @ theta >= 0]  # noqa: E731
    fit = qt.quantile_sequence(y, constraints=constraints, **options)
    shape = {"monotone": "increasing"} if order == 1 else {"curvature": "convex"}
    best = qt.trend_filter(y, lam=0, **shape, **options)
    slack = 1e-8 * (np.nanmax(y) - np.nanmin(y)) + 1e-13 * np.nanmax(abs(y))
    assert (steps @ fit.fitted).min() >= -slack
    assert abs(fit.loss - best.loss) <= slack * (n if weights is None else weights.sum())


def check_lasso(rng, design=draw_dense):
    X, y, weights = draw(rng, design)
    n, p = X.shape
    tau = rng.choice([0.5, 0.5, 0.25, 0.9, 0.01, 0.999])
    intercept, total = rng.random() < 0.7, n if weights is None else weights.sum()
    if rng.random() < 0.25:
        X = X * 2.0 ** rng.integers(-8, 9, p)
    lam = rng.choice([0.0, 0.5, 1.0, 1e6, *(total * 10 ** rng.uniform([-8, -3, -3, -2], 0))])
    bound = rng.choice([0.0, 1.0, 10 ** rng.uniform(-3, 3)]) if rng.random() < 0.3 else None
    lam = lam if bound is None else 0.0

    # Powers of 2 and whole offsets change the problem in ways that can be undone exactly.
    x_unit, y_unit, w_unit = 2.0 ** rng.choice([0, 0, -60, 60], 3)
    shifts = intercept * rng.choice([0.0, 2.0**30]) * rng.integers(-1, 2, p)
    given = (X + shifts * (design is draw_dense)) * x_unit
    given = [given, np.asfortranarray(given), sparse.csc_array(given)][rng.integers(3)]
    given = given if design is draw_dense else sparse.csr_array(given)
    options = (
        {"lam": lam * x_unit * w_unit} if bound is None else {"bound": bound * y_unit / x_unit}
    )
    options |= {"tau": tau, "intercept": intercept}
    options["weights"] = w_unit * (np.ones(n) if weights is None else weights)
    shifted = (y + intercept * rng.choice([0.0, 2.0**30])) * y_unit
    # Half the problems take the route of large ones, with few rows and columns in each round.
    small = (
        {"_SMALL_TABLE": 0, "_NEW_COLUMNS": 2, "_FEW_ROWS": 4, "_CLOSE_PER_COLUMN": 2.5}
        | {"_SAMPLE_PER_COLUMN": 0.2, "_CLOSE_ENTRIES": 0}
        if rng.random() < 0.5
        else {}
    )
    with mock.patch.dict(vars(sifting), small):
        fit = qt.lasso(given, shifted, **options)

    found = oracle.solve(X, y, tau, lam, bound, weights, intercept)
    coef = fit.coef * x_unit / y_unit
    partial = y - X @ coef
    constants = partial if intercept else [0.0]
    mine = min(oracle.objective(X, y, coef, each, tau, lam, weights) for each in constants)
    slack = total * (
        1e-8 * np.median(abs(y - np.median(y))) + 1e-11 * (1 + abs(X) @ abs(coef)).max()
    )
    assert abs(fit.objective / y_unit / w_unit - mine) <= slack + 1e-12 * mine
    assert bound is None or abs(coef).sum() <= bound * (1 + 1e-12)
    if found is not None and (bound is None or abs(found[0]).sum() <= bound * (1 + 1e-9)):
        best = oracle.objective(X, y, *found, tau, lam, weights)
        assert mine <= best + slack + 1e-9 * best, (mine, best)
