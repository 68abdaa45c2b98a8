import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from oracle import optimum

import qtrend as qt
from qtrend._jobs.baseline import spline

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


def bump(at, width, height):
    return height * np.exp(-(((X - at) / width) ** 2) / 2)


def worst_error(y, truth, **options):
    return abs(qt.baseline(y, **options).baseline - truth).max()


@pytest.mark.parametrize("window", [200, 400, 600])
def test_one_to_three_times_the_widest_peak_give_one_baseline(spectrum, window):
    assert worst_error(spectrum, BACKGROUND, window=window) < 0.3


@pytest.mark.parametrize("window", [400, 700, 1000])
def test_a_bare_hump_is_followed_to_its_ends_and_has_no_peak(rng, window):
    truth = 200 + bump(900, 700, 1700)
    result = qt.baseline(rng.poisson(truth), window=window)
    assert abs(result.baseline - truth).max() < 20  # The noise is 14 to 44.
    assert result.peaks().empty


@pytest.mark.parametrize("height", [3, 1e4])
def test_a_blunt_peak_as_wide_as_the_window_is_kept_in_noise(spectrum, height):
    is_under = abs(X - 1850) < 100
    for shape in 1.0, np.cos((X - 1850) * np.pi / 200):
        assert worst_error(spectrum + height * shape * is_under, BACKGROUND, window=200) < 0.5


def test_peaks_at_the_ends_are_kept(spectrum):
    y = spectrum + bump(0, 15, 50) + bump(2960, 15, 50)
    assert worst_error(y, BACKGROUND, window=200) < 0.6


def test_dips_and_dropouts_do_not_pull_it_down(spectrum):
    y = spectrum - bump(1280, 8, 40) - bump(1900, 15, 20)
    y[[100, 2600]] = -9999
    assert worst_error(y, BACKGROUND, window=300) < 0.3


def test_heavy_tails_do_not_move_it(rng):
    y = BACKGROUND + PEAKS + 0.3 * rng.standard_cauchy(3000)
    assert abs(qt.baseline(y, window=300).baseline - BACKGROUND).mean() < 0.15


def test_a_busy_trace_rests_where_a_quiet_one_does(rng):
    for rate in 0.002, 0.02:
        onsets = rng.poisson(rate, 12_000) * rng.lognormal(-1, 0.5, 12_000)
        activity = np.convolve(onsets, np.exp(-np.arange(300) / 30))[:12_000]
        result = qt.baseline(500 * (1 + activity) + rng.normal(0, 25, 12_000), window=1500)
        assert result.baseline.mean() == pytest.approx(500, rel=0.03)
        assert result.ratio.mean() == pytest.approx(activity.mean(), abs=0.04)
        assert len(result.jumps) == 0


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("size", [8, -8])
def test_a_jump_is_followed_at_once(spectrum, sign, size):
    step, peaks = size * (X >= 1801), "up" if sign > 0 else "down"
    result = qt.baseline(sign * (spectrum + step), window=200, peaks=peaks)
    assert_array_equal(result.jumps, [1801])
    assert abs(sign * result.baseline - BACKGROUND - step).max() < 0.4
    assert_allclose(result.predict(X), result.baseline)
    assert result.predict(1801) - result.predict(1800) == pytest.approx(sign * size, abs=0.4)


def test_the_steep_edge_of_a_peak_is_no_jump(spectrum):
    tailing = np.where(X > 1800, 80 * np.exp(-abs(X - 1800) / 35), 0.0)
    result = qt.baseline(spectrum + tailing, window=200)
    assert len(result.jumps) == 0
    assert abs(result.baseline - BACKGROUND).max() < 0.6


def test_anchors_are_background_however_they_look(spectrum):
    hump = bump(1900, 50, 10)
    assert qt.baseline(spectrum + hump, window=600).corrected[1880:1920].mean() > 9
    for anchors in (1780, 2020), [(2020, 1780), (0, 50)]:
        corrected = qt.baseline(spectrum + hump, window=600, anchors=anchors).corrected
        assert abs(corrected[1880:1920].mean()) < 0.3
        assert corrected[1400] == pytest.approx(200, abs=2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"anchors": [1, 2, 3]}, "give pairs of x"),
        ({"anchors": [(1, 2), (3,)]}, "anchors has"),
        ({"anchors": [(50, 60)]}, "where y has no value"),
        ({"anchors": [("a", "b")]}, "not like x"),
        ({"anchors": [(1, 2)], "centre": False}, "need a centred baseline"),
    ],
)
def test_bad_anchors_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        qt.baseline(np.arange(20.0), window=5, **given)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_table_has_each_peak_once(spectrum, sign):
    y = sign * (spectrum + bump(1500, 20, 60) + bump(2700, 25, 0.9))
    result = qt.baseline(y, x=X / 2, window=200, peaks="up" if sign > 0 else "down")
    table = result.peaks()
    assert result.noise == pytest.approx(0.3, rel=0.1)
    assert_allclose(table.position, [250, 700, 750, 1150, 1350], atol=12)
    assert_allclose(sign * table.height, [9, 200, 60, 30, 0.9], atol=1.1)
    areas = np.array([9 * 25, 200 * 25, 60 * 20, 30 * 25, 0.9 * 25]) * np.sqrt(2 * np.pi) / 2
    assert_allclose(sign * table.area, areas, rtol=0.02, atol=8)
    assert table.end[1] == table.start[2]


def test_peaks_and_anchors_may_be_in_time(spectrum):
    y = pd.Series(spectrum, pd.date_range("2024", periods=3000, freq="min", tz="CET"))
    anchors = [("2024-01-01 00:00", "2024-01-01 02:00")]
    peak = qt.baseline(y, window="200min", anchors=anchors).peaks().iloc[1]
    assert abs(peak.position - y.index[1400]) < pd.Timedelta("3min")
    assert peak.area == pytest.approx(200 * 25 * 60 * np.sqrt(2 * np.pi), rel=0.01)


def test_a_result_is_its_corrected_data_as_an_array(spectrum):
    one = qt.baseline(spectrum - 10, window=200)
    assert_array_equal(np.asarray(one), one.corrected)
    assert_array_equal(one.ratio, np.where(one.baseline > 0, one.corrected / one.baseline, np.nan))
    stack = qt.baseline(np.stack([spectrum - 10, 2 * spectrum], 1), window=200)
    assert_array_equal(np.asarray(stack), stack.corrected)
    assert_array_equal(stack.ratio[:, 0], one.ratio)
    with pytest.raises(TypeError, match=r"use \.corrected"):
        np.asarray(qt.baseline({"a": spectrum}, window=200))


def test_a_stack_has_noise_peaks_and_a_plot(spectrum):
    table = pd.DataFrame({"a": spectrum, "none": np.nan, "b": 2 * spectrum})
    stack = qt.baseline(table, window=200, on_failure="record")
    assert_allclose(stack.noise[["a", "none", "b"]], [0.3, np.nan, 0.6], rtol=0.1)
    assert stack.peaks().series.tolist() == ["a"] * 3 + ["b"] * 3
    _, panel = stack.plot(Figure().add_axes((0.1, 0.1, 0.8, 0.8))).figure.axes
    assert_array_equal(panel.lines[1].get_ydata(), stack.corrected["b"])
    assert panel.get_ylim()[1] == pytest.approx(10 * stack.noise["b"])
    cube = np.broadcast_to(spectrum[None, :600, None], (2, 600, 3))
    assert qt.baseline(cube, window=200, axis=1).noise.shape == (2, 3)


def test_the_fit_is_the_optimum_for_the_mended_series(spectrum):
    fit = qt.baseline(spectrum[:700:4], window=50).fit
    least = optimum(fit.fitted + fit.residuals, np.arange(175.0), 0.5, 3, fit.lam)
    assert fit.objective == pytest.approx(least, rel=1e-6)


def test_the_pilot_solves_its_normal_equations(rng):
    knot, basis = spline.basis(np.sort(rng.uniform(0, 9, 60)), 8)
    design = np.zeros((60, 12))
    np.put_along_axis(design, knot[:, None] + np.arange(4), basis, 1)
    y, weights, prices = rng.normal(size=60), rng.random(60), rng.uniform(1, 5, 15)
    system = spline.normal_equations(knot, basis, y, weights)
    step, factors, _ = spline.solve(system, prices, np.full(15, 0.1), np.zeros(15))
    third, second = (np.diff(np.eye(12), k, 0) for k in (3, 2))
    matrix = design.T * weights @ design + third.T * prices[:9] @ third
    inverse = np.linalg.inv(matrix + 0.1 * second.T * prices[:10] @ second)
    assert_allclose(step[:12], inverse @ design.T @ (weights * y))
    variances = inverse.diagonal()
    assert_allclose(spline.variances(factors)[:9], (variances[1:10] + variances[2:11]) / 2)


def test_the_command_takes_anchors_and_writes_ratios_and_peaks(command, spectrum, tmp_path):
    source, peaks = tmp_path / "in.csv", tmp_path / "peaks.csv"
    pd.DataFrame({"x": X, "y": spectrum}).to_csv(source, index=False)
    flags = [source, "--x", "x", "--y", "y", "--window", 200, "--anchors"]
    done = command(*flags, "0..50,450..550", "--ratio", "--peak-table", peaks, name="baseline")
    expected = qt.baseline(spectrum, window=200, anchors=[(0, 50), (450, 550)])
    assert_allclose(done.table.y_ratio.replace("", "nan").map(float), expected.ratio, atol=1e-9)
    assert_allclose(pd.read_csv(peaks), expected.peaks())
    assert f"noise {expected.noise:.3g}" in done.err
    assert "200..250" in command(*flags, "0-50", name="baseline").err


def test_the_bands_of_a_glass_are_kept_at_every_wide_window(data_file):
    path = data_file("as-saved/LS4.txt")
    x, y = np.loadtxt(path, skiprows=19, max_rows=3988, encoding="latin1").T
    for window in range(340, 801, 40):
        small, large = qt.baseline(y, x=x, window=window).predict([790, 1080])
        assert small < 7500  # Under a band of 10,300.
        assert 2000 < large < 5000  # Between valleys of 4,700 and 1,930.
