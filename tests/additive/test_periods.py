"""Finding periods, and phases on the wall clock and the calendar."""

import cftime
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from qtrend._additive.cycles import cycle_of
from qtrend._additive.periods import find_cycles
from qtrend._core.series import read_series


def found(y, x=None):
    return [cycle.name for cycle in find_cycles(read_series(y, x, None))]


def wave(count, period):
    return np.sin(2 * np.pi * np.arange(count) / period + 1)


def phases(period, x):
    series = read_series(np.zeros(len(x)), x, None)
    cycle = cycle_of(period, series.axis, series.x)
    return cycle.phases(series.axis, series.positions) / cycle.length


NO_CYCLE = {
    "white": lambda rng, n: rng.normal(size=n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "noisy walk": lambda rng, n: rng.normal(size=n).cumsum() + rng.normal(0, 3, n),
    "integrated walk": lambda rng, n: rng.normal(size=n).cumsum().cumsum(),
    "AR(1)": lambda rng, n: lfilter([1], [1, -0.8], rng.normal(size=n)),
    "rare events": lambda rng, n: 1.0 * (rng.random(n) < 0.03),
    "growth": lambda rng, n: np.exp(rng.uniform(1, 4) * np.arange(n) / n),
    "line": lambda rng, n: rng.random() * np.arange(n),
    "constant": lambda rng, n: np.full(n, rng.random()),
    "even spikes": lambda rng, n: rng.normal(size=n) + 30 * (np.arange(n) % 97 == 5),
    "two spikes": lambda rng, n: rng.normal(size=n) + 1e3 * np.isin(np.arange(n), [2, 26]),
}


@pytest.mark.parametrize("kind", NO_CYCLE)
def test_no_period_is_found_where_there_is_none(rng, kind):
    for count, step in (12, "QS"), (40, "MS"), (200, "D"), (1000, "h"):
        for x in None, pd.date_range("2020", periods=count, freq=step):
            assert found(NO_CYCLE[kind](rng, count), x) == []


@pytest.mark.parametrize(
    ("season", "periods"),
    [
        (3 * wave(50, 7), [7]),
        (2 * wave(500, 7.3), [7.3]),
        (2 * wave(900, 7) + 2 * wave(900, 30), [7, 30]),
        (3 * wave(2000, 24) + 2 * (np.arange(2000) % 168 > 120), [24, 168]),
        (9 * (np.arange(4000) % 100 == 0), [100]),
        (np.arange(600) % 60 / 3, [60]),
        (np.tile([2, 6, -4, 0], 10) + 5 * np.arange(40), [4]),
        (np.tile([0, 3], 50), [2]),
    ],
)
def test_periods_are_found_in_rows(rng, season, periods):
    assert found(season + rng.normal(size=len(season))) == periods


def test_a_period_is_found_under_outliers_and_on_a_walk(rng):
    assert found(2 * wave(600, 12) + rng.standard_cauchy(600)) == [12]
    assert found(2 * wave(240, 12) + rng.normal(size=240).cumsum()) == [12]


@pytest.mark.parametrize(("period", "count"), [(100, 3000), (288, 2016), (191, 2463), (23, 191)])
def test_a_clean_cycle_has_one_period(rng, period, count):
    for turn in np.arange(period) < period / 3, np.arange(period), rng.normal(size=period):
        assert found(np.resize(turn, count)) == [period]


def test_a_stray_x_hides_no_period(rng):
    assert found(3 * wave(300, 10) + rng.normal(size=300), np.r_[-1e9, np.arange(299)]) == [10]


def test_a_period_is_in_the_units_of_uneven_x(rng):
    x = rng.uniform(0, 50, 800)
    assert found(np.sin(2 * np.pi * x / 2.5) + 0.3 * rng.normal(size=800), x) == [2.5]


def test_the_calendar_is_not_credited_with_another_cycle(rng):
    days = pd.date_range("2020", periods=1500)
    for length in 5, 30:
        y = 2 * wave(1500, length) + rng.normal(size=1500)
        assert found(y, days) == [f"{length}D"]


def test_closed_weekends_and_a_long_gap_add_no_period(rng):
    hours = pd.date_range("2020", periods=20_000, freq="h")
    for x in hours[hours.day_of_week < 5][:1500], hours[:300].append(hours[-300:]):
        assert found(3 * np.sin(2 * np.pi * x.hour / 24) + rng.normal(size=len(x)), x) == ["1D"]
    assert found(rng.normal(size=900).cumsum(), pd.bdate_range("2020", periods=900)) == []


def test_days_and_weeks_follow_the_wall_clock():
    x = pd.date_range("2024-03-01", "2024-11-30", freq="h", tz="Europe/Berlin")
    for day in "1D", "24h", 24:
        assert_allclose(phases(day, x) * 24, x.hour, atol=1e-9)
    assert_allclose(phases("7D", x) * 168, 24 * x.day_of_week + x.hour, atol=1e-9)
    assert_allclose(phases("10h", x) * 10, np.arange(len(x)) % 10, atol=1e-9)


@pytest.mark.parametrize(("step", "rows"), [("MS", 12), ("ME", 12), ("BME", 12), ("QE", 4)])
def test_monthly_and_quarterly_rows_keep_their_phases(step, rows):
    x = pd.date_range("1950", periods=70 * rows, freq=step)
    for year in "year", rows, "365D":
        assert_allclose(phases(year, x) * 12, x.month - 1, atol=1e-4)


def test_a_date_has_one_phase_in_every_year():
    x = pd.date_range("1990", "2030")
    assert (pd.Series(phases("year", x)).groupby([x.month, x.day]).nunique() == 1).all()
    for calendar, days in ("noleap", 365), ("360_day", 360):
        x = cftime.num2date(np.arange(3 * days), "days since 2000-01-01", calendar)
        assert_allclose(phases("year", x) * days, np.arange(3 * days) % days, atol=1e-3)


def test_phases_that_differ_by_rounding_are_one():
    assert len(np.unique(phases(1, 1958 + np.arange(800) / 12))) == 12
    assert len(np.unique(phases(1 / 3, np.arange(900) / 30))) == 10


@pytest.mark.parametrize("fill", [-9999, 1e15, 9.97e36])
@pytest.mark.parametrize("rows", [[0], [100, 400, 700], range(300, 330)])
def test_fill_values_do_not_hide_a_cycle(fill, rows):
    y = 3 * wave(960, 24) + np.random.default_rng(0).normal(0, 0.5, 960)
    y[list(rows)] = fill
    assert found(y) == [24]
