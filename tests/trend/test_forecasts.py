import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import qtrend as qt

BAND = [0.05, 0.5, 0.95]


def forecast(y, horizon, **options):
    return qt.trend_filter(y, tau=BAND, lam=50, noncrossing=False, **options).forecast(horizon)


def test_a_line_goes_on(rng):
    table = forecast(0.5 * np.arange(400) + rng.normal(size=400), 200)
    assert list(table.index) == list(range(400, 600))
    np.testing.assert_allclose(table[0.5], 0.5 * table.index, atol=1.5)
    assert table[0.95].iloc[0] - table[0.05].iloc[0] == pytest.approx(3.29, rel=0.2)


def test_a_random_walk_has_its_slope_damped_and_its_band_widens(rng):
    steps = rng.normal(size=4000)
    steps[-20:] += 1.0
    y = steps.cumsum()
    table = forecast(y, 100).to_numpy()
    widths = table[:, 2] - table[:, 0]
    assert abs(table[-1, 1] - y[-1]) < 10
    assert (np.diff(widths) >= 0).all()
    np.testing.assert_allclose(widths[[0, 24, 99]], 3.29 * np.sqrt([1, 25, 100]), rtol=0.3)


@pytest.mark.parametrize("count", [20, 60])
def test_a_short_series_whose_slope_wanders_is_covered_far_ahead(rng, count):
    leads, covered = np.array([0, count // 2, 2 * count - 1]), []
    for _ in range(100):
        y = np.cumsum(1.0 + rng.normal(size=3 * count).cumsum() / count**0.5)
        y += rng.normal(size=3 * count)
        low, _, high = forecast(y[:count], 2 * count).to_numpy()[leads].T
        covered.append((low <= y[count + leads]) & (y[count + leads] <= high))
    np.testing.assert_allclose(np.mean(covered, 0), 0.9, atol=0.1)


def test_the_band_of_plain_noise_stays_near_it(rng):
    widths = [np.ptp(forecast(rng.normal(size=400), 400).iloc[-1]) for _ in range(5)]
    assert 3.29 < np.median(widths) < 2 * 3.29


def test_one_side_of_the_band_may_be_longest_at_the_first_step(rng):
    """Skewed values lose their floor once the last one is used to predict the next."""
    y = lfilter([0.8], [1, -0.6], rng.normal(size=6000))
    y = np.exp(0.7 * y)
    below, above = np.diff(forecast(y, 30)).T
    assert below[0] > 1.1 * below[-1]
    assert below[-1] / above[-1] == pytest.approx(
        np.divide(*np.diff(np.quantile(y, BAND))), rel=0.2
    )


def test_a_spike_in_the_last_row_is_not_carried_on(rng):
    y = rng.normal(size=500)
    y[[100, -1]] = 9.97e36, 1000
    np.testing.assert_allclose(forecast(y, 20), np.tile([-1.64, 0, 1.64], (20, 1)), atol=0.7)


def test_the_band_follows_the_noise_of_late(rng):
    y = rng.normal(size=3000) * np.repeat([1, 5, 1, 5, 1, 5], 500)
    assert np.ptp(forecast(y, 1).to_numpy()) == pytest.approx(5 * 3.29, rel=0.25)
    assert np.ptp(forecast(y[:2500], 1).to_numpy()) == pytest.approx(3.29, rel=0.25)


def test_repeated_x_keep_the_spread_of_single_rows(rng):
    x, y = np.arange(100).repeat(20), rng.normal(size=2000)
    table = forecast(y, 1, x=x)
    np.testing.assert_allclose(table.iloc[0], [-1.64, 0, 1.64], atol=0.25)
    order = rng.permutation(2000)
    pd.testing.assert_frame_equal(forecast(y[order], 1, x=x[order]), table)


def test_a_gap_is_not_taken_for_one_step(rng):
    y = rng.normal(size=6000).cumsum()
    y[np.arange(6000) % 100 < 90] = np.nan
    assert np.ptp(forecast(y, 1).to_numpy()) == pytest.approx(3.29, rel=0.25)


@pytest.mark.parametrize("y", [np.full(30, 7.0), np.arange(8.0), np.arange(300.0) % 50 == 9])
def test_series_without_noise(y):
    expected = np.arange(8.0, 11.0) if len(y) == 8 else np.full(3, float(y[-1]))
    np.testing.assert_allclose(forecast(y, 3), np.tile(expected, (3, 1)).T, atol=1e-9)


def test_transforms_and_limits_hold(rng):
    y = -0.02 * np.arange(300) + 0.3 * rng.normal(size=300)
    plain = forecast(y, 100)
    np.testing.assert_allclose(forecast(np.exp(y), 100, transform="log"), np.exp(plain), rtol=1e-6)
    pd.testing.assert_frame_equal(forecast(y, 100, limits=(-7, None)), plain.clip(lower=-7))


@pytest.mark.parametrize(
    ("frequency", "zone"),
    [("MS", None), ("ME", None), ("YS", None), ("B", None), ("D", "Europe/Paris"), ("h", "UTC")],
)
def test_future_times_keep_to_the_calendar(rng, frequency, zone):
    times = pd.date_range("2026-01-01", periods=100, freq=frequency, tz=zone, name="when")
    y = pd.Series(rng.normal(size=70), times[:70])
    assert list(forecast(y, 30).index) == list(times[70:])
    table = forecast(y, times[-1] - times[69])
    assert list(table.index) == list(times[70:])
    assert table.index.name == "when"


def test_a_saved_model_forecasts_the_same(rng, tmp_path):
    y = pd.Series(rng.normal(size=200).cumsum(), pd.date_range("2000", periods=200, freq="MS"))
    fits = qt.trend_filter(y, tau=[0.9, 0.1])
    fits.save(tmp_path / "model.json")
    table = qt.load(tmp_path / "model.json").forecast(80)
    pd.testing.assert_frame_equal(table, fits.forecast(80), check_exact=True)
    assert (table[0.9] > table[0.1]).all()


@pytest.mark.parametrize(
    ("horizon", "message"),
    [
        (0, "whole number"),
        (2.5, "whole number"),
        (True, "whole number"),
        (10**9, "at most"),
        (10**6, "past the times"),
        ("1min", "under one step"),
        ("soon", "give a duration"),
    ],
)
def test_horizons_without_meaning_are_refused(rng, horizon, message):
    times = pd.date_range("2026", periods=20, freq="12h", unit="ns")
    with pytest.raises(ValueError, match=message):
        forecast(pd.Series(rng.normal(size=20), times), horizon)


def test_short_series_and_durations_without_times_are_refused():
    with pytest.raises(ValueError, match="too short"):
        forecast(np.arange(7.0), 1)
    with pytest.raises(ValueError, match="not a time"):
        forecast(np.arange(20.0), "2h")


def test_taxi_passengers_stay_plausible_a_week_ahead(data_file):
    y = pd.read_csv(data_file("nab_nyc_taxi.csv"), index_col=0, parse_dates=True)["value"]
    table = forecast(y, "7D")
    assert len(table) == 336
    assert table[0.5].between(5000, 30_000).all()
    assert table[0.05].min() > -2000
