"""What every public estimator promises, checked in the same way for each."""

import copy
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

import qtrend as qt

N = 120
rng = np.random.default_rng(0)
x, X = rng.uniform(0, 10, N), rng.normal(size=(N, 4))
weights = rng.uniform(0.5, 2, N)


def noisy(signal):
    y = signal + 0.5 * rng.standard_t(3, signal.shape)
    y.flat[7] = np.nan
    return y


SERIES = {"y": noisy(3 * np.sin(x)), "x": x, "weights": weights}
STACK = SERIES | {"y": noisy(3 * np.sin(x)[:, None] * [1, 2, 3])}
TABLE = {"X": X, "y": noisy(2 * X[:, 0] - X[:, 2]), "weights": weights}
IMAGE = {"y": noisy(4.0 * np.tri(20, 24)), "weights": rng.uniform(0.5, 2, (20, 24))}
LARGE_IMAGE = {"y": noisy(4.0 * np.tri(260)), "lam": 0.43}
"""Large enough to be spread over threads."""
RING = {
    "y": noisy(3 * np.sin(np.arange(N) / 9)),
    "edges": np.array([(k, (k + step) % N) for k in range(N) for step in (1, 3)]),
    "weights": weights,
    "edge_weights": rng.uniform(0.5, 2, 2 * N),
}
BAND = {"tau": np.array([0.7, 0.3])}
SEASONAL = {"y": noisy(3 * np.sin(np.arange(N) * np.pi / 6) + np.arange(N) / 40)}
SPOTS = noisy(np.add.outer(np.arange(40.0), np.arange(50.0)) + 30 * (rng.random((40, 50)) < 0.01))
SPOTS.flat[7] = 7.0

CASES = {
    "trend_filter": SERIES,
    "trend_filter, a band": SERIES | BAND,
    "trend_filter, order 1, cv": SERIES | {"order": 1, "lam": "cv"},
    "trend_filter, bound": SERIES | {"bound": 7.0},
    "trend_path": SERIES | {"lams": np.array([0.3, 3.0])},
    "trend_filter_many": STACK,
    "baseline": SERIES | {"window": 2.0, "order": 2},
    "baseline, a stack": STACK | {"window": 2.0, "order": 2},
    "additive": TABLE,
    "additive, a band": TABLE | BAND | {"lam": 1.0},
    "decompose": SEASONAL | {"weights": weights},
    "anomalies": SEASONAL,
    "despike": {"y": SPOTS},
    "background": {"image": SPOTS, "window": 9},
    "denoise": IMAGE,
    "denoise, a band": IMAGE
    | BAND
    | {"spacing": np.array([1.0, 1.3]), "lam": np.array([0.4, 0.5])},
    "denoise, bound": IMAGE | {"bound": 150.0},
    "denoise, large": LARGE_IMAGE,
    "denoise_graph": RING,
    "denoise_graph, order 2": RING | {"order": 2, "lam": 0.7},
    "denoise_neighbours": TABLE,
    "dyadic_cart": IMAGE,
    "dyadic_cart, a band": IMAGE | BAND,
    "dyadic_cart, large": LARGE_IMAGE | {"lam": "auto"},
    "lasso": TABLE,
    "lasso, a band, cv": TABLE | BAND | {"lam": "cv"},
    "lasso, bound": TABLE | {"bound": 2.0},
    "lasso_path": TABLE | {"lams": np.array([0.3, 3.0])},
    "quantile_sequence": {
        "y": np.nan_to_num(RING["y"]),
        "weights": weights,
        "constraints": lambda theta: [theta[1:] >= theta[:-1]],
    },
}
NOT_ESTIMATORS = {"datasets", "huber_error", "load", "progress", "theory", "total_variation"}
every_case = pytest.mark.parametrize("case", CASES)


def run(case, **changes):
    return getattr(qt, case.split(",")[0])(**CASES[case] | changes)


def curves(result):
    if hasattr(result, "lams"):
        return np.stack([each.fitted for each in result])
    names = "baseline", "cleaned", "expected", "fitted"
    return np.array(next(getattr(result, name) for name in names if hasattr(result, name)))


def solve(case):
    return curves(run(case))


usual = cache(solve)


def arrays(case):
    return {name: value for name, value in CASES[case].items() if isinstance(value, np.ndarray)}


def test_every_estimator_is_here():
    functions = {name for name in qt.__all__ if name.islower()} - NOT_ESTIMATORS
    assert {case.split(",")[0] for case in CASES} == functions


@every_case
def test_inputs_are_neither_changed_nor_kept(case):
    given = copy.deepcopy(arrays(case))
    result = run(case, **given)
    np.testing.assert_equal(given, arrays(case))
    for value in given.values():
        value[...] = 0
    np.testing.assert_array_equal(curves(result), usual(case))
    assert np.isfinite(usual(case)).all()


@every_case
@pytest.mark.parametrize(
    "layout",
    [
        np.copy,
        np.asfortranarray,
        lambda a: np.repeat(a[::-1], 2, axis=0)[::-2],
        lambda a: a.astype(a.dtype.newbyteorder()),
    ],
    ids=["plain", "by columns", "strided", "byte-swapped"],
)
def test_read_only_arrays_in_any_layout_give_the_same(case, layout):
    given = {name: layout(value).view() for name, value in arrays(case).items()}
    for value in given.values():
        value.flags.writeable = False
    np.testing.assert_array_equal(curves(run(case, **given)), usual(case))


@every_case
def test_results_pickle_and_have_a_short_repr(case):
    result = run(case)
    restored = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(curves(restored), usual(case))
    assert repr(restored) == repr(result)
    assert repr(result).startswith(type(result).__name__ + "(")
    assert len(repr(result)) < 400


@every_case
def test_concurrent_calls_give_the_same(case):
    with ThreadPoolExecutor(3) as pool:
        for each in pool.map(solve, [case] * 3):
            np.testing.assert_array_equal(each, usual(case))


@every_case
@pytest.mark.parametrize("threads", ["1", "5"])
def test_any_number_of_threads_gives_the_same(case, threads, monkeypatch):
    wanted = usual(case)
    monkeypatch.setenv("QTREND_THREADS", threads)
    np.testing.assert_array_equal(solve(case), wanted)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")  # The BLAS library's.
def test_forked_processes_give_the_same():
    wanted = {case: usual(case) for case in CASES}
    with multiprocessing.get_context("fork").Pool(2) as pool:
        forked = pool.map_async(solve, CASES).get(timeout=300)
    np.testing.assert_equal(dict(zip(CASES, forked, strict=True)), wanted)


@every_case
@pytest.mark.parametrize(("scale", "shift"), [(255, 0), (1e-9, 0), (1e12, 0), (1, -1e4)])
def test_the_fit_scales_and_shifts_with_y(case, scale, shift):
    name = "y" if "y" in CASES[case] else "image"
    changes = {name: scale * CASES[case][name] + shift}
    if "bound" in CASES[case]:
        changes["bound"] = scale * CASES[case]["bound"]
    back = (curves(run(case, **changes)) - shift) / scale
    np.testing.assert_allclose(back, usual(case), rtol=0, atol=1e-5)
