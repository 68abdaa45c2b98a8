"""Linear quantile fits: one, one for each tau, and one for each lam."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.columns import Container
from qtrend._core.fit import Fit, Fits, Path
from qtrend._core.inference import coefficient_table
from qtrend._core.matrix import is_sparse, read_matching
from qtrend._core.selection import Selection
from qtrend._lasso.errors import standard_errors
from qtrend._lasso.problem import LinearProblem, Plane

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Layout:
    """What fits keep of the caller's data. X is not among it."""

    y: Floats
    container: Container
    names: list[Any] | None
    count: int
    standardized: bool

    def by_column(self, values: Floats, taus: Floats | None = None) -> Any:
        return Container(self.names, "coef").wrap(values, taus)


class LassoFit(Fit):
    """A certified linear quantile fit, as returned by `lasso`.

    Beside the attributes of every `Fit` it has `intercept`, and the `names` of the columns of X or
    None. Its `roughness` is the sum of the absolute coefficients, each times its column's standard
    deviation if the fit is `standardized`.
    """

    def __init__(
        self,
        layout: Layout,
        problem: LinearProblem,
        plane: Plane,
        bound: float | None = None,
        selection: Selection | None = None,
    ) -> None:
        super().__init__(plane, bound, selection)
        self._layout, self.names = layout, layout.names
        self._used, self._values, self.intercept = problem.coefficients(plane)
        self._fitted, self.standardized = problem.at_every_row(plane, layout.y), layout.standardized
        # Only a fit that has standard errors keeps X alive.
        self._solved = (problem, plane) if plane.lam == 0.0 and bound is None else None

    @cached_property
    def coef(self) -> Any:
        """One for each column of X, exactly 0 if unused: an array, or a Series under `names`."""
        return self._layout.by_column(self._every_coef())

    @cached_property
    def fitted(self) -> Any:
        """``intercept + X @ coef`` at every row of y, in its order and container."""
        return self._layout.container.wrap(self._fitted)

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, which is NaN where y is missing."""
        return self._layout.container.wrap(self._layout.y - self._fitted)

    def predict(self, X: Any) -> Any:
        """The quantile at new rows. Named columns are matched by name, and others are ignored."""
        matrix = read_matching(X, self.names, self._layout.count)
        return matrix.container.wrap(self._predict(matrix.values))

    def summary(self, *, level: float = 0.95) -> "pd.DataFrame":
        """For ``lam=0``, each `coef` with its `std_error`, `lower` and `upper` ends and `p_value`.

        The rows are taken to be independent; the spread of their noise may vary.
        """
        if self._solved is None:
            raise ValueError(
                "a penalised fit has no standard errors; fit the columns that you want with lam=0"
            )
        problem, plane = self._solved
        if not np.array_equal(problem.at_every_row(plane, self._layout.y), self._fitted, True):
            raise ValueError("X has been changed since the fit; fit it again")
        errors, spare = standard_errors(problem, self.tau)
        names = ["(intercept)", *(self.names or range(self._layout.count))][-len(errors) :]
        coef = np.append(self.intercept, self._every_coef())[-len(errors) :]
        return coefficient_table(names, coef, errors, spare, level)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the largest coefficients."""
        from qtrend._lasso.plots import plot_coefficients

        return plot_coefficients([self._every_coef()], [self.tau], self.names, ax)

    def _every_coef(self) -> Floats:
        coef = np.zeros(self._layout.count)
        coef[self._used] = self._values
        return coef

    def _predict(self, values: Any) -> Floats:
        used = values if len(self._used) == values.shape[1] else values[:, self._used]
        total = used @ self._values if is_sparse(used) else np.einsum("ij,j", used, self._values)
        return np.asarray(total + self.intercept)

    def __repr__(self) -> str:
        kind = "standardized columns" if self.standardized else "columns"
        return self._summary(f"{self._layout.count:,} {kind}", f"nonzero={len(self._used)}")


class LassoFits(Fits[LassoFit]):
    """A separate fit for each tau, in the order given: ``fits[0.9]`` is a `LassoFit`.

    `tau`, `lam`, `loss`, `roughness` and `intercept` are arrays, and `objective` and `duality_gap`
    are totals. `coef`, `fitted`, `residuals` and `predict` have one column for each tau. Each fit
    has its own `selection`, so this one is None if there are several.
    """

    def __init__(self, fits: list[LassoFit]) -> None:
        super().__init__(fits)
        self._layout, self.names = fits[0]._layout, fits[0].names
        self.intercept = np.array([fit.intercept for fit in fits])
        self.standardized = fits[0].standardized
        self.selection = self.selection if len(fits) == 1 else None

    @cached_property
    def coef(self) -> Any:
        coef = np.column_stack([fit._every_coef() for fit in self._fits])
        return self._layout.by_column(coef, self.tau)

    @cached_property
    def fitted(self) -> Any:
        fitted = np.column_stack([fit._fitted for fit in self._fits])
        return self._layout.container.wrap(fitted, self.tau)

    @cached_property
    def residuals(self) -> Any:
        residuals = self._layout.y[:, None] - np.asarray(self.fitted)
        return self._layout.container.wrap(residuals, self.tau)

    def predict(self, X: Any) -> Any:
        """As `LassoFit.predict`. The columns may cross, since the fits are separate."""
        matrix = read_matching(X, self.names, self._layout.count)
        values = np.column_stack([fit._predict(matrix.values) for fit in self._fits])
        return matrix.container.wrap(values, self.tau)

    def summary(self, *, level: float = 0.95) -> "pd.DataFrame":
        """`LassoFit.summary` of each, under its tau."""
        import pandas as pd

        return pd.concat({fit.tau: fit.summary(level=level) for fit in self._fits}, names=["tau"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the largest coefficients, side by side for each tau."""
        from qtrend._lasso.plots import plot_coefficients

        coef = [fit._every_coef() for fit in self._fits]
        return plot_coefficients(coef, self.tau.tolist(), self.names, ax)


class LassoPath(Path[LassoFit | LassoFits]):
    """What `lasso` returns, for each of `lams`."""

    @cached_property
    def coef(self) -> Any:
        """Of shape (lams, columns), or (lams, columns, tau) for a sequence of tau.

        With names it is a DataFrame with a row for each lam, or for each lam and tau.
        """
        coef = np.array([fit.coef for fit in self._fits])
        if not self._fits or (first := self._fits[0]).names is None:
            return coef
        import pandas as pd

        index: pd.Index[Any] = pd.Index(self.lams, name="lam")
        if isinstance(first, LassoFits):
            index = pd.MultiIndex.from_product(
                [self.lams.tolist(), list(first)], names=["lam", "tau"]
            )
            coef = coef.transpose(0, 2, 1).reshape(len(index), -1)
        return pd.DataFrame(coef, index=index, columns=first.names)

    @property
    def intercept(self) -> Floats:
        return np.array([fit.intercept for fit in self._fits])

    def plot(self, ax: "Axes | None" = None, *, tau: float | None = None) -> "Axes":
        """Draw each coefficient against lam. Of several levels, `tau` or else the first."""
        from qtrend._lasso.plots import plot_path

        groups = [fit if isinstance(fit, LassoFits) else LassoFits([fit]) for fit in self._fits]
        fits = [group[group.tau[0] if tau is None else tau] for group in groups]
        used = np.unique(np.concatenate([fit._used for fit in fits]))
        coef = np.array([fit._every_coef()[used] for fit in fits])
        return plot_path(self.lams, coef, used, fits[0].tau, fits[0].names, ax)
