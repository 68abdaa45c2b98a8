import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import qtrend as qt

X = np.arange(3000.0)
BACKGROUND = 20 * np.exp(-X / 1500) + 3 * np.sin(X / 400)
PEAKS = sum(h * np.exp(-(((X - c) / 25) ** 2) / 2) for c, h in [(500, 9), (1400, 200), (2300, 30)])
FLAT = PEAKS < 0.01


@pytest.fixture
def spectrum(rng):
    return BACKGROUND + PEAKS + 0.3 * rng.normal(size=3000)


def test_the_background_is_found_and_flat_regions_are_centred(spectrum):
    result = qt.baseline(spectrum, window=200)
    assert np.sqrt(np.mean((result.baseline - BACKGROUND) ** 2)) < 0.06
    assert abs(np.median(result.corrected[FLAT])) < 0.02
    assert_array_equal(result.corrected, spectrum - result.baseline)
    assert_allclose(result.predict(X), result.baseline)


def test_without_centring_it_is_the_low_quantile(spectrum):
    result = qt.baseline(spectrum, window=200, tau=0.1, centre=False)
    expected = qt.trend_filter(spectrum, tau=0.1, order=3, lam=result.fit.lam)
    assert_array_equal(result.baseline, expected.fitted)


def test_noise_that_grows_is_centred_everywhere(rng):
    scale = np.geomspace(0.1, 2, 3000)
    corrected = qt.baseline(
        BACKGROUND + PEAKS + scale * rng.normal(size=3000), window=200
    ).corrected
    for part in np.array_split(np.flatnonzero(FLAT), 4):
        assert abs(np.median(corrected[part] / scale[part])) < 0.15


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("tau", [0.01, 0.05, 0.5])
def test_a_peak_as_wide_as_the_window_is_kept_at_any_height(order, tau):
    for height in 1e-6, 1e9:
        y = np.where(abs(np.arange(600) - 299.5) < 40, height, 0.0)
        corrected = qt.baseline(y, window=80, order=order, tau=tau).corrected
        assert_allclose(corrected, y, atol=1e-6 * height)


def test_a_window_means_the_same_where_x_is_dense_or_sparse(rng):
    x = np.r_[np.arange(0, 1000, 0.1), np.arange(1000, 3000, 5.0)]
    background = 5 * np.sin(x / 150)
    y = background + 50 * (abs(x - 500) < 50) + 50 * (abs(x - 2000) < 50)
    assert (
        abs(
            qt.baseline(y + 0.1 * rng.normal(size=len(x)), x=x, window=100).baseline - background
        ).max()
        < 0.4
    )


def test_peaks_may_point_down(spectrum):
    up, down = qt.baseline(spectrum, window=200), qt.baseline(-spectrum, window=200, peaks="down")
    assert_allclose(down.baseline, -up.baseline, atol=1e-5)


def test_rows_may_be_shuffled_missing_or_repeated(spectrum, rng):
    spectrum[1700:1800] = np.nan
    counts, mixed = rng.integers(1, 3, 3000), rng.permutation(3000)
    result = qt.baseline(spectrum, window=200, weights=counts)
    shuffled = qt.baseline(spectrum[mixed], x=X[mixed], weights=counts[mixed], window=200)
    assert_array_equal(shuffled.baseline, result.baseline[mixed])
    repeated = qt.baseline(spectrum.repeat(counts), x=X.repeat(counts), window=200)
    assert_array_equal(repeated.baseline, result.baseline.repeat(counts))
    assert_array_equal(np.isnan(result.corrected), np.isnan(spectrum))
    assert abs(result.baseline - BACKGROUND).max() < 0.3


@pytest.mark.parametrize("window", ["200min", pd.Timedelta(minutes=200), np.timedelta64(200, "m")])
def test_a_window_may_be_a_duration(spectrum, window):
    y = pd.Series(spectrum, pd.date_range("2024", periods=3000, freq="min"), name="ppm")
    expected = pd.Series(qt.baseline(spectrum, window=200).corrected, y.index, name="ppm")
    pd.testing.assert_series_equal(qt.baseline(y, window=window).corrected, expected)


@pytest.mark.parametrize("y", [[3.0], [3, 3], np.zeros(50), np.arange(50.0) ** 2])
def test_a_bare_background_leaves_nothing(y):
    assert_allclose(qt.baseline(y, window=10).corrected, 0, atol=1e-8)


def test_a_stack_gives_each_baseline_and_names_a_failure(spectrum):
    stack = np.stack([spectrum, np.full(3000, np.nan), spectrum[::-1]])
    with pytest.warns(RuntimeWarning, match="1: y has no usable value"):
        result = qt.baseline(stack, window=200, axis=1)
    assert_array_equal(result.baseline[2], qt.baseline(stack[2], window=200).baseline)
    assert_array_equal(result.corrected, stack - result.baseline)
    assert repr(result) == "Baselines(2 series fitted, 1 failed: 1)"


def test_it_pickles_prints_and_plots_with_no_line_across_a_gap(spectrum):
    kept = (X < 800) | (X > 1200)
    result = qt.baseline(spectrum[kept][::-1], x=X[kept][::-1], window=200)
    result = pickle.loads(pickle.dumps(result))
    assert repr(result).startswith("Baseline(window=200, peaks=up, order 3 (piecewise quadratic)")
    data, curve = result.plot(Figure().add_subplot()).lines
    assert_array_equal(data.get_ydata(), np.insert(spectrum[kept], 800, np.nan))
    assert_array_equal(curve.get_ydata(), np.insert(result.baseline[::-1], 800, np.nan))


@pytest.mark.parametrize("y", [np.arange(20.0), np.ones((20, 2))])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"window": 0}, "window is 0; give one number above 0"),
        ({"window": np.inf}, "window is inf"),
        ({"window": None}, "window is None"),
        ({"window": "wide"}, "give a duration such as"),
        ({"window": "-1h"}, "above 0"),
        ({"window": "10min"}, "x is not a time"),
        ({"window": 0.5}, "0.5 usual steps of x"),
        ({"window": "1s", "x": pd.date_range("2024", periods=20)}, "more than 2 steps"),
        ({"tau": 0.95}, "add peaks='down'"),
        ({"tau": [0.05, 0.1]}, "give one number"),
        ({"order": 5}, "from 1 to 4"),
        ({"peaks": "both"}, "'up' or 'down'"),
    ],
)
def test_bad_options_are_named(y, given, message):
    with pytest.raises(ValueError, match=message):
        qt.baseline(y, **{"window": 5, "on_failure": "record"} | given)


def test_the_flat_regions_of_real_spectra_are_centred(data_file):
    scan = pd.read_csv(data_file("xrd_indium_oxide.csv"))
    corrected = qt.baseline(scan["count"], x=scan["angle"], window=3).corrected
    assert abs(corrected[scan["angle"].between(23, 29)].median()) < 1  # The noise is 7 counts.
    assert corrected.max() > 1650
    spectra = pd.read_csv(data_file("maldi_milk_spectra.csv.gz"), index_col="mz").iloc[:, ::11]
    corrected = qt.baseline(spectra, x=spectra.index, window=2000).corrected
    assert (corrected.loc[55_000:].median().abs() < 0.25).all()  # The values' own step.
    assert (spectra - corrected).loc[23_000:25_000].max(axis=None) < 100  # Under peaks of 700 up.
