import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import assert_certified, wave

import qtrend as qt

CROSSING = {"tau": [0.55, 0.45, 0.5], "lam": [2, 40, 9]}


def test_a_collection_keeps_the_order_given():
    fits = qt.trend_filter(pd.Series(wave(150)), **CROSSING)
    assert list(fits) == list(fits.fitted) == CROSSING["tau"]
    assert_array_equal(fits.lam, CROSSING["lam"])
    assert fits.objective == pytest.approx(fits.loss.sum() + fits.lam @ fits.roughness)
    for column, tau in enumerate(fits):
        assert_array_equal(fits.fitted[tau], fits[tau].fitted)
        assert_array_equal(fits.predict([-50, 7.5])[:, column], fits[tau].predict([-50, 7.5]))
    assert fits[0.15 * 3].tau == 0.45
    assert 0.7 not in fits


def test_the_joint_fit_beats_sorting_the_separate_ones():
    y = wave(150)
    joint = qt.trend_filter(y, **CROSSING)
    separate = qt.trend_filter(y, **CROSSING, noncrossing=False)
    rising = separate.tau.argsort()
    assert (np.diff(separate.fitted[:, rising]) < -0.01).any()
    sorted_cost = sum(
        oracle.check_loss(y, curve, separate.tau[k])
        + separate.lam[k] * qt.total_variation(curve, order=2)
        for k, curve in zip(rising, np.sort(separate.fitted).T, strict=True)
    )
    assert separate.objective < joint.objective < sorted_cost


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_close_levels_cross_nowhere(rng, order):
    x = rng.uniform(0, 100, 120)
    fits = qt.trend_filter(wave(120), x=x, tau=[0.48, 0.5, 0.52], lam=[1, 5, 2], order=order)
    assert (np.diff(fits.fitted) >= 0).all()
    assert (np.diff(fits.predict(np.linspace(-500, 600, 20_001))) >= 0).all()


def test_nine_close_levels_on_a_long_series():
    fits = qt.trend_filter(wave(20_000), tau=np.linspace(0.46, 0.54, 9), lam=[300, 900, 500] * 3)
    assert (np.diff(fits.fitted) >= 0).all()
    assert (np.diff(fits.fitted) < 1e-12).any()
    assert fits.duality_gap < 1e-8 * 9 * 20_000 * 0.2


@pytest.mark.parametrize("order", [1, 2, 3])
def test_isotonic_regression_pools_violators_at_their_median(order):
    fit = qt.trend_filter([1, 9, 3, 2, 10, 11], order=order, lam=0, monotone="increasing")
    assert_array_equal(fit.fitted, [1, 3, 3, 3, 10, 11])


@pytest.mark.parametrize("shape", [{"monotone": "increasing"}, {"curvature": "convex"}])
@pytest.mark.parametrize("lam", [0, "auto"])
def test_shapes_on_a_long_series(rng, shape, lam):
    truth = 3 * np.linspace(0, 1, 50_000) ** 2
    y = truth + rng.standard_cauchy(len(truth))
    fit = qt.trend_filter(y, lam=lam, **shape)
    assert_certified(fit, y)
    assert np.diff(fit.fitted, 1 if "monotone" in shape else 2).min() >= -1e-9
    assert np.median(abs(fit.fitted - truth)) < 0.06


def test_a_path_holds_the_fits_of_its_lams():
    y, lams = wave(5000), [30, 3000, 0, 300]
    path = qt.trend_path(y, tau=[0.45, 0.5], lams=lams)
    assert_array_equal(path.lams, lams)
    alone = [qt.trend_filter(y, tau=[0.45, 0.5], lam=lam).objective for lam in lams]
    assert_allclose([fit.objective for fit in path], alone, rtol=1e-9)
    assert_array_equal(path[1:3].lams, [3000, 0])


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_default_path_runs_from_one_polynomial_to_near_interpolation(order, unit):
    path = qt.trend_path(wave(400), x=unit * np.arange(400), order=order, tau=0.3)
    knots = [len(fit.knots) for fit in path]
    assert (len(path), knots[0]) == (30, 0)
    assert knots[6] > 0
    assert knots[-1] > 200
    assert (np.diff([fit.loss for fit in path]) <= 1e-9).all()


def test_the_search_for_lam_ends_where_a_shape_that_the_data_defy_holds_the_fit(rng):
    fit = qt.trend_filter(rng.standard_t(3, 3000) - np.arange(3000) / 300, monotone="increasing")
    assert np.ptp(fit.fitted) < 1e-9
    assert fit.selection.lams.min() > 20
