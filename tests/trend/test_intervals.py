import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import qtrend as qt

T = np.linspace(0.0, 1.0, 600)
WAVE = np.sin(2 * np.pi * T)


def noise(seed, memory=0.0, n=600):
    draws = np.random.default_rng(seed).normal(size=n + 100)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], draws)[100:]


def holds(ends, truth):
    return (ends[0] <= truth) & (truth <= ends[1])


def width(ends):
    return np.mean(ends[1] - ends[0])


@pytest.mark.parametrize(
    ("tau", "memory", "least"), [(0.5, 0, 0.93), (0.9, 0, 0.93), (0.5, 0.6, 0.9)]
)
def test_the_true_curve_is_covered_without_waste(tau, memory, least):
    truth, results = WAVE + 0.5 * stats.norm.ppf(tau), []
    for seed in range(12):
        fit = qt.trend_filter(WAVE + 0.5 * noise(seed, memory), tau=tau)
        ends = fit.interval()
        results.append([holds(ends, truth).mean(), width(ends), np.mean((fit.fitted - truth) ** 2)])
    coverage, mean_width, squared_error = np.mean(results, 0)
    assert coverage >= least
    assert mean_width <= 1.5 * 3.92 * np.sqrt(squared_error)


def test_a_band_holds_the_whole_curve_and_the_pointwise_interval():
    held = []
    for seed in range(10):
        fit = qt.trend_filter(WAVE + 0.5 * noise(seed))
        band = fit.interval(simultaneous=True)
        held.append(holds(band, WAVE).all())
        assert all(holds(band, end).all() for end in fit.interval())
    assert np.mean(held) >= 0.88


@pytest.mark.parametrize("memory", [0.0, 0.6])
def test_a_constant_has_the_textbook_standard_error(memory):
    n, lags = 4000, np.arange(1, 100)
    inflation = 1 + 4 / np.pi * np.arcsin(memory**lags).sum()
    fits = [qt.trend_filter(noise(seed, memory, n), order=1, lam=np.inf) for seed in range(6)]
    found = np.mean([width(fit.interval([0])) for fit in fits])
    assert found == pytest.approx(3.92 * np.sqrt(inflation * np.pi / 2 / n), rel=0.2)


@pytest.mark.parametrize("derivative", [1, 2])
def test_slope_and_acceleration_at_order_2(derivative):
    truth = (2 * np.pi) ** derivative * np.sin(2 * np.pi * T + derivative * np.pi / 2)
    fits = [qt.trend_filter(WAVE + 0.1 * noise(seed), x=T) for seed in range(3)]
    ends = [fit.interval(derivative=derivative) for fit in fits]
    assert np.mean([holds(each, truth) for each in ends]) >= 0.9
    assert all(np.mean((lower > 0) | (upper < 0)) > 0.3 for lower, upper in ends)


def test_a_straight_fit_is_not_sure_that_there_is_no_acceleration():
    fit = qt.trend_filter(0.2 * T**2 + noise(0), x=T, lam=1e6)
    lower, upper = fit.interval(0.5, derivative=2)
    assert lower < 0.0 < 0.4 < upper


def test_levels_nest_round_the_fit_and_a_point_needs_no_companions():
    fit = qt.trend_filter(WAVE + noise(0), x=T)
    narrow, wide = fit.interval(level=0.5), fit.interval(level=0.99)
    assert holds(narrow, fit.fitted).all()
    assert all(holds(wide, end).all() for end in narrow)
    assert fit.interval(T[7], level=0.99) == pytest.approx((wide[0][7], wide[1][7]))


def test_threads_row_order_and_repeats_change_nothing(monkeypatch, rng):
    y, counts, order = WAVE + noise(0), rng.integers(1, 4, 600), rng.permutation(600)
    monkeypatch.setenv("QTREND_THREADS", "1")
    alone = qt.trend_filter(y, x=T, weights=counts, lam=0.5).interval(T)
    monkeypatch.setenv("QTREND_THREADS", "3")
    rows = order.repeat(counts[order])
    np.testing.assert_array_equal(qt.trend_filter(y[rows], x=T[rows], lam=0.5).interval(T), alone)


def test_large_whole_weights_are_not_taken_for_more_data(rng):
    y, sizes = WAVE + noise(0), rng.integers(900, 1100, 600)
    plain = width(qt.trend_filter(y, lam=300).interval())
    weighted = width(qt.trend_filter(y, weights=sizes, lam=300_000).interval())
    assert weighted == pytest.approx(plain, rel=0.25)


def test_a_transform_maps_the_ends_and_limits_hold_them():
    y = WAVE + noise(0)
    lower, upper = qt.trend_filter(y, lam=300).interval()
    fit = qt.trend_filter(np.exp(y), lam=300, transform="log", limits=(0.5, 2))
    np.testing.assert_allclose(fit.interval(), np.exp([lower, upper]).clip(0.5, 2), rtol=1e-6)
    growth = qt.trend_filter(np.exp(3 * T + 0.1 * noise(1)), x=T, transform="log")
    lower, upper = growth.interval(0.9, derivative=1)
    assert 30 < lower < 3 * np.exp(2.7) < upper < 60


def test_a_rising_curve_has_no_falling_slope():
    fit = qt.trend_filter(np.maximum(T, 0.5) + 0.2 * noise(0), monotone="increasing")
    assert fit.interval(derivative=1)[0].min() == 0.0


def test_a_large_jump_leaves_its_neighbours_sure():
    lower, upper = qt.trend_filter(1000 * (T > 0.5) + noise(0), order=1).interval()
    assert np.delete(upper - lower, range(290, 310)).max() < 2


@pytest.mark.parametrize("y", [np.full(50, 3.0), 2.0 * np.arange(50)])
def test_data_without_noise_leave_no_doubt(y):
    np.testing.assert_allclose(qt.trend_filter(y).interval(simultaneous=True), [y, y], atol=1e-6)


def test_missing_rows_get_an_interval_and_a_fill_value_does_not_widen_it():
    y = pd.Series(WAVE + noise(0), pd.date_range("2026", periods=600))
    plain = width(qt.trend_filter(y, lam=300).interval())
    y.iloc[[10, 200]] = np.nan, 9.97e36
    lower, upper = qt.trend_filter(y, lam=300).interval()
    assert lower.index.equals(y.index)
    assert np.mean((upper - lower).to_numpy()) == pytest.approx(plain, rel=0.2)


@pytest.mark.parametrize(
    ("lam", "options", "message"),
    [
        (300, {"level": 95}, "between 0 and 1"),
        (300, {"derivative": 6}, "up to 5"),
        (0, {}, "larger lam"),
    ],
)
def test_requests_without_meaning_are_refused(lam, options, message):
    with pytest.raises(ValueError, match=message):
        qt.trend_filter(noise(0), lam=lam).interval(**options)


def test_fill_values_do_not_widen_an_interval():
    truth = 3 * np.sin(np.arange(960) * np.pi / 12)
    y = truth + np.random.default_rng(0).normal(0, 0.5, 960)
    clean = np.ptp(qt.trend_filter(y).interval(), axis=0)
    y[[100, 400, 700]] = 9.97e36
    lower, upper = qt.trend_filter(y).interval()
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.9
    assert np.median(upper - lower) < 1.05 * np.median(clean)
    assert (upper - lower).max() < 5 * clean.max()


def test_a_straight_fit_does_not_hide_a_bend_from_its_interval(rng):
    truth = np.sin(np.linspace(0, 2 * np.pi, 300))
    fit = qt.trend_filter(truth + rng.normal(size=300), lam=1e5)
    lower, upper = fit.interval()
    assert len(fit.knots) == 0
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.9
