"""The estimator on any convex set, against the special cases that have solvers of their own."""

import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import qtrend as qt

N = 80
rng = np.random.default_rng(0)
y, weights = np.linspace(0, 4, N) + rng.standard_cauchy(N), rng.uniform(0.5, 2, N)
RISING = LinearConstraint(sparse.csr_array(np.diff(np.eye(N), axis=0)), lb=0)
both_routes = pytest.mark.parametrize("rising", [RISING, lambda theta: [cp.diff(theta) >= 0]])


@both_routes
@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e6)])
def test_the_isotonic_fit(rising, unit, shift):
    gappy = np.where(np.arange(N) == 9, np.nan, y * unit + shift)
    options = {"tau": 0.3, "weights": weights / unit}
    fit = qt.quantile_sequence(gappy, constraints=rising, **options)
    wanted = qt.trend_filter(gappy, lam=0, monotone="increasing", **options)
    assert fit.objective == pytest.approx(wanted.loss, rel=1e-9)
    np.testing.assert_allclose(fit.residuals / unit, wanted.residuals / unit, atol=1e-8)
    assert 0 <= fit.duality_gap < 1e-7 if rising is RISING else np.isnan(fit.duality_gap)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(("order", "bound"), [(1, 3), (2, 0.2), (3, 0.01)])
def test_the_constrained_trend(order, bound, unit):
    def smooth(theta):
        return cp.norm1(cp.diff(theta, order)) <= bound * unit

    fit = qt.quantile_sequence(y * unit, constraints=smooth, tau=0.8)
    wanted = qt.trend_filter(y, order=order, bound=bound, tau=0.8)
    assert fit.loss / unit == pytest.approx(wanted.loss, rel=1e-8)


def test_a_curved_set():
    fit = qt.quantile_sequence([30, 40], constraints=lambda t: cp.norm(t) <= 5, weights=[3, 4])
    assert np.linalg.norm(fit.fitted) == pytest.approx(5)
    assert fit.loss == pytest.approx((3 * 27 + 4 * 36) / 2, rel=1e-7)


@both_routes
def test_constraints_combine(rising):
    fit = qt.quantile_sequence(y, constraints=[rising, Bounds(1, 3)], weights=weights)
    isotonic = qt.trend_filter(y, lam=0, monotone="increasing", weights=weights)
    np.testing.assert_allclose(fit.fitted, isotonic.fitted.clip(1, 3), atol=1e-9)


@both_routes
def test_outliers_count_only_by_their_side(rising):
    near, far = y.copy(), y.copy()
    near[[20, 50, -1]], far[[20, 50, -1]] = [50, -50, 500], [1e37, -1e15, 1e9]
    first, second = (
        qt.quantile_sequence(each, constraints=rising, weights=weights) for each in (near, far)
    )
    np.testing.assert_allclose(second.fitted, [*first.fitted[:-1], 1e9], rtol=1e-9)
    with pytest.raises(qt.ConvergenceError, match="leave that value out"):
        qt.quantile_sequence([*y[:-1], 1e37], constraints=rising)


def test_shapes_levels_and_labels():
    square = qt.quantile_sequence([[1, 9], [3, 4]], constraints=lambda t: t[0] <= t[1], tau=0.1)
    np.testing.assert_allclose(square.fitted, [[1, 4], [3, 4]])
    fits = qt.quantile_sequence(
        pd.Series([9, 1], ["a", "b"]), constraints=LinearConstraint([1, -1], 0, 0), tau=[0.9, 0.1]
    )
    assert fits.fitted.loc["a"].to_dict() == {0.9: 9, 0.1: 1}
    assert fits[0.1].plot(Figure().subplots(2))[1].get_title("left") == "τ = 0.1"


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([Bounds(0, 1), LinearConstraint(np.ones(N), lb=N + 1)], "the set is empty"),
        (Bounds(np.inf), "the set is empty"),
        (LinearConstraint(np.zeros(N), lb=1), "the set is empty"),
        (lambda t: [t >= 1, t[0] <= 0], "the set is empty"),
        (lambda t: [t >= 1, cp.norm(t) <= 1], "the set is empty"),
        (lambda t: [cp.norm(t) >= 1], "not a convex CVXPY constraint"),
        (lambda t: None, "not a convex CVXPY constraint"),
        (lambda t: t == cp.Variable(N, integer=True), "integer variables"),
        ([cp.Variable(N) >= 0], "a function from theta"),
        (Bounds([0, 0]), "on 2 values but y has 80"),
        (LinearConstraint(np.eye(3), 0), "on 3 values but y has 80"),
        (Bounds(np.nan), "hold a NaN"),
    ],
)
def test_bad_sets_are_named(constraints, message):
    with pytest.raises(ValueError, match=message):
        qt.quantile_sequence(y, constraints=constraints)


def test_only_functions_need_cvxpy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    np.testing.assert_allclose(qt.quantile_sequence(y, constraints=Bounds(0)).fitted, y.clip(0))
    with pytest.raises(ImportError, match="'cvxpy' extra"):
        qt.quantile_sequence(y, constraints=lambda theta: [theta >= 0])
