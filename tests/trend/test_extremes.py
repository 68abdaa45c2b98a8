"""Tiny trends at the limits of double precision, against rational arithmetic."""

import json
from pathlib import Path

import numpy as np
import oracle
import oracle_exact
import pytest
from extremes import assert_exact, assert_exact_on_every_row, assert_sound, draw_filled, draw_wild
from problems import (
    assert_certified,
    assert_consistent,
    assert_optimal,
    random_data,
    random_options,
    usual_lam,
    wave,
)

import qtrend as qt
from qtrend._trend.solvers import choice as solvers

CASES = list(
    map(json.loads, Path(__file__).with_name("extreme_cases.jsonl").read_text().splitlines())
)
ROWS = np.arange(300)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_two_oracles_agree(order):
    problem = {"y": wave(9), "x": np.arange(9.0) ** 1.5 // 2, "weights": np.arange(1.0, 10)}
    problem |= {"tau": 0.3, "order": order, "lam": 1.7}
    assert float(oracle_exact.optimum(**problem)) == pytest.approx(oracle.optimum(**problem))


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_the_optimum_is_reached(case):
    problem = {k: np.array(v) if isinstance(v, list) else v for k, v in case["problem"].items()}
    assert_exact(problem, case["form"])


def test_fill_values_excuse_no_error_on_the_other_rows(rng):
    for _ in range(40):
        assert_exact_on_every_row(draw_filled(rng))


def test_wild_problems_are_certified_and_consistent(rng):
    for _ in range(40):
        assert_sound(*draw_wild(rng))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_far_from_fill_values_their_size_does_not_matter(order):
    y = [np.where(np.isin(ROWS, [220, 250, 280]), fill, wave(300)) for fill in (1e6, 9.97e36)]
    near, far = (qt.trend_filter(each, tau=0.95, lam=0.39, order=order) for each in y)
    assert far.fitted[250] == 9.97e36 or order == 1
    np.testing.assert_allclose(far.fitted[:120], near.fitted[:120], rtol=0, atol=1e-6)
    assert_consistent(far, ROWS)


@pytest.mark.parametrize("order", [3, 4])
@pytest.mark.parametrize("x", [np.r_[0, 1.7e9 + ROWS[1:]], ROWS // 10 * 3600 + ROWS % 10 * 0.01])
def test_an_early_timestamp_and_bursts(x, order):
    fit = qt.trend_filter(wave(300), x=x, order=order)
    assert_consistent(fit, x)
    assert np.abs(fit.fitted - wave(300, noise=0)).mean() < 0.12


def test_growth_and_decay_over_many_decades(rng):
    growth = np.exp(ROWS / 10)
    fit = qt.trend_filter(growth * (1 + 0.05 * rng.normal(size=300)), order=3)
    assert np.median(np.abs(fit.fitted / growth - 1)) < 0.1
    assert_sound(np.exp(-ROWS / 1.5), {"x": ROWS, "tau": [0.05, 0.5, 0.95]})


def test_a_joint_bound_on_a_straight_line():
    x = ROWS[:100] // 5 + ROWS[:100] % 5 * 0.01
    assert_sound(-1.0 * ROWS[:100], {"x": x, "order": 4, "tau": [0.49, 0.5, 0.51], "bound": 2})


@pytest.mark.parametrize("order", [2, 3])
def test_a_slack_bound_lists_no_knots_that_are_rounding(order):
    y = wave(100) - ROWS[:100]
    for fit in qt.trend_filter(
        y, tau=[0.4, 0.5], monotone="increasing", order=order, bound=[5, 9]
    ).values():
        jumps = np.abs(np.diff(fit.segments().iloc[:, -1]))
        assert (jumps > 1e-9).all()


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("form", ["lam", "bound"])
def test_extended_precision_agrees_with_highs(rng, monkeypatch, order, form):
    monkeypatch.setattr(solvers, "SOLVERS", {"last": solvers.SOLVERS["extended precision"]})
    for curves, shaped in (1, False), (1, True), (2, False), (2, True):
        data = random_data(rng, 14)
        fits = assert_optimal(data, random_options(rng, data, order, form, curves, shaped))
        assert {fit.solver for fit in fits.values()} == {"last"}


def test_order_six():
    y = wave(300)
    assert_certified(qt.trend_filter(y, order=6, lam=usual_lam(300, 6)), y)
    assert_exact(
        {"y": y[:12], "x": np.arange(12.0), "weights": np.ones(12), "tau": 0.3, "order": 6},
        {"lam": 0.05},
    )


def test_a_column_that_takes_up_a_fill_value_leaves_the_others_alone(rng):
    X = np.c_[rng.normal(size=(60, 2)), np.arange(60) == 5]
    y = X[:, 0] + 0.2 * rng.normal(size=60)
    near, far = (qt.lasso(X, np.where(X[:, 2], fill, y), lam=0.1) for fill in (1e6, 1e15))
    np.testing.assert_allclose(far.coef[:2], near.coef[:2], atol=1e-6)
