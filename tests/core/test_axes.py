"""Whatever holds x, it means the same."""

import datetime

import cftime
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import qtrend as qt

STEPS, Y = np.array([0, 1, 2, 6]), [10.0, 12, 14, 22]
DAYS = pd.Timestamp("2026-03-01") + pd.to_timedelta(STEPS, "D")


@pytest.mark.parametrize(
    "index",
    [
        DAYS.date,
        DAYS.astype(pd.ArrowDtype(pa.timestamp("ms"))),
        DAYS.tz_localize("Asia/Tokyo").astype(pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))),
        pd.Index(DAYS.date, dtype=pd.ArrowDtype(pa.date32())),
        pd.CategoricalIndex(DAYS),
        [datetime.time(hour) for hour in STEPS],
        [cftime.Datetime360Day(2026, 2, 29) + datetime.timedelta(int(day)) for day in STEPS],
        STEPS / 10,
        pd.Index(STEPS + 1990, name="year"),
        pd.to_datetime(["1700", "1790", "1880", "2240"]).as_unit("ns"),
    ],
)
def test_an_index_of_times_floats_or_named_numbers_is_x(index):
    y = pd.Series(Y, index=index)
    for fit in qt.trend_filter(y, lam=10), qt.trend_filter(Y, x=y.index, lam=10):
        assert_allclose(fit.fitted, Y, atol=1e-3)
        assert_allclose(fit.predict(y.index[2:]), Y[2:], atol=1e-3)
        assert len(fit.segments()) == 1
    assert_allclose(qt.trend_filter_many(y.to_frame("y"), lam=10).fitted["y"], Y, atol=1e-3)


@pytest.mark.parametrize("index", [STEPS, list("abcg")])
def test_any_other_index_is_only_labels(index):
    fit = qt.trend_filter(pd.Series(Y, index=index), lam=10)
    assert_allclose(fit.fitted, qt.trend_filter(Y, lam=10).fitted)


def test_cftime_dates_come_back_in_their_calendar():
    x = [cftime.DatetimeNoLeap(850 + year, 1, 1) for year in range(21)]
    fit = qt.trend_filter(abs(np.arange(21) - 10), x=x, lam=0.5)
    assert (list(fit.knots), fit.x_unit.days) == ([x[10]], 365)
    assert_allclose(fit.plot().lines[0].get_xdata(), 850 + np.arange(21))


def test_plots_keep_dates_that_nanoseconds_cannot_hold():
    x = np.array(["1200", "1500", "2000", "2500"], "M8[s]")
    drawn = qt.trend_filter(Y, x=x, lam=1).plot().lines[0].get_xdata()
    assert (abs(drawn - x) < np.timedelta64(1, "s")).all()
