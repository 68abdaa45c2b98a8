"""Additive fits: one term, one quantile level, and several."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._additive.model import AdditiveModel, uncrossed
from qtrend._additive.optima import Optima
from qtrend._core import saving
from qtrend._core.arrays import Floats
from qtrend._core.band import Band
from qtrend._core.columns import Container
from qtrend._core.fit import Fit, Fits
from qtrend._core.problem import Solution

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class _Member:
    """One level of a call's optima, or of a saved model."""

    def __init__(self, source: Optima | AdditiveModel, member: int) -> None:
        self._source, self._member = source, member
        self._model = source.model if isinstance(source, Optima) else source
        self._sum = self._model.sums[member]

    def _with_rows(self, purpose: str) -> Optima:
        if not isinstance(self._source, Optima):
            raise ValueError(saving.needs_rows(purpose))
        return self._source

    @property
    def _optima(self) -> Optima:
        return self._with_rows("this")


class Term(_Member):
    """One curve of an additive fit, on the scale of any `transform`.

    Attributes
    ----------
    name
        That of its column.
    kind
        ``"smooth"``, ``"periodic"``, ``"linear"`` or ``"categorical"``.
    order, lam, roughness
        Of a smooth or periodic term. The others have a `lam` and a `roughness` of 0.
    levels
        The categories of a categorical term.
    x_unit
        For dates and times, the `pandas.Timedelta` that counts as 1; otherwise None.
    """

    def __init__(self, source: Optima | AdditiveModel, member: int, index: int) -> None:
        super().__init__(source, member)
        self._index, self._spec = index, self._model.specs[index]
        spec, self._curve = self._spec, self._sum.curves[index]
        self.name, self.kind = spec.name, "periodic" if spec.period else str(spec.kind)
        self.order, self.lam = self._curve.order, float(self._sum.lams[index])
        self.roughness = float(np.abs(self._curve.jumps).sum()) if spec.kind == "smooth" else 0.0
        self.levels, self.x_unit = list(spec.levels), spec.axis.unit

    @property
    def knots(self) -> Any:
        """The x at which one piece gives way to the next; if periodic, within one period."""
        return self._spec.axis.labels(self._curve.knots if not self.levels else np.zeros(0))

    @cached_property
    def fitted(self) -> Any:
        """The term at every row of y, in its order and container."""
        data = self._with_rows("fitted").data
        return Container(data.container.index, self.name).wrap(
            self._curve(data.columns[self._index])
        )

    def predict(self, x: Any, derivative: int = 0) -> Any:
        """The term, or a derivative per unit of x. Beyond the data, a smooth one is level."""
        return _like(x, self._curve(self._positions(x), self._read_derivative(derivative)))

    def interval(
        self,
        x: Any = None,
        *,
        level: float = 0.95,
        derivative: int = 0,
        simultaneous: bool = False,
    ) -> tuple[Any, Any]:
        """Lower and upper limits for the true term, at `x` or else at every row of y.

        With `simultaneous`, they hold at all of those points at once.
        """
        from qtrend._additive.intervals import term_interval

        optima, derivative = self._with_rows("interval"), self._read_derivative(derivative)
        positions = optima.data.columns[self._index] if x is None else self._positions(x)
        is_known, limits = ~np.isnan(positions), np.full((2, len(positions)), np.nan)
        limits[:, is_known] = term_interval(
            optima, self._member, self._index, positions[is_known], level, derivative, simultaneous
        )
        if x is None:
            return optima.data.container.wrap(limits[0]), optima.data.container.wrap(limits[1])
        return _like(x, limits[0]), _like(x, limits[1])

    def plot(self, ax: "Axes | None" = None, *, interval: bool = False) -> "Axes":
        """Draw the term over its partial residuals, and with `interval` its 95% limits."""
        from qtrend._additive.plots import plot_term

        return plot_term(self._source, [self._member], self._index, ax, interval)

    def _positions(self, x: Any) -> Floats:
        shape = np.shape(x)
        return self._spec.positions(x if len(shape) == 1 else np.ravel(x) if shape else [x])

    def _read_derivative(self, derivative: Any) -> int:
        if not isinstance(derivative, Integral) or int(derivative) < 0:
            raise ValueError(f"derivative is {derivative!r}; give 0 for the term, 1 for its slope…")
        if derivative and self.levels:
            raise ValueError(f"{self._spec.label} holds categories, so it has no derivative")
        return int(derivative)

    def __repr__(self) -> str:
        if self._spec.kind == "smooth":
            facts = f"order={self.order}, lam={self.lam:.4g}, knots={len(self._curve.knots)}"
        else:
            facts = f"levels={len(self.levels)}" if self.levels else f"coef={self._curve.slope:.4g}"
        return f"Term({self.name!r}, {self.kind}, {facts})"


def _like(x: Any, values: Floats) -> Any:
    shape = np.shape(x)
    return Container.of(x).wrap(values.reshape(shape)) if shape else float(values[0])


class _Shared(_Member):
    """What a fit and a collection of them both have."""

    _members: list[int]
    tau: Any

    def _name_columns(self) -> None:
        specs, source = self._model.specs, self._source
        self.names = [spec.name for spec in specs] if self._model.is_named else None
        self.kinds = {
            spec.name: "category" if spec.levels else "number" if spec.axis.unit is None else "time"
            for spec in specs
        }
        self.y_name = source.data.container.name if isinstance(source, Optima) else None

    def plot(
        self,
        ax: "Axes | Sequence[Axes] | None" = None,
        *,
        terms: Sequence[Any] | None = None,
        interval: bool = False,
    ) -> "list[Axes]":
        """Draw a panel for each term, or for those named in `terms`. `ax` has one for each.

        The points are partial residuals: y less the intercept and the other terms. The trend of a
        decomposition is drawn over the data.
        """
        from qtrend._additive.plots import read_panels

        return self._draw(*read_panels(self._model.specs, terms, ax), interval)

    def _draw(self, indexes: list[int], axes: "list[Axes] | None", interval: bool) -> "list[Axes]":
        from qtrend._additive.plots import plot_terms

        return plot_terms(self._source, sorted(self._members), indexes, axes, interval)

    def save(self, path: saving.FilePath) -> None:
        """Write the model, without the rows, as JSON that `qtrend.load` reads."""
        from qtrend._additive.saved import additive_fields

        saving.save(path, "additive", additive_fields(self._model, self.tau, self.y_name))


class AdditiveFit(_Shared, Fit):
    """A certified additive quantile model, as returned by `additive`.

    It has the attributes of every `Fit`, but `lam` and `roughness` map the name of each smooth or
    periodic term to its own.

    Attributes
    ----------
    terms
        A `Term` for each column, by name. Each has a mean of 0 over the rows.
    intercept
        What the terms are added to.
    names, kinds, y_name
        The names of the columns or None, what each holds, and the name of y.
    """

    lam: dict[Any, float]  # type: ignore[assignment]
    roughness: dict[Any, float]  # type: ignore[assignment]

    def __init__(self, source: Optima | AdditiveModel, member: int) -> None:
        _Member.__init__(self, source, member)
        found, self._members = self._sum, [member]
        solution = Solution(
            tau=found.tau,
            lam=0.0,
            loss=found.loss,
            roughness=0.0,
            gap=found.gap,
            freedom=0,
            solver=found.solver,
            steps=found.steps,
        )
        Fit.__init__(self, solution, None, None)
        self._name_columns()
        terms = [Term(source, member, index) for index in range(len(found.curves))]
        self.terms, self.intercept = {term.name: term for term in terms}, found.intercept
        priced = [term for term in terms if term._spec.kind == "smooth"]
        self.lam = {term.name: term.lam for term in priced}
        self.roughness = {term.name: term.roughness for term in priced}

    @property
    def objective(self) -> float:
        """The loss, plus each term's lam times its roughness."""
        return self._sum.objective

    @cached_property
    def fitted(self) -> Any:
        """The quantile at every row of y, in its order, units and container."""
        data = self._with_rows("fitted").data
        return data.container.wrap(self._model.at(data.columns, self._members)[:, 0])

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, which is NaN where y is missing."""
        data = self._with_rows("residuals").data
        return data.container.wrap(data.y - np.asarray(self.fitted))

    @cached_property
    def coef(self) -> "pd.Series[float]":
        """The slope of each linear term, and as ``name[level]`` each category less the first."""
        import pandas as pd

        names, values = self._model.coefficients(self._member)
        return pd.Series(values, pd.Index(names, name="term", tupleize_cols=False), name="coef")

    def summary(self, *, level: float = 0.95) -> "pd.DataFrame":
        """`coef`, with standard errors, limits at this `level` and p-values, found by refitting."""
        from qtrend._additive.intervals import summary

        return summary(self._with_rows("summary"), self._member, level)

    def predict(self, X: Any) -> Any:
        """The quantile at new rows. Named columns are matched by name, and others are ignored."""
        return self._model.predict(X, self._members, None)

    def _headline(self) -> str:
        return (
            f"{type(self).__name__}(tau={self.tau:.10g}, intercept={self.intercept:.6g}, "
            f"objective={self.objective:.8g}, duality_gap={self.duality_gap:.1e}"
        )

    def __repr__(self) -> str:
        return self._headline() + "," + "".join(f"\n  {t!r}," for t in self.terms.values()) + "\n)"


class AdditiveFits(_Shared, Band, Fits[AdditiveFit]):
    """A separate fit for each tau, in the order given: ``fits[0.9]`` is an `AdditiveFit`.

    `fitted`, `residuals`, `predict` and `coef` have one column for each tau. Fitted and predicted
    values are sorted across the levels, so they never cross. `tau`, `loss` and `intercept` are
    arrays, `lam` and `roughness` map names to arrays, and `objective` and `duality_gap` are totals.
    """

    lam: dict[Any, Floats]  # type: ignore[assignment]
    roughness: dict[Any, Floats]  # type: ignore[assignment]

    def __init__(self, fits: Sequence[AdditiveFit]) -> None:
        _Member.__init__(self, fits[0]._source, fits[0]._member)
        Fits.__init__(self, fits)
        self._name_columns()
        self._members = [fit._member for fit in fits]
        self._transform, self._least_width = self._model.transform, self._model.least_width
        self.intercept = np.array([fit.intercept for fit in fits])
        self.lam = {name: np.array([fit.lam[name] for fit in fits]) for name in fits[0].lam}
        self.roughness = {name: np.array([f.roughness[name] for f in fits]) for name in self.lam}

    @cached_property
    def fitted(self) -> Any:
        data = self._with_rows("fitted").data
        values = uncrossed(self._model.at(data.columns, self._members), self.tau)
        return data.container.wrap(values, self.tau)

    @cached_property
    def residuals(self) -> Any:
        data = self._with_rows("residuals").data
        return data.container.wrap(data.y[:, None] - np.asarray(self.fitted), self.tau)

    @cached_property
    def coef(self) -> "pd.DataFrame":
        values = np.column_stack([fit.coef for fit in self._fits])
        return Container(self._fits[0].coef.index).wrap(values, self.tau)  # type: ignore[no-any-return]

    def summary(self, *, level: float = 0.95) -> "pd.DataFrame":
        """`AdditiveFit.summary` of each, under its tau."""
        import pandas as pd

        tables = {fit.tau: fit.summary(level=level) for fit in self._fits}
        return pd.DataFrame(pd.concat(tables, names=["tau"]))

    def predict(self, X: Any) -> Any:
        """As `AdditiveFit.predict`."""
        return self._model.predict(X, self._members, self.tau)

    def __repr__(self) -> str:
        lines = "".join(f"  {fit._headline()}, terms={len(fit.terms)}),\n" for fit in self._fits)
        return f"{type(self).__name__}(\n{lines})"
