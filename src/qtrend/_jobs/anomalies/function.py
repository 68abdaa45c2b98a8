"""Anomalies in one call."""

from typing import Any

import numpy as np

from qtrend._additive.cycles import Cycle
from qtrend._additive.decompose import DecomposePlan
from qtrend._additive.decomposition import Decomposition
from qtrend._additive.stiffness import stiff_lam
from qtrend._core.arrays import Floats
from qtrend._core.many import OnFailure, fit_each
from qtrend._core.options import read_number
from qtrend._core.series import Positions, Series, read_series, usual_step
from qtrend._core.stack import is_stack, read_stack
from qtrend._core.transform import Transform
from qtrend._jobs.anomalies.result import Anomalies, ManyAnomalies
from qtrend._jobs.anomalies.scores import score_rows

_FEWEST_ROWS = 8
_GROWTH, _CLEARLY = 1.2, 0.8
"""Where the trend changes by this factor, a fit to log y wins if it leaves this share as much."""
_LONGEST_EVENT, _ROWS_IN_EVENT = 1.0 / 16.0, 40
"""The trend follows no event as long as this share of the series, or this many rows."""


def anomalies(
    y: Any,
    *,
    x: Any = None,
    period: Any = "auto",
    strictness: float = 1.0,
    weights: Any = None,
    axis: int = 0,
    on_failure: OnFailure = "warn",
    parallel: bool = True,
) -> Any:
    """Flag the rows, and the runs of rows, that a series' trend and seasons do not explain.

    The residuals of a stiff median `decompose` are set against fences taken from their own tails,
    so a series that is always bursty is not flagged for being so.

    Parameters
    ----------
    y
        One series of at least 8 values, or a stack of them as for `trend_filter_many`.
    x, period
        As for `decompose`.
    strictness
        Multiplies the distance to every fence: 2 flags fewer, and 0.7 more.
    weights
        One per row. A row with weight 0 is judged, but shapes neither the fit nor the fences.
    axis, on_failure, parallel
        For a stack, as for `trend_filter_many`.

    Returns
    -------
    `Anomalies`, or `ManyAnomalies` for a stack. Both have `flags`, `scores` and `events()`.

    Examples
    --------
    >>> y = np.tile([10.0, 12, 15, 12, 10, 4, 3], 8)
    >>> y[40] = 12  # Usual on a weekday, but this is a Saturday.
    >>> found = anomalies(y)
    >>> found.periods, np.flatnonzero(found.flags)
    ([7.0], array([40]))
    """
    plan = _AnomalyPlan(period, strictness)
    if not is_stack(y):
        return plan.fit(read_series(y, x, weights))
    stack, layout = read_stack(y, x, weights, axis)
    return ManyAnomalies(*fit_each(plan, stack, on_failure, parallel), layout)


class _AnomalyPlan:
    def __init__(self, period: Any, strictness: Any) -> None:
        self._seasons = DecomposePlan(period)
        wanted = "above 0, such as 2"
        self._strictness = read_number("strictness", strictness, wanted, lambda s: s > 0.0)

    def check(self, x: Positions) -> None:
        self._seasons.check(x)

    def fit(self, series: Series) -> Anomalies:
        x, count = series.x, np.count_nonzero(~np.isnan(series.y) & (series.weights > 0.0))
        if count < _FEWEST_ROWS:
            raise ValueError(
                f"y has {count} usable values; give at least {_FEWEST_ROWS}, to show what is usual"
            )
        cycles = self._seasons.cycles(series)
        rows = max(_LONGEST_EVENT * len(x), min(_ROWS_IN_EVENT, len(x) / 4.0))
        length = max([rows * usual_step(x), *(cycle.length for cycle in cycles)])
        lam = stiff_lam(x, float(series.rows.weight.sum()), length, 2)
        fit = _expect(series, cycles, lam)
        scale = Transform(fit.transform).unchecked
        doubt = _doubt_at_ends(series, scale(np.asarray(fit.trend)), length)
        scaled = series.with_rows(scale(series.y), series.weights) if fit.transform else series
        scores = score_rows(scaled, scale(np.asarray(fit.fitted)), doubt)
        return Anomalies(series, fit, scores, self._strictness)


def _expect(series: Series, cycles: list[Cycle], lam: float) -> Decomposition:
    """The seasons multiply the trend if they are clearly seen to grow with it."""

    def fit(transform: str | None) -> Decomposition:
        return DecomposePlan(lam={"trend": lam}, transform=transform).fit_cycles(series, cycles)[0]

    def misfit(each: Decomposition) -> float:
        return float(np.nanquantile(np.abs(each.residuals), 0.75))

    added = fit(None)
    is_growing = np.max(added.trend) > _GROWTH * np.min(added.trend)
    if not (cycles and is_growing and np.nanmin(series.y) > 0.0):
        return added
    multiplied = fit("log")
    return multiplied if misfit(multiplied) < _CLEARLY * misfit(added) else added


def _doubt_at_ends(series: Series, trend: Floats, length: float) -> Floats:
    """A stiff trend ends in a straight line, and so leaves a curve by part of its bend there."""
    x, positions, doubt = series.x, series.positions, np.zeros(len(trend))
    reach, rising = min(2.0 * length, (x[-1] - x[0]) / 2.0), positions.argsort()
    for end, inwards in ((x[0], reach), (x[-1], -reach)) if reach else ():
        values = np.interp(end + inwards * np.arange(3), positions[rising], trend[rising])
        nearness = np.maximum(1.0 - (positions - end) / inwards, 0.0)
        doubt += 0.5 * abs(np.diff(values, 2)[0]) * nearness
    return doubt
