import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from problems import wave
from scipy.stats import norm

import qtrend as qt

INVERSES = {
    "log": np.exp,
    "log1p": lambda z: np.expm1(z).clip(0),
    "sqrt": lambda z: z.clip(0) ** 2,
}
GRID = np.arange(-60, 260) + 0.37
TAUS = [0.9, 0.1, 0.5]


@pytest.mark.parametrize("name", INVERSES)
def test_a_transformed_fit_is_the_fit_of_transformed_y_mapped_back(name):
    y = np.exp(wave(200).clip(-4, 4))
    y[7] = np.nan
    fits = qt.trend_filter(y, tau=TAUS, lam=20, transform=name)
    plain = qt.trend_filter(getattr(np, name)(y), tau=TAUS, lam=20)
    assert fits.objective == plain.objective
    assert_allclose(fits.fitted, INVERSES[name](plain.fitted), rtol=1e-14)
    assert_allclose(fits.predict(GRID), INVERSES[name](plain.predict(GRID)), rtol=1e-14)
    assert_array_equal(fits.residuals, y[:, None] - fits.fitted)
    assert_array_equal(np.sign(fits.residuals), np.sign(plain.residuals))
    assert_array_equal(fits.outliers(), plain.outliers())
    assert_allclose(fits.forecast(9), INVERSES[name](plain.forecast(9).to_numpy()), rtol=1e-14)


@pytest.mark.parametrize("name", [None, *INVERSES])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_derivatives_and_segments_follow_the_limited_curve(name, order):
    y = np.exp(wave(200).clip(-4, 4))
    fit = qt.trend_filter(y, order=order, lam=3**order, transform=name, limits=(0.6, 2))
    assert (fit.fitted.min(), fit.fitted.max()) == (0.6, 2)
    assert_allclose(fit.predict(np.arange(200)), fit.fitted, rtol=1e-11)
    for k in range(3):
        change = (fit.predict(GRID + 1e-5, k) - fit.predict(GRID - 1e-5, k)) / 2e-5
        assert_allclose(change, fit.predict(GRID, k + 1), rtol=1e-5, atol=1e-9)
    table = fit.segments()
    assert_array_equal(table["start"][1:], fit.knots)
    assert {0.6, 2} <= set(table["level"].round(12))
    for k, column in enumerate(table.columns[2:]):
        assert_allclose(table[column], fit.predict(table["start"] + 1e-9, k), atol=1e-7)


@pytest.mark.parametrize("limits", [None, (-0.5, None), (-0.5, 0.7), (-30, 30), (90, None)])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_scipys_polynomial_is_the_prediction(limits, order):
    fit = qt.trend_filter(wave(200), order=order, lam=3**order, limits=limits)
    x = np.r_[GRID, GRID * 40]
    for k in range(order):
        assert_allclose(fit.to_ppoly()(x, k), fit.predict(x, k), rtol=1e-9, atol=1e-9)


def test_a_line_that_meets_a_limit_gains_one_knot():
    fit = qt.trend_filter([5, 3, 1, -1, -3], lam=9, limits=(0, None))
    assert_allclose(fit.segments(), [[0, 2.5, 5, -2], [2.5, 4, 0, 0]], atol=1e-12)
    assert fit.to_ppoly().integrate(0, 99) == pytest.approx(6.25)
    with pytest.raises(ValueError, match="no piecewise polynomial"):
        qt.trend_filter([1, 2, 3], lam=1, transform="log").to_ppoly()


@pytest.mark.parametrize(
    "options", [{"transform": "log1p"}, {"transform": "sqrt"}, {"limits": (0, None)}]
)
def test_counts_never_get_a_negative_quantile(options, rng):
    y = rng.poisson(np.linspace(9, -2, 150).clip(0.02))
    fits = qt.trend_filter(y, tau=TAUS, lam=60, **options)
    lower, _ = fits[0.1].interval(GRID)
    for values in fits.fitted, fits.predict(GRID), fits.forecast(50).to_numpy(), lower:
        assert values.min() == 0
    assert not fits.outliers(y=0, x=400)
    assert fits.cdf(-1, 20) == 0
    assert np.diff(np.r_[0, fits[0.1].knots, 149]).min() > 1e-6
    assert_array_equal(qt.trend_filter(y, order=1, lam=0, **options).predict(range(150)), y)


def test_paths_many_series_changes_and_plots_are_in_the_units_of_y(rng):
    y = pd.Series(np.repeat([100.0, 900.0], 40) * np.exp(rng.normal(0, 0.05, 80)))
    options = {"order": 1, "transform": "log", "limits": (None, 800)}
    fit = qt.trend_filter(y, lam=4, **options)
    assert_array_equal(qt.trend_path(y, lams=[4], **options)[0].fitted, fit.fitted)
    assert_array_equal(qt.trend_filter_many({"a": y}, lam=4, **options).fitted["a"], fit.fitted)
    (change,) = fit.changes().itertuples()
    assert (change.x, change.level_after) == (40, 800)
    plain = qt.trend_filter(np.log(y), order=1, lam=4).changes()
    assert change.level_before == np.exp(plain["level_before"][0])
    points, curve = fit.plot(Figure().add_subplot()).lines
    assert_array_equal(points.get_ydata(), y)
    assert_array_equal(curve.get_ydata(), fit.predict(curve.get_xdata()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": "log"}, "y is 0.0 at position 1.*log1p"),
        ({"transform": "sqrt"}, "y is -1.0 at position 2"),
        ({"transform": "logit"}, "give 'log' or"),
        ({"transform": "sqrt", "limits": (None, 0)}, "end them above 0"),
        *(({"limits": each}, "limits is") for each in [0, (1, 1), (0, np.nan), "ab", (0, 1, 2)]),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        qt.trend_filter([1, 0, -1, 2], lam=1, **options)


def test_a_row_that_is_left_out_may_lie_outside_the_domain():
    fit = qt.trend_filter([1, -5, 4, 8], weights=[1, 0, 1, 1], lam=9, transform="log")
    assert_allclose(fit.residuals, [0, -7, 0, 0], atol=1e-12)


@pytest.mark.parametrize("name", [None, "log"])
def test_the_cdf_is_that_of_normal_noise_between_and_beyond_the_levels(name):
    back = INVERSES.get(name, np.asarray)
    x, scores = np.repeat([0.0, 1.0], 999), np.tile(norm.ppf(np.arange(1, 1000) / 1000), 2)
    fits = qt.trend_filter(back(x + (1 + x) * scores), x=x, tau=TAUS, lam=0, transform=name)
    z = np.linspace(-4, 4, 17)
    assert_allclose(fits.cdf(back(0.5 + 1.5 * z), 0.5), norm.cdf(z), rtol=1e-8)
    assert [fits.cdf(each, 0.3) for each in fits.predict(0.3)] == TAUS
    levels = fits.cdf(pd.Series([1.0, np.nan], index=["a", "b"]), [0, 1])
    assert levels.isna().to_dict() == {"a": False, "b": True}
    assert_array_equal(fits.outliers(y=back([0, 4, 6, -6, np.nan]), x=0), [0, 0, 1, 1, 0])


def test_limits_change_the_cdf_only_beyond_them():
    free, held = (
        qt.trend_filter(wave(200), tau=TAUS, lam=9, limits=each) for each in (None, (0, 1))
    )
    assert_array_equal(held.cdf(0.4, GRID), free.cdf(0.4, GRID))
    assert_array_equal(held.cdf([-0.01, 1], 50), [0, 1])


def test_the_cdf_of_curves_that_touch_is_a_step():
    fits = qt.trend_filter(np.ones(20), tau=TAUS, lam=1)
    assert_array_equal(fits.cdf([0.9, 1, 1.1], 3), [0, 0.9, 1])
    with pytest.raises(ValueError, match="x has 2 values but y has 3"):
        fits.cdf([1, 2, 3], [1, 2])
    with pytest.raises(ValueError, match="only one of y and x"):
        fits.outliers(y=[1])
    with pytest.raises(ValueError, match="need a band"):
        qt.trend_filter(np.ones(20), tau=[0.5], lam=1).cdf(1, 1)
