import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from oracle_cart import Oracle
from scipy.ndimage import gaussian_filter

import qtrend as qt


def rectangle(side=96):
    i, j = np.indices((side, side)) / side
    return 3.0 * ((i > 0.3) & (j > 0.2) & (j < 0.7))


def error(fit, truth):
    return np.minimum((fit.fitted - truth) ** 2, 100).mean()


@pytest.mark.parametrize(
    "shape", [(1,), (7,), (1, 6), (3, 3), (2, 5), (3, 4), (2, 2, 2), (2, 1, 3)]
)
@pytest.mark.parametrize("tau", [0.2, 0.5, 0.9])
def test_no_partition_at_all_is_better(rng, shape, tau):
    y, weights = rng.standard_t(2, shape), rng.integers(1, 4, shape)
    for lam, w in (0.1, None), (0.4, weights):
        oracle = Oracle(y, tau, lam, w)
        oracle.check(qt.dyadic_cart(y, tau=tau, lam=lam, weights=w), oracle.by_brute_force())


@pytest.mark.parametrize("shape", [(101,), (13, 11), (5, 3, 6), (3, 2, 3, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_larger_arrays_with_ties_and_gaps_reach_the_optimum(rng, shape, weighted):
    y = (rng.standard_cauchy(shape) + np.indices(shape).sum(0) / 3).round()
    y[rng.random(shape) < 0.3] = np.nan
    weights = rng.exponential(size=shape) if weighted else np.full(shape, 2.0)
    for tau, fit in qt.dyadic_cart(y, tau=[0.7, 0.25], lam=[1, 2], weights=weights).items():
        oracle = Oracle(y, tau, {0.7: 1, 0.25: 2}[tau], weights)
        oracle.check(fit, oracle.best(oracle.whole))


@pytest.mark.parametrize("lam", [2.0, "auto"])
def test_a_huge_outlier_or_offset_changes_nothing_else(rng, lam):
    y = rectangle(40) + rng.normal(size=(40, 40)).round(3)
    fits = []
    for outlier, offset in (1e4, 0), (1e90, 0), (1e4, 1e6):
        y[5, 30] = outlier
        fits.append(qt.dyadic_cart(y + offset, lam=lam).fitted - offset)
        fits[-1][5, 30] = 0
    np.testing.assert_array_equal(fits[0], fits[1])
    assert np.abs(fits[2] - fits[0]).mean() < 0.01


def test_a_box_without_data_takes_the_level_of_the_one_it_was_cut_from():
    fit = qt.dyadic_cart([1, 1, 1, 9, np.nan, np.nan, np.nan, np.nan], lam=0.1)
    assert fit.fitted.tolist() == [1, 1, 1, 9, 1, 1, 1, 1]
    assert np.isnan(fit.residuals[4:]).all()


def test_the_extremes_of_lam(rng):
    y = rng.normal(size=(5, 6))
    np.testing.assert_array_equal(qt.dyadic_cart(y, lam=0).fitted, y)
    assert qt.dyadic_cart(y, lam=np.inf).boxes.to_numpy().tolist() == [[0, 5, 0, 6, np.median(y)]]


@pytest.mark.parametrize("noise", ["normal", "cauchy", "salt and pepper", "correlated"])
def test_the_default_is_near_the_best_lam(rng, noise):
    truth, normal = rectangle(), rng.normal(size=(96, 96))
    y = {
        "normal": truth + normal,
        "cauchy": truth + rng.standard_cauchy(truth.shape),
        "salt and pepper": np.where(np.abs(normal) > 1.5, 10 * np.sign(normal), truth + normal / 2),
        "correlated": truth + 2.8 * gaussian_filter(normal, 0.8),
    }[noise]
    best = min(error(qt.dyadic_cart(y, lam=lam), truth) for lam in 2.0 ** np.arange(-1, 8))
    assert error(qt.dyadic_cart(y), truth) < 2 * best + 0.02


def test_the_default_keeps_clean_steps_and_small_objects_but_no_noise(rng):
    np.testing.assert_array_equal(qt.dyadic_cart(rectangle()).fitted, rectangle())
    y = rng.normal(size=(128, 128))
    assert qt.dyadic_cart(y).roughness == 1
    y[50:55, 70:76] += 30
    assert qt.dyadic_cart(y).fitted[50:55, 70:76].min() > 25


def test_the_default_looks_past_a_rise_in_the_loss_for_the_lam_that_removes_specks(rng):
    ramp = 40 + np.indices((128, 128)).sum(0) / 2.5
    specks = rng.choice([0, 255], ramp.shape)
    y = np.where(rng.random(ramp.shape) < 0.03, specks, ramp + rng.normal(0, 0.5, ramp.shape))
    assert np.mean((qt.dyadic_cart(y).fitted - ramp) ** 2) < 0.1 * np.mean((y - ramp) ** 2)


def test_the_default_follows_the_units_of_y_and_of_the_weights(rng):
    y = (rectangle(40) + rng.normal(size=(40, 40))).round()
    fit, scaled = qt.dyadic_cart(y), qt.dyadic_cart(0.1 * y, weights=np.full(y.shape, 7))
    assert scaled.lam == pytest.approx(0.7 * fit.lam)
    np.testing.assert_allclose(scaled.fitted, 0.1 * fit.fitted, atol=1e-12)


def test_the_default_copes_with_gaps_that_follow_its_chessboard(rng):
    y = rectangle(64) + 0.3 * rng.normal(size=(64, 64))
    y[np.indices(y.shape).sum(0) % 2 == 0] = np.nan
    assert error(qt.dyadic_cart(y), rectangle(64)) < 0.2


def test_threads_change_nothing(rng, monkeypatch):
    y, fits = rectangle(230) + rng.standard_t(3, (230, 230)), []
    for threads in "1", "3":
        monkeypatch.setenv("QTREND_THREADS", threads)
        fits.append(qt.dyadic_cart(y, lam=3).boxes)
    pd.testing.assert_frame_equal(*fits, check_exact=True)


def test_several_levels_stack_in_the_order_given_and_keep_the_index(rng):
    y = pd.Series(rng.normal(size=50), index=np.arange(50) * 2)
    fits = qt.dyadic_cart(y, tau=[0.9, 0.1])
    assert fits.fitted.columns.tolist() == [0.9, 0.1]
    pd.testing.assert_series_equal(fits.fitted[0.1], qt.dyadic_cart(y, tau=0.1).fitted.rename(0.1))
    pd.testing.assert_series_equal(fits.residuals[0.9], (y - fits[0.9].fitted).rename(0.9))
    assert len(fits.plot(Figure().subplots(1, 3))) == 3
    assert fits.selection.plot(Figure().subplots()).get_xlabel() == "lam"


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.broadcast_to(0.0, (2,) * 18), {}, "387,420,489 dyadic boxes"),
        (np.broadcast_to(0.0, (10**5, 10**5)), {}, "the limit is 33,554,432"),
        ([1, 2], {"lam": "bic"}, "give a number or one of 'auto'"),
        ([1, np.inf], {}, "y is inf"),
        ([np.nan], {}, "no usable value"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(ValueError, match=message):
        qt.dyadic_cart(y, **options)
