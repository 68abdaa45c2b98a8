"""Anomalies: what must be flagged, and what must not."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import qtrend as qt


def flagged(y, **options):
    return np.flatnonzero(qt.anomalies(y, **options).flags).tolist()


def wave(count, period):
    return np.sin(2 * np.pi * np.arange(count) / period)


USUAL = {
    "noise": lambda rng, n: rng.normal(size=n),
    "AR(1)": lambda rng, n: lfilter([0.6], [1, -0.8], rng.normal(size=n)),
    "walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "season": lambda rng, n: 8 * wave(n, 7) + np.arange(n) / 5 + rng.normal(size=n),
    "growth": lambda rng, n: 5 * np.exp(2 * np.arange(n) / n) + 0.05 * rng.normal(size=n),
    "counts": lambda rng, n: rng.poisson(1.5, n).astype(float),
    "line": lambda rng, n: 0.1 * np.arange(n),
    "constant": lambda rng, n: np.full(n, 20.0),
}


@pytest.mark.parametrize("kind", USUAL)
@pytest.mark.parametrize("count", [50, 600])
def test_nothing_is_flagged_but_a_spike_wherever_it_is(rng, kind, count):
    y = USUAL[kind](rng, count)
    assert flagged(y) == []
    for row, size in (0, 1e3), (count // 2, -25), (count - 1, 1e30):
        assert flagged(y + size * (np.arange(count) == row)) == [row]


def test_clean_cycles_and_pulses_are_usual():
    assert flagged(np.sin(np.arange(2000) / 50)) == []
    assert flagged(20.0 * (np.arange(3000) % 100 == 6)) == []


def test_a_few_drops_at_even_steps_are_no_season(rng):
    y, rows = 1000 + 500 * wave(2400, 24) + rng.normal(0, 15, 2400), 100 + 221 * np.arange(10)
    y[rows] = 0
    assert flagged(y) == rows.tolist()
    assert flagged(20.0 * np.isin(np.arange(2400), rows)) == rows.tolist()


@pytest.mark.parametrize(("count", "spikes"), [(50, 3), (1000, 30)])
def test_spikes_do_not_hide_each_other(rng, count, spikes):
    y, rows = rng.normal(size=count), np.sort(rng.choice(count, spikes, replace=False))
    y[rows] += 12
    assert flagged(y) == rows.tolist()


def test_a_series_that_is_always_bursty_is_not_flagged_for_it(rng):
    y = rng.lognormal(0, 1, 3000) * (rng.random(3000) < 0.2)
    assert len(flagged(y)) <= 6


def test_a_spike_in_a_quiet_hour_is_found(rng):
    y = rng.poisson(510 + 500 * wave(2400, 24)).astype(float)
    y[1218] += 50  # Under two deviations of the busiest hour.
    assert flagged(y) == [1218]


def test_seasons_that_grow_with_the_trend_are_expected_to(rng):
    y = np.exp(np.arange(144) / 80 + 0.3 * wave(144, 12) + 0.01 * rng.normal(size=144))
    y[30] *= 1.15
    found = qt.anomalies(y)
    assert (found.fit.transform, np.flatnonzero(found.flags).tolist()) == ("log", [30])


def test_a_departure_that_no_single_row_shows_is_one_event(rng):
    y = rng.normal(size=2000)
    y[900:960] -= 2.5
    ((start, end, size),) = qt.anomalies(y).events()[["start", "end", "size"]].to_numpy()
    assert_allclose([start, end], [900, 959], atol=6)
    assert size < -2.5


def test_events_have_exact_ends_in_the_callers_times_and_order(rng):
    time = pd.date_range("2026-03-20", periods=24 * 20, freq="h", tz="Europe/Paris")
    y = pd.Series(30 * np.sin(np.pi * time.hour / 12) + rng.normal(size=len(time)), time)
    y.iloc[100] += 20
    y.iloc[300:314] -= 25
    y.iloc[[5, 305]] = np.nan
    found = qt.anomalies(y)
    events = found.events()
    assert events[["start", "end", "rows"]].to_numpy().tolist() == [
        [time[100], time[100], 1],
        [time[300], time[313], 13],
    ]
    assert_array_equal(events["size"], (y - found.expected)[events.peak])
    assert found.scores.isna().equals(y.isna())
    shuffled = qt.anomalies(y.sample(frac=1, random_state=1))
    assert_allclose(shuffled.scores.sort_index(), found.scores)
    assert found.plot().get_title("left").startswith("Anomalies: 2 events")

    stricter = qt.anomalies(y, strictness=1.01 * events.score.max())
    assert stricter.events().shape == (0, 6)
    assert stricter.plot().get_title("left").startswith("Anomalies: 0 events")
    plt.close("all")


def test_units_change_nothing_and_unweighted_rows_are_judged(rng):
    y = rng.normal(size=200) + 15 * (np.arange(200) >= 150)
    assert flagged(y, weights=np.arange(200) < 150) == list(range(150, 200))
    assert_allclose(qt.anomalies(1e-9 * y).scores, qt.anomalies(y + 1e4).scores, atol=1e-3)


def test_many_series_keep_their_layout_and_their_failures(rng):
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc")).assign(b=np.nan)
    table.loc[17, "c"] = 40
    many = qt.anomalies(table, on_failure="record")
    assert np.argwhere(many.flags.to_numpy()).tolist() == [[17, 2]]
    assert (many.flags.dtypes == "bool").all()
    assert many.events()[["series", "start"]].to_numpy().tolist() == [["c", 17]]
    assert qt.anomalies(dict(table[["a", "c"]])).flags["c"].sum() == 1


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="give at least 8"):
        qt.anomalies([1, 2, 3])
    with pytest.raises(ValueError, match="strictness is 0"):
        qt.anomalies(np.arange(20), strictness=0)


def test_the_five_taxi_events_are_found(data_file):
    y = pd.read_csv(data_file("nab_nyc_taxi.csv"), index_col=0, parse_dates=True)["value"]
    events = qt.anomalies(y).events()
    for day in pd.to_datetime(
        ["2014-11-02", "2014-11-27", "2014-12-25", "2015-01-01", "2015-01-27"]
    ):
        assert ((events.start < day + pd.Timedelta("1D")) & (events.end >= day)).any()
    assert len(events) <= 10
