"""Standardising, the default's accuracy, and standard errors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import qtrend as qt


@pytest.fixture
def data(rng):
    X = rng.normal(size=(120, 15))
    return X, X[:, :3] @ [1, -1, 0.5] + rng.standard_t(3, 120)


@pytest.mark.parametrize("rule", ["auto", "bic", "cv"])
def test_the_columns_chosen_do_not_depend_on_their_units(data, rng, rule):
    (X, y), units = data, 10 ** rng.uniform(-4, 4, 15)
    plain, scaled = (qt.lasso(each, y, lam=rule) for each in (X, (X + 30) * units))
    assert plain.standardized
    assert_array_equal(plain.coef != 0, scaled.coef != 0)
    assert_allclose(scaled.coef * units, plain.coef, rtol=1e-6)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("amount", [{"lam": 9}, {"bound": 1}])
def test_standardizing_is_dividing_by_weighted_deviations(data, rng, store, amount):
    X, y, weights = data[0] * np.arange(1, 16) + 3, data[1], rng.uniform(0.2, 2, 120)
    deviations = np.sqrt(np.diag(np.cov(X.T, aweights=weights, ddof=0)))
    fit = qt.lasso(store(X), y, weights=weights, standardize=True, **amount)
    by_hand = qt.lasso(X / deviations, y, weights=weights, **amount)
    assert not by_hand.standardized
    assert fit.objective == pytest.approx(by_hand.objective, rel=1e-9)
    assert_allclose(fit.coef * deviations, by_hand.coef, atol=1e-8)


@pytest.mark.parametrize(("n", "p", "correlation"), [(100, 20, 0.0), (200, 300, 0.5)])
def test_the_default_is_near_the_best_lam(rng, n, p, correlation):
    truth, ratios, false = np.r_[1, -1, 1, -1, 1, np.zeros(p - 5)], [], []
    for _ in range(8):
        X = rng.normal(size=(n, p)) * (1 - correlation) ** 0.5
        X += rng.normal(size=(n, 1)) * correlation**0.5
        y = X @ truth + rng.standard_t(3, n)
        path = qt.lasso_path(X, y, lams=np.geomspace(0.2 * n, 0.01 * n, 20))
        coef = qt.lasso(X, y).coef
        ratios.append(
            np.linalg.norm(coef - truth) / np.linalg.norm(path.coef - truth, axis=1).min()
        )
        false.append(np.count_nonzero(coef[5:]))
    assert np.mean(ratios) < 1.5
    assert np.mean(false) < 10


def test_errors_are_those_of_quantreg():
    """From summary(rq(y ~ a + b, tau = 0.3), se = "nid")."""
    i = np.arange(1, 201)
    X = pd.DataFrame({"a": 100 + i / 20, "b": np.sin(i)})
    y = X.a + 2 * X.b + (1 + i / 100) * np.tan(1.3 * np.sin(i * i))
    table = qt.lasso(X, y, tau=0.3, lam=0).summary()
    assert table.index.tolist() == ["(intercept)", "a", "b"]
    assert_allclose(table.coef, [12.651014, 0.86386103, 1.6686289], rtol=1e-6)
    assert_allclose(table.std_error, [14.501672, 0.13961591, 0.55261838], rtol=1e-5)


def test_errors_treat_weights_as_repeats_and_mark_duplicate_columns(data, rng):
    (X, y), weights = data, rng.integers(1, 4, 120)
    X = X[:, [0, 1, 1]]
    table = qt.lasso(X, y, lam=0, weights=weights).summary()
    repeated = qt.lasso(X.repeat(weights, 0), y.repeat(weights), lam=0).summary()
    pd.testing.assert_frame_equal(table, repeated)
    assert table.std_error.isna().tolist() == [False, False, True, True]


def test_errors_that_would_mean_nothing_are_refused(data):
    X, y = data
    with pytest.raises(ValueError, match="lam=0"):
        qt.lasso(X, y).summary()
    with pytest.raises(ValueError, match="tied"):
        qt.lasso(X[:, 0], y > 3, lam=0).summary()
    fit = qt.lasso(X, y, lam=0)
    X *= 2
    with pytest.raises(ValueError, match="changed"):
        fit.summary()


def test_the_command_drops_incomplete_rows_and_writes_errors(command, data, tmp_path):
    table = pd.DataFrame(data[0][:, :2], columns=["a", "b"]).assign(y=data[1])
    table.loc[5, "a"] = np.nan
    table.to_csv(tmp_path / "in.csv", index=False)
    arguments = tmp_path / "in.csv", "--y", "y", "--lam", 0, "--summary", tmp_path / "errors.csv"
    assert "--drop-incomplete" in command(*arguments, name="lasso").err
    assert "(1 left out)" in command(*arguments, "--drop-incomplete", name="lasso").err
    expected = qt.lasso(table.dropna()[["a", "b"]], table.dropna().y, lam=0).summary()
    assert_allclose(pd.read_csv(tmp_path / "errors.csv").std_error, expected.std_error)
