"""Decompositions: at one quantile level, and at several."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._additive.cycles import durations, has_dates
from qtrend._additive.fit import AdditiveFit, AdditiveFits, Term, _Shared
from qtrend._additive.model import uncrossed
from qtrend._additive.seasons import Seasons
from qtrend._core import saving
from qtrend._core.arrays import Floats
from qtrend._core.axis import DURATION_TYPES, as_duration
from qtrend._core.band import Band
from qtrend._core.columns import Container

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Season(Term):
    """A periodic term, which takes values of x, or durations since a turn began."""

    def __init__(self, seasons: Seasons, member: int, index: int) -> None:
        super().__init__(seasons.source, member, index)
        self._seasons, self._cycle = seasons, seasons.cycles[index - 1]
        self.x_unit = seasons.axis.unit

    @property
    def knots(self) -> Any:
        """How far into a turn one piece gives way to the next: lengths in x, or durations."""
        knots = self._curve.knots
        return knots if self.x_unit is None else durations(self._seasons.axis, knots)

    def plot(self, ax: "Axes | None" = None, *, interval: bool = False) -> "Axes":
        from qtrend._additive.season_plots import plot_panel

        return plot_panel(self._seasons, [self._member], self._index, ax, interval)

    def _positions(self, x: Any) -> Floats:
        import pandas as pd

        axis, flat = self._seasons.axis, _flat(x)
        if has_dates(axis) and pd.api.types.infer_dtype(flat).startswith("timedelta"):
            return np.asarray(pd.TimedeltaIndex(flat) / as_duration("x", axis.unit))
        return self._cycle.phases(axis, axis.positions(flat))


class _Terms(dict[Any, Term]):
    """A season also answers to its length, however that is written."""

    periods: list[Any]

    def __missing__(self, key: Any) -> Term:
        for period, term in zip(self.periods, list(self.values())[1:], strict=False):
            if period == key or (isinstance(period, DURATION_TYPES) and period == _duration(key)):
                return term
        raise KeyError(f"no term {key!r}; the terms are {list(self)}")


def _duration(key: Any) -> Any:
    try:
        return as_duration("period", key) if isinstance(key, DURATION_TYPES) else None
    except ValueError:
        return None


def _flat(x: Any) -> Any:
    return x if np.ndim(x) == 1 else np.ravel(x) if np.ndim(x) else [x]


class _Decomposed(_Shared):
    """What a decomposition and a collection of them both have."""

    def _attach(self, seasons: Seasons) -> None:
        self._seasons, self._taus = seasons, self.tau if np.ndim(self.tau) else None
        self.periods = [cycle.period(seasons.axis) for cycle in seasons.cycles]
        self.x_name, self.x_unit = seasons.series and seasons.series.x_name, seasons.axis.unit
        self.transform = self._model.transform.name
        self.kinds = {spec.name: self.kinds[spec.name] for spec in seasons.covariates}
        self.names = list(self.kinds) if self.kinds and self._model.is_named else None

    @property
    def description(self) -> str:
        """The periods in words."""
        names = [str(cycle.name) for cycle in self._seasons.cycles]
        return f"period{'s' * (len(names) > 1)} {' and '.join(names)}" if names else "no period"

    @cached_property
    def trend(self) -> Any:
        """The trend at every row of y, in its order, units and container."""
        return self._like_y(self._first_terms(1, "trend"))

    @cached_property
    def seasonal(self) -> Any:
        """What all the seasons add to the trend, laid out like y and in its units."""
        seasons, end = self._seasons, 1 + len(self.periods)
        if self._model.transform.name:
            return self._like_y(self._first_terms(end, "seasonal") - self._first_terms(1, "trend"))
        columns = self._with_rows("seasonal").data.columns
        return self._like_y(seasons.effects(columns, slice(1, end))[:, self._members])

    def trend_interval(self, *, level: float = 0.95, simultaneous: bool = False) -> tuple[Any, Any]:
        """Lower and upper limits for the true trend, laid out like `trend` and in its units."""
        terms = (Term(self._source, member, 0) for member in self._members)
        limits = np.stack([t.interval(level=level, simultaneous=simultaneous) for t in terms], -1)
        lower, upper = self._model.transform.inverse(limits)
        return self._like_y(lower), self._like_y(upper)

    def predict(self, x: Any, covariates: Any = None) -> Any:
        """The quantile anywhere, in the units of y. Several levels never cross.

        Beyond the data the trend follows its last piece; `forecast` allows for its uncertainty.
        """
        seasons, taus = self._seasons, self._taus
        columns = seasons.columns(seasons.axis.positions(_flat(x)), covariates)
        values = self._model.at(columns, self._members)
        if taus is not None:
            return Container.of(x).wrap(uncrossed(values, taus).reshape(*np.shape(x), -1), taus)
        return Container.of(x).wrap(values.reshape(np.shape(x))) if np.ndim(x) else values.item()

    def forecast(self, horizon: Any, covariates: Any = None) -> Any:
        """Quantiles of the next observations, over `horizon` steps or a duration such as "2h".

        The result is a Series over the future x, or for several levels a DataFrame. A model with
        `covariates` needs a row of them for each step.
        """
        seasons = self._seasons
        table = seasons.forecaster.forecast(
            seasons.axis,
            seasons.cycles,
            lambda positions: seasons.effects(seasons.columns(positions, covariates)),
            self._model.transform,
            horizon,
            self._members,
            self.x_name,
        )
        return table.iloc[:, 0].rename(self.y_name) if self._taus is None else table

    def _draw(self, indexes: list[int], axes: "list[Axes] | None", interval: bool) -> "list[Axes]":
        from qtrend._additive.season_plots import plot_decomposition

        return plot_decomposition(self._seasons, sorted(self._members), indexes, axes, interval)

    def save(self, path: saving.FilePath) -> None:
        """Write the model, without the rows, as JSON that `qtrend.load` reads."""
        from qtrend._additive.saved_seasons import decomposition_fields

        fields = decomposition_fields(self._seasons, self.tau, self.x_name, self.y_name)
        saving.save(path, "decomposition", fields)

    def _first_terms(self, count: int, purpose: str) -> Floats:
        totals = self._seasons.effects(self._with_rows(purpose).data.columns, slice(count))
        return self._model.transform.inverse(totals[:, self._members])

    def _like_y(self, values: Floats) -> Any:
        container = self._optima.data.container
        return container.wrap(values[:, 0] if self._taus is None else values, self._taus)


class Decomposition(_Decomposed, AdditiveFit):
    """A certified quantile of a series as a trend, seasons and covariates, from `decompose`.

    It has the attributes of an `AdditiveFit`, and these.

    Attributes
    ----------
    terms
        A `Term` for ``"trend"``, each period and each covariate. All but the trend have mean 0.
    periods
        Those given or found: lengths in x, or durations if x holds times.
    transform
        As given. The terms add up on its scale.
    x_name, x_unit
        The name of x, and for times the `pandas.Timedelta` that counts as 1.
    """

    def __init__(self, seasons: Seasons, member: int) -> None:
        AdditiveFit.__init__(self, seasons.source, member)
        self._attach(seasons)
        self.terms = terms = _Terms(self.terms)
        terms.periods = self.periods
        for index, cycle in enumerate(seasons.cycles, 1):
            terms[cycle.name] = Season(seasons, member, index)

    def __repr__(self) -> str:
        terms = "".join(f"\n  {term!r}," for term in self.terms.values())
        return (
            f"Decomposition(tau={self.tau:.10g}, {self.description}, "
            f"objective={self.objective:.8g}, duality_gap={self.duality_gap:.1e},{terms}\n)"
        )


class Decompositions(_Decomposed, AdditiveFits):
    """A separate fit for each tau, in the order given: ``fits[0.9]`` is a `Decomposition`.

    `trend`, `seasonal`, `fitted`, `residuals`, `predict` and `forecast` have a column for each tau.
    Fitted, predicted and forecast values are sorted across the levels, so they never cross.
    """

    def __init__(self, fits: Sequence[Decomposition]) -> None:
        AdditiveFits.__init__(self, fits)
        self._attach(fits[0]._seasons)

    def __getitem__(self, tau: float) -> Decomposition:
        fit = super().__getitem__(tau)
        assert isinstance(fit, Decomposition)
        return fit

    def cdf(self, y: Any, x: Any, covariates: Any = None) -> Any:
        """The level at which each new point lies. It is tau on a fitted curve."""
        return _Given(self, covariates).cdf(y, x)

    def outliers(
        self, *, y: Any, x: Any, covariates: Any = None, fence: float | None = None
    ) -> Any:
        """For each new point, whether it is over `fence` widths outside the outermost curves."""
        return _Given(self, covariates).outliers(y=y, x=x, fence=fence)


class _Given(Band):
    """The band over x alone, for these covariates."""

    def __init__(self, fits: Decompositions, covariates: Any) -> None:
        self._fits, self._covariates, self.tau = fits, covariates, fits.tau
        self._transform, self._least_width = fits._transform, fits._least_width

    def predict(self, x: Any, /) -> Any:
        return self._fits.predict(x, self._covariates)
