"""Whole problems from order 3, folded into vector lanes."""

from dataclasses import replace

import numpy as np
import pytest
from problems import assert_optimal, random_data, random_options, usual_lam, wave

import qtrend as qt
from qtrend._trend.solvers import choice
from qtrend._trend.solvers.lanes import company


@pytest.fixture
def groups(monkeypatch):
    """How many problems shared each solve."""
    sizes, solve = [], company._solve_abreast

    def counted(group):
        sizes.append(len(group))
        return solve(group)

    monkeypatch.setattr(company, "_solve_abreast", counted)
    return sizes


@pytest.mark.parametrize("order", [3, 4])
def test_agrees_with_highs(rng, order):
    solvers = []
    for n in range(30, 50):
        data = random_data(rng, n)
        fits = assert_optimal(data, random_options(rng, data, order, "lam"))
        solvers += [fit.solver for fit in fits.values()]
    assert solvers.count("lanes") >= 10


@pytest.mark.parametrize("order", [3, 4])
def test_a_knot_anywhere_about_the_crease_is_certified(monkeypatch, rng, order):
    monkeypatch.setattr(choice, "SOLVERS", {"lanes": choice.SOLVERS["lanes"]})
    for n in 3 * order, 3 * order + 1, 24, 25:
        x = np.cumsum(rng.uniform(0.5, 1.5, n))
        for start in range(1, n - order + 1):
            y = np.prod([x - node for node in x[start : start + order - 1]], 0) * (x > x[start])
            fit = qt.trend_filter(y, x=x, order=order, lam=1e-3)
            assert fit.fitted == pytest.approx(y, abs=1e-7)
            assert len(fit.knots) == 1


@pytest.mark.parametrize("layout", ["even", "own x", "repeated x"])
def test_a_series_is_the_same_in_any_company(rng, groups, layout):
    y = np.array([wave(301, seed) for seed in range(7)])
    y[1] = 1e30 * rng.standard_cauchy(301)
    y[2], y[4, 7] = 5.0, np.nan
    x = {
        "even": np.tile(np.arange(301.0), (7, 1)),
        "own x": rng.uniform(0, 300, y.shape),
        "repeated x": np.tile(rng.integers(0, 200, 301), (7, 1)),
    }[layout]
    options = {"order": 3, "lam": usual_lam(301, 3)}
    many = qt.trend_filter_many(y, x=x, axis=1, **options)
    assert groups.count(2) >= 2
    backwards = qt.trend_filter_many(y[::-1], x=x[::-1], axis=1, **options)
    for k in range(7):
        alone = qt.trend_filter(y[k], x=x[k], **options)
        assert (many[k].fitted == alone.fitted).all()
        assert (backwards[6 - k].fitted == alone.fitted).all()
        assert many[k].duality_gap == alone.duality_gap


def test_levels_and_baselines_share_their_solves(groups):
    qt.trend_filter(wave(400), tau=[0.1, 0.4, 0.6, 0.9], order=3, lam=99, noncrossing=False)
    qt.baseline([wave(400, seed) for seed in range(4)], window=60)
    assert groups == [2, 2, 2, 2]


def test_a_wrong_answer_is_passed_on(monkeypatch):
    options, solve = {"order": 3, "lam": 99}, company._solve_abreast
    right = qt.trend_filter(wave(400), **options)

    def wrong(group):
        return [replace(pair, group_duals=[0.99 * pair.group_duals[0]]) for pair in solve(group)]

    monkeypatch.setattr(company, "_solve_abreast", wrong)
    again = qt.trend_filter(wave(400), **options)
    assert (right.solver, again.solver) == ("lanes", "interior point")
    assert again.objective == pytest.approx(right.objective, rel=1e-9)
