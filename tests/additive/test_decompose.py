"""Decompositions: their parts, their options, and what is done with them afterwards."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qtrend as qt

SAVED = Path(__file__).parents[1] / "saved" / "decomposition-1.json"


def error(found, truth):
    return np.sqrt(np.mean(np.square(np.asarray(found) - np.asarray(truth))))


@pytest.fixture
def load(rng):
    """Hourly, across the start of daylight saving."""
    time = pd.date_range("2026-03-09", periods=6 * 168, freq="h", tz="Europe/Paris", name="time")
    parts = pd.DataFrame({"trend": np.linspace(50, 56, len(time))}, time)
    parts["day"] = 9.0 * ((time.hour >= 8) & (time.hour < 16)) - 3
    parts["week"] = 2 - 7.0 * (time.day_of_week > 4)
    return parts.assign(load=parts.sum(axis=1) + 0.3 * rng.standard_t(2, len(time)))


def test_the_objective_is_that_of_the_additive_model(rng):
    x = rng.uniform(0, 40, 150).round(2)
    y, weights = np.sin(x) + x / 9 + rng.standard_t(3, 150), rng.integers(0, 3, 150)
    for order in 1, 2, 3:
        options = {"tau": 0.7, "order": order, "lam": 2, "weights": weights}
        fit = qt.decompose(y, x=x, period=6.25, **options)
        same = qt.additive({"x": x, "phase": x}, y, periodic={"phase": 6.25}, **options)
        assert fit.objective == pytest.approx(same.objective, rel=1e-8)
        loss = weights @ (fit.residuals * (0.7 - (fit.residuals < 0)))
        assert fit.objective == pytest.approx(loss + 2 * sum(fit.roughness.values()), rel=1e-8)
        alone = qt.decompose(y, x=x, period=None, **options)
        assert alone.objective == pytest.approx(qt.trend_filter(y, x=x, **options).objective)


def test_days_and_weeks_are_found_and_told_apart_across_daylight_saving(load):
    fit = qt.decompose(load.load)
    assert fit.periods == [pd.Timedelta("1D"), pd.Timedelta("7D")]
    assert error(fit.trend, load.trend) < 0.1
    assert error(fit.terms["1D"].fitted, load.day) < 0.3
    assert error(fit.terms["7D"].fitted, load.week) < 0.3
    assert_allclose(fit.trend + fit.seasonal + fit.residuals, load.load)
    assert abs(fit.seasonal.mean()) < 1e-9
    assert fit.trend.index.equals(load.index)
    assert_allclose(fit.predict(load.index), fit.fitted)

    day = fit.terms["1D"]
    assert day is fit.terms[fit.periods[0]] is fit.terms["24h"]
    assert day.predict("2026-01-05 08:00") == day.predict("2026-07-05 08:00")
    assert day.predict(pd.Timedelta("8h")) == pytest.approx(day.predict("2026-07-05 08:00"))
    assert {pd.Timedelta("7h"), pd.Timedelta("8h")} <= set(day.knots)
    with pytest.raises(KeyError, match="the terms are"):
        fit.terms["2D"]


def test_gaps_are_filled_and_the_order_of_rows_changes_nothing(load, rng):
    y = load.load.mask(rng.random(len(load)) < 0.3)
    y.iloc[400:520] = np.nan
    fit = qt.decompose(y)
    assert error(fit.fitted, load.trend + load.day + load.week) < 0.8
    shuffled = qt.decompose(y.sample(frac=1, random_state=0))
    assert_allclose(shuffled.fitted.sort_index(), fit.fitted)


def test_a_period_need_not_be_whole_rows(rng):
    season = 3 * np.sin(2 * np.pi * np.arange(1500) / 52.18)
    fit = qt.decompose(season + 0.3 * rng.standard_cauchy(1500), period=52.18)
    assert error(fit.seasonal, season) < 0.12


def test_uneven_rows_may_be_further_apart_than_the_period(rng):
    x = rng.uniform(0, 300, 200)
    season = np.sin(2 * np.pi * x / 0.7)
    fit = qt.decompose(season + 0.1 * rng.normal(size=200), x=x, period=0.7)
    assert error(fit.fitted, season) < 0.1


@pytest.mark.parametrize(("step", "rows"), [("ME", 12), ("QS", 4), ("6MS", 2)])
def test_a_clean_calendar_season_is_recovered_exactly(rng, step, rows):
    season = np.tile(rng.normal(size=rows), 9)
    y = pd.Series(np.add(5, season), pd.date_range("2001", periods=9 * rows, freq=step))
    for period in "year", rows:
        assert_allclose(qt.decompose(y, period=period).seasonal, season - season.mean(), atol=1e-7)


def test_the_trend_does_not_follow_a_season_that_changes_in_size(rng):
    t = np.arange(1200)
    y = np.sin(2 * np.pi * t / 40) * np.linspace(1, 5, 1200) + 0.05 * rng.normal(size=1200)
    assert error(qt.decompose(y, period=40).trend[40:-40], 0) < 0.15


def test_a_seasonal_spread_does_not_loosen_the_trend_of_a_high_level(rng):
    y = rng.normal(size=3000) * (2 + 1.8 * np.sin(2 * np.pi * np.arange(3000) / 300))
    assert np.ptp(qt.decompose(y, period=300, tau=0.9).trend) < 0.3


def test_covariates_are_estimated_and_needed_for_new_rows(load, rng):
    X = pd.DataFrame({"heat": rng.uniform(0, 30, len(load))}, load.index)
    X["holiday"] = np.isin(load.index.day, [3, 17])
    y = load.load + 2 * np.abs(X.heat - 18) - 6 * X.holiday
    fit = qt.decompose(y, period=["1D", "7D"], covariates=X)
    assert fit.coef["holiday"] == pytest.approx(-6, abs=0.3)
    assert_allclose(fit.terms["heat"].predict([5, 25], derivative=1), [-2, 2], atol=0.2)
    assert error(fit.trend - fit.trend.mean(), load.trend - load.trend.mean()) < 0.15
    assert_allclose(fit.predict(X.index[:5], X[:5]), fit.fitted[:5])
    assert len(fit.forecast(3, covariates=X[:3])) == 3
    with pytest.raises(ValueError, match="give them as covariates="):
        fit.forecast(3)
    with pytest.raises(ValueError, match="covariates has 2 rows for 5 x"):
        fit.predict(X.index[:5], X[:2])


def test_transforms_multiply_seasons_and_keep_counts_from_going_negative(rng):
    factors, trend = np.tile([0.5, 1, 2, 1], 15), 10 * 1.05 ** np.arange(60)
    fit = qt.decompose(trend * factors, transform="log")
    assert_allclose(np.exp(fit.terms[4].fitted), factors, rtol=1e-6)
    assert_allclose(fit.trend, trend, rtol=1e-6)
    assert_allclose(fit.seasonal, trend * (factors - 1), atol=1e-4)
    counts = rng.poisson(np.linspace(8, 0, 200) * np.tile([0, 1, 3, 1], 50))
    fits = qt.decompose(counts, period=4, tau=[0.1, 0.5], transform="sqrt")
    assert fits.predict(np.arange(400)).min() >= 0


def test_several_levels_are_each_their_own_optimum_and_never_cross(load):
    fits = qt.decompose(load.load, period=["1D", "7D"], tau=[0.9, 0.1, 0.5])
    alone = qt.decompose(load.load, period=["1D", "7D"], tau=0.1)
    assert fits[0.1].objective == pytest.approx(alone.objective)
    assert_array_equal(fits.trend[0.1], fits[0.1].trend)
    assert (fits.fitted[0.1] <= fits.fitted[0.5]).all()
    ahead = fits.forecast("1D")
    assert list(ahead) == [0.9, 0.1, 0.5]
    assert_allclose(
        ahead[0.5], 56 + 2 + 9.0 * np.isin(ahead.index.hour, range(8, 16)) - 3, atol=1.2
    )
    assert fits.outliers(y=[55, 90], x=ahead.index[:2]).tolist() == [False, True]
    assert fits.cdf(fits.predict(ahead.index[0])[2], ahead.index[0]) == pytest.approx(0.5)


def test_the_interval_of_the_trend_is_in_the_units_of_y(rng):
    trend = 100 * 1.01 ** np.arange(120)
    y = trend * np.tile([0.5, 1, 2, 1], 30) * rng.lognormal(0, 0.05, 120)
    fit = qt.decompose(y, period=4, transform="log")
    lower, upper = fit.trend_interval(simultaneous=True)
    assert ((lower < trend) & (trend < upper) & (upper < 1.15 * lower)).all()
    axes = fit.plot(interval=True)
    assert [bool(ax.collections) for ax in axes] == [True, True]
    plt.close("all")


def test_each_term_has_a_panel_labelled_by_the_calendar(load):
    axes = qt.decompose(load.load, period=["1D", "7D"], lam=5, tau=[0.2, 0.8]).plot()
    assert [ax.get_xlabel() for ax in axes] == ["time", "hour of the day", "day of the week"]
    plt.close("all")


def test_many_series_are_each_their_own_call(load):
    table = pd.DataFrame({"a": load.load, "b": np.nan, "c": -load.load})[:400]
    X = pd.DataFrame({"flag": np.arange(len(load)) % 5 == 0}, load.index)
    many = qt.decompose(table, period="1D", covariates=X, on_failure="record")
    assert list(many.failures) == ["b"]
    assert_array_equal(many.trend.c, qt.decompose(table.c, period="1D", covariates=X[:400]).trend)
    assert many.seasonal.b.isna().all()


@pytest.mark.parametrize("tau", [0.4, [0.9, 0.2]])
def test_a_loaded_model_predicts_and_forecasts_bit_for_bit(load, tmp_path, tau):
    X = pd.DataFrame({"shift": np.tile(list("abc"), 336)}, load.index)
    periods = ["1D", pd.Timedelta(hours=7.5)]
    fit = qt.decompose(load.load, period=periods, covariates=X, tau=tau, lam=4, transform="sqrt")
    fit.save(tmp_path / "model.json")
    loaded, x = qt.load(tmp_path / "model.json"), load.index + pd.Timedelta("200D 7min")
    assert (type(loaded), loaded.periods, loaded.x_name) == (type(fit), fit.periods, "time")
    assert_array_equal(loaded.predict(x, X), fit.predict(x, X))
    assert loaded.forecast(30, X[:30]).equals(fit.forecast(30, X[:30]))
    assert len(loaded.plot()) == 4
    plt.close("all")
    with pytest.raises(ValueError, match="rows"):
        _ = loaded.trend


def test_the_first_format_still_loads(tmp_path):
    """It is of 100, growing by 0.1% a day, with Decembers half as much again."""
    model = qt.load(SAVED)
    days = (pd.to_datetime(["2021-11-01", "2021-12-01"]) - pd.Timestamp("2015")).days
    truth = 100 * 1.001 ** days.to_numpy() * [1, 1.5]
    assert_allclose(model.predict(["2021-11-01", "2021-12-01"]), truth, rtol=1e-6)
    assert_allclose(model.forecast(12).iloc[-2:], truth, rtol=0.1)
    fields = json.loads(SAVED.read_text()) | {"cycles": [{"clock": "sundial"}]}
    del fields["checksum"]
    (tmp_path / "bad.json").write_text(json.dumps(fields))
    with pytest.raises(ValueError, match=r"cycles\[0\].clock is 'sundial'"):
        qt.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "year"}, "x holds no dates"),
        ({"period": "1D"}, "x is not a time"),
        ({"period": "monthly"}, "give a duration"),
        ({"period": -3}, "above 0"),
        ({"period": 1}, "every row at one phase"),
        ({"period": 50}, "covers only 0.6 of it"),
        ({"period": [6, 6.0]}, "twice"),
        ({"period": list(range(2, 12))}, "at most 8"),
        ({"period": 5, "x": pd.bdate_range("2024", periods=30)}, "give '7D'"),
        ({"period": 6, "lam": {7: 1}}, "names 7, which is no term"),
        ({"lam": "cv"}, "lam is 'cv'"),
        ({"order": 4}, "from 1 to 3"),
        ({"transform": "log"}, "needs values above 0"),
        ({"covariates": {"trend": np.arange(30)}}, "rename that covariate"),
        ({"covariates": {"z": np.arange(5)}}, "covariates has 5 rows"),
        ({"covariates": {"z": np.full(30, np.nan)}}, "'z' of covariates is missing"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        qt.decompose(np.arange(30.0), **options)


@pytest.mark.parametrize("y", [[3], [3, 3], [1, 2, 3], [7] * 40, [0] * 40])
def test_series_with_nothing_to_find_are_their_own_trend(y):
    fit = qt.decompose(y)
    assert fit.periods == []
    assert not fit.seasonal.any()
    assert_allclose(fit.trend, y, atol=1e-9)


def test_co2_grows_by_two_to_three_ppm_a_year(data_file):
    table = pd.read_csv(data_file("as-saved/co2_mm_mlo.csv"), comment="#")
    for x, year in (table["decimal date"].to_numpy(), 1), (np.arange(len(table)), 12):
        fit = qt.decompose(table["average"], x=x)
        assert fit.periods == [year]
        assert 2 < year * fit.terms["trend"].predict(x[-1], derivative=1) < 3
