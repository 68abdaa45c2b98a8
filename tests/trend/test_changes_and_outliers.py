import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import check_loss, polynomial_optimum
from scipy.signal import lfilter

import qtrend as qt
from qtrend._trend.changes.polynomials import Sample, fit_curve

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "correlated": lambda rng, n: lfilter([0.6], [1, -0.8], rng.normal(size=n)),
    "counts": lambda rng, n: rng.poisson(2.67, n),  # The median is 2 as often as 3.
    "widening": lambda rng, n: rng.standard_t(3, n) * np.linspace(0.1, 2, n),
}
T = np.arange(1000)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("tau", [0.05, 0.5, 0.8])
def test_a_segment_gets_its_best_polynomial(rng, order, tau):
    y = rng.standard_t(2, 90)
    sample = Sample(np.linspace(0, 1, 90), y, np.ones(90), tau, order)
    curve = fit_curve(sample, np.array([0, 11, 90]))
    for part in slice(11), slice(11, 90):
        least = polynomial_optimum(y[part], tau, order)
        assert check_loss(y[part], curve[part], tau) == pytest.approx(least, rel=1e-8)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("noise", NOISES)
def test_steps_are_found_once_each_and_noise_gives_none(rng, noise, order):
    steps = np.repeat([0, 4, 1, 6], [300, 200, 350, 150])
    for _ in range(3):
        y = NOISES[noise](rng, 1000)
        assert len(qt.trend_filter(y, order=order).changepoints()) == 0
        found = qt.trend_filter(y + steps, order=order).changepoints()
        assert_allclose(found, [300, 500, 850], atol=10)


def test_from_order_two_a_slope_is_no_change_but_a_jump_or_a_bend_is(rng):
    y = T / 100 + rng.normal(size=1000)
    assert len(qt.trend_filter(y).changepoints()) == 0
    assert_allclose(qt.trend_filter(y + 3 * (T >= 400)).changepoints(), [400], atol=3)
    assert_allclose(qt.trend_filter(y - np.maximum(T - 600, 0) / 30).changepoints(), [600], atol=40)
    assert len(qt.trend_filter(y + (T / 200) ** 2, order=3).changepoints()) == 0


@pytest.mark.parametrize("lam", [0, 5, "auto", np.inf])
def test_a_short_tall_segment_counts_at_any_lam_and_two_spikes_do_not(rng, lam):
    y = rng.normal(size=500)
    y[100:102], y[300:308] = 1e9, y[300:308] + 10
    assert_array_equal(qt.trend_filter(y, order=1, lam=lam).changepoints(), [300, 308])
    assert_array_equal(qt.trend_filter(y + T[:500] / 20, lam=lam).changepoints(), [300, 308])


@pytest.mark.parametrize("order", [1, 2])
def test_a_flight_of_short_steps_is_not_taken_for_a_ramp(rng, order):
    y = np.repeat(rng.choice([-6, 6, 6], 40).cumsum(), 10) + rng.normal(size=400)
    assert_allclose(qt.trend_filter(y, order=order).changepoints(), T[10:400:10], atol=1)


def test_data_without_noise_give_their_changes():
    y = np.repeat([0, 5, 2, 2.001], [3, 40, 10, 100])
    for order in 1, 2:
        assert_array_equal(qt.trend_filter(y, order=order).changepoints(), [3, 43, 53])
    assert_allclose(qt.trend_filter(abs(T[:50] - 20)).changepoints(), [20], atol=1)
    spiky = np.repeat([0.0, 1.0], 100) + 1e4 * (T[:200] % 23 == 5)
    assert_array_equal(qt.trend_filter(spiky).changepoints(), [100])
    for y in [1.0], np.zeros(30), 0.1 * T:
        assert len(qt.trend_filter(y).changepoints()) == 0


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_heavy_weights_do_not_pass_for_evidence(rng, scale):
    for _ in range(3):
        y, weights = rng.normal(size=400), scale * rng.integers(200, 900, 400)
        assert len(qt.trend_filter(y, weights=weights).changepoints()) == 0
        fit = qt.trend_filter(y + 4 * (T[:400] >= 150), weights=weights)
        assert_allclose(fit.changepoints(), [150], atol=2)


@pytest.mark.parametrize("quiet", [0, 0.05])
def test_a_burst_of_noise_does_not_move_the_median(rng, quiet):
    for length in 30, 100:
        y = rng.normal(size=1000) * np.where(abs(T - 400) < length / 2, 1, quiet)
        assert len(qt.trend_filter(y, order=1).changepoints()) == 0


def test_a_change_in_spread_shows_in_an_outer_quantile(rng):
    y = rng.normal(size=1000) * np.where(T < 500, 1, 3)
    assert len(qt.trend_filter(y, order=1).changepoints()) == 0
    assert_allclose(qt.trend_filter(y, order=1, tau=0.9).changepoints(), [500], atol=30)


def test_changes_are_in_the_callers_times_whatever_the_order_of_the_rows(rng):
    times = pd.date_range("2024-03-30", periods=300, freq="h", tz="Europe/Berlin")
    y = pd.Series(rng.normal(size=300) + 8 * (T[:300] >= 120), times).sample(frac=1, random_state=0)
    fit = qt.trend_filter(y)
    assert list(fit.changepoints()) == [times[120]]
    assert len(fit.changepoints(strictness=100)) == 0
    with pytest.raises(ValueError, match="strictness is 0; give one number above 0"):
        fit.changepoints(strictness=0)


@pytest.mark.parametrize("order", [1, 2])
def test_the_well_log_gives_its_annotated_changes(data_file, order):
    y = pd.read_csv(data_file("well_log.csv"))["response"]
    annotated = np.array([1074, 1530, 1686, 1872, 2058, 2412, 2478, 2532, 2592])
    found = qt.trend_filter(y, order=order).changepoints()
    # The annotators saw every sixth row, and agree to within one of those.
    assert abs(found[:, None] - annotated).min(axis=0).max() <= 12
    assert len(found) <= 9 + 4


def test_copy_number_changes_are_found_short_and_tall_or_long_and_shallow(data_file):
    tall = qt.trend_filter(pd.read_csv(data_file("cgh_gbm29.csv"))["GBM29"], order=1)
    assert {81, 96, 123, 133} <= set(tall.changepoints()) <= {81, 85, 89, 96, 123, 133}
    shallow = qt.trend_filter(pd.read_csv(data_file("cgh_gbm31.csv"))["GBM31"], order=1)
    assert_allclose(shallow.changepoints(), [538], atol=6)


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
