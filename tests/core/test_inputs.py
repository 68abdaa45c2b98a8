"""What input means, and what is refused."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import wave

import qtrend as qt

OPTIONS = [{"order": 1}, {"order": 3}, {"tau": [0.4, 0.5]}, {"bound": 0.2}, {"lam": "cv"}]


@pytest.mark.parametrize("options", OPTIONS)
def test_shuffled_rows_give_the_same_fit(rng, options):
    x, y, weights = rng.integers(0, 150, 400), (4 * wave(400)).round(), rng.uniform(0, 2, 400)
    mixed = rng.permutation(400)
    first = qt.trend_filter(y, x=x, weights=weights, **options)
    second = qt.trend_filter(y[mixed], x=x[mixed], weights=weights[mixed], **options)
    assert_array_equal(second.fitted, first.fitted[mixed])


@pytest.mark.parametrize("options", [*OPTIONS, {"lam": "bic"}])
def test_integer_weights_equal_repeated_rows(rng, options):
    y, counts = wave(300), rng.integers(1, 4, 300)
    rows = np.repeat(np.arange(300), counts)
    weighted = qt.trend_filter(y, weights=counts, **options)
    repeated = qt.trend_filter(y[rows], x=rows, **options)
    assert_array_equal(repeated.lam, weighted.lam)
    assert_array_equal(repeated.fitted, weighted.fitted[rows])


def test_threads_give_the_same_fit():
    y = wave(20_000)
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: qt.trend_filter(y, lam=900).fitted, range(8)))
    assert all((each == fits[0]).all() for each in fits)


def test_input_is_neither_changed_nor_shared():
    table = np.stack([wave(100), np.arange(100.0), np.ones(100)], axis=1)
    before = table.copy()
    frozen = table.view()
    frozen.flags.writeable = False
    fit = qt.trend_filter(frozen[:, 0], x=frozen[:, 1], weights=frozen[:, 2], lam=3)
    assert_array_equal(table, before)
    table[:] = 0
    assert_array_equal(fit.residuals, before[:, 0] - fit.fitted)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_missing_rows_are_left_out_and_filled_in(order):
    y, x = wave(300), np.arange(300)
    gone = (x < 3) | ((x > 100) & (x < 160)) | (x > 295)
    expected = qt.trend_filter(y[~gone], x=x[~gone], order=order, lam=4).predict(x)
    holed = np.where(gone, np.nan, y)
    for given in (
        {"y": holed},
        {"y": np.ma.array(y, mask=gone)},
        {"y": pd.Series(holed, dtype="Float64")},
        {"y": [None if hole else value for hole, value in zip(gone, y, strict=True)]},
        {"y": y, "weights": ~gone},
    ):
        assert_allclose(qt.trend_filter(**given, order=order, lam=4).fitted, expected, atol=1e-12)


def test_nearly_equal_x_stay_apart():
    assert_array_equal(qt.trend_filter([0, 9], x=[1, 1 + 2**-52], order=1, lam=0.1).fitted, [0, 9])
    counts = 1_800_000_000 * 10**9 + np.arange(4)
    fit = qt.trend_filter([0, 0, 9, 9], x=counts, order=1, lam=0.1)
    assert_array_equal(fit.knots, counts[[2]])
    assert_array_equal(fit.predict(counts), [0, 0, 9, 9])


def test_a_series_comes_back_as_a_series_and_its_index_is_only_labels():
    y = pd.Series(wave(50), index=np.arange(50)[::-1] ** 2, name="level")
    fit = qt.trend_filter(y, lam=2)
    expected = pd.Series(qt.trend_filter(y.to_numpy(), lam=2).fitted, y.index, name="level")
    pd.testing.assert_series_equal(fit.fitted, expected)
    pd.testing.assert_series_equal(fit.residuals, y - expected)


DAYS = pd.date_range("2024-03-01", periods=120)


@pytest.mark.parametrize(
    "x",
    [
        DAYS,
        DAYS.as_unit("s").to_numpy(),
        DAYS.to_numpy().astype("datetime64[D]"),
        DAYS.to_period("D"),
        DAYS - DAYS[0],
        pd.Series(DAYS),
        list(DAYS.date),
        list(DAYS.to_pydatetime()),
        pd.date_range("2024-03-30", periods=120, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-03-30", periods=120, freq="ns"),
        [dt.timedelta(minutes=k) for k in range(120)],
    ],
    ids=lambda x: type(x).__name__,
)
def test_regular_times_give_the_fit_of_the_bare_array(x):
    y = wave(120)
    dated, bare = qt.trend_filter(y, x=x), qt.trend_filter(y)
    assert dated.lam == bare.lam
    assert_array_equal(dated.fitted, bare.fitted)
    assert_allclose(dated.predict(x), bare.fitted)
    assert_allclose(dated.predict(dated.knots), bare.predict(bare.knots))


def test_an_uneven_dated_series_speaks_in_its_own_zone(rng):
    hours = np.sort(rng.choice(400, 300, replace=False))
    start = pd.Timestamp("2024-10-20", tz="Europe/Berlin")
    y = pd.Series(abs(hours - hours[150]), index=start + pd.to_timedelta(hours, unit="h"))
    fit = qt.trend_filter(y, lam=5)
    assert fit.x_unit == pd.Timedelta(hours=1)
    assert list(fit.knots) == [y.index[150]]
    assert fit.segments()["start"].dt.tz == y.index.tz
    grid = pd.date_range(start, periods=500, freq="h")
    assert_allclose(fit.predict(grid), abs(np.arange(500) - hours[150]), atol=1e-9)
    assert_allclose(fit.predict(grid.tz_convert("Asia/Tokyo")), fit.predict(grid))
    assert fit.predict("2024-10-20 05:00") == pytest.approx(hours[150] - 5)
    with pytest.raises(ValueError, match="the fit is over dates"):
        fit.predict([1.5])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": [1, np.inf, 3]}, "y is inf at position 1"),
        ({"y": [1, 1e200, 3]}, "keep y within"),
        ({"y": []}, "y is empty"),
        ({"y": [np.nan] * 3}, "no usable value"),
        ({"y": np.ones((3, 2))}, r"y has shape \(3, 2\)"),
        ({"y": ["a", "b"]}, "y must hold real numbers"),
        ({"y": [1j, 2]}, "y must hold real numbers"),
        ({"x": [0, np.nan, 2]}, "x is nan at position 1; drop"),
        ({"x": pd.to_datetime(["2024", None, "2026"])}, "x is NaT at position 1"),
        ({"x": [0, 1]}, "x has 2 values but y has 3"),
        ({"x": ["2024-01-01"] * 3}, "x must hold real numbers"),
        ({"y": pd.Series([1, 2]), "x": pd.Series([1, 2], [1, 0])}, "different indexes"),
        ({"weights": [1, -2, 1]}, "weights is -2.0 at position 1"),
        ({"weights": [1, np.nan, 1]}, "weights is nan"),
        ({"weights": [1]}, "weights has 1 values"),
        ({"tau": 1}, "tau is 1; give levels strictly between"),
        ({"tau": [0.5, 0.5]}, "each level once"),
        ({"tau": []}, "tau is"),
        ({"order": 0}, "order is 0"),
        ({"order": 2.5}, "order is 2.5"),
        ({"order": 7}, "from 1 to 6"),
        ({"lam": -1}, "lam is -1"),
        ({"lam": np.nan}, "lam is nan"),
        ({"lam": "aic"}, "'auto', 'bic', 'cv'"),
        ({"lam": [1, 2]}, "use trend_path"),
        ({"lam": 1, "bound": 1}, "give one of them"),
        ({"bound": -1}, "bound is -1"),
        ({"monotone": True}, "'increasing' or 'decreasing'"),
        ({"curvature": "up"}, "'convex' or 'concave'"),
        ({"cv_block": 1}, "add lam='cv'"),
        ({"lam": "cv", "cv_block": 9}, "within half the range"),
        ({"lam": "cv", "cv_splits": [([0], [7])]}, "row numbers from 0 to 2"),
        ({"lam": "cv", "cv_splits": []}, "none at all"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        qt.trend_filter(**{"y": [1.0, 2.0, 4.0]} | given)


def chunked(values):
    whole = pa.array(values)
    return pa.chunked_array([whole[:2], whole[2:]])


COLUMNAR = [pl.Series, pa.array, chunked, lambda values: pa.array(values).dictionary_encode()]


@pytest.mark.parametrize("column", COLUMNAR)
@pytest.mark.parametrize("number", [int, float, Decimal])
def test_polars_and_arrow_numbers_and_nulls(column, number):
    given = {"y": [0, 4, None, 9, 3, 1], "x": [9, 1, 2, 4, 5, 7], "weights": [1, 2, 1, 3, 0, 1]}
    columns = {k: column([v if v is None else number(v) for v in given[k]]) for k in given}
    fit = qt.trend_filter(**columns, lam=0.7)
    assert_array_equal(fit.fitted, qt.trend_filter(**given, lam=0.7).fitted)
    with pytest.raises(ValueError, match="x is nan at position 2"):
        qt.trend_filter(given["x"], x=columns["y"])


@pytest.mark.parametrize("column", COLUMNAR)
@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-03-31", periods=6, freq="h", tz="Europe/Berlin").to_pydatetime(),
        DAYS[:6].date,
        (DAYS[:6] - DAYS[0]).to_pytimedelta(),
    ],
    ids=["zoned", "dates", "durations"],
)
def test_polars_and_arrow_times_keep_their_zone(column, times):
    y, x = [0, 1, 2, 1, 0, -1], column(list(times))
    fit = qt.trend_filter(y, x=x, lam=0.1)
    assert str(fit.knots[0]) == str(qt.trend_filter(y, x=times, lam=0.1).knots[0])
    assert_allclose(fit.predict(x), y, atol=1e-12)
    with pytest.raises(ValueError, match="x is NaT at position 0"):
        qt.trend_filter(y, x=column([None, *times[1:]]))
