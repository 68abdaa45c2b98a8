"""The additive solver against HiGHS, and its certificate against wrong answers."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from oracle import check_loss, penalty_matrix
from oracle_additive import additive_optimum, circular_penalty, random_model

import qtrend as qt
from qtrend._additive.solvers import rounds
from qtrend._additive.solvers.certificate import certify


def table(rng, n=300):
    X = {"a": rng.integers(0, 200, n) / 2, "hour": rng.integers(0, 99, n) * 1.0}
    X["b"] = rng.integers(0, 40, n) * 1.0
    return X, np.sin(X["a"] / 15) + np.cos(X["hour"] / 3.82) + X["b"] / 20 + rng.standard_t(
        2, n
    ) / 3


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_random_models_agree_with_highs(seed, is_long, monkeypatch):
    if is_long:  # The route of long tables: a sample first, then only the rows near the fit.
        monkeypatch.setattr("qtrend._additive.problem._LONG", 40)
        monkeypatch.setattr("qtrend._additive.problem._THINNING", 2)
        monkeypatch.setattr("qtrend._additive.solvers.program._MOST_NEAR", 1.0)
    X, y, options = random_model(seed + 1000 * is_long, 240)
    fit = qt.additive(X, y, **options)
    assert fit.objective == pytest.approx(additive_optimum(X, y, **options), rel=1e-7, abs=1e-7)
    weights = options.get("weights", 1.0)
    assert fit.loss == pytest.approx(check_loss(y, fit.fitted, fit.tau, weights), abs=1e-9)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_objective_is_that_of_the_returned_terms(rng, order):
    X, y = table(rng)
    options = {"order": order, "lam": 2.0 * order, "tau": 0.7, "periodic": {"hour": 24}}
    fit = qt.additive(X, y, monotone={"b": "increasing"}, **options)
    total = check_loss(y, fit.intercept + sum(fit.terms[k].predict(X[k]) for k in X), 0.7)
    for name, term in fit.terms.items():
        sites = np.unique(X[name] % 24 if name == "hour" else X[name])
        jumps = (
            circular_penalty(sites, order, 24) if name == "hour" else penalty_matrix(sites, order)
        )
        sizes = np.abs(jumps @ term.predict(sites))
        assert len(term.knots) == np.count_nonzero(sizes > 1e-10)
        total += term.lam * sizes.sum()
    best = additive_optimum(X, y, monotone={"b": "increasing"}, **options)
    assert total == pytest.approx(best, rel=1e-8)
    assert fit.objective == pytest.approx(best, rel=1e-8)
    assert np.diff(fit.terms["b"].predict(np.unique(X["b"]))).min() > -1e-12


@pytest.mark.parametrize("order", [1, 2, 3])
def test_one_column_is_a_trend_filter(rng, order):
    x = rng.random(3000) * 100
    y = np.sin(x / 5) + rng.standard_cauchy(3000)
    fit, trend = qt.additive(x, y, order=order, lam=9), qt.trend_filter(y, x=x, order=order, lam=9)
    assert fit.objective == pytest.approx(trend.objective, rel=1e-9)


def test_a_thousand_knots_beside_a_season(rng):
    x = np.arange(12_000.0)
    y = 5 * np.sin(x / 4) + x % 7 + rng.standard_t(3, len(x)) / 3
    fit = qt.additive({"t": x, "day": x}, y, periodic={"day": 7}, lam={"t": 1.0, "day": 0})
    assert len(fit.terms["t"].knots) > 2000
    rest = qt.trend_filter(y - fit.terms["day"].fitted, lam=1.0)
    assert fit.objective == pytest.approx(rest.objective, rel=1e-8)
    assert np.diff(fit.terms["day"].predict(np.arange(7))) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("order", [2, 3])
def test_values_that_differ_by_rounding(rng, order):
    first, second = rng.integers(0, 30, (2, 1500)) * 0.1
    X = np.c_[first + second, rng.random(1500)]
    y = np.sin(3 * X[:, 0]) + X[:, 1] + rng.standard_t(3, 1500) / 5
    fit, rounded = (qt.additive(each, y, order=order, lam=0.05) for each in (X, X.round(9)))
    assert fit.objective == pytest.approx(rounded.objective, rel=1e-3)


def test_huge_outliers_change_neither_the_fit_nor_its_gap(rng):
    X, y = table(rng)
    fits = []
    for size in 1e3, 1e12, 1e90:
        y[:6] = size * np.array([1, -1, 1, 1, -1, 1])
        fits.append(qt.additive(X, y, lam=7.3))
        assert fits[-1].duality_gap < 1e-8 * len(y)
        assert fits[-1].fitted == pytest.approx(fits[0].fitted, abs=1e-6)


def test_an_outlier_that_is_fitted_costs_the_other_rows_nothing(rng):
    X, y = table(rng)
    X["kind"] = np.array(["rare"] + ["usual"] * (len(y) - 1))
    plain = qt.additive(X, y, lam=7.3)
    y[0] = 1e15
    fit = qt.additive(X, y, lam=7.3)
    assert fit.fitted[0] == pytest.approx(1e15)
    assert fit.fitted[1:] == pytest.approx(plain.fitted[1:], abs=1e-6)


@pytest.mark.parametrize("lam", [20, 180, 1000])
@pytest.mark.parametrize("order", [2, 3])
def test_clean_data_with_one_spike_are_recovered(lam, order):
    x = np.arange(1000)
    clean = 0.1 * x + np.resize([0.3, 1.1, -2, 0.7], 1000)
    options = {"periodic": {1: 4}, "lam": {0: lam, 1: 0.1}, "order": order}
    fit = qt.additive(np.c_[x, x], clean - 25 * (x == 500), **options)
    assert fit.fitted == pytest.approx(clean, abs=1e-11)
    assert len(fit.terms[0].knots) == 0


def changed(curve, change):
    derivatives = curve.pieces.derivatives.copy()
    change(derivatives)
    return replace(curve, pieces=replace(curve.pieces, derivatives=derivatives))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_certificate_refuses_wrong_answers(rng, order, monkeypatch):
    X, y = table(rng)
    y = np.r_[1e30, 1e30, (y - 2 * (X["b"] > 25))[2:]]  # So that the shape binds.
    seen = []
    monkeypatch.setattr(rounds, "certify", lambda *given: seen.append(given) or certify(*given))

    def solve(lam, monotone="increasing"):
        options = {"periodic": {"hour": 24}, "monotone": {"b": monotone}}
        qt.additive(X, y, order=order, lam=lam, **options)
        return seen[-1]

    design, tau, lams, curves, dual = solve(3.0)
    *_, stiff_curves, stiff_dual = solve(6.0)
    *_, loose_curves, loose_dual = solve(1.5)
    *_, free_curves, free_dual = solve(3.0, None)

    def passes(curves=curves, dual=dual):
        return certify(design, tau, lams, curves, dual).is_optimal

    assert passes()
    assert not passes(stiff_curves, stiff_dual)
    assert not passes(loose_curves, loose_dual)
    assert not passes(stiff_curves)
    assert not passes(free_curves, free_dual)
    for term in range(3):
        for rows in slice(None), slice(1, 2):  # The whole term a little too high, or one piece.

            def lift(derivatives, rows=rows):
                derivatives[rows, 0] += 0.5 if rows.start and order == 1 else 1e-5

            assert not passes([changed(c, lift) if k == term else c for k, c in enumerate(curves)])

    # A dual that suits the wrong curves row by row, but balances nothing.
    fitted = sum(c.raw(s.at_rows) for c, s in zip(stiff_curves, design.sites, strict=True))
    signs = design.rows.weight * (tau - (design.centred < fitted))
    assert not passes(stiff_curves, replace(dual, rows=signs))
    assert not passes(dual=replace(dual, rows=dual.rows * np.nan))
    assert not passes([changed(curves[0], lambda d: d.fill(1e200)), *curves[1:]])


def test_a_fit_that_cannot_be_certified_is_an_error(rng, monkeypatch):
    monkeypatch.setattr(rounds, "certify", lambda *given: replace(certify(*given), gap=np.inf))
    with pytest.raises(qt.ConvergenceError, match="certified"):
        qt.additive(*table(rng), lam=3)


def clusters(rng, n):
    return rng.normal(size=n) + 1e4 * rng.integers(0, 3, n)


@pytest.mark.parametrize("seed", range(6))
def test_a_periodic_term_with_every_row_on_a_knot_beside_its_copy(seed):
    rng = np.random.default_rng(seed)
    flag, y = rng.integers(0, 2, 30) * 1.0, rng.normal(size=30)
    X = {"a": flag, "b": rng.integers(0, 5, 30) / 4, "c": flag, "d": rng.integers(0, 5, 30) * 1.0}
    options = {
        "order": {"a": 2, "b": 1, "c": 2, "d": 2},
        "lam": {"a": 0.007, "b": 2.4, "c": 0.02, "d": 0.0},
        "periodic": {"a": 7.0, "b": 24.5},
        "monotone": {"d": "decreasing"},
    }
    best = additive_optimum(X, y, **options)
    assert qt.additive(X, y, **options).objective == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("seed", [772, 40026, 40048, 40157, 40363, 40410, 40492, 41017, 41762])
def test_hard_problems_of_the_sweep(seed):
    """Clustered and collinear columns, shapes at order 3, and fill values. Each has its oracle."""
    check = runpy.run_path(str(Path(__file__).parents[2] / "sweep" / "additive.py"))["check"]
    remark = check(np.random.default_rng(seed))
    assert remark is None or (seed == 41762 and "below the default" in remark)


def test_a_line_over_distant_clusters_is_recovered_at_order_3(rng):
    X = {"a": clusters(rng, 1000), "b": rng.integers(0, 80, 1000)}
    fit = qt.additive(X, 3 * X["a"], order={"a": 3, "b": 1}, tau=0.02, lam=1e6)
    assert fit.fitted == pytest.approx(3 * X["a"], abs=1e-9)
