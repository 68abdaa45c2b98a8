"""The kinds of data on which a default can go badly wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import assert_certified, wave
from scipy.signal import lfilter

import qtrend as qt
from qtrend._core.series import read_series
from qtrend._select.cycles import period
from qtrend._select.folds import interleaved_folds
from qtrend._select.noise import resolution
from qtrend._trend.problem import TrendProblem

DESIGNS = {
    "series": lambda rng: np.arange(150.0),
    "skewed": lambda rng: rng.lognormal(size=150),
    "grouped": lambda rng: rng.integers(0, 9, 150),
}


@pytest.mark.parametrize("rule", ["auto", "bic", "cv"])
@pytest.mark.parametrize("digits", [0, 9])
def test_many_rows_at_few_x_are_followed(rng, rule, digits):
    age = rng.integers(5, 16, 8000)
    middle = 85 + 2 * age + 15 * np.tanh((age - 12) / 1.5)
    y = (middle + 10 * rng.normal(size=8000)).round(digits)
    row = np.arange(8000)
    splits = [(row % 3 != k, row % 3 == k) for k in range(3)] if rule == "cv" else None
    fit = qt.trend_filter(y, x=age, tau=0.9, lam=rule, cv_splits=splits)
    assert np.abs(fit.fitted - middle - 12.816).max() < 2.5


def test_a_thin_tail_of_x_is_not_joined_point_to_point(rng):
    x = rng.lognormal(0, 2, 800)
    y, far = x * rng.lognormal(0, 0.7, 800), np.argsort(x)[-60:]
    fit = qt.trend_filter(y, x=x, tau=0.1)
    assert fit.selection.measure == "held-out loss"
    assert np.mean(y[far] <= fit.fitted[far] * (1 + 1e-9)) < 0.3


def test_the_dense_end_of_log_spaced_x_is_followed(rng):
    x = np.geomspace(1e-3, 10, 400)
    truth = x / (x + 0.01)
    fit = qt.trend_filter(truth + 0.03 * rng.normal(size=400), x=x)
    assert np.abs(fit.fitted - truth)[:100].max() < 0.05


@pytest.mark.parametrize("clock", ["uneven", "coarse"])
def test_correlated_noise_is_not_chased_on_any_clock(rng, clock):
    x = np.sort(rng.beta(1, 3, 2000)) if clock == "uneven" else np.arange(2000) // 2 / 1000
    fit = qt.trend_filter(np.sin(6 * x) + lfilter([0.3], [1, -0.8], rng.normal(size=2000)), x=x)
    assert fit.selection.measure == "penalised loss"
    assert np.std(fit.fitted - np.sin(6 * x)) < 0.15


def test_a_regular_clock_with_a_gap_is_still_a_series():
    y = wave(600)
    y[200:400] = np.nan
    assert qt.trend_filter(y).selection.measure == "penalised loss"


def test_a_weighted_row_is_not_tested_against_itself(rng):
    x = rng.lognormal(size=300)
    fit = qt.trend_filter(x + rng.normal(size=300), x=x, weights=rng.integers(1, 30, 300))
    assert np.std(fit.fitted - x) < 0.3


def test_folds_share_out_every_observation_but_the_ends(rng):
    rows = read_series(rng.poisson(4, 900), rng.integers(0, 6, 900), None).rows
    folds = interleaved_folds(rows)
    for train, test in folds:
        assert_array_equal(train + test, rows.weight)
        assert train.min() >= 0
    untested = np.flatnonzero(sum(test for _, test in folds) != rows.weight)
    assert rows.site[untested].tolist() == [0, 5]


@pytest.mark.parametrize(("length", "share"), [(7, 0.95), (12, 0.85), (24, 0.7)])
def test_a_short_cycle_is_followed(rng, length, share):
    cycle = np.sqrt(2 * share / (1 - share)) * np.sin(2 * np.pi * np.arange(480) / length)
    for noise in rng.normal(size=(4, 480)):
        assert np.std(qt.trend_filter(cycle + noise).fitted - cycle) < 0.5 * np.std(cycle)


@pytest.mark.parametrize(("width", "every"), [(10, 50), (5, 75)])
def test_repeated_plateaus_are_followed(rng, width, every):
    level = np.full(13 * every, 40.0)
    for start in 30 + every * np.arange(12) + rng.integers(-12, 12, 12):
        level[start : start + width] = 200
    fit = qt.trend_filter(level * (1 + 0.02 * rng.normal(size=len(level))))
    assert np.median(fit.fitted[level > 40]) > 190


def test_a_very_short_series_bends_only_if_it_clearly_does(rng):
    y = np.array([10, 7, 4, 1.4, 1.5, 4.2, 7.1, 10])
    assert_allclose(qt.trend_filter(y).fitted, y, atol=0.5)
    assert sum(len(qt.trend_filter(each).knots) > 0 for each in rng.normal(size=(40, 10))) <= 4


@pytest.mark.parametrize(("n", "tau"), [(50, 0.95), (144, 0.95), (288, 0.99)])
@pytest.mark.parametrize("place", [0.5, 1.0])
def test_an_outer_curve_does_not_follow_one_spike(rng, n, tau, place):
    y = rng.normal(size=n)
    y[int(place * (n - 1))] += 1000
    assert qt.trend_filter(y, tau=tau).fitted.max() < 10


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("digits", [0, 9])
@pytest.mark.parametrize("design", DESIGNS)
def test_negating_y_mirrors_the_fit(rng, design, digits, order):
    x = DESIGNS[design](rng)
    y = (3 * np.sin(6 * x / x.max()) + rng.normal(size=150)).round(digits)
    for tau in 0.1, 0.5:
        up, down = (
            qt.trend_filter(sign * y, x=x, tau=level, order=order)
            for sign, level in ((1, tau), (-1, 1 - tau))
        )
        assert up.lam == down.lam
        assert_allclose(down.fitted, -up.fitted, atol=1e-9)
        for fit, values in (up, y), (down, -y):
            assert_certified(fit, values)
            given = qt.trend_filter(values, x=x, tau=fit.tau, order=order, lam=fit.lam)
            assert fit.objective == pytest.approx(given.objective, rel=1e-6)


def test_negating_y_mirrors_shapes_and_each_levels_lam(rng):
    x = rng.lognormal(size=400)
    y = np.sqrt(x) * rng.lognormal(0, 0.3, 400)
    up = qt.trend_filter(y, x=x, tau=[0.25, 0.5, 0.97], monotone="increasing")
    down = qt.trend_filter(-y, x=x, tau=[0.03, 0.5, 0.75], monotone="decreasing")
    assert_allclose(up.lam, down.lam[::-1])
    assert_allclose(down.fitted[:, ::-1], -up.fitted, atol=1e-5)


@pytest.mark.parametrize("design", ["skewed", "grouped"])
def test_a_scatters_choice_ignores_order_and_units(rng, design):
    x, shuffle = DESIGNS[design](rng), rng.permutation(150)
    y, counts = np.sin(x) + 0.3 * rng.normal(size=150), rng.integers(1, 4, 150)
    fit = qt.trend_filter(y, x=x, weights=counts)
    rows = np.repeat(shuffle, counts[shuffle])
    repeated = qt.trend_filter(y[rows], x=x[rows])
    assert repeated.lam == fit.lam
    moved = qt.trend_filter(7 + 1e3 * y, x=3 + 50 * x, weights=counts)
    assert moved.lam == pytest.approx(50 * fit.lam)


def test_the_searchs_quick_fits_are_the_optima(rng):
    series = read_series(wave(300), rng.uniform(0, 300, 300), None)
    problem, quick = TrendProblem(series.x, series.rows, 2, {}), None
    for lam in 3000.0, 100.0, 3.0:
        quick, exact = problem.solve(0.3, lam, quick, approximate=True), problem.solve(0.3, lam)
        assert (quick.solver, quick.freedom) == ("sketch", exact.freedom)
        assert_allclose(quick.values, exact.values, atol=1e-9)
        assert_allclose([quick.loss, quick.roughness], [exact.loss, exact.roughness], atol=1e-9)


def test_a_spikes_height_is_not_a_rounding_step(rng):
    flat, rounded = np.full(1000, 20.0), 20.0 + rng.integers(0, 2, 1000) / 2
    for y in flat, rounded:
        y[[100, 500, 700]] = 500, 90, -300
    assert (resolution(flat), resolution(rounded)) == (0, 0.5)


def correlated(rng, memory, size):
    """Rows of AR(1) noise with variance 1."""
    draws, n = size
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(draws, n + 100)))[
        :, 100:
    ]


def regret(truth, noises, **options):
    """The default's mean squared error over that of the best fixed lam."""
    lams = np.geomspace(0.11, len(truth) ** 2, 16)
    errors = [
        [np.mean((fit.fitted - truth) ** 2) for fit in fits]
        for y in truth + noises
        for fits in [[qt.trend_filter(y, **options), *qt.trend_path(y, lams=lams, **options)]]
    ]
    chosen, *fixed = np.mean(errors, axis=0)
    return chosen / min(fixed)


@pytest.mark.parametrize(("ticks", "rows"), [(40, 25), (100, 20), (400, 5)])
@pytest.mark.parametrize("memory", [0.0, 0.8])
def test_noise_that_the_rows_of_a_tick_share_is_not_chased(rng, ticks, rows, memory):
    x = np.arange(ticks * rows) // rows
    assert regret(2 * np.sin(6 * x / ticks), correlated(rng, memory, (6, len(x))), x=x) < 1.4


def test_groups_with_levels_of_their_own_are_not_a_clock(rng):
    group, levels = np.arange(240) // 4, rng.normal(0, 5, 60)
    fit = qt.trend_filter(levels[group] + rng.normal(size=240), x=group)
    assert np.std(fit.fitted - levels[group]) < 0.8


def test_a_short_line_stays_straight_under_correlated_noise(rng):
    assert regret(np.arange(80) / 80, correlated(rng, 0.6, (40, 80))) < 1.3


@pytest.mark.parametrize("order", [2, 3])
def test_a_short_wave_is_not_taken_for_correlated_noise(rng, order):
    assert regret(2 * np.sin(np.arange(40) / 6.5), rng.normal(size=(40, 40)), order=order) < 1.4


def test_a_short_series_keeps_a_lone_bump(rng):
    assert regret(4 * np.exp(-(((np.arange(40) - 25) / 3.5) ** 2)), rng.normal(size=(30, 40))) < 1.4


def test_a_clean_curve_at_a_few_uneven_x_is_followed(rng):
    xs = rng.random((20, 30))
    truth = 100 * np.sin(9 * xs)
    ys = truth + rng.normal(size=xs.shape)
    errors = [qt.trend_filter(y, x=x).fitted for x, y in zip(xs, ys, strict=True)] - truth
    assert np.quantile(np.abs(errors), 0.9) < 2.2  # The noise's own is 1.6.


@pytest.mark.parametrize("n", [72, 600])
@pytest.mark.parametrize(("length", "share"), [(4, 0.9), (5, 0.8), (7, 0.7), (9.4, 0.7), (12, 0.5)])
def test_the_shortest_cycles_are_followed_as_well_as_any_lam_can(rng, n, length, share):
    cycle = np.sqrt(2 * share / (1 - share)) * np.sin(2 * np.pi * np.arange(n) / length + 1)
    assert regret(2 * np.arange(n) / n + cycle, rng.normal(size=(3, n))) < 1.4


@pytest.mark.parametrize("memory", [0.0, 0.6, 0.9])
def test_noise_has_no_period(rng, memory):
    found = [period(each) for n in (40, 300) for each in correlated(rng, memory, (200, n))]
    assert np.count_nonzero(found) <= 4


def test_a_weak_fast_cycle_does_not_cost_the_peaks_their_detail(rng):
    i = np.arange(6000)
    peaks = 30 * np.exp(-0.5 * ((i % 290 - 100) / 3) ** 2)
    fit = qt.trend_filter(peaks + 0.3 * np.sin(i) + 0.2 * rng.normal(size=6000))
    assert fit.fitted[100::290].min() > 25


@pytest.mark.parametrize("waves", [3, 2000])
def test_a_very_long_series_gets_the_lam_of_its_parts(rng, waves):
    truth = np.sin(np.linspace(0, 2 * np.pi * waves, 270_000))
    y = truth + 0.3 * rng.normal(size=len(truth))
    fit = qt.trend_filter(y, order=1)
    others = qt.trend_path(y, order=1, lams=[fit.lam / 2, fit.lam * 2])
    assert np.std(fit.fitted - truth) < 1.05 * min(np.std(each.fitted - truth) for each in others)
    assert fit.selection.freedom.min() < len(fit.knots) < fit.selection.freedom.max()


def test_a_quarterly_cycle_does_not_hide_a_larger_trend(rng):
    trend = np.linspace(0, 7, 108) ** 2
    fit = qt.trend_filter(trend + np.tile([6, 0, -6, 0], 27) + rng.normal(size=108))
    assert np.std(fit.fitted - trend) < 1.5


def test_short_amplifications_at_uneven_x_are_followed(data_file):
    table = pd.read_csv(data_file("cgh_gbm29.csv"))
    fit = qt.trend_filter(table["GBM29"], x=table["POS.start"])
    assert np.median(fit.fitted[table["GBM29"] > 4]) > 3.5


def test_levels_keep_apart_where_the_data_thin_out(rng):
    for x in rng.beta(1, 3, size=(20, 300)):
        y = np.sin(4 * x) + 0.4 * rng.normal(size=300)
        assert (
            np.diff(qt.trend_filter(y, x=x, tau=[0.05, 0.25, 0.5, 0.75, 0.95]).fitted).min() > 1e-9
        )


def test_a_few_long_swings_are_not_left_as_noise_round_a_line():
    t = np.linspace(0, 1, 160)
    for seed in range(60):
        y = np.sin(10 * t) + 0.1 * np.random.default_rng(seed).standard_t(3, 160).cumsum()
        assert np.abs(qt.trend_filter(y, x=np.exp(1.7 * t)).residuals).mean() < 0.25


@pytest.mark.parametrize("period", [11, 24])
def test_outer_levels_follow_a_cycle_that_the_median_does(rng, period):
    cycle = np.sin(np.arange(600) * 2 * np.pi / period)
    fits = qt.trend_filter(cycle + 0.1 * rng.normal(size=600), tau=[0.01, 0.5, 0.99])
    assert np.abs(fits.fitted - cycle[:, None]).mean() < 0.2


@pytest.mark.parametrize("n", [60, 200, 600])
def test_a_staircase_does_not_take_a_wave_for_noise(rng, n):
    wave = np.sin(np.linspace(0, 3, n) ** 2)
    for noise in 0.15 * rng.standard_t(4, (15, n)):
        assert np.abs(qt.trend_filter(wave + noise, order=1).fitted - wave).mean() < 0.2
