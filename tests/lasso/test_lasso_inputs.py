"""What the quantile lasso takes, and what it hands back."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import qtrend as qt

rng = np.random.default_rng(0)
X = rng.integers(0, 4, (61, 3)).astype(float)
X[:, 2] = X[:, 2] > 1
y = 2 * X[:, 0] - 3 * X[:, 2] + rng.normal(size=61)
NAMES = ["$a$", "_b", r"c $\oops$"]
COLUMNS = dict(zip(NAMES, X.T, strict=True))
MIXED = {name: COLUMNS[name].astype(kind) for name, kind in zip(NAMES, "fi?", strict=True)}


@pytest.mark.parametrize(
    "given",
    [
        X.tolist(),
        X.astype("i8"),
        X.astype("f2"),
        np.ma.array(X),
        sparse.csr_matrix(X),
        sparse.csc_array(X.astype("i1")),
        sparse.coo_array(X),
    ],
    ids=lambda given: type(given).__name__,
)
def test_any_array_gives_the_same(given):
    fit, wanted = qt.lasso(given, y, lam=1.1), qt.lasso(X, y, lam=1.1)
    assert fit.names is None
    np.testing.assert_allclose(fit.coef, wanted.coef, atol=1e-12)
    np.testing.assert_allclose(fit.predict(given), wanted.fitted, atol=1e-12)


def test_a_sparse_matrix_is_left_as_it_was():
    data, columns = np.array([5.0, 1, 1, 7, 9, 2]), np.array([1, 0, 0, 1, 1, 0])
    given = sparse.csr_array((data.copy(), columns.copy(), [0, 3, 4, 6]))
    assert qt.lasso(given, [7, 7, 11], lam=0).coef == pytest.approx([1, 1])
    np.testing.assert_equal((given.data, given.indices), (data, columns))


@pytest.mark.parametrize("columns", [COLUMNS, MIXED], ids=["floats", "mixed"])
@pytest.mark.parametrize(
    "table", [pd.DataFrame, lambda c: pd.DataFrame(c).convert_dtypes(), pl.DataFrame, pa.table]
)
def test_tables_keep_their_names(table, columns):
    fit, wanted = qt.lasso(table(columns), y, lam=1.1), qt.lasso(X, y, lam=1.1)
    assert fit.names == list(fit.coef.index) == NAMES
    np.testing.assert_array_equal(fit.coef, wanted.coef)
    shuffled = table({"label": ["text"] * 61} | dict(reversed(columns.items())))
    np.testing.assert_allclose(fit.predict(shuffled), wanted.fitted, atol=1e-12)
    with pytest.raises(ValueError, match="no column '_b'"):
        fit.predict(table({NAMES[0]: [1.0], NAMES[2]: [1.0], "b": [1.0]}))
    with pytest.raises(ValueError, match="column 'label' of X must hold real numbers"):
        qt.lasso(shuffled, y)
    with pytest.raises(ValueError, match="column 'when' of X must hold real numbers"):
        qt.lasso(table(columns | {"when": np.arange(61).astype("M8[ms]")}), y)
    with pytest.raises(ValueError, match="column 'gap' of X is nan at position 1"):
        qt.lasso(table(columns | {"gap": [1, None, *range(59)]}), y)


def test_pandas_labels_come_back():
    frame = pd.DataFrame(COLUMNS, index=np.arange(61) * 2)
    series = pd.Series(y, frame.index, name="y")
    fits = qt.lasso(frame, series, tau=[0.7, 0.2])
    assert fits.coef.loc["$a$", 0.2] == fits[0.2].coef["$a$"] > 1
    pd.testing.assert_frame_equal(fits.predict(frame), fits.fitted)
    pd.testing.assert_series_equal(fits[0.7].residuals, series - fits[0.7].fitted)
    path = qt.lasso_path(frame, series, tau=[0.7, 0.2], lams=[9, 1])
    np.testing.assert_array_equal(path.coef.loc[(1, 0.2)], path[1][0.2].coef)


def test_rows_left_out_are_predicted_and_may_hold_anything():
    gappy, weights, holed = y.copy(), np.ones(61), X.copy()
    gappy[0], weights[1:3], holed[2] = np.nan, 0, [np.nan, np.inf, 1e300]
    wanted = qt.lasso(X[3:], y[3:])
    for given in (holed, sparse.csr_array(holed)):
        fit = qt.lasso(given, gappy, weights=weights)
        np.testing.assert_allclose(fit.coef, wanted.coef)
        np.testing.assert_allclose(fit.fitted[:3], [*wanted.predict(X[:2]), np.nan])
        assert np.isnan(fit.residuals[0])


def test_one_column_may_be_a_vector():
    assert qt.lasso([0, 1, 2], [1, 3, 5], lam=0).predict([10, 20]) == pytest.approx([21, 41])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": X[1:]}, "X has 60 rows but y has 61"),
        ({"X": X[:, :0]}, r"X has shape \(61, 0\)"),
        ({"X": X[:, :, None]}, r"X has shape \(61, 3, 1\)"),
        ({"X": X[:0], "y": []}, "y is empty"),
        ({"X": [[1, 2], [3]]}, "X is not a table of numbers"),
        ({"X": X + 1j}, "X must hold real numbers"),
        ({"X": sparse.csr_array(X + 1j)}, "X must hold real numbers"),
        ({"X": np.where(np.eye(61, 3, -5), np.inf, X)}, "column 0 of X is inf at position 5"),
        ({"X": sparse.csr_array(np.where(np.eye(61, 3, 1), 1e200, X + 1))}, "column 1 of X is 1e"),
        ({"X": np.ma.array(X, mask=np.eye(61, 3))}, "column 0 of X is nan at position 0"),
        ({"X": pd.DataFrame(X, columns=list("aba"))}, "more than one column named 'a'"),
        ({"X": pd.DataFrame(X), "y": pd.Series(y)[::-1]}, "X and y have different indexes"),
        ({"X": pd.DataFrame(X), "weights": pd.Series(y * y)[::-1]}, "X and weights have different"),
        ({"y": y * np.nan}, "no usable value"),
        ({"weights": -np.ones(61)}, "weights is -1.0"),
        ({"intercept": "no"}, "intercept is 'no'"),
        ({"lam": 1, "bound": 1}, "give one of them"),
        ({"X": [[1]], "y": [1], "lam": "cv"}, "needs 2 distinct rows"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        qt.lasso(**{"X": X, "y": y} | changes)


def test_predict_checks_the_number_of_columns():
    with pytest.raises(ValueError, match=r"shape \(3,\); give rows of shape \(m, 3\)"):
        qt.lasso(X, y).predict(X[0])


def test_pictures_show_names_as_text():
    frame, figure = pd.DataFrame(COLUMNS), Figure()
    axes = figure.subplots(4)
    qt.lasso_path(frame, y, tau=[0.2, 0.5], lams=[0, 1, 100, np.inf]).plot(axes[0], tau=0.5)
    qt.lasso(frame, y, tau=[0.2, 0.5], lam=0).plot(axes[1])
    qt.lasso(X, y, lam=1e9).plot(axes[2])
    qt.lasso_path(X, y, lams=[1e9]).plot(axes[3])
    figure.draw_without_rendering()
    assert {text.get_text() for text in axes[0].get_legend().get_texts()} == set(NAMES)
    assert [text.get_text() for text in axes[1].get_yticklabels()] == [NAMES[k] for k in (2, 0, 1)]
    assert "0 of 3 columns" in axes[2].get_title("left")
