"""Confidence intervals for the terms of an additive fit, and for their derivatives."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from qtrend._additive.optima import Optima
from qtrend._additive.problem import AdditiveProblem
from qtrend._additive.terms import Curve
from qtrend._core.arrays import Floats, Ints
from qtrend._core.inference import coefficient_table, read_level
from qtrend._select.resampling import (
    DROP,
    Replicates,
    Scores,
    lam_at_order,
    with_sign,
    within_reach,
)

if TYPE_CHECKING:
    import pandas as pd

_MOST_DERIVATIVE = 2
_WHITE = 1.3
"""Rows in a random order seldom show more inflation than this."""


def term_interval(
    optima: Optima,
    member: int,
    index: int,
    positions: Floats,
    level: float,
    derivative: int,
    simultaneous: bool,
) -> tuple[Floats, Floats]:
    """The lower and upper ends at `positions`, on the scale of the terms."""
    level, spec = read_level(level), optima.problem.specs[index]
    if derivative > _MOST_DERIVATIVE:
        raise ValueError(f"derivative is {derivative}; a term's intervals go up to 2")
    # The term's own pieces may have no such derivative. The refits are then of an order that has.
    rise = max(derivative + 1 - spec.order, 0) * (spec.kind == "smooth")
    replicates = _refits(optima, member).replicates(index, derivative, rise)
    lower, upper = replicates.bounds(positions, level, simultaneous)
    if not rise:
        fitted = optima.sums[member].curves[index](positions, derivative)
        lower, upper = np.minimum(lower, fitted), np.maximum(upper, fitted)
    return with_sign(lower, upper, spec.sign * (derivative == 1))


def summary(optima: Optima, member: int, level: float) -> "pd.DataFrame":
    """The slopes of linear terms, and each category less the first, with their errors."""
    level, (names, coef) = read_level(level), optima.model.coefficients(member)
    errors, spare = [np.empty(0)], np.inf
    for index, spec in enumerate(optima.problem.specs):
        if spec.kind != "smooth":
            is_slope = spec.kind == "linear"
            replicates = _refits(optima, member).replicates(index, int(is_slope), 0)
            at = replicates.sites[:1] if is_slope else np.arange(float(len(spec.levels)))
            values = np.array([curve(at) for curve in replicates.curves])
            values = values if is_slope else values[:, 1:] - values[:, :1]
            errors.append(np.sqrt(replicates.inflation * values.var(0, ddof=1)))
            spare = min(spare, replicates.spare)
    return coefficient_table(names, coef, np.concatenate(errors), spare, level)


def _refits(optima: Optima, member: int) -> "_Refits":
    kept = _KEPT.setdefault(optima, {})
    if member not in kept:
        kept[member] = _Refits(optima, member)
    return kept[member]


class _Refits:
    """Of one level. All its terms share them, so a plot of every term costs no more than one."""

    def __init__(self, optima: Optima, member: int) -> None:
        problem, found = self._problem, self._found = optima.problem, optima.sums[member]
        self._columns = [sites.x[sites.of_row] for sites in problem.sites]
        fitted = found.at(self._columns)
        self._y, residuals = (
            within_reach(problem.rows.y, fitted),
            _residuals(problem.rows.y, fitted),
        )
        self._scores = Scores(residuals, problem.rows.weight, found.tau, found.freedom)
        self._curves: dict[tuple[int, int], tuple[list[list[Curve]], float]] = {}
        self._inflations = self._measure(optima)

    def _measure(self, optima: Optima) -> list[float]:
        """Noise may be correlated along a term's own column, or in time: along the trend if there
        is one, and else down the caller's rows."""
        data, problem, found = optima.data, self._problem, self._found
        y = data.transform.forward(data.y, data.weights)
        used = np.flatnonzero(~np.isnan(y) & (data.weights > 0.0))
        for spec, column in zip(data.specs, data.columns, strict=True):
            if spec.is_trend:
                used = used[np.lexsort((y[used], column[used]))]
        columns = [column[used] for column in data.columns]
        residuals = _residuals(y[used], found.at(columns))
        in_time = Scores(residuals, data.weights[used], found.tau, found.freedom)
        overall, inflations = in_time.inflation_along(np.arange(len(used)), 1), []
        for index, (spec, sites) in enumerate(zip(problem.specs, problem.sites, strict=True)):
            inflation = self._scores.inflation_along(sites.of_row, self._pieces(index) + 1)
            if overall > _WHITE and not spec.is_trend:
                groups = self._groups(index, columns[index])
                inflation = max(inflation, in_time.inflation_between(groups, overall))
            inflations.append(inflation)
        return inflations

    def _groups(self, index: int, column: Floats) -> Ints:
        """Stretches of the column that the term can tell apart."""
        spec, x = self._problem.specs[index], self._problem.sites[index].x
        count = min(self._pieces(index) + 1, len(x))
        edges = x[np.arange(1, count) * len(x) // count]
        return edges.searchsorted(column % spec.period if spec.period else column, "right")

    def _pieces(self, index: int) -> int:
        if self._problem.specs[index].kind == "categorical":
            return len(self._problem.sites[index].x)
        return len(self._found.curves[index].knots) + 1

    def replicates(self, index: int, derivative: int, rise: int) -> Replicates:
        key = (index if rise else 0), rise
        if key not in self._curves:
            self._curves[key] = self._refit(*key)
        (refits, shown), inflation = self._curves[key], self._inflations[index]
        curves = [partial(each[index], derivative=derivative) for each in refits]
        x, spare = self._problem.sites[index].x, self._scores.spare(inflation)
        return Replicates(curves, x, self._pieces(index), max(inflation / shown, 1.0), spare)

    def _refit(self, index: int, rise: int) -> tuple[list[list[Curve]], float]:
        problem, found = self._problem, self._found
        specs, lams = list(problem.specs), found.lams.copy()
        if rise:
            piece = float(np.ptp(problem.sites[index].x)) / self._pieces(index)
            specs[index] = replace(specs[index], order=specs[index].order + rise)
            lams[index] = lam_at_order(lams[index], rise, piece)

        def refit(weight: Floats, own: Floats) -> list[Curve]:
            other = AdditiveProblem(specs, self._columns, self._y, weight)
            near = other.solve(found.tau, own, None if rise else found, approximate=True)
            return problem.centred(near)

        return self._scores.resample(
            lambda plain, rougher: (refit(plain, lams), refit(rougher, lams / DROP)),
            max(self._inflations),
        )


def _residuals(y: Floats, fitted: Floats) -> Floats:
    """0 where a sum of terms passes through a row, to within its rounding."""
    return np.where(np.isclose(y, fitted, rtol=1e-12, atol=0.0), 0.0, y - fitted)


_KEPT: WeakKeyDictionary[Optima, dict[int, _Refits]] = WeakKeyDictionary()
