"""Many series: every layout gives the single fits, and a failure keeps to its own series."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import qtrend as qt
from qtrend._core import parallel


@pytest.fixture
def table(rng):
    return np.sin(np.arange(60) / 6)[:, None] + rng.standard_t(3, (60, 4))


def one_by_one(table, **options):
    return np.stack([qt.trend_filter(y, **options).fitted for y in table.T], axis=1)


@pytest.mark.parametrize("options", [{}, {"order": 1, "bound": 2}, {"tau": [0.8, 0.2], "lam": 3}])
def test_an_array_gives_the_single_fits_along_any_axis(table, rng, options):
    options |= {"x": rng.integers(0, 50, 60), "weights": rng.uniform(size=60)}
    expected = one_by_one(table, **options)
    many = qt.trend_filter_many(table, **options)
    assert_array_equal(many.fitted, expected)
    assert_array_equal(many.residuals.T, table.T - expected.T)
    assert_array_equal(qt.trend_filter_many(table.T, axis=-1, **options).fitted[2], expected[:, 2])
    cube = qt.trend_filter_many(table.reshape(60, 2, 2).swapaxes(0, 1), axis=1, **options)
    assert_array_equal(cube.fitted[1, :, 0], expected[:, 2])
    assert_array_equal(cube[1, 0].fitted, many[2].fitted)


def test_a_data_frame_comes_back_as_one_and_its_times_are_x(table, rng):
    times = pd.Timestamp("2024", tz="Asia/Tokyo") + pd.to_timedelta(rng.permutation(60) ** 2, "h")
    frame = pd.DataFrame(table, times, list("abcd"))
    expected = pd.DataFrame(one_by_one(table, x=times, lam=9), times, frame.columns)
    pd.testing.assert_frame_equal(qt.trend_filter_many(frame, lam=9).fitted, expected)
    pd.testing.assert_frame_equal(qt.trend_filter_many(frame.T, axis=1, lam=9).fitted, expected.T)
    bands = qt.trend_filter_many(frame, tau=[0.9, 0.1], lam=9)
    pd.testing.assert_frame_equal(bands.fitted["c"], bands["c"].fitted)


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table])
def test_polars_and_arrow_tables_are_named_by_column(table, kind):
    many = qt.trend_filter_many(kind(dict(zip("abcd", table.T, strict=True))), lam=2)
    assert list(many) == list("abcd")
    assert_array_equal(many.fitted, one_by_one(table, lam=2))


def test_each_series_may_have_its_own_x_and_weights(table, rng):
    x, weights = rng.uniform(size=(2, *table.shape))
    expected = qt.trend_filter(table[:, 1], x=x[:, 1], weights=weights[:, 1], lam=0.1).fitted
    many = qt.trend_filter_many(table, x=x, weights=weights, lam=0.1)
    assert_array_equal(many.fitted[:, 1], expected)
    y, x, weights = ({"short": each[:9, 0], ("b", 1): each[:, 1]} for each in (table, x, weights))
    many = qt.trend_filter_many(y, x=x, weights=weights, lam=0.1)
    assert_array_equal(many.fitted["b", 1], expected)
    assert len(many.fitted["short"]) == 9


def test_each_item_of_a_list_is_a_series(table):
    many = qt.trend_filter_many([table[:, 0], table[:30, 1].tolist()], lam=2)
    assert_array_equal(many.fitted[1], qt.trend_filter(table[:30, 1], lam=2).fitted)


def test_a_masked_value_is_missing(table):
    masked = np.ma.masked_greater(table, 2)
    fitted = qt.trend_filter_many(masked, lam=2).fitted
    assert_array_equal(fitted, one_by_one(masked.filled(np.nan), lam=2))


def test_a_failure_is_named_and_costs_no_other_series(table):
    frame = pd.DataFrame(table, columns=list("abcd")).assign(b=np.nan, d="text")
    with pytest.warns(
        RuntimeWarning, match=r"(?s)2 of 4 series.*'b': y has no usable.*'d'"
    ) as seen:
        many = qt.trend_filter_many(frame, lam=2)
    assert seen[0].filename == __file__
    assert (list(many), list(many.failures)) == (["a", "c"], ["b", "d"])
    assert_array_equal(many.fitted[["a", "c"]], one_by_one(table[:, ::2], lam=2))
    assert many.fitted[["b", "d"]].isna().all(axis=None)
    assert repr(pickle.loads(pickle.dumps(many))) == "ManyFits(2 series fitted, 2 failed: 'b', 'd')"
    with pytest.raises(KeyError, match="'b' could not be fitted: y has no usable"):
        many["b"]
    with pytest.raises(ValueError, match="series 'b': y has no usable"):
        qt.trend_filter_many(frame, lam=2, on_failure="raise")
    with pytest.raises(ValueError, match="no series could be fitted"):
        qt.trend_filter_many(frame[["b", "d"]])
    assert len(qt.trend_filter_many(frame[["b", "d"]], on_failure="record").failures) == 2


def test_a_fit_that_cannot_be_certified_is_a_failure_too(table, monkeypatch):
    monkeypatch.setattr("qtrend._trend.solvers.choice.SOLVERS", {})
    many = qt.trend_filter_many(table, order=1, lam=1, on_failure="record")
    assert [type(error) for error in many.failures.values()] == [qt.ConvergenceError] * 4


def test_a_generator_of_splits_serves_every_series(table):
    halves = [(range(0, 60, 2), range(1, 60, 2)), (range(1, 60, 2), range(0, 60, 2))]
    many = qt.trend_filter_many(table, lam="cv", cv_splits=iter(halves))
    assert_array_equal(many.fitted, one_by_one(table, lam="cv", cv_splits=halves))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tau": 2}, "tau is 2"),
        ({"lam": "aic"}, "lam is 'aic'"),
        ({"order": 0}, "order is 0"),
        ({"lam": "cv", "cv_block": "1h"}, "x is not a time"),
        ({"x": [0, np.nan, 1]}, "x is nan"),
        ({"x": [0, 1]}, "x has 2 values but y has 3 along axis 0.*set axis"),
        ({"x": np.ones((3, 1))}, "x has nothing for the series 1"),
        ({"x": np.ones((3, 5))}, "x holds 5 series and y 2"),
        ({"x": np.ones((4, 2))}, "x has 4 values but y has 3"),
        ({"weights": [1, -1, 1]}, "weights is -1"),
        ({"weights": [1, 1]}, "weights has 2 values"),
        ({"axis": 2}, "axis is 2.*0 or 1"),
        ({"on_failure": "ignore"}, "'warn' or 'raise' or 'record'"),
        ({"y": [1, 2, 3]}, "use trend_filter for one"),
        ({"y": {}}, "holds no series"),
        ({"y": np.ones((0, 2))}, "y is empty"),
        ({"y": pd.DataFrame(np.ones((3, 2)), columns=["a", "a"])}, "two series with one name"),
    ],
)
def test_what_no_series_could_use_fails_at_once(given, message):
    with pytest.raises(ValueError, match=message):
        qt.trend_filter_many(**{"y": np.ones((3, 2)), "on_failure": "record"} | given)


def test_threads_and_processes_give_the_same_fits(rng, monkeypatch):
    y = rng.normal(size=(40, 200))
    y[:, [5, 190]] = np.nan
    options = {"order": 1, "x": pd.date_range("2024", periods=40), "on_failure": "record"}
    expected = qt.trend_filter_many(y, parallel=False, **options)
    monkeypatch.setenv("QTREND_THREADS", "2")
    routes, in_processes = [], parallel.in_processes
    monkeypatch.setattr(parallel, "in_processes", lambda *a: routes.append(1) or in_processes(*a))
    monkeypatch.setattr(parallel, "_SECONDS_PER_PROCESS", 1e-9)
    for long_rows in 1, 1000:
        monkeypatch.setattr(parallel, "LONG_ROWS", long_rows)
        many = qt.trend_filter_many(y, **options)
        assert_array_equal(many.fitted, expected.fitted)
        assert (list(many), list(many.failures)) == (list(expected), [5, 190])
        assert many[9].predict("2024-06-01") == expected[9].predict("2024-06-01")
    assert routes == [1]


@pytest.mark.parametrize("bad", [[20, 198], [196, 199]])
def test_the_first_failure_is_raised_whichever_process_met_it(rng, monkeypatch, bad):
    y = rng.normal(size=(40, 200))
    y[:, bad] = np.nan
    monkeypatch.setenv("QTREND_THREADS", "2")
    monkeypatch.setattr(parallel, "_SECONDS_PER_PROCESS", 1e-9)
    with pytest.raises(ValueError, match=f"series {bad[0]}: y has no usable value"):
        qt.trend_filter_many(y, order=1, on_failure="raise")


def test_thread_counts_follow_the_limits_set_around_them(monkeypatch):
    monkeypatch.delenv("QTREND_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(parallel, "_cores", lambda: 8)
    assert parallel.thread_count() == 8
    with joblib.parallel_config(n_jobs=3):
        assert parallel.thread_count() == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert parallel.thread_count() == 2
