"""A series as a trend, seasons and the effects of covariates."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from qtrend._additive.choosing import choose_lams
from qtrend._additive.cycles import Cycle, name_of, read_cycles, read_periods
from qtrend._additive.decomposition import Decomposition, Decompositions
from qtrend._additive.many import ManyDecompositions
from qtrend._additive.optima import Data, Optima
from qtrend._additive.periods import find_cycles
from qtrend._additive.seasons import TREND, Seasons, about_covariates
from qtrend._additive.stiffness import Stiffness, stiff_lam
from qtrend._additive.table import MAX_ORDER, Table, read_lams, read_table
from qtrend._additive.terms import Spec
from qtrend._core import options
from qtrend._core.arrays import Floats
from qtrend._core.columns import is_pandas
from qtrend._core.many import OnFailure, fit_each
from qtrend._core.request import Taus
from qtrend._core.series import Positions, Series, read_series
from qtrend._core.stack import is_stack, read_stack
from qtrend._core.transform import Transform, TransformName

_Lam = ArrayLike | Literal["auto"]


def decompose(
    y: Any,
    *,
    x: Any = None,
    period: Any = "auto",
    covariates: Any = None,
    tau: Taus = 0.5,
    order: int | Mapping[Any, int] = 2,
    lam: _Lam | Mapping[Any, _Lam] = "auto",
    transform: TransformName = None,
    weights: Any = None,
    axis: int = 0,
    on_failure: OnFailure = "warn",
    parallel: bool = True,
) -> Any:
    """Split a quantile of a series into a trend, seasons and the effects of covariates, exactly.

    This is `additive` with a trend in x, and a periodic term for each period.

    Parameters
    ----------
    y
        One series, or a stack of them as for `trend_filter_many`. Missing values are filled in.
    x, weights
        As for `trend_filter`. The steps may be uneven.
    period
        A length in x, a duration such as ``"1D"`` or ``"7D"``, ``"year"``, a list of those or None.
        ``"auto"`` looks for them, and may find none. Days and weeks follow the wall clock.
    covariates
        A table with a row for each of y, whose columns become terms as those of `additive` do.
    tau
        The quantile level, or a sequence of them, each fitted alone.
    order, lam
        As for `additive`; a mapping names ``"trend"``, periods or covariates. ``"auto"`` keeps the
        trend too stiff to follow a season.
    transform
        ``"log"`` makes the seasons multiplicative. ``"log1p"`` and ``"sqrt"`` suit counts.
    axis, on_failure, parallel
        For a stack, as for `trend_filter_many`.

    Returns
    -------
    A `Decomposition`, `Decompositions` if `tau` is a sequence, or `ManyDecompositions` for a stack.
    All have `trend`, `seasonal`, `fitted` and `residuals`.

    Examples
    --------
    >>> y = np.arange(24) + np.tile([3.0, -1, -4, 2], 6)
    >>> y[9] = 500
    >>> fit = decompose(y, period=4)
    >>> fit.seasonal[:4].round(6), fit.trend[8:11].round(6)
    (array([ 3., -1., -4.,  2.]), array([ 8.,  9., 10.]))
    """
    plan = DecomposePlan(period, covariates, tau, order, lam, transform)
    if not is_stack(y):
        return plan.fit(read_series(y, x, weights))
    stack, layout = read_stack(y, x, weights, axis)
    taus = plan.taus if np.ndim(tau) else None
    return ManyDecompositions(*fit_each(plan, stack, on_failure, parallel), layout, taus)


class DecomposePlan:
    """The options of `decompose`, checked once for any number of series."""

    def __init__(
        self,
        period: Any = "auto",
        covariates: Any = None,
        tau: Any = 0.5,
        order: Any = 2,
        lam: Any = "auto",
        transform: Any = None,
    ) -> None:
        self._periods, self._covariates = read_periods(period), covariates
        self.taus, self._is_collection = options.read_taus(tau), np.ndim(tau) > 0
        self._order, self._lam = _by_name(order), _by_name(lam)
        self._transform = Transform.read(transform)
        for each in order.values() if isinstance(order, Mapping) else [order]:
            options.read_order(each, MAX_ORDER)
        for each in lam.values() if isinstance(lam, Mapping) else [lam]:
            read_lams(each, [Spec(TREND)], self.taus)

    def check(self, x: Positions) -> None:
        if self._periods:
            read_cycles(self._periods, x.axis, np.unique(x.values))

    def cycles(self, series: Series) -> list[Cycle]:
        if self._periods is None:
            return find_cycles(self._transformed(series))
        return read_cycles(self._periods, series.axis, series.x)

    def fit(self, series: Series) -> Decomposition | Decompositions:
        fits = self.fit_cycles(series, self.cycles(series))
        return Decompositions(fits) if self._is_collection else fits[0]

    def fit_cycles(self, series: Series, cycles: list[Cycle]) -> list[Decomposition]:
        """A fit for each tau, in the order given."""
        specs = [Spec(TREND, axis=series.axis, is_trend=True)]
        specs += [Spec(cycle.name, period=cycle.length) for cycle in cycles]
        columns = [series.positions, *(c.phases(series.axis, series.positions) for c in cycles)]
        is_named = True
        if self._covariates is not None:
            table = self._table(series)
            specs, columns, is_named = specs + table.specs, columns + table.columns, table.is_named
        specs = self._with_orders(specs)
        data = Data(
            specs, columns, series.y, series.weights, self._transform, series.container, is_named
        )
        scaled, rising = self._transformed(series), self.taus.argsort()
        lams, rule = read_lams(self._lam, specs, self.taus)[rising], _Rule(data, scaled, cycles)
        if np.isnan(lams[:, : 1 + len(cycles)]).any():
            lams = np.array(
                [rule.fill(*each) for each in zip(self.taus[rising], lams, strict=True)]
            )
        seasons = Seasons(Optima.of(data, self.taus[rising].tolist(), lams), cycles, scaled)
        return [Decomposition(seasons, member) for member in rising.argsort().tolist()]

    def _transformed(self, series: Series) -> Series:
        if self._transform.name is None:
            return series
        return series.with_rows(self._transform.forward(series.y, series.weights), series.weights)

    def _table(self, series: Series) -> Table:
        table, index = self._covariates, series.container.index
        if is_pandas(table, "DataFrame", "Series") and not (
            index is None or index.equals(table.index)
        ):
            if not (table.index.is_unique and index.isin(table.index).all()):
                raise ValueError(
                    "covariates lack some labels of y's index, or repeat some; align them, or "
                    "pass y.to_numpy() to pair them by position"
                )
            table = table.loc[index]
        with about_covariates():
            return read_table(table, used=~np.isnan(series.y) & (series.weights > 0.0))

    def _with_orders(self, specs: list[Spec]) -> list[Spec]:
        names = [spec.name for spec in specs]
        if repeated := [name for k, name in enumerate(names) if name in names[:k]]:
            raise ValueError(f"two terms are called {repeated[0]!r}; rename that covariate")
        for option, value in {"order": self._order, "lam": self._lam}.items():
            if isinstance(value, dict) and (unknown := [k for k in value if k not in names]):
                known = ", ".join(map(repr, names[:12]))
                raise ValueError(f"{option} names {unknown[0]!r}, which is no term; give {known}")
        orders = self._order if isinstance(self._order, dict) else dict.fromkeys(names, self._order)
        return [replace(spec, order=int(orders.get(spec.name, 2))) for spec in specs]


def _by_name(value: Any) -> Any:
    return {name_of(k): each for k, each in value.items()} if isinstance(value, Mapping) else value


class _Rule:
    """The lams of the trend and seasons. `series` is on the scale of the fit."""

    def __init__(self, data: Data, series: Series, cycles: list[Cycle]) -> None:
        self._data, self._series, self._cycles, self._own = data, series, cycles, 1 + len(cycles)

    def fill(self, tau: float, lams: Floats) -> Floats:
        """Those of covariates stay NaN, for the rule of `additive`."""
        chosen = lams.copy()
        if np.isnan(lams[0]):
            chosen[0] = self._stiffness.trend_lam(float(tau))
        if np.isnan(lams[1 : self._own]).any():
            chosen[1 : self._own] = self._stiffness.season_lams(float(tau))
        return np.where(np.isnan(lams), chosen, lams)

    @cached_property
    def _stiffness(self) -> Stiffness:
        specs, series, own = self._data.specs, self._series, self._own
        orders = [spec.order for spec in specs[:own]]
        stiffness = Stiffness(series, self._cycles, orders)
        if len(specs) == own:
            return stiffness
        # A first fit takes out the covariates, whose effects the trend would otherwise chase.
        problem = self._data.pose()
        length = max([(series.x[-1] - series.x[0]) / 16.0, *(c.length for c in self._cycles)])
        lams = np.full(len(specs), np.nan)
        lams[0] = stiff_lam(series.x, problem.weight, length, orders[0])
        lams[1:own] = stiffness.season_lams(0.5)
        curves = problem.solve(0.5, choose_lams(problem, 0.5, lams), approximate=True).curves
        effects = sum(f(x) for f, x in zip(curves[own:], self._data.columns[own:], strict=True))
        return Stiffness(series.with_rows(series.y - effects, series.weights), self._cycles, orders)
