"""The simplex method of order 2, with the interior-point method taken away as a fallback."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from problems import assert_certified, assert_optimal, random_data, random_options, wave

import qtrend as qt
from qtrend._trend.solvers import polyline, polyline_pivots, rounds


@pytest.fixture
def simplex_only(monkeypatch):
    monkeypatch.setattr(rounds, "solve", lambda *_: pytest.fail("the simplex method gave up"))


@pytest.mark.usefixtures("simplex_only")
@pytest.mark.parametrize("form", ["lam", "bound"])
@pytest.mark.parametrize("from_thinned_rows", [False, True])
def test_agrees_with_highs(rng, monkeypatch, form, from_thinned_rows):
    monkeypatch.setattr(polyline, "_LONG", 2.0 if from_thinned_rows else np.inf)
    for _ in range(25):
        data = random_data(rng, int(rng.integers(8, 300)))
        assert_optimal(data, random_options(rng, data, 2, form))


@pytest.mark.usefixtures("simplex_only")
@pytest.mark.parametrize("lam", [0.4, 1, 10, 1e3, 1e5, 1e12])
@pytest.mark.parametrize(
    "y",
    [
        wave(20_000),
        (2 * wave(20_000)).round(),
        np.maximum(wave(20_000), 0),
        wave(20_000, noise=0),
        np.tile([0.0, 1, 0, 0, 5, 1, 1], 3000),
    ],
    ids=["noisy", "rounded", "half zeros", "smooth", "periodic"],
)
def test_long_series_are_certified(y, lam):
    assert_certified(qt.trend_filter(y, tau=0.3, lam=lam), y)


@pytest.mark.usefixtures("simplex_only")
def test_ties_leave_no_faint_knots():
    y = np.minimum(np.arange(3000.0), 1000) + 50 * (np.arange(3000) % 97 == 5)
    fit = qt.trend_filter(y, lam=100)
    assert fit.knots.tolist() == [1000]
    assert_allclose(fit.fitted, np.minimum(np.arange(3000), 1000), rtol=0, atol=1e-10)


@pytest.mark.usefixtures("simplex_only")
def test_a_path_matches_fits_made_afresh():
    y, lams = wave(5000), np.geomspace(0.7, 1e5, 40)
    afresh = [qt.trend_filter(y, lam=lam).objective for lam in lams]
    assert_allclose([fit.objective for fit in qt.trend_path(y, lams=lams)], afresh, rtol=1e-10)


def test_the_interior_point_method_takes_over_after_a_breakdown(monkeypatch):
    monkeypatch.setattr(polyline_pivots, "descend", lambda *_: (polyline_pivots.BROKEN, 1))
    fit = qt.trend_filter(wave(200), lam=10)
    assert fit.solver == "interior point"
    assert fit.objective == pytest.approx(oracle.optimum(wave(200), lam=10), rel=1e-9)
