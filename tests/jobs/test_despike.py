"""Spikes are filled in, and nothing else changes."""

import numpy as np
import pandas as pd
import pytest
import skimage.data
from matplotlib.figure import Figure
from spiked import spectra, spiked, stars

import qtrend as qt
from qtrend._jobs.despike import kriging


@pytest.mark.parametrize("poisson", [False, True])
@pytest.mark.parametrize("is_image", [False, True])
def test_spikes_beside_peaks_are_found_and_other_cells_stay(rng, is_image, poisson):
    case = spiked(rng, stars(rng) if is_image else spectra(rng, 60), is_image, poisson)
    result = qt.despike(case.y, axis=None if is_image else 1)
    assert result.mask[case.mask & ~case.is_on_peak].mean() >= 0.99
    assert result.mask[case.mask & case.is_on_peak].mean() >= 0.5
    assert result.mask[~case.mask].mean() < 0.001
    np.testing.assert_array_equal(result.cleaned[~result.mask], case.y[~result.mask], strict=True)
    errors = ((result.cleaned - case.truth) / case.deviation)[result.mask]
    assert np.median(np.abs(errors)) < 0.5


@pytest.mark.parametrize("noise", [0.0, 1.0])
@pytest.mark.parametrize("shape", ["gauss", "lorentz"])
def test_peaks_of_any_height_keep_it(rng, shape, noise):
    y = rng.normal(spectra(rng, shape=shape, tallest=1e5), noise)
    assert np.abs(qt.despike(y, axis=1).cleaned - y).max() <= 6 * noise


def test_a_movie_loses_hot_pixels_and_rays_but_not_stars_or_a_one_frame_spot(rng):
    movie = rng.normal(stars(rng, 64), size=(6, 64, 64))
    movie[3] += 200 * 2.0 ** (-((np.indices((64, 64)) - 30) ** 2).sum(axis=0) / 2.25)
    bad = np.zeros(movie.shape, bool)
    bad[:, 5, 0] = bad[2, range(50, 58), range(40, 48)] = True
    np.testing.assert_array_equal(qt.despike(movie + 900 * bad).mask, bad)
    turned = np.moveaxis(movie + 900 * bad, 0, -1)
    np.testing.assert_array_equal(qt.despike(turned, axis=(0, 1)).mask, np.moveaxis(bad, 0, -1))


def test_lines_edges_and_print_are_no_spikes(rng):
    y = rng.normal(size=(80, 80))
    y[20] += 50
    y[40:60, 30:50] += 80
    y[70, 10:22] -= 50
    assert not qt.despike(y).mask.any()
    assert qt.despike(skimage.data.page()).mask.mean() < 0.001


@pytest.mark.parametrize("gain", [1, 2.7])
@pytest.mark.parametrize("mean", [0.05, 0.5, 2, 20])
def test_small_counts_are_no_spikes(rng, mean, gain):
    y = gain * rng.poisson(mean, (100, 200))
    assert qt.despike(y).mask.mean() < 3e-4
    assert qt.despike(y.ravel()).mask.mean() < 3e-4


@pytest.mark.parametrize("length", [5, 8, 20, 60])
def test_short_series_of_noise_are_left_alone(rng, length):
    assert qt.despike(rng.normal(size=(2000, length)), axis=1).mask.mean() < 0.001


def test_repeated_readings_are_no_spikes(rng):
    y = np.repeat(rng.normal(size=2000).cumsum(), rng.integers(1, 5, 2000))
    y[1000] += 30
    assert np.flatnonzero(qt.despike(y).mask).tolist() == [1000]


def test_salt_and_pepper_in_colour(rng):
    photo = skimage.data.chelsea()[:128, :160]
    draws = rng.random(photo.shape)
    y = np.where(draws < 0.05, 255 * (draws < 0.025), photo).astype(np.uint8)
    result = qt.despike(y)
    assert result.cleaned.dtype == np.uint8
    assert 10 * np.log10(255**2 / np.mean((result.cleaned - photo.astype(float)) ** 2)) > 42
    np.testing.assert_array_equal(result.cleaned[..., 1], qt.despike(y[..., 1]).cleaned)


@pytest.mark.parametrize("width", [1, 2, 4, 10])
def test_width_is_that_of_the_widest_spike(rng, width):
    line, image = rng.normal(size=200), rng.normal(size=(64, 64))
    line[20 : 20 + width] += 50
    line[100 : 101 + width] += 50
    assert np.flatnonzero(qt.despike(line, width=width).mask).tolist() == [*range(20, 20 + width)]
    image[8 : 8 + width, 8 : 8 + width] -= 50
    wanted = image < -25
    image[36 : 37 + width, 36 : 37 + width] += 50
    np.testing.assert_array_equal(qt.despike(image, width=width).mask, wanted)


def test_strictness_scales_the_threshold(rng):
    y = rng.normal(size=500)
    y[[100, 300]] = 10, 40
    assert [qt.despike(y, strictness=s).mask.sum() for s in (1, 4, 20)] == [2, 1, 0]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (-1, 0), (1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_and_the_ends_do_not_matter(rng, scale, shift):
    y = rng.normal(size=300)
    y[[0, 150, 298, 299]] += 30, -1e12, 30, 30
    assert np.flatnonzero(qt.despike(scale * y + shift).mask).tolist() == [0, 150, 298, 299]


@pytest.mark.parametrize("y", [[3], [1, 50], [[1, 2], [3, 90]], np.zeros((9, 9)), np.arange(50.0)])
def test_too_little_to_judge_by_changes_nothing(y):
    np.testing.assert_array_equal(qt.despike(y), y)


def test_spikes_on_a_constant():
    y = np.full(100, 20.5)
    y[[10, 60]] = 500, 21
    np.testing.assert_array_equal(qt.despike(y).cleaned, np.full(100, 20.5))


def test_containers_gaps_and_large_integers_come_back(rng):
    table = pd.DataFrame(rng.normal(size=(60, 3)), np.arange(60) / 2, ["a", "b", "empty"])
    table.loc[10.0, "a"], table.loc[10.5, "a"], table["empty"] = 99, np.nan, np.nan
    before, result = table.copy(), qt.despike(table)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(result.mask, table == 99)
    pd.testing.assert_frame_equal(result.cleaned.mask(result.mask, 99), table)
    pd.testing.assert_series_equal(qt.despike(table["a"]).cleaned, result.cleaned["a"])
    masked = np.ma.masked_equal(table["a"].to_numpy(), 99)
    assert qt.despike(masked).cleaned.mask[20]
    large = 2**62 + rng.integers(0, 9, 50)
    np.testing.assert_array_equal(qt.despike(large).cleaned, large, strict=True)


def test_leaving_out_agrees_with_dense_kriging(rng):
    offsets, inverses, _ = kriging.precisions(False, 2)
    squares = ((offsets[:, None] - offsets) ** 2).sum(axis=-1)
    covariance = np.eye(25) + 16**2 / (1 + squares / 3.5**2) + 1e8  # Any level is likely.
    unknown, values = np.array([0, 13, 12]), rng.normal(size=25) / 2
    known = np.setdiff1d(range(25), unknown)
    weights = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, 12])
    values[unknown] = 0
    _, mean, variance, _ = kriging._leave_out(inverses[5], values, unknown, np.empty((25, 26)))
    assert mean == pytest.approx(weights @ values[known], abs=1e-5)
    assert variance == pytest.approx(covariance[12, 12] - weights @ covariance[known, 12], 1e-5)


def test_real_spectra_keep_their_peaks_and_lose_their_one_ray(data_file):
    milk = pd.read_csv(data_file("maldi_milk_spectra.csv.gz"), index_col=0, usecols=range(9))
    result = qt.despike(milk)
    assert result.mask.to_numpy().mean() < 0.001
    pd.testing.assert_series_equal(result.cleaned.max(), milk.max())
    glass = np.loadtxt(data_file("as-saved/ac8014.txt"))[:, 1]
    assert np.flatnonzero(qt.despike(glass).mask).tolist() == [5046, 5047]


@pytest.mark.parametrize(("shape", "axis"), [((90,), None), ((3, 30), 1), ((2, 9, 5), None)])
def test_the_plot_marks_the_spike(rng, shape, axis):
    y = rng.normal(size=shape)
    y.flat[67] = 99
    ax = qt.despike(y, axis=axis).plot(Figure().subplots())
    assert ax.get_title("left").startswith("1 of 90 cells")
    assert len(ax.lines[-1].get_xdata()) == 1


@pytest.mark.parametrize(
    "options",
    [{"width": 0}, {"width": 1.5}, {"width": 11}, {"strictness": 0}, {"axis": 3}, {"axis": "x"}]
    + [{"axis": axes} for axes in [(0, 0), (0, 1, 2), ()]],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"{min(options)} is .*; give"):
        qt.despike(np.zeros((5, 5, 5)), **options)
