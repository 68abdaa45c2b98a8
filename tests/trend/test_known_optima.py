"""Optima found by separate prototypes and confirmed by a dual bound, where general solvers fail."""

import numpy as np
import oracle
import pytest
from problems import assert_certified

import qtrend as qt


def cosine_problem(n, order):
    noise = np.random.default_rng(0).standard_cauchy(n)
    a, c = [(0.25, 1), (0.18, 0.1), (0.2, 0.005), (0.2, 0.0002)][order - 1]
    lam = c * (a * n ** (2 * order / (2 * order + 1))) ** (order - 0.5)
    return np.cos(6 * np.pi * np.arange(1, n + 1) / n) + noise, lam


@pytest.mark.parametrize(
    ("n", "order", "optimum"),
    [
        (10**3, 2, 2491.895),
        (10**4, 1, 25924.752),
        (10**4, 2, 25855.937),
        (10**4, 3, 25851.229),
        (10**4, 4, 25848.974),
        (10**5, 1, 414101.681),
        (10**5, 2, 413948.738),
        (10**5, 3, 413942.192),
        (10**5, 4, 413940.392),
        (10**6, 1, 3993645.951),
        (10**6, 2, 3993328.814),
    ],
)
def test_reaches_the_optimum(n, order, optimum):
    y, lam = cosine_problem(n, order)
    fit = qt.trend_filter(y, order=order, lam=lam)
    assert fit.objective == pytest.approx(optimum, abs=5.1e-4)
    assert_certified(fit, y)


@pytest.mark.parametrize("order", [3, 4])
def test_high_orders_on_a_million_points(order):
    y, lam = cosine_problem(10**6, order)
    fit = qt.trend_filter(y, order=order, lam=lam)
    assert_certified(fit, y)
    assert 20 < len(fit.knots) < 100
    assert fit.loss == pytest.approx(oracle.check_loss(y, fit.predict(np.arange(len(y))), 0.5))


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_bound_of_a_penalised_fit_gives_its_loss_and_lam(order):
    y, lam = cosine_problem(50_000, order)
    penalised = qt.trend_filter(y, order=order, lam=lam)
    bounded = qt.trend_filter(y, order=order, bound=penalised.roughness)
    assert bounded.objective == pytest.approx(penalised.loss, abs=1e-4)
    assert bounded.lam == pytest.approx(lam, rel=0.05)
    assert_certified(bounded, y)
