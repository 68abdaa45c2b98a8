"""Dyadic CART, qtrend denoise, and what each interface adds to a call."""

import math
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import afresh, best_time, header, once, peak_memory, row, show

import qtrend as qt


def ball(shape):
    """A ball of height 3 under t(3) noise."""
    places = np.indices(shape, sparse=True)
    radius = sum((place / side - 0.45) ** 2 for place, side in zip(places, shape, strict=True))
    return 3.0 * (radius < 0.1) + np.random.default_rng(0).standard_t(3, shape)


def name(shape):
    return " × ".join(f"{side:,}" for side in shape)


def cart(largest):
    header("Shape", "`lam=4`", "With weights", "Default `lam`")
    for shape in (1000,), (10**6,), (32, 32), (512, 512), (600, 750), (64, 64, 64), (12,) * 4:
        if math.prod(shape) <= largest:
            y, weights = ball(shape), np.random.default_rng(1).uniform(0.5, 2, shape)
            choices = {"lam": 4}, {"lam": 4, "weights": weights}, {}
            times = (best_time(partial(qt.dyadic_cart, y, **each))[0] for each in choices)
            row(name(shape), *map(show, times))


def large_cart(largest):
    header("Shape", "`lam`", "Time", "Peak bytes a cell")
    cases = ((2048, 2048), "auto"), ((4096, 4096), 4), ((128,) * 3, "auto"), ((256,) * 3, 4)
    for shape, lam in (each for each in cases if math.prod(each[0]) <= largest):
        memory, seconds = afresh(cut_up, shape, lam)
        row(name(shape), lam, show(seconds), round(memory / math.prod(shape)))


def cut_up(shape, lam):
    y = ball(shape)
    qt.dyadic_cart(np.eye(9))
    return peak_memory(lambda: once(lambda: qt.dyadic_cart(y, lam=lam).fitted)[0])


def command(largest):
    import imagecodecs

    header("File", "Options", "`qtrend denoise`", "The call alone")
    for file, shape, dtype, options, call in [
        ("grey.png", (64, 64), "u1", "--lam 0.5", partial(qt.denoise, lam=0.5)),
        ("colour.png", (512, 512, 3), "u1", "", partial(qt.denoise, channel_axis=-1)),
        ("stack.tif", (16, 128, 128), "u2", "--lam 0.3", partial(qt.denoise, lam=0.3)),
        ("float.tif", (1024, 1024), "f4", "--cart", qt.dyadic_cart),
    ]:
        if math.prod(shape) <= largest:
            y = (100 + 15 * ball(shape)).clip(0, 255).astype(dtype)
            call(y[:9, :9])
            with tempfile.TemporaryDirectory() as folder:
                imagecodecs.imwrite(Path(folder) / file, y)
                words = f"-m qtrend denoise {file} -o out-{file} {options}".split()
                run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
                whole, _ = once(partial(run, [sys.executable, *words]))
            alone, _ = once(partial(call, y))
            label = f"{name(shape)} {y.dtype} {file[-3:].upper()}"
            row(label, options and f"`{options}`", show(whole), show(alone))


def estimators(largest):
    from qtrend import sklearn

    def trend(X, y):
        return qt.trend_filter(y, x=X[:, 0])

    header("Estimator", "X", "`fit`", "The function")
    for estimator, function, shapes in [
        (sklearn.QuantileTrendFilter, trend, [(1000, 1), (100_000, 1)]),
        (sklearn.QuantileLasso, qt.lasso, [(200, 20), (20_000, 100)]),
        (sklearn.QuantileNeighboursRegressor, qt.denoise_neighbours, [(500, 2), (20_000, 2)]),
    ]:
        for shape in (each for each in shapes if each[0] <= largest):
            rng = np.random.default_rng(0)
            X = rng.normal(size=shape)
            y = 2 * np.sin(X[:, 0]) + rng.standard_t(3, len(X))
            times = (best_time(partial(each, X, y))[0] for each in (estimator().fit, function))
            row(f"`{estimator.__name__}`", name(shape), *map(show, times))


def interfaces(largest):
    """The same data and defaults, through everything that users call."""
    import xarray as xr

    from qtrend import sklearn
    from qtrend import xarray as qx

    header("Job", "Rows", "Python", "scikit-learn", "xarray", "The command")
    for n in (n for n in (600, 200_000) if n <= largest):
        rng, t = np.random.default_rng(n), np.arange(n)
        y = np.sqrt(t / n) + np.cos(t * np.pi / 25) + rng.laplace(size=n) / 2 + 9 * (t % 197 == 0)
        y, X, width = y.round(2), rng.uniform(size=(n, 3)).round(3), n / 12
        response, array = y + np.sin(5 * X[:, 0]) + X[:, 1], xr.DataArray(y, dims="t")
        jobs = {
            "fit --order 3": (
                partial(qt.trend_filter, y, order=3),
                partial(sklearn.QuantileTrendFilter(order=3).fit, t[:, None], y),
                partial(qx.trend_filter, array, "t", order=3),
            ),
            f"baseline --window {width:.0f}": (
                partial(qt.baseline, y, window=width),
                partial(sklearn.BaselineCorrector(window=width).fit_transform, y[None]),
                partial(qx.baseline, array, "t", window=width),
            ),
            "decompose": (partial(qt.decompose, y), None, partial(qx.decompose, array, "t")),
            "anomalies": (partial(qt.anomalies, y), None, partial(qx.anomalies, array, "t")),
            "despike": (partial(qt.despike, y), None, None),
            "additive": (
                partial(qt.additive, X, response),
                partial(sklearn.QuantileAdditiveRegressor().fit, X, response),
                None,
            ),
        }
        for line, calls in jobs.items():
            table = np.column_stack([response, X]) if line == "additive" else y
            with tempfile.TemporaryDirectory() as folder:
                np.savetxt(Path(folder) / "in.csv", table, "%.6g", ",")
                words = f"-m qtrend {line} in.csv --y 1 -o out.csv".split()
                run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
                times = [show(best_time(call)[0]) if call else "" for call in calls]
                whole, _ = once(partial(run, [sys.executable, *words]))
            row(f"`{line}`", f"{n:,}", *times, show(whole))


SECTIONS = cart, large_cart, command, estimators, interfaces
