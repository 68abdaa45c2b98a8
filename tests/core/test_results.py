import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from problems import usual_lam, wave

import qtrend as qt


@pytest.fixture(params=[1, 2, 3, 4])
def uneven(request, rng):
    x = np.cumsum(rng.uniform(0.2, 1.8, 400))
    return x, qt.trend_filter(
        wave(400), x=x, order=request.param, lam=usual_lam(400, request.param)
    )


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_numbers_agree_with_their_definitions(uneven):
    x, fit = uneven
    assert_allclose(fit.predict(x), fit.fitted, atol=1e-12)
    variation = qt.total_variation(fit.fitted, x=x, order=fit.order)
    assert fit.roughness == pytest.approx(variation, rel=1e-6)
    assert fit.objective == fit.loss + fit.lam * fit.roughness
    assert np.isin(fit.knots, x).all()


def test_derivatives_are_those_of_the_prediction(uneven):
    x, fit = uneven
    between = np.r_[-20, (x[1:] + x[:-1]) / 2, 450]
    for derivative in range(fit.order):
        change = fit.predict(between + 1e-3, derivative) - fit.predict(between - 1e-3, derivative)
        change -= (
            fit.predict(between, derivative + 3) * 1e-9 / 3
        )  # The next term of Taylor's series.
        assert_allclose(change / 2e-3, fit.predict(between, derivative + 1), rtol=1e-5, atol=1e-11)


def test_segments_tile_the_range(uneven):
    x, fit = uneven
    table = fit.segments()
    names = ["start", "end", "level", "slope", "derivative_2", "derivative_3"]
    assert list(table) == names[: 2 + fit.order]
    assert_array_equal(table["start"], np.r_[x[0], fit.knots])
    assert_array_equal(table["end"], np.r_[fit.knots, x[-1]])
    assert_allclose(table["level"], fit.predict(table["start"]))
    assert abs(np.diff(table.iloc[:, -1])).sum() == pytest.approx(fit.roughness)
    if fit.order > 1:
        assert_allclose(fit.predict(fit.knots - 1e-9), fit.predict(fit.knots), atol=1e-8)


def test_order_one_holds_the_previous_level():
    fit = qt.trend_filter([1, 1, 5, 5], order=1, lam=0.1)
    assert_array_equal(fit.predict([[-9, 1.99], [2, 9]]), [[1, 1], [5, 5]])
    assert fit.predict(0.5) == 1.0


def test_total_variation_is_equation_one(rng):
    theta, x = rng.normal(size=50), np.arange(1, 51) / 50
    for order in 1, 2, 3:
        expected = 50 ** (order - 1) * abs(np.diff(theta, order)).sum()
        assert qt.total_variation(theta[::-1], x=x[::-1], order=order) == pytest.approx(expected)
    with pytest.raises(ValueError, match="different values at x = 1"):
        qt.total_variation([0, 1, 2], x=[0, 1, 1])


def test_a_slack_bound_has_no_multiplier():
    for order in 1, 2:
        fit = qt.trend_filter(wave(50), order=order, bound=1e6)
        assert (fit.lam, fit.objective) == (0, 0)


def test_fits_pickle_and_print():
    fits = qt.trend_filter(pd.Series(wave(80), pd.date_range("2024", periods=80)), tau=[0.2, 0.8])
    copy = pickle.loads(pickle.dumps(fits))
    pd.testing.assert_frame_equal(copy.fitted, fits.fitted)
    assert copy[0.2].predict("2024-06-01") == fits[0.2].predict("2024-06-01")
    assert repr(copy) == repr(fits)
    assert repr(fits[0.8]).startswith("TrendFit(tau=0.8, order 2 (piecewise linear), lam=")


def test_a_plot_shows_the_data_and_the_curve_and_keeps_text_as_text(ax):
    y = pd.Series(np.r_[wave(99), 1e6], name=r"$\cost in $")
    fit = qt.trend_filter(y, lam=9)
    points, curve = fit.plot(ax).lines
    ax.figure.draw_without_rendering()
    assert_array_equal(points.get_ydata(), y)
    assert_allclose(curve.get_ydata(), fit.predict(curve.get_xdata()))
    assert ax.get_ylabel() == y.name
    assert ax.get_ylim()[1] < 5
    assert "1 of 100 points" in ax.get_title(loc="left")


def test_several_levels_plot_as_a_fan_in_the_callers_zone(ax):
    times = pd.date_range("2024-01-01 09:00", periods=200, freq="min", tz="Asia/Tokyo")
    qt.trend_filter(wave(200), x=times, tau=[0.9, 0.1, 0.5, 0.3, 0.7]).plot(ax)
    ax.figure.draw_without_rendering()
    bands = [each for each in ax.collections if isinstance(each, PolyCollection)]
    assert (len(ax.lines), len(bands)) == (6, 2)
    assert "10:00" in [label.get_text() for label in ax.get_xticklabels()]


def test_the_criterion_can_be_plotted(ax):
    fit = qt.trend_filter(wave(300))
    curve, mark = fit.selection.plot(ax).lines
    assert_array_equal(curve.get_ydata(), fit.selection.criterion)
    assert mark.get_xdata()[0] == fit.lam


def test_a_plot_marks_changes_and_outliers_even_beyond_the_frame(ax, rng, monkeypatch):
    y = np.repeat([0.0, 9.0], 150) + rng.normal(size=300)
    y[[40, 200]] = 12, -1e4
    fits = qt.trend_filter(y, tau=[0.1, 0.5, 0.9], order=1, lam=8)
    fits.plot(ax, changes=True)
    marks = {each.get_label(): each.get_offsets().tolist() for each in ax.collections}
    assert marks["outliers (2)"] == [[40, 12]]
    assert [[200, ax.get_ylim()[0]]] in marks.values()
    assert marks["change"] == [[150, fits[0.5].predict(150)]]
    for each, count in (fits, 0), (fits[0.5], 1):
        other = each.plot(Figure().add_subplot())
        assert [each.get_label() for each in other.collections].count("change") == count
    monkeypatch.setattr("qtrend._trend.plots._MOST_SEARCHED", 299)
    for option, count in (False, 0), (None, 0), (True, 1):
        other = fits[0.5].plot(Figure().add_subplot(), changes=option)
        assert [each.get_label() for each in other.collections].count("change") == count
        assert ("not marked" in other.get_title(loc="left")) == (option is None)


def test_intervals_and_forecasts_are_laid_out_like_predictions(ax):
    y = pd.Series(wave(90), pd.date_range("2024", periods=90, name="day"), name="cost")
    fits = qt.trend_filter(y, tau=[0.8, 0.2], lam=9)
    lower, upper = fits.interval()
    pd.testing.assert_series_equal(lower[0.2], fits[0.2].interval()[0], check_names=False)
    assert list(upper) == [0.8, 0.2]
    assert fits[0.8].interval(y.index[5]) == pytest.approx((lower[0.8].iloc[5], upper[0.8].iloc[5]))
    ahead = fits[0.2].forecast(4)
    assert (ahead.name, ahead.index.name) == ("cost", "day")
    assert_array_equal(fits[0.2].plot(ax, horizon=4).lines[0].get_ydata(), ahead)
    assert_array_equal(fits.forecast(4)[0.2], ahead)
