import os
import time

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import qtrend as qt
from qtrend import xarray as qx


@pytest.fixture
def cube(rng):
    times = pd.Timestamp("2024") + pd.to_timedelta(np.sort(rng.choice(99, 50, False)), "min")
    coords = {"site": ["a", "b", "c"], "time": ("time", times, {"axis": "T"})}
    values = rng.standard_t(3, (3, 50, 2))
    return xr.DataArray(values, coords, ["site", "time", "depth"], attrs={"units": "ppm"})


def refuse_to_compute(*_, **__):
    raise AssertionError("a lazy array was computed")


@pytest.mark.parametrize("tau", [0.3, [0.9, 0.1]])
def test_every_series_gets_its_own_fit_with_the_coordinate_as_x(cube, tau):
    result = qx.trend_filter(cube, "time", tau=tau)
    one, fit = result.sel(site="b", depth=1), qt.trend_filter(cube[1, :, 1].to_pandas(), tau=tau)
    assert_array_equal(one.fitted, fit.fitted)
    assert_array_equal(one.residuals, fit.residuals)
    assert_array_equal(one.lam, fit.lam)
    assert (one.objective.sum(), one.duality_gap.sum()) == (fit.objective, fit.duality_gap)
    assert result.fitted.dims == (*cube.dims, *["tau"] * np.ndim(tau))
    assert (result.fitted.attrs, result.time.attrs) == (cube.attrs, cube.time.attrs)
    assert (result.failure == "").all()


@pytest.mark.parametrize("chunks", [{"site": 1}, {"time": 7, "depth": 1}])
@pytest.mark.parametrize("dims", [["time"], ["depth", "time"], ["site"]])
def test_lazy_results_equal_eager_ones(cube, rng, chunks, dims):
    weights = xr.DataArray(rng.uniform(size=[cube.sizes[each] for each in dims]), dims=dims)
    options = {"tau": [0.2, 0.8], "lam": 2, "order": 1}
    eager = qx.trend_filter(cube, "time", weights=weights, **options)
    own = weights.broadcast_like(cube).isel(site=2, depth=1)
    fits = qt.trend_filter(cube[2, :, 1], x=cube.time, weights=own, **options)
    assert_array_equal(eager.fitted[2, :, 1], fits.fitted)
    for y, given in (cube.chunk(chunks), weights), (cube.chunk(chunks), weights.chunk(2)):
        with dask.config.set(scheduler=refuse_to_compute):
            lazy = qx.trend_filter(y, "time", weights=given, **options)
        xr.testing.assert_identical(lazy.compute(), eager)


def test_baselines_take_a_duration_or_another_coordinate(cube):
    result = qx.baseline(cube.chunk(site=2), "time", window="20min").compute()
    expected = qt.baseline(cube[0, :, 1].to_pandas(), window="20min")
    assert_array_equal(result.baseline[0, :, 1], expected.baseline)
    assert_array_equal(result.corrected[0, :, 1], expected.corrected)
    y = cube[0, :, 0].assign_coords(shift=("time", np.arange(50.0)[::-1] ** 1.2))
    expected = qt.baseline(y.values, x=y["shift"].values, window=30).baseline
    assert_array_equal(qx.baseline(y, "time", x="shift", window=30).baseline, expected)


def test_a_failure_is_named_even_if_it_fills_its_chunk(cube):
    cube[1, :, 0] = np.nan
    lazy = qx.trend_filter(cube.chunk(site=1, depth=1), "time", lam=1)
    with pytest.warns(RuntimeWarning, match="site=b, depth=0 could not be fitted: y has no usable"):
        result = lazy.compute()
    assert_array_equal(result.failure != "", [[0, 0], [1, 0], [0, 0]])
    assert_array_equal(result.fitted.isnull(), cube.isnull())
    xr.testing.assert_identical(qx.trend_filter(cube, "time", lam=1, on_failure="record"), result)
    with pytest.raises(ValueError, match="site=b, depth=0"):
        qx.trend_filter(cube, "time", lam=1, on_failure="raise")


def test_series_may_be_named_by_objects_or_by_several_coordinates(cube):
    expected = qx.trend_filter(cube, "time", lam=1).fitted
    stacked = qx.trend_filter(cube.stack(place=["site", "depth"]).chunk(place=2), "time", lam=1)
    assert_array_equal(stacked.fitted.unstack().transpose(*cube.dims), expected)
    named = cube.assign_coords(site=np.array(["a", "b", "c"], dtype=object)).chunk(site=1)
    assert_array_equal(qx.trend_filter(named, "time", lam=1).fitted, expected)


def test_huge_chunks_are_split_into_whole_series():
    y = xr.DataArray(dask.array.zeros((2000, 30_000), chunks=(100, -1)), dims=["time", "cell"])
    times, cells = qx.trend_filter(y, "time").fitted.data.chunksize
    assert times == 2000
    assert times * cells <= 1_000_000


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tau": 7}, "tau is 7"),
        ({"dim": "day"}, "give one of y's dimensions"),
        ({"dim": "site"}, "x must hold real numbers"),
        ({"x": "day"}, "give one of y's coordinates"),
        ({"x": "site"}, "along 'time' alone"),
        ({"x": [1, 2]}, "x has 2 values"),
        ({"weights": -np.ones(50)}, "weights is -1"),
        ({"weights": np.ones((3, 50, 2))}, "give a DataArray"),
        ({"weights": xr.DataArray([1], dims="run")}, "dimension 'run'"),
        ({"on_failure": "skip"}, "on_failure is 'skip'"),
        ({"y": xr.Dataset()}, "give a DataArray"),
    ],
)
def test_bad_arguments_fail_before_anything_is_computed(cube, given, message):
    with dask.config.set(scheduler=refuse_to_compute), pytest.raises(ValueError, match=message):
        qx.trend_filter(**{"y": cube.chunk(), "dim": "time"} | given)


def test_a_cluster_outlives_a_killed_worker_and_passes_on_its_warnings(rng, tmp_path):
    y = xr.DataArray(rng.normal(size=(24, 100)), dims=["sensor", "time"])
    y[3] = np.nan
    options = {"order": 1, "lam": 2}
    expected = qx.trend_filter(y, "time", on_failure="record", **options)
    mark = tmp_path / "killed"

    def die_once(block, block_id=None):
        """Downstream of the fits, so that finished work is lost with the worker."""
        if block_id[0] == 5 and not mark.exists():
            mark.touch()
            os._exit(1)
        return block

    fitted = qx.trend_filter(y.chunk(sensor=2), "time", **options).fitted.data
    settings = {
        "host": "127.0.0.1",
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "local_directory": str(tmp_path),
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as cluster,
        Client(cluster) as client,
        pytest.warns(RuntimeWarning, match="sensor=3 could not be fitted"),
    ):
        values = finish(client, fitted.map_blocks(die_once, meta=np.empty((0, 0))))
    assert mark.exists()
    assert_array_equal(values, expected.fitted)


def finish(client, lazy):
    values = client.compute(lazy).result(timeout=300)
    time.sleep(0.5)  # Warnings travel apart from results.
    return values


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
def test_a_lazy_result_is_fitted_once_and_reads_back_unmasked(cube, tmp_path, monkeypatch):
    netcdf = pytest.importorskip("netCDF4")
    calls, honest = [], qt.trend_filter_many
    monkeypatch.setattr(qt, "trend_filter_many", lambda y, **k: calls.append(1) or honest(y, **k))
    y = (cube + 280).assign_attrs(valid_range=[200, 400], standard_name="air_temperature")
    result = qx.trend_filter(y.chunk(site=1), "time", lam=1)
    calls.clear()
    with dask.config.set(scheduler="synchronous"):
        result.to_netcdf(tmp_path / "out.nc")
    assert len(calls) == 3
    assert "standard_name" not in result.residuals.attrs
    with netcdf.Dataset(tmp_path / "out.nc") as file:
        assert not np.ma.is_masked(file["residuals"][:])


@pytest.fixture
def weeks(rng):
    values = np.tile([5, 5, 6, 5, 4, 0, 0], 10) + rng.normal(0, 0.3, (3, 70))
    values[1, 40], values[2] = 9, np.nan
    coords = {"time": pd.date_range("2024", periods=70)}
    return xr.DataArray(values, coords, ["site", "time"], attrs={"units": "kW", "long_name": "use"})


@pytest.mark.parametrize("tau", [0.5, [0.8, 0.2]])
def test_decompositions_are_those_of_each_series(weeks, tau):
    lazy = qx.decompose(weeks.chunk(site=1), "time", period="7D", tau=tau, on_failure="record")
    result, fit = lazy.compute(), qt.decompose(weeks[1].to_pandas(), period="7D", tau=tau)
    for name in "trend", "seasonal", "fitted", "residuals":
        assert_array_equal(result[name][1], getattr(fit, name))
    assert result.objective[1].sum() == fit.objective
    assert (result.trend.attrs, result.seasonal.attrs) == (weeks.attrs, {"units": "kW"})
    assert "no usable value" in result.failure[2].item()
    with pytest.raises(ValueError, match="covers only"):
        qx.decompose(weeks.chunk(site=1), "time", period="year")


def test_anomalies_are_flags_even_where_a_series_failed(weeks):
    lazy = qx.anomalies(weeks.chunk(site=1), "time", on_failure="record")
    result = lazy.compute()
    assert lazy.flags.dtype == result.flags.dtype == bool
    assert np.argwhere(result.flags.values).tolist() == [[1, 40]]
    assert_array_equal(result.scores[0], qt.anomalies(weeks[0].to_pandas()).scores)
    assert (result.scores.attrs, result.expected.attrs) == ({}, weeks.attrs)
