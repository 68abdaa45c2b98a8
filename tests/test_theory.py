import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import linprog

import qtrend as qt
from qtrend import theory


def test_huber_error_is_square_inside_1_and_absolute_beyond():
    assert qt.huber_error([[0.5, -3.0], [1.0, 7.0]], [[0, 0], [0, 7]]) == (0.25 + 3 + 1) / 4
    assert qt.huber_error(np.uint8([0, 9]), np.uint8([3, 9])) == 1.5
    assert qt.huber_error([1e200], [0]) == 1e200
    assert math.isnan(qt.huber_error(np.ma.array([1.0, 2.0], mask=[1, 0]), [1, 2]))


@pytest.mark.parametrize(
    ("estimate", "truth", "message"),
    [
        (np.zeros((3, 1)), np.zeros(3), r"shape \(3, 1\)"),
        ([], [], "at least one"),
        (["a"], [1], "real numbers"),
        (pd.Series([1, 2]), pd.Series([2, 1], index=[1, 0]), "different labels"),
    ],
)
def test_huber_error_refuses_what_it_cannot_pair(estimate, truth, message):
    with pytest.raises(ValueError, match=message):
        qt.huber_error(estimate, truth)


@pytest.mark.parametrize(
    ("number", "noise"), [(1, stats.norm), (2, stats.cauchy), (4, stats.t(3)), (5, stats.cauchy)]
)
def test_scenarios_draw_the_noise_they_name(number, noise):
    y, median = qt.datasets.scenario(number, 20_000, rng=0)
    assert stats.kstest(y - median, noise.cdf).pvalue > 0.01
    upper = qt.datasets.scenario(number, 20_000, tau=0.8)[1]
    np.testing.assert_allclose(upper - median, noise.ppf(0.8))


def test_formulas_at_values_worked_by_hand():
    log = math.log(1e5)
    expected = [
        (theory.slow_lam(100_000, order=2), 1e5 * 10 * log**0.2),
        (theory.fast_lam(100_000, order=2, knots=9, variation=1e3), 1e6 * log**0.5),
        (theory.fast_lam(100_000, order=1, knots=9, variation=1), 10 * log**3 * 0.2 * 0.8),
        (theory.constrained_slow_rate(100_000, order=2, variation=32), 1e-4 * 4),
        (theory.constrained_slow_rate(1000, order=1, variation=8), 1e-2 * 4 * 2),
        (theory.constrained_fast_rate(100_000, order=1, knots=0, variation=3), 3e-5 * (1 + log)),
        (theory.penalised_slow_rate(100_000, order=2), 1e-4 * log**0.2),
        (theory.penalised_fast_rate(100_000, knots=9), 1e-4 * (1 + 0.8 * log) * log**2 * 0.2),
        (theory.lattice_rate(10_000, dimensions=2, variation=3), 0.03 * (0.8 * log) ** 2),
        (theory.lattice_rate(1000, dimensions=3), 0.1 * 0.6 * log),
        (theory.lasso_rate(100, columns=100_000, bound=2), 0.2 * log**0.5),
        (theory.lasso_rate(100, columns=100_000, column_norm=1), 0.01 * log**0.5),
    ]
    for found, wanted in expected:
        assert found == pytest.approx(wanted)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_variation_width_agrees_with_a_linear_program_over_all_signs(order):
    n = 6
    rough = n ** (order - 1) * np.diff(np.eye(n), order, axis=0)
    corners = np.array(list(itertools.product([-1, 1], repeat=n - order)))
    ball = {"A_ub": corners @ rough, "b_ub": np.full(len(corners), 2.5), "bounds": (None, None)}
    flat = {"A_eq": np.vander(np.arange(n), order).T, "b_eq": np.zeros(order)}
    signs = itertools.product([-1, 1], repeat=n)
    exact = np.mean([-linprog(each, **ball, **flat).fun for each in signs])
    width = theory.variation_width(n, order=order, variation=2.5, draws=4000, rng=0)
    assert abs(width.value - exact) < 3 * width.standard_error < 0.05 * exact


def test_l1_width_agrees_with_the_mean_over_all_signs(rng):
    X = rng.normal(size=(8, 5))
    corners = 3.0 * np.hstack([X, -X])
    exact = np.mean([max(each @ corners) for each in itertools.product([-1, 1], repeat=8)])
    width = theory.l1_width(X, bound=3.0, draws=4000, rng=0)
    assert abs(width.value - exact) < 3 * width.standard_error < 0.05 * exact


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.slow_lam(2, order=2), "n is 2"),
        (lambda: theory.slow_lam(100, order=1.5), "order is 1.5"),
        (lambda: theory.fast_lam(100, order=5, knots=1, variation=1), "from 1 to 4"),
        (lambda: theory.fast_lam(100, order=1, knots=1, variation=0), "variation is 0"),
        (lambda: theory.penalised_fast_rate(100, knots=0), "knots is 0"),
        (lambda: theory.lattice_rate(100, dimensions=1), "dimensions is 1"),
        (lambda: theory.lasso_rate(100, columns=9, bound=math.nan), "bound is nan"),
        (lambda: theory.l1_width([1.0, 2.0]), "give a matrix"),
        (lambda: theory.variation_width(10, order=1, draws=1), "draws is 1"),
    ],
)
def test_arguments_outside_a_theorem_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
