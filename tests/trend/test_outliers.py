import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import qtrend as qt
from qtrend._trend.spikes import _narrow

T = np.arange(1000)
BANDS = [[0.25, 0.75], [0.05, 0.95], [0.01, 0.99]]


def flagged(y, tau=BANDS[1], **options):
    return np.flatnonzero(qt.trend_filter(y, tau=tau, **options).outliers()).tolist()


@pytest.mark.parametrize("tau", [[0.25, 0.75], [0.95, 0.5, 0.05]])
def test_spikes_are_outliers_by_the_local_spread(rng, tau):
    scale = np.geomspace(0.2, 2, 1000)
    y = pd.Series(5 * np.sin(T / 80) + scale * rng.normal(size=1000), index=T[::-1])
    spikes = [0, 200, 500, 900]
    y.iloc[spikes] += 12 * scale[spikes] * [1, 1, -1, 1]
    y.iloc[7] = np.nan
    flags = qt.trend_filter(y, tau=tau).outliers()
    pd.testing.assert_series_equal(flags, pd.Series(np.isin(T, spikes), y.index))


def test_the_fence_is_in_widths_of_the_band(rng):
    y = rng.standard_t(3, 1000)
    fits = qt.trend_filter(y, tau=[0.25, 0.75], order=1, lam=1e6)
    low, high = fits.fitted[0]
    for fence in 0, 1.5, 3:
        reach = fence * (high - low)
        assert_array_equal(fits.outliers(fence=fence), (y < low - reach) | (y > high + reach))


def test_a_burst_that_pries_the_band_open_is_still_flagged(rng):
    y = rng.normal(size=1000)
    y[-10:] = 15 * (-1) ** T[:10]
    fits = qt.trend_filter(y, tau=[0.05, 0.95], lam=3)
    assert np.ptp(fits.fitted[-3]) > 20
    assert_array_equal(np.flatnonzero(fits.outliers()), T[-10:])


def test_a_band_of_no_width_flags_neither_rounding_nor_the_next_value(rng):
    assert not qt.trend_filter(0.1 * T, tau=[0.25, 0.75]).outliers().any()
    y = rng.choice([19, 20, 21], 1000, p=[0.1, 0.8, 0.1])
    y[50] = 40
    assert np.flatnonzero(qt.trend_filter(y, tau=[0.25, 0.75]).outliers()).tolist() == [50]


def test_outliers_need_a_band_and_a_fence():
    with pytest.raises(ValueError, match="fit two levels"):
        qt.trend_filter(T, tau=[0.5], lam=1).outliers()
    with pytest.raises(ValueError, match="fence is -1"):
        qt.trend_filter(T, tau=[0.1, 0.9], lam=1).outliers(fence=-1)


@pytest.mark.parametrize("tau", [[0.25, 0.75], [0.05, 0.5, 0.95], [0.01, 0.99]])
def test_the_server_events_are_flagged_and_nothing_else(data_file, tau):
    path = data_file("nab_ec2_request_latency.csv")
    y = pd.read_csv(path, index_col="timestamp", parse_dates=True)["value"]
    events = pd.to_datetime(["2014-03-14 09:06", "2014-03-18 22:41", "2014-03-21 03:01"])
    flagged = y.index[qt.trend_filter(y, tau=tau).outliers()]
    assert events.isin(flagged).all()
    assert all(abs(events - each).min() <= pd.Timedelta("40min") for each in flagged)


@pytest.mark.parametrize("tau", BANDS)
@pytest.mark.parametrize("n", [20, 60, 300])
def test_a_spike_is_flagged_wherever_it_is_and_whatever_the_lam(rng, n, tau):
    for spikes, heights in ([n // 2], 30), ([0], -1e3), ([n - 1], 1e9), ([5, 6], [1e3, 990]):
        y = rng.normal(size=n)
        y[spikes] += heights
        for lam in "auto", 0, 1, np.inf:
            assert flagged(y, tau, lam=lam) == spikes


def test_a_spike_in_a_quiet_hour_is_judged_by_the_noise_of_that_hour(rng):
    scale = 2.2 - 1.5 * np.cos(T * 2 * np.pi / 288)
    y = scale * rng.normal(size=1000) + 9 * np.isin(T, [288, 576])
    assert flagged(y) == [288, 576]


def test_a_spike_does_not_hide_a_smaller_one(rng):
    y = rng.normal(size=80)
    y[[10, 40, 70]] = 1e3, 40, 1e6
    assert flagged(y, [0.01, 0.99]) == [10, 40, 70]


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("first", [1, 2, 200, 596, 597])
def test_two_spikes_side_by_side_do_not_hide_each_other(rng, first, order):
    y = 2.0 * (T[:600] % 48 < 16) + 0.15 * rng.normal(size=600)
    y[first : first + 2] += 1000
    x = np.sort(rng.random(600))
    assert {first, first + 1} <= set(flagged(y, [0.001, 0.999], x=x, order=order))


def test_a_spike_is_flagged_among_repeated_and_shuffled_x(rng):
    x = rng.permutation(np.repeat(np.arange(30.0), 3))
    y = x + rng.normal(size=90)
    y[17] += 100
    assert flagged(y, x=x) == [17]


@pytest.mark.parametrize("heights", [[500, 90], [29, 11], [0] * 8])
def test_spikes_on_a_constant_are_not_taken_for_its_rounding(heights):
    y, spikes = np.full(1000, 20.0), list(range(100, 100 * len(heights) + 1, 100))
    y[spikes] = heights
    assert flagged(y) == spikes


@pytest.mark.parametrize("lam", ["auto", 0, 3])
def test_clean_curves_corners_and_jumps_have_no_outliers(rng, lam):
    square = T // 40 % 2 * 5 + 0.1 * rng.normal(size=1000)
    for y in np.sin(T / 50), np.exp(T / 150), abs(T % 80 - 40), T % 50, square:
        assert flagged(y, lam=lam) == []


@pytest.mark.parametrize("lam", ["auto", 1, np.inf])
def test_a_dropout_is_flagged_at_any_phase_of_a_short_cycle(rng, lam):
    y, dropped = 10 + 7 * np.sin(T * np.pi / 12) + 0.1 * rng.normal(size=1000), T[50::79]
    y[dropped] = 0
    assert flagged(y, lam=lam) == dropped.tolist()


def test_a_long_tail_is_not_trimmed_away(rng):
    y = rng.exponential(size=20_000)
    # The default fence is at 6.0, beyond which lie 50 of these on average.
    assert 30 <= len(flagged(y, lam=3e5)) <= 70


def test_new_points_are_not_judged_by_a_band_that_a_spike_pried_open(rng, tmp_path):
    y = rng.normal(size=100)
    y[[50, 99]] = 1e3
    fits = qt.trend_filter(y, tau=BANDS[1], lam=1)
    assert fits.predict([50, 101])[:, 1].min() > 900
    fits.save(tmp_path / "model.json")
    x = [20, 49.5, 50, 101]
    for model in fits, qt.load(tmp_path / "model.json"):
        assert model.outliers(y=30, x=x).all()
        assert not model.outliers(y=1, x=x).any()


def test_a_spike_in_a_short_series_does_not_inflate_the_noise_that_judges_it(rng):
    ys, places = rng.normal(size=(100, 20)), rng.integers(20, size=100)
    ys[np.arange(100), places] += 12
    assert sum(flagged(y) == [place] for y, place in zip(ys, places, strict=True)) >= 98


def test_the_neighbours_running_median_is_that_of_seven_rows(rng):
    y = rng.normal(size=500)
    bounds = np.empty((2, 500))
    _narrow(y, np.zeros(500), 0.0, np.outer([-1, 1], np.full(500, np.inf)), bounds)
    assert_array_equal(bounds[0, 3:-3], pd.Series(y).rolling(7).median()[6:])
