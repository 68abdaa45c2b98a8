"""Forecasts of a decomposed series: its seasons go on, and the rest is forecast as a trend is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._additive.cycles import Cycle
from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.axis import Axis
from qtrend._core.saving import Fields, Record
from qtrend._core.series import Series
from qtrend._core.transform import Transform
from qtrend._select.forecasting import Forecaster, forecast_table
from qtrend._trend.saved import forecaster_fields, read_forecaster

if TYPE_CHECKING:
    import pandas as pd

_MOST_PHASES = 336
"""A week of half hours."""
_ROWS_PER_SPREAD = 150
"""A spread measured on this many rows is right to 6%."""


@dataclass(frozen=True)
class SeasonalForecaster:
    """Like `Forecaster`, it holds no rows.

    The `effects` that it is given are the sum of all terms but the trend, on the scale of the fit,
    with the rising taus on a last axis.
    """

    ahead: Forecaster
    spreads: list[Floats]
    """For each cycle, the relative size of the noise at even steps in phase."""

    @classmethod
    def of(
        cls, series: Series, cycles: Sequence[Cycle], taus: Floats, effects: Floats, freedom: float
    ) -> "SeasonalForecaster":
        """`series` is on the scale of the fit, and `freedom` counts the parameters of `effects`."""
        rest = series.with_rows(series.y - _at_median(effects, taus), series.weights)
        spreads = _spreads(rest, cycles)
        spread = _spread_at(spreads, cycles, rest.axis, rest.x)
        return cls(Forecaster.of(rest.x, rest.rows, rest.axis, taus, freedom, spread), spreads)

    def forecast(
        self,
        axis: Axis,
        cycles: Sequence[Cycle],
        effects: Callable[[Floats], Floats],
        transform: Transform,
        horizon: Any,
        members: list[int],
        x_name: Any = None,
    ) -> "pd.DataFrame":
        """A table of the future x by the levels of `members`, in the units of y."""
        ahead = self.ahead
        labels, positions = ahead.future(axis, horizon)
        values = ahead.at(positions, _spread_at(self.spreads, cycles, axis, positions))
        values += _at_median(effects(positions), ahead.taus)[:, None]
        y = transform.inverse(values[:, members])
        return forecast_table(labels, y, ahead.taus[members], x_name)

    def fields(self) -> Fields:
        return forecaster_fields(self.ahead) | {"cycles": [{"spread": s} for s in self.spreads]}

    @classmethod
    def read(cls, record: Record, taus: Floats, cycles: int) -> "SeasonalForecaster":
        spreads = []
        for each in record.records("cycles", cycles, cycles):
            spreads.append(spread := each.floats("spread"))
            each.require("spread", len(spread) and (spread > 0.0).all(), "numbers above 0")
        return cls(read_forecaster(record, taus), spreads)


def _at_median(effects: Floats, taus: Floats) -> Floats:
    """Between the levels on either side of 0.5, or at the nearest."""
    middle: Floats = effects @ np.array([np.interp(0.5, taus, each) for each in np.eye(len(taus))])
    return middle


def _spreads(rest: Series, cycles: Sequence[Cycle]) -> list[Floats]:
    from scipy.ndimage import gaussian_filter1d, median_filter

    rows, spreads = rest.rows, []
    sizes = np.abs(rows.y - median_filter(rows.y, min(len(rows.y), 49)))
    # A few holidays must not set the spread of their phase.
    sizes = np.minimum(sizes, np.quantile(sizes, 0.98))
    for cycle in cycles:
        count = min(len(np.unique(cycle.phases(rest.axis, rest.x))), _MOST_PHASES)
        bins = _bins(cycle, count, rest.axis, rest.x)[rows.site]
        # A normal kernel averages over 2√π of its deviations.
        blur = count * _ROWS_PER_SPREAD / len(bins) / 3.5
        total, number = (
            gaussian_filter1d(sum_by(bins, each, count), blur, mode="wrap")
            for each in (sizes / (sizes.mean() or 1.0), np.ones(len(bins)))
        )
        spreads.append(((total + 0.1) / (number + 0.1)).clip(0.05).round(3))
        sizes = sizes / spreads[-1][bins]
    return spreads


def _spread_at(spreads: list[Floats], cycles: Sequence[Cycle], axis: Axis, x: Floats) -> Floats:
    product = np.ones(len(x))
    for spread, cycle in zip(spreads, cycles, strict=True):
        product *= spread[_bins(cycle, len(spread), axis, x)]
    return product


def _bins(cycle: Cycle, count: int, axis: Axis, x: Floats) -> Ints:
    # Phases often lie on the edges of the bins, where rounding would pick the side.
    return (cycle.phases(axis, x) * (count / cycle.length) + 1e-3).astype(np.int64) % count
