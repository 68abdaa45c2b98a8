from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import qtrend as qt
from qtrend.sklearn import (
    BaselineCorrector,
    QuantileAdditiveRegressor,
    QuantileLasso,
    QuantileNeighboursRegressor,
    QuantileTrendFilter,
)


class TrendOnOneColumn(QuantileTrendFilter):
    """The checks pass many columns. In their regression data, the fifth is the one that matters."""

    def _column(self, table):
        return table[:, min(4, table.shape[1] - 1)]


@parametrize_with_checks(
    [
        TrendOnOneColumn(),
        QuantileLasso(),
        QuantileNeighboursRegressor(),
        QuantileAdditiveRegressor(),
        BaselineCorrector(window=4),
    ]
)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or one check would be skipped.
    try:
        check(estimator)
    except SkipTest as reason:
        pytest.fail(f"skipped: {reason}")


@pytest.fixture
def data(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (300, 3)) * [1, 100, 0.01], columns=["a", "b", "c"])
    return X, 5 * X["a"] + 0.5 * rng.standard_t(2, 300)


@pytest.mark.parametrize(
    ("first", "model", "lam"),
    [
        (make_column_transformer(("passthrough", ["a"])), QuantileTrendFilter(tau=0.8, order=1), 1),
        (StandardScaler(), QuantileLasso(tau=0.8), 1),
        (StandardScaler(), QuantileNeighboursRegressor(tau=0.8), 0.05),
    ],
)
def test_a_grid_search_over_a_pipeline_scores_by_pinball_loss(data, first, model, lam):
    X, y = data
    pipeline = make_pipeline(first, model)
    name = f"{pipeline.steps[-1][0]}__lam"
    search = GridSearchCV(pipeline, {name: [1e6, lam]}, cv=KFold(3), error_score="raise").fit(X, y)
    assert search.best_params_ == {name: lam}
    constant = np.full(len(y), np.quantile(y, 0.8, method="inverted_cdf"))
    ours, theirs = (mean_pinball_loss(y, each, alpha=0.8) for each in (search.predict(X), constant))
    assert search.score(X, y) == pytest.approx(1 - ours / theirs, abs=1e-4)
    assert search.best_score_ > 0.3


def test_each_gives_the_fit_of_its_function_at_every_level(data, rng):
    (X, y), weights = data, rng.integers(0, 3, 300)
    options = {"tau": [0.9, 0.2], "weights": weights}
    for model, columns, fits in [
        (QuantileTrendFilter(order=3), X[["a"]], qt.trend_filter(y, x=X["a"], order=3, **options)),
        (QuantileLasso(bound=2), X, qt.lasso(X, y, bound=2, **options)),
        (QuantileNeighboursRegressor(k=3), X, qt.denoise_neighbours(X, y, k=3, **options)),
    ]:
        model.set_params(tau=options["tau"]).fit(columns, y, sample_weight=weights)
        np.testing.assert_array_equal(model.predict(columns), fits.predict(columns.squeeze()))
        np.testing.assert_array_equal(model.lam_, fits.lam)
        assert model.score(columns, y) <= 1


def test_the_lasso_selects_features(data):
    X, y = data
    selector = SelectFromModel(QuantileLasso(tau=[0.4, 0.6]), threshold="mean").fit(X / X.std(), y)
    assert selector.get_feature_names_out().tolist() == ["a"]


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_dates_keep_their_unit_and_zone(zone):
    days = pd.date_range("2024-01-01", periods=20, tz=zone, unit="s")
    model = QuantileTrendFilter(lam=1).fit(pd.DataFrame({"day": days}), np.arange(20.0))
    later = (days[-2:] + pd.Timedelta("10D")).as_unit("ns")
    later = later.tz_convert("Asia/Tokyo") if zone else later
    np.testing.assert_allclose(model.predict(pd.DataFrame({"day": later})), [28, 29])


def test_a_trend_needs_exactly_one_column(data):
    X, y = data
    with pytest.raises(ValueError, match="X has 3 columns"):
        QuantileTrendFilter().fit(X, y)
    with pytest.raises(ValueError, match="feature names should match"):
        QuantileTrendFilter().fit(X[["a"]], y).predict(X[["b"]])


def test_the_additive_model_takes_a_table_with_text(data):
    X, y = data
    X = X.assign(site=np.where(X.b > 0, "east", "west"))
    y = np.exp((y + 3 * (X.site == "east")).clip(-9, 9))
    model = QuantileAdditiveRegressor(tau=0.7, linear=["c"], y_transform="log").fit(X, y)
    fit = qt.additive(X, y, tau=0.7, linear=["c"], transform="log")
    np.testing.assert_array_equal(model.predict(X), fit.predict(X))


def test_correcting_baselines_lets_one_component_predict(rng):
    x, amounts = np.linspace(0, 100, 300), rng.uniform(1, 2, 30)
    drift = rng.normal(0, 9, (30, 2)) @ [np.ones(300), x / 100]
    X = drift + np.outer(amounts, np.exp(-((x - 40) ** 2) / 4)) + rng.normal(0, 0.02, (30, 300))
    pipeline = make_pipeline(BaselineCorrector(window=15, x=x), PLSRegression(1, scale=False))
    assert pipeline.fit(X, amounts).score(X, amounts) > 0.98
    assert pipeline[-1].fit(X, amounts).score(X, amounts) < 0.5
