"""Linear quantile fits: one, one for each tau, and one for each lam."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core import saving
from qtrend._core.arrays import Floats
from qtrend._core.band import Band
from qtrend._core.columns import Container
from qtrend._core.fit import Fit, Fits, Path
from qtrend._core.inference import coefficient_table
from qtrend._core.matrix import read_matching
from qtrend._core.options import MAX_LEVELS
from qtrend._core.problem import Solution
from qtrend._core.selection import Selection
from qtrend._lasso.errors import standard_errors
from qtrend._lasso.model import LinearModel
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

    def fit(
        self,
        problem: LinearProblem,
        plane: Plane,
        bound: float | None = None,
        selection: Selection | None = None,
    ) -> "LassoFit":
        model = LinearModel(self.names, self.count, *problem.coefficients(plane), self.standardized)
        # Only a fit that has standard errors keeps X alive.
        solved = (problem, plane) if plane.lam == 0.0 and bound is None else None
        rows = _AtRows(self.y, problem.at_every_row(plane, self.y), self.container, solved)
        return LassoFit(model, plane, bound, selection, rows, self.container.name)


@dataclass(frozen=True)
class _AtRows:
    y: Floats
    fitted: Floats
    container: Container
    solved: tuple[LinearProblem, Plane] | None


class LassoFit(Fit):
    """A certified linear quantile fit, as returned by `lasso`.

    Beside the attributes of every `Fit` it has `intercept`, and the `names` of the columns of X or
    None. Its `roughness` is the sum of the absolute coefficients, each times its column's standard
    deviation if the fit is `standardized`.
    """

    def __init__(
        self,
        model: LinearModel,
        solution: Solution,
        bound: float | None,
        selection: Selection | None = None,
        rows: _AtRows | None = None,
        y_name: Any = None,
    ) -> None:
        super().__init__(solution, bound, selection)
        self._model, self._at_rows, self.y_name = model, rows, y_name
        self.names, self.intercept = model.names, model.intercept
        self.standardized = model.standardized

    def _rows(self, purpose: str) -> _AtRows:
        if self._at_rows is None:
            raise ValueError(saving.needs_rows(purpose))
        return self._at_rows

    @cached_property
    def coef(self) -> Any:
        """One for each column of X, exactly 0 if unused: an array, or a Series under `names`."""
        return Container(self.names, "coef").wrap(self._model.coef())

    @cached_property
    def fitted(self) -> Any:
        """``intercept + X @ coef`` at every row of y, in its order and container."""
        rows = self._rows("fitted")
        return rows.container.wrap(rows.fitted)

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, which is NaN where y is missing."""
        rows = self._rows("residuals")
        return rows.container.wrap(rows.y - rows.fitted)

    def predict(self, X: Any) -> Any:
        """The quantile at new rows. Named columns are matched by name, and others are ignored."""
        matrix = read_matching(X, self.names, self._model.count)
        return matrix.container.wrap(self._model.predict(matrix.values))

    def save(self, path: saving.FilePath) -> None:
        """Write the coefficients, and none of the rows, to a JSON file that `load` reads."""
        _save(path, [self], self.y_name, None)

    def summary(self, *, level: float = 0.95) -> "pd.DataFrame":
        """For ``lam=0``, each `coef` with its `std_error`, `lower` and `upper` ends and `p_value`.

        The rows are taken to be independent; the spread of their noise may vary.
        """
        if (rows := self._rows("summary")).solved is None:
            raise ValueError(
                "a penalised fit has no standard errors; fit the columns that you want with lam=0"
            )
        problem, plane = rows.solved
        if not np.array_equal(problem.at_every_row(plane, rows.y), rows.fitted, True):
            raise ValueError("X has been changed since the fit; fit it again")
        errors, spare = standard_errors(problem, self.tau)
        names = ["(intercept)", *(self.names or range(self._model.count))][-len(errors) :]
        coef = np.append(self.intercept, self._model.coef())[-len(errors) :]
        return coefficient_table(names, coef, errors, spare, level)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the largest coefficients."""
        from qtrend._lasso.plots import plot_coefficients

        return plot_coefficients([self._model.coef()], [self.tau], self.names, ax)

    def __repr__(self) -> str:
        kind = "standardized columns" if self.standardized else "columns"
        return self._summary(f"{self._model.count:,} {kind}", f"nonzero={len(self._model.used)}")


class LassoFits(Band, Fits[LassoFit]):
    """A separate fit for each tau, in the order given: ``fits[0.9]`` is a `LassoFit`.

    `tau`, `lam`, `loss`, `roughness` and `intercept` are arrays, and `objective` and `duality_gap`
    are totals. `coef`, `fitted`, `residuals` and `predict` have one column for each tau. Each fit
    has its own `selection`, so this one is None if there are several.
    """

    def __init__(self, fits: list[LassoFit], least_width: float | None = None) -> None:
        super().__init__(fits)
        self.names, self.y_name, self._saved_width = fits[0].names, fits[0].y_name, least_width
        self.intercept = np.array([fit.intercept for fit in fits])
        self.standardized = fits[0].standardized
        self.selection = self.selection if len(fits) == 1 else None

    @cached_property
    def coef(self) -> Any:
        coef = np.column_stack([fit._model.coef() for fit in self._fits])
        return Container(self.names, "coef").wrap(coef, self.tau)

    @cached_property
    def fitted(self) -> Any:
        return self._by_level([fit.fitted for fit in self._fits])

    @cached_property
    def residuals(self) -> Any:
        return self._by_level([fit.residuals for fit in self._fits])

    def _by_level(self, columns: list[Any]) -> Any:
        return Container.of(columns[0]).wrap(np.column_stack(columns), self.tau)

    @cached_property
    def _least_width(self) -> float:  # type: ignore[override]
        if self._saved_width is not None:
            return self._saved_width
        return float(np.nanquantile(np.ptp(np.asarray(self.fitted), axis=1), 0.1))

    def save(self, path: saving.FilePath) -> None:
        """As `LassoFit.save`."""
        _save(path, self._fits, self.y_name, self._least_width)

    def predict(self, X: Any) -> Any:
        """As `LassoFit.predict`. The columns may cross, since the fits are separate."""
        matrix = read_matching(X, self.names, self._fits[0]._model.count)
        values = np.column_stack([fit._model.predict(matrix.values) for fit in self._fits])
        return matrix.container.wrap(values, self.tau)

    def summary(self, *, level: float = 0.95) -> "pd.DataFrame":
        """`LassoFit.summary` of each, under its tau."""
        import pandas as pd

        return pd.concat({fit.tau: fit.summary(level=level) for fit in self._fits}, names=["tau"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the largest coefficients, side by side for each tau."""
        from qtrend._lasso.plots import plot_coefficients

        coef = [fit._model.coef() for fit in self._fits]
        return plot_coefficients(coef, self.tau.tolist(), self.names, ax)


def _save(
    path: saving.FilePath, fits: list[LassoFit], y_name: Any, least_width: float | None
) -> None:
    levels = [saving.fit_fields(fit) | fit._model.own_fields() for fit in fits]
    fields = {"y_name": saving.title_field(y_name), "least_width": least_width, "levels": levels}
    saving.save(path, "lasso", fits[0]._model.shared_fields() | fields)


def read_lasso(record: saving.Record) -> LassoFit | LassoFits:
    width = record.number("least_width", 0.0) if record.has("least_width") else None
    fits = [
        LassoFit(
            LinearModel.read(record, each), *saving.read_fit(each), y_name=record.label("y_name")
        )
        for each in record.records("levels", 1, 1 if width is None else MAX_LEVELS)
    ]
    return fits[0] if width is None else LassoFits(fits, width)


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
        used = np.unique(np.concatenate([fit._model.used for fit in fits]))
        coef = np.array([fit._model.coef()[used] for fit in fits])
        return plot_path(self.lams, coef, used, fits[0].tau, fits[0].names, ax)
