"""Estimators for scikit-learn's pipelines and searches.

Each takes the options of the function that it wraps, and keeps that function's result as `fit_`.
"""

from abc import ABCMeta, abstractmethod
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

import qtrend as qt
from qtrend._core.arrays import Floats
from qtrend._core.extras import needs

with needs("sklearn", "qtrend.sklearn"):
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, RegressorMixin, TransformerMixin
    from sklearn.metrics import d2_pinball_score
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

__all__ = [
    "BaselineCorrector",
    "QuantileAdditiveRegressor",
    "QuantileLasso",
    "QuantileNeighboursRegressor",
    "QuantileTrendFilter",
]


class _QuantileRegressor(RegressorMixin, BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    tau: Any

    @abstractmethod
    def _solve(self, X: Any, y: ArrayLike, **options: Any) -> Any: ...

    def _read(self, X: Any, reset: bool) -> Any:
        sparse = self.__sklearn_tags__().input_tags.sparse and ("csr", "csc")
        return validate_data(self, X, reset=reset, accept_sparse=sparse, dtype=np.float64)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A `sample_weight` of 2 counts a row twice, and 0 leaves it out."""
        y = validate_data(self, y=y, y_numeric=True)
        X = self._read(X, reset=True)
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight)
            if not sample_weight.any():
                raise ValueError("every sample_weight is zero; give some row a weight")
        self.fit_ = self._solve(X, y, weights=sample_weight, **self.get_params())
        self.lam_ = self.fit_.lam
        return self

    def predict(self, X: Any) -> Floats:
        """The quantile at each row, or a column for each tau."""
        check_is_fitted(self, "fit_")
        return np.asarray(self.fit_.predict(self._read(X, reset=False)))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of a constant's pinball loss that the fit saves (D²), averaged over tau."""
        predicted, y = self.predict(X), column_or_1d(y)
        columns = predicted.reshape(len(predicted), -1).T
        scores = [
            d2_pinball_score(y, column, alpha=tau, sample_weight=sample_weight)
            for tau, column in zip(np.atleast_1d(self.fit_.tau), columns, strict=True)
        ]
        return float(np.mean(scores))


class QuantileTrendFilter(_QuantileRegressor):
    """`qtrend.trend_filter` along the one column of X, which may hold dates.

    Examples
    --------
    >>> model = QuantileTrendFilter(lam=1).fit([[0], [1], [2], [3], [4]], [1, 2, 90, 4, 5])
    >>> model.predict([[2], [6]]).round(6)
    array([3., 7.])
    """

    def __init__(
        self,
        *,
        tau: Any = 0.5,
        order: int = 2,
        lam: Any = "auto",
        bound: Any = None,
        monotone: str | None = None,
        curvature: str | None = None,
        noncrossing: bool = True,
    ) -> None:
        self.tau, self.order, self.lam, self.bound = tau, order, lam, bound
        self.monotone, self.curvature, self.noncrossing = monotone, curvature, noncrossing

    def _solve(self, X: Any, y: ArrayLike, **options: Any) -> Any:
        return qt.trend_filter(y, x=X, **options)

    def _read(self, X: Any, reset: bool) -> Any:
        table = X if hasattr(X, "iloc") else np.asarray(X)
        if table.shape[1:] == (1,):
            column = table.iloc[:, 0] if hasattr(table, "iloc") else table[:, 0]
            if column.dtype.kind in "mM":  # As numbers, dates would lose their unit and zone.
                validate_data(self, X, reset=reset, skip_check_array=True)
                return column
        return self._column(super()._read(X, reset))

    def _column(self, table: Floats) -> Floats:
        if table.shape[1] != 1:
            raise ValueError(
                f"X has {table.shape[1]} columns, and a trend runs along one; select it, for "
                "example with a ColumnTransformer"
            )
        return table[:, 0]


class QuantileLasso(_QuantileRegressor):
    """`qtrend.lasso`. X may be sparse.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 1]]
    >>> QuantileLasso(lam=0.5).fit(X, [1, 3, 5, 90, 9, 11]).coef_
    array([2., 0.])
    """

    def __init__(
        self,
        *,
        tau: Any = 0.5,
        lam: Any = "auto",
        bound: Any = None,
        intercept: bool = True,
        standardize: bool | None = None,
    ) -> None:
        self.tau, self.lam, self.bound, self.intercept = tau, lam, bound, intercept
        self.standardize = standardize

    def _solve(self, X: Any, y: ArrayLike, **options: Any) -> Any:
        fit = qt.lasso(X, y, **options)
        self.coef_, self.intercept_ = np.asarray(fit.coef).T, fit.intercept
        return fit

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class QuantileNeighboursRegressor(_QuantileRegressor):
    """`qtrend.denoise_neighbours`. Distances use X as given: put a scaler before it."""

    def __init__(self, *, k: int = 5, tau: Any = 0.5, lam: Any = "auto", bound: Any = None) -> None:
        self.k, self.tau, self.lam, self.bound = k, tau, lam, bound

    def _solve(self, X: Any, y: ArrayLike, **options: Any) -> Any:
        return qt.denoise_neighbours(X, y, **options)


class QuantileAdditiveRegressor(_QuantileRegressor):
    """`qtrend.additive`. A table may hold text, categories and dates, and options name its columns.

    Examples
    --------
    >>> X = [[0, 0], [1, 1], [2, 0], [3, 1], [4, 0], [5, 1]]
    >>> QuantileAdditiveRegressor(lam=9).fit(X, [0, 6, 2, 8, 4, 10]).predict([[2, 1]]).round(6)
    array([7.])
    """

    def __init__(
        self,
        *,
        tau: Any = 0.5,
        order: Any = 2,
        lam: Any = "auto",
        linear: Any = (),
        periodic: Any = None,
        monotone: Any = None,
        y_transform: str | None = None,
    ) -> None:
        self.tau, self.order, self.lam, self.linear = tau, order, lam, linear
        # An attribute called transform would make scikit-learn take this for a transformer.
        self.periodic, self.monotone, self.y_transform = periodic, monotone, y_transform

    def _solve(self, X: Any, y: ArrayLike, **options: Any) -> Any:
        return qt.additive(X, y, transform=options.pop("y_transform"), **options)

    def _read(self, X: Any, reset: bool) -> Any:
        if not hasattr(X, "columns"):
            return super()._read(X, reset)
        return validate_data(self, X, reset=reset, skip_check_array=True)


class BaselineCorrector(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`qtrend.baseline` of each row of X, which is a spectrum. Fitting learns nothing from them.

    `x` holds the position of each column; without it, `window` counts columns.

    Examples
    --------
    >>> X = [[0, 1, 2, 3, 4, 25, 36, 7, 8, 9, 10, 11]]
    >>> BaselineCorrector(window=6).fit_transform(X).round(6) + 0
    array([[ 0.,  0.,  0.,  0.,  0., 20., 30.,  0.,  0.,  0.,  0.,  0.]])
    """

    def __init__(
        self,
        *,
        window: Any,
        x: Any = None,
        tau: float = 0.05,
        order: int = 3,
        peaks: Literal["up", "down"] = "up",
        centre: bool = True,
        anchors: Any = None,
    ) -> None:
        self.window, self.x, self.tau, self.order = window, x, tau, order
        self.peaks, self.centre, self.anchors = peaks, centre, anchors

    def fit(self, X: Any, y: Any = None) -> Self:
        """Notes the columns of X. `y` is ignored."""
        validate_data(self, X)
        return self

    def transform(self, X: Any) -> Floats:
        """X less its baselines."""
        spectra = validate_data(self, X, reset=False, dtype=np.float64)
        result = qt.baseline(spectra, axis=1, on_failure="raise", **self.get_params())
        return np.asarray(result.corrected)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
