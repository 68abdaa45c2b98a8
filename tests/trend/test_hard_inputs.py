"""Inputs that break general solvers, or broke simpler versions of this one."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import assert_certified, usual_lam, wave

import qtrend as qt


@pytest.fixture(params=[(n, r) for n in (200, 6000) for r in (1, 2, 3, 4)], ids=str)
def case(request):
    """A series, and options that fit it; one size is solved whole and the other shrunk."""
    n, order = request.param
    return wave(n), {"order": order, "lam": usual_lam(n, order), "tau": 0.37}


def with_outlier(y, value):
    return np.where(np.arange(len(y)) == len(y) // 3, value, y)


@pytest.mark.parametrize("lam", [0, 1e-200, 1e-6])
def test_a_vanishing_lam_interpolates(case, lam):
    y, options = case
    assert_allclose(qt.trend_filter(y, **options | {"lam": lam}).fitted, y, rtol=0, atol=1e-12)


@pytest.mark.parametrize("amount", [{"lam": 1e200}, {"lam": np.inf}, {"lam": "auto", "bound": 0}])
def test_a_huge_lam_gives_polynomial_regression(case, amount):
    y, options = case
    fit = qt.trend_filter(y, **options | amount)
    assert (len(fit.knots), fit.roughness) == (0, 0)
    best = oracle.polynomial_optimum(y, fit.tau, fit.order)
    assert fit.objective == pytest.approx(best, rel=1e-10)


@pytest.mark.parametrize("lam", [1.0, "auto", "bic", "cv"])
def test_constants_and_polynomials_come_back(case, lam):
    n, options = len(case[0]), case[1] | {"lam": lam}
    for level in 0.0, 3.3:
        assert_array_equal(qt.trend_filter(np.full(n, level), **options).fitted, level)
    y = np.linspace(-1, 2, n) ** (options["order"] - 1)
    fit = qt.trend_filter(y, **options)
    assert_allclose(fit.fitted, y, rtol=0, atol=1e-12)
    assert len(fit.knots) == 0


@pytest.mark.parametrize("weight", [1e8, 1e-8])
def test_extreme_weights(case, weight):
    y, options = case
    scaled = options | {"lam": options["lam"] * weight, "weights": np.full(len(y), weight)}
    assert_allclose(qt.trend_filter(y, **scaled).fitted, qt.trend_filter(y, **options).fitted)


def test_weights_that_span_sixteen_decades(case, rng):
    y, options = case
    weights = 10 ** rng.uniform(-8, 8, len(y))
    fit = qt.trend_filter(y, weights=weights, **options | {"lam": options["lam"] * 1e6})
    share = [weights[side].sum() / weights.sum() for side in (y < fit.fitted, y <= fit.fitted)]
    assert share[0] <= fit.tau <= share[1]


@pytest.mark.parametrize("outlier", [1e12, 1e37, -1e37])
def test_moving_an_outlier_further_out_changes_nothing(case, outlier):
    y, options = case
    near = qt.trend_filter(with_outlier(y, np.sign(outlier) * 50), **options)
    far = qt.trend_filter(with_outlier(y, outlier), **options)
    assert_allclose(far.fitted, near.fitted, rtol=0, atol=1e-9)
    assert far.duality_gap < 1e-8 * len(y)


def test_an_outlier_that_the_fit_passes_through(case):
    y, options = with_outlier(case[0], 1e9), case[1] | {"lam": 1e-3}
    assert_allclose(qt.trend_filter(y, **options).fitted, y, rtol=1e-12, atol=1e-5)


def test_an_offset_of_a_billion(case):
    y, options = (case[0] + 1e9) - 1e9, case[1]
    shifted = qt.trend_filter(y + 1e9, **options)
    assert_allclose(shifted.fitted - 1e9, qt.trend_filter(y, **options).fitted, rtol=0, atol=3e-7)


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("n", [200, 6000])
def test_a_steep_trend_with_tiny_noise(n, order):
    line = 1e3 * np.arange(n)
    y = (line + 1e-3 * wave(n)) - line
    steep, flat = (qt.trend_filter(z, order=order, lam=usual_lam(n, order)) for z in (y + line, y))
    assert steep.objective == pytest.approx(flat.objective, rel=1e-5)


@pytest.mark.parametrize("factor", [255, 1000, 1e-60, 1e60])
def test_the_units_of_y_change_neither_the_fit_nor_the_chosen_lam(case, factor):
    y, options = case[0], case[1] | {"lam": "auto"}
    plain, scaled = qt.trend_filter(y, **options), qt.trend_filter(factor * y, **options)
    assert scaled.lam == plain.lam
    assert_allclose(scaled.fitted / factor, plain.fitted, rtol=0, atol=1e-7)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_units_of_x_change_only_the_chosen_lam(case, factor):
    y, options = case[0], case[1] | {"lam": "auto"}
    plain = qt.trend_filter(y, **options)
    scaled = qt.trend_filter(y, x=factor * np.arange(len(y)), **options)
    assert scaled.lam == pytest.approx(plain.lam * factor ** (plain.order - 1))
    assert scaled.objective == pytest.approx(plain.objective, rel=1e-9)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_random_x_with_tiny_gaps(rng, order):
    x = rng.uniform(size=10_000)
    y = np.sin(9 * x) + rng.normal(size=len(x))
    fit = qt.trend_filter(y, x=x, tau=0.05, order=order)
    assert np.diff(np.sort(x)).min() < 1e-7
    assert np.mean(fit.residuals < 0) == pytest.approx(0.05, abs=0.005)
    assert_certified(fit, y)


@pytest.mark.parametrize(("order", "gap"), [(2, 1e9), (3, 1e8), (4, 1e6)])
def test_a_long_gap_in_x(order, gap):
    y, steps = wave(300), np.arange(300)
    x = steps + gap * (steps >= 150)
    assert_certified(qt.trend_filter(y, x=x, order=order, lam=usual_lam(300, order)), y)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    ("y", "options"),
    [
        (wave(400), {"tau": 0.01}),
        (wave(400), {"tau": 0.99}),
        (wave(20), {"tau": 0.95}),
        (wave(400), {"tau": [0.9, 0.900001]}),
        (wave(400), {"tau": [0.9, 0.900001], "lam": [3, 30]}),
        ((3 * wave(400)).round(), {}),
        (np.maximum(wave(400), 0), {"tau": [0.1, 0.3, 0.5], "lam": [1, 9, 3]}),
        (wave(25), {"x": np.arange(25) % 5, "lam": 0.7}),
        (np.sin(np.arange(400) / 40), {}),
    ],
)
def test_extreme_levels_ties_and_few_points(y, options, order):
    options = {"order": order, "lam": 5.0} | options
    best = oracle.optimum(y, **options)
    assert qt.trend_filter(y, **options).objective == pytest.approx(best, rel=1e-8, abs=1e-8)


def test_knots_are_those_of_the_signal():
    y = np.interp(np.arange(5000), [0, 1200, 3100, 4999], [0, 5, -2, 1])
    assert_array_equal(qt.trend_filter(y, lam=50).knots, [1200, 3100])


def test_order_one_takes_the_middle_of_tied_minimisers():
    assert_array_equal(qt.trend_filter([0, 4], order=1, lam=5).fitted, [2, 2])
    y = wave(500)
    up, down = (qt.trend_filter(sign * y, order=1, lam=3).fitted for sign in (1, -1))
    assert_array_equal(up, -down)


@pytest.mark.parametrize(
    ("y", "lam"),
    [(np.arange(3000) // 1000, 25_000), (abs(np.arange(8000) / 8000 - 0.3), 4e5)],
    ids=["steps", "kink"],
)
def test_noiseless_data_whose_dual_is_far_from_unique(y, lam):
    fit = qt.trend_filter(y, order=4, lam=lam)
    assert_certified(fit, y)
    assert fit.objective < oracle.polynomial_optimum(y, 0.5, 4)


def test_a_few_rows_that_outweigh_the_rest_are_passed_through():
    y, heavy = wave(20_000, seed=1), np.arange(20_000) % 97 == 5
    fit = qt.trend_filter(y, weights=np.where(heavy, 1e8, 1), order=3, lam=1e5)
    assert_allclose(fit.fitted[heavy], y[heavy], rtol=0, atol=1e-9)


def test_convexity_with_a_small_lam_on_a_random_walk(rng):
    y = rng.normal(size=8000).cumsum()
    fit = qt.trend_filter(y, order=3, lam=10, curvature="convex")
    assert_certified(fit, y)
    assert fit.loss >= qt.trend_filter(y, lam=0, curvature="convex").loss


@pytest.mark.parametrize("order", [3, 4])
@pytest.mark.parametrize("ties", ["none", "rounded"])
def test_windows_give_the_optimum_of_the_whole(monkeypatch, rng, order, ties):
    y, x = wave(70_000), rng.integers(0, 50_000, 70_000)
    y = {
        "none": y,
        "rounded": (50 * y).round(),
    }[ties]
    windowed = qt.trend_filter(y, x=x, order=order, lam=3.3)
    monkeypatch.setattr("qtrend._trend.solvers.windows.solve", lambda *_: None)
    monkeypatch.setattr("qtrend._trend.solvers.program._MOST_LANE_ROWS", 0)
    whole = qt.trend_filter(y, x=x, order=order, lam=3.3)
    assert (windowed.solver, whole.solver) == ("windows", "interior point")
    assert windowed.objective == pytest.approx(whole.objective, rel=1e-9)


def test_a_long_rough_curve_that_is_mostly_ties(rng):
    y = np.maximum(wave(70_000) - 1, 0)
    assert_certified(qt.trend_filter(y, x=rng.integers(0, 50_000, 70_000), order=3, lam=3.3), y)


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("specks", [0.0, 0.03, 0.3])
def test_a_clean_peak_on_exact_zeros(rng, order, specks):
    y = 50 * np.exp(-(((np.arange(600) - 300) / 10) ** 2)) + (rng.random(600) < specks)
    fit = qt.trend_filter(y, order=order, lam=10)
    assert fit.objective == pytest.approx(oracle.optimum(y, order=order, lam=10), rel=1e-7)
