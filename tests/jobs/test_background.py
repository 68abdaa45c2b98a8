import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import qtrend as qt
from qtrend._jobs.background.smoother import Smoother

ROW, COLUMN = np.mgrid[:150, :203]
LIGHT = 50 + 80 * np.exp(-((ROW - 60) ** 2 + (COLUMN - 120) ** 2) / 90**2)
SPOTS = 100 * np.exp(-((ROW % 30 - 12) ** 2 + (COLUMN % 37 - 15) ** 2) / 3**2)


@pytest.fixture
def image(rng):
    return rng.normal(LIGHT + SPOTS, 2)


def error(baseline):
    return np.sqrt(np.mean((baseline - LIGHT) ** 2))


@pytest.mark.parametrize("window", [18, 36, 54])
def test_the_light_is_found_at_one_to_three_times_the_widest_spot(image, window):
    result = qt.background(image, window=window)
    assert error(result.baseline) < 0.3
    assert result.noise == pytest.approx(2, rel=0.1)
    assert_array_equal(np.asarray(result), image - result.baseline)
    assert_array_equal(result.ratio, result.corrected / result.baseline)


@pytest.mark.parametrize("height", [20, 1e9])
def test_a_disc_as_wide_as_the_window_is_kept(image, height):
    disc = np.hypot(ROW - 70, COLUMN - 60) < 20
    assert error(qt.background(image + height * disc, window=40).baseline) < 0.5


def test_holes_and_dead_pixels_are_bridged(image, rng):
    image[rng.random(image.shape) < 0.002] = -500
    image[40:60, 100:130] = image[:, 7] = np.nan
    result = qt.background(image, window=20)
    assert error(result.baseline) < 0.4
    assert_array_equal(np.isnan(result.corrected), np.isnan(image))


def test_dark_spots_and_other_units_mirror_it(image):
    up = qt.background(image, window=20).baseline
    down = qt.background(7e8 - 1e6 * image, window=20, peaks="down").baseline
    assert_allclose((7e8 - down) / 1e6, up, atol=1e-3)


def test_pages_and_colours_are_fitted_alone(image):
    alone = qt.background(image, window=20).baseline
    colour = np.stack([0 * image, image, np.nan * image], -1)
    result = qt.background(np.stack([colour + 9, colour]), window=20).baseline
    assert_array_equal(result[1], np.stack([0 * image, alone, np.nan * image], -1))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 3), (5, 300), (64, 64)])
@pytest.mark.parametrize("window", [2.5, 10, 1e9])
def test_flat_light_leaves_nothing(shape, window):
    assert_allclose(qt.background(np.full(shape, 7, np.uint8), window=window).corrected, 0)


def test_the_smoother_solves_its_equations(rng):
    values, weights = rng.normal(size=(6, 8)), rng.uniform(0.3, 1, (6, 8))
    bends = [np.diff(np.eye(size), 3, 0) for size in values.shape]
    inverse = np.kron(*(np.eye(len(each.T)) + 1.1**6 * each.T @ each for each in bends))
    exact = np.linalg.solve(inverse + np.diag(weights.ravel() - 1), (weights * values).ravel())
    found = Smoother(values.shape, 1.1).weighted(values, weights, np.zeros((6, 8)))
    assert_allclose(found.ravel(), exact, atol=2e-3)


def test_it_pickles_prints_and_plots(image):
    result = pickle.loads(pickle.dumps(qt.background(image, window=20)))
    assert repr(result) == "Background(shape=(150, 203), window=20, peaks=up)"
    corrected = result.plot(Figure().subplots(1, 3))[2].images[0]
    assert_array_equal(corrected.get_array(), result.corrected)
    assert corrected.get_clim() == (-4 * result.noise, 4 * result.noise)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"window": 2}, "of pixels, above 2"),
        ({"peaks": "both"}, "'up' or 'down'"),
        ({"image": np.ones(9)}, "use baseline for a series"),
        ({"image": np.full((9, 9), np.inf)}, "write a missing value as NaN"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        qt.background(**{"image": np.ones((9, 9)), "window": 5} | given)
