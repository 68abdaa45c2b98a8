"""Trends, seasons, baselines and anomalies along one dimension of a DataArray, lazily on Dask.

>>> import xarray as xr
>>> from qtrend import xarray as qx
>>> y = xr.DataArray([[1, 2, 90, 4, 5], [7, 7, 7, 7, 7]], dims=["sensor", "time"])
>>> qx.trend_filter(y, "time", lam=1).fitted.round(6).values
array([[1., 2., 3., 4., 5.],
       [7., 7., 7., 7., 7.]])
"""

import sys
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np

import qtrend as qt
from qtrend._core.extras import needs

with needs("xarray", "qtrend.xarray"):
    import xarray as xr

__all__ = ["anomalies", "baseline", "decompose", "trend_filter"]

_NUMBERS = ("lam", "objective", "duality_gap")
_DIFFERENCES, _UNITLESS = ("residuals", "corrected", "seasonal"), ("flags", "scores")
_CELLS_PER_CHUNK = 500_000
_TEXT = np.dtype("U200")
"""To write plain objects, xarray would first compute them, and with them every fit."""
_RANGES = {"valid_range", "valid_min", "valid_max", "actual_range"}
"""A curve may leave the range of its data, and a reader would then mask it."""


def trend_filter(
    y: xr.DataArray,
    dim: Hashable,
    *,
    x: Any = None,
    weights: Any = None,
    on_failure: str = "warn",
    tau: Any = 0.5,
    **options: "Unpack[qt.TrendOptions]",
) -> xr.Dataset:
    """`qtrend.trend_filter` of every series along `dim`.

    Parameters
    ----------
    y
        The data. If they are a Dask array, so are the results, and nothing is fitted yet.
    dim
        The dimension that each series runs along.
    x
        The name of a coordinate along `dim`, or the positions. The default is `dim`'s own
        coordinate, or 0 … n-1 if it has none.
    weights
        Along `dim`, or a DataArray with any of the dimensions of `y`.
    on_failure
        A series that cannot be fitted is NaN, and `failure` holds the reason. With ``"warn"`` a
        `RuntimeWarning` names it too, ``"raise"`` raises instead, and ``"record"`` does no more.
    tau, **options
        Those of `qtrend.trend_filter`. They are checked at once, even if `y` is lazy.

    Returns
    -------
    A Dataset with `fitted` and `residuals`, and for each series `lam`, `objective`, `duality_gap`
    and `failure`, which is empty if all went well. Several levels add the dimension ``"tau"``.
    """
    levels, given = {"tau": np.asarray(tau)} if np.ndim(tau) else {}, {"tau": tau, **options}
    job = _Job(qt.trend_filter_many, ("fitted", "residuals"), _NUMBERS, levels, given, on_failure)
    return _map(job, y, dim, x, weights)


def baseline(
    y: xr.DataArray,
    dim: Hashable,
    *,
    window: Any,
    x: Any = None,
    weights: Any = None,
    on_failure: str = "warn",
    **options: "Unpack[qt.BaselineOptions]",
) -> xr.Dataset:
    """`qtrend.baseline` of every series along `dim`; the rest is as for `trend_filter` here.

    Returns a Dataset with `baseline`, `corrected` and `failure`.
    """
    job = _Job(
        qt.baseline, ("baseline", "corrected"), (), {}, {"window": window, **options}, on_failure
    )
    return _map(job, y, dim, x, weights)


def decompose(
    y: xr.DataArray,
    dim: Hashable,
    *,
    x: Any = None,
    period: Any = "auto",
    covariates: Any = None,
    tau: Any = 0.5,
    order: Any = 2,
    lam: Any = "auto",
    transform: Literal["log", "log1p", "sqrt"] | None = None,
    weights: Any = None,
    on_failure: str = "warn",
) -> xr.Dataset:
    """`qtrend.decompose` of every series along `dim`; the rest is as for `trend_filter` here.

    `covariates` is a table with a row for each step along `dim`. Returns a Dataset with `trend`,
    `seasonal`, `fitted`, `residuals`, `objective`, `duality_gap` and `failure`.
    """
    levels = {"tau": np.asarray(tau)} if np.ndim(tau) else {}
    model = {"period": period, "covariates": covariates, "order": order, "transform": transform}
    curves, options = ("trend", "seasonal", "fitted", "residuals"), {"tau": tau, "lam": lam}
    job = _Job(qt.decompose, curves, _NUMBERS[1:], levels, model | options, on_failure)
    return _map(job, y, dim, x, weights)


def anomalies(
    y: xr.DataArray,
    dim: Hashable,
    *,
    x: Any = None,
    period: Any = "auto",
    strictness: float = 1.0,
    weights: Any = None,
    on_failure: str = "warn",
) -> xr.Dataset:
    """`qtrend.anomalies` of every series along `dim`; the rest is as for `trend_filter` here.

    Returns a Dataset with `flags`, `scores`, `expected` and `failure`.
    """
    options = {"period": period, "strictness": strictness}
    job = _Job(qt.anomalies, ("flags", "scores", "expected"), (), {}, options, on_failure)
    return _map(job, y, dim, x, weights)


@dataclass(frozen=True)
class _Job:
    """What is done to each block of series. Dask sends it to the workers."""

    fit_many: Callable[..., Any]
    curves: tuple[str, ...]
    numbers: tuple[str, ...]
    """The attributes wanted: those with a value per point, and those with one per series."""
    levels: dict[str, Any]
    """The coordinate of several tau, if there is one."""
    options: dict[str, Any]
    on_failure: str
    dims: tuple[Hashable, ...] = ()
    """Those that tell the series apart."""

    def __call__(self, y: Any, *others: Any) -> tuple[Any, ...]:
        """`others` are the labels of `dims`, then any weights that differ between the series."""
        shape, rows = y.shape[:-1], y.reshape(-1, y.shape[-1])
        labels, weights = others[: len(self.dims)], others[len(self.dims) :]
        if weights:
            many = self.fit(rows, weights=np.broadcast_to(weights[0], y.shape).reshape(rows.shape))
        else:
            many = self.fit(rows)
        per_level = tuple(map(len, self.levels.values()))
        numbers = np.full((len(self.numbers), len(rows), *per_level), np.nan)
        for row, result in many.items():
            for column, name in zip(numbers, self.numbers, strict=True):
                fits = result.values() if self.levels else [result]
                column[row : row + 1] = [getattr(fit, name) for fit in fits]
        failures = np.full(len(rows), "", dtype=_TEXT)
        for row, error in many.failures.items():
            failures[row] = str(error)
        if many.failures and self.on_failure != "record":
            self._announce(many.failures, [np.broadcast_to(each, shape) for each in labels])
        outputs = *(getattr(many, name) for name in self.curves), *numbers, failures
        return tuple(each.reshape((*shape, *each.shape[1:])) for each in outputs)

    def fit(self, rows: Any, **weights: Any) -> Any:
        return self.fit_many(rows, axis=1, on_failure="record", **weights, **self.options)

    def _announce(self, failures: dict[int, Exception], labels: list[Any]) -> None:
        row, error = next(iter(failures.items()))
        place = [f"{dim}={each.flat[row]}" for dim, each in zip(self.dims, labels, strict=True)]
        message = f"the series at {', '.join(place) or 'hand'} could not be fitted: {error}"
        if self.on_failure == "raise":
            raise type(error)(message)
        others = f", like {len(failures) - 1:,} more near it" if len(failures) > 1 else ""
        # On a Dask cluster a plain warning would stay in the worker's log.
        warn = getattr(sys.modules.get("distributed"), "warn", warnings.warn)
        warn(f"{message}. It is NaN{others}; see the variable 'failure'", RuntimeWarning)


def _map(job: _Job, y: xr.DataArray, dim: Hashable, x: Any, weights: Any) -> xr.Dataset:
    _check(job, y, dim)
    options, own_weights = {"x": _positions(y, dim, x)}, []
    if isinstance(weights, xr.DataArray) and (weights.dims != (dim,) or weights.chunks):
        own_weights = [_spread_weights(y, dim, weights)]
    else:
        options["weights"] = _along(y, dim, "weights", weights)
    if any(each.chunks for each in (y, *own_weights)):
        y = _whole_series(y, dim)
        own_weights = [w.chunk({each: y.chunksizes[each] for each in w.dims}) for w in own_weights]
        options["parallel"] = False  # Dask spreads the work over the cores itself.
    others = tuple(each for each in y.dims if each != dim)
    job = replace(job, options=options | job.options, dims=others)
    job.fit(np.full((1, y.sizes[dim]), np.nan))  # Fits nothing, but checks what all series share.

    levels, names = list(job.levels), (*job.curves, *job.numbers, "failure")
    outputs = xr.apply_ufunc(
        job,
        y,
        *(xr.Variable(each, [str(label) for label in y[each].values]) for each in others),
        *own_weights,
        input_core_dims=[[dim], *[[]] * len(others), *[[dim]] * len(own_weights)],
        output_core_dims=[*[[dim, *levels]] * len(job.curves), *[levels] * len(job.numbers), []],
        dask="parallelized",
        output_dtypes=[{"flags": bool, "failure": _TEXT}.get(name, float) for name in names],
        dask_gufunc_kwargs={"output_sizes": {k: len(v) for k, v in job.levels.items()}},
        keep_attrs=False,
    )
    variables = dict(zip(names, outputs, strict=True))
    curve = {key: value for key, value in y.attrs.items() if key not in _RANGES}
    difference = {key: value for key, value in y.attrs.items() if key == "units"}
    for name in job.curves:
        attrs = {} if name in _UNITLESS else difference if name in _DIFFERENCES else curve
        variables[name] = variables[name].transpose(*y.dims, ...).assign_attrs(attrs)
    return xr.Dataset(variables).assign_coords({**y.coords, **job.levels})


def _check(job: _Job, y: Any, dim: Hashable) -> None:
    if not isinstance(y, xr.DataArray):
        raise ValueError(f"y is a {type(y).__name__}; give a DataArray, such as dataset['name']")
    if dim not in y.dims:
        raise ValueError(f"dim is {dim!r}; give one of y's dimensions, {y.dims}")
    if y.size == 0:
        raise ValueError(f"y is empty, with the sizes {dict(y.sizes)}; give at least one value")
    if job.on_failure not in ("warn", "raise", "record"):
        raise ValueError(f"on_failure is {job.on_failure!r}; give 'warn' or 'raise' or 'record'")
    names = {*job.curves, *job.numbers, *job.levels, "failure"}
    if taken := [each for each in (*y.dims, *y.coords) if each in names]:
        raise ValueError(f"y has a coordinate {taken[0]!r}, which the result needs; rename it")


def _positions(y: xr.DataArray, dim: Hashable, x: Any) -> Any:
    if x is None:
        return y.indexes.get(dim, y[dim].values)
    if isinstance(x, str):
        if x not in y.coords:
            raise ValueError(f"x is {x!r}; give one of y's coordinates, {tuple(y.coords)}")
        x = y.coords[x]
    return _along(y, dim, "x", x)


def _along(y: xr.DataArray, dim: Hashable, name: str, values: Any) -> Any:
    """What all the series share, as a plain column."""
    if not isinstance(values, xr.DataArray):
        if np.ndim(values) > 1:
            raise ValueError(f"{name} has no dimension names; give a DataArray, or one column")
        return values
    if values.dims != (dim,):
        raise ValueError(f"{name} has the dimensions {values.dims}; give it along {dim!r} alone")
    return xr.align(values, y, join="exact", copy=False)[0].to_index()


def _spread_weights(y: xr.DataArray, dim: Hashable, weights: xr.DataArray) -> xr.DataArray:
    if extra := [each for each in weights.dims if each not in y.dims]:
        raise ValueError(f"weights has the dimension {extra[0]!r} and y has not; select along it")
    return weights if dim in weights.dims else weights.expand_dims({dim: y.sizes[dim]})


def _whole_series(y: xr.DataArray, dim: Hashable) -> xr.DataArray:
    """Chunks that hold whole series, and few enough of them to bound a task's memory."""
    y = y.chunk()
    if len(y.chunksizes[dim]) == 1 and np.prod(y.data.chunksize) <= 2 * _CELLS_PER_CHUNK:
        return y
    sizes = {axis: -1 if each == dim else "auto" for axis, each in enumerate(y.dims)}
    limit = max(_CELLS_PER_CHUNK, y.sizes[dim]) * y.dtype.itemsize
    return y.copy(data=y.data.rechunk(sizes, block_size_limit=limit))
