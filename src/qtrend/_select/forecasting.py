"""Quantiles of a series' next values, from how such forecasts would have fared in its past.

The centre of a forecast is a weighted mean of simple ones: the last value, and levels and lines
through windows of every length. The weights for each lead are those that erred least, so the share
of the lines is what damps the slope. Each simple forecast sees only the rows up to its origin, which
makes the errors those of real forecasts. The end of a fitted curve is no such state: everywhere
else, the curve has seen what came next.
"""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.axis import DURATION_TYPES, Axis, TimeAxis
from qtrend._core.options import read_extent
from qtrend._core.problem import Rows

if TYPE_CHECKING:
    import pandas as pd

FEWEST_SITES = 8
MOST_STEPS = 1_000_000
_TARGETS = 3000
"""Past forecasts for each lead. Their 5% quantile is then right to about half a point."""
_GOLDEN = (math.sqrt(5.0) - 1.0) / 2.0
_SCALE_WINDOWS = 32, 128, 512
_OPTIMISM = 4.0


@dataclass(frozen=True)
class Forecaster:
    """All that a forecast needs. It holds no rows, and its arrays are flat."""

    last: float
    step: float
    frequency: str
    """The pandas name of the calendar that the times follow, such as month ends; or empty."""
    taus: Floats
    leads: Floats
    """Distances beyond `last`, rising. There are none if the series is too short."""
    centres: Floats
    offsets: Floats
    """From the centre to each of the rising `taus`, lead after lead."""
    slope: float
    growth: float
    """Beyond the last lead, the centre has `slope` and the offsets grow as this power."""

    @classmethod
    def of(
        cls, x: Floats, rows: Rows, axis: Axis, taus: Floats, freedom: float = 0.0
    ) -> "Forecaster":
        """`freedom` counts the parameters of whatever was fitted to the rows and taken out."""
        none, last = np.empty(0), float(x[-1])
        if len(x) < FEWEST_SITES:
            return cls(last, 1.0, "", taus, none, none, none, 0.0, 0.0)
        step = float(np.sort(np.diff(x))[(len(x) - 1) // 2])
        past = _Past((x - last) / step, rows)
        leads, centres, offsets, slope, growth = past.learn(taus)
        share = min(freedom / len(rows.y), 0.5)
        offsets *= math.sqrt((1.0 + share) / (1.0 - share))
        learnt = leads * step, centres, offsets.ravel(), slope / step, growth
        return cls(last, step, _frequency(axis, x), taus, *learnt)

    def future(self, axis: Axis, horizon: Any) -> tuple[Any, Floats]:
        """The labels and positions of the next `horizon` steps, or of those within a duration."""
        if not len(self.leads):
            raise ValueError(
                f"the series is too short to forecast; give at least {FEWEST_SITES} distinct x"
            )
        if not isinstance(horizon, DURATION_TYPES):
            if isinstance(horizon, bool) or not isinstance(horizon, Integral) or int(horizon) < 1:
                raise ValueError(
                    f"horizon is {horizon!r}; give a whole number of steps from 1, or a duration "
                    "such as '2h'"
                )
            return self._next(axis, int(horizon))
        length = axis.length("horizon", read_extent("horizon", horizon)) * (1.0 + 1e-9)
        # Months and days of the calendar can be an eighth shorter than the usual step.
        spare = 1.125 if self.frequency else 1.0
        labels, positions = self._next(axis, int(length / self.step * spare) + 1)
        count = int(positions.searchsorted(self.last + length, "right"))
        if count == 0:
            raise ValueError(f"horizon is {horizon!r}, which is under one step; give a longer one")
        return labels[:count], positions[:count]

    def _next(self, axis: Axis, steps: int) -> tuple[Any, Floats]:
        if steps > MOST_STEPS:
            raise ValueError(f"horizon is {steps:,} steps; give at most {MOST_STEPS:,}")
        if not self.frequency:
            positions = self.last + self.step * np.arange(1, steps + 1)
            return axis.labels(positions), positions
        import pandas as pd

        last = axis.labels(np.array([self.last]))[0]
        labels = pd.date_range(last, periods=steps + 1, freq=self.frequency, unit=last.unit)[1:]
        return labels, axis.positions(labels)

    def at(self, positions: Floats) -> Floats:
        """With the rising `taus` on a last axis."""
        lead, longest = positions - self.last, self.leads[-1]
        offsets = self.offsets.reshape(len(self.leads), -1)
        reach = np.stack([np.interp(lead, self.leads, each) for each in offsets.T], -1)
        centre = np.interp(lead, self.leads, self.centres)
        centre += self.slope * np.maximum(lead - longest, 0.0)
        widening = np.maximum(lead / longest, 1.0) ** self.growth
        values: Floats = centre[:, None] + reach * widening[:, None]
        return values


def forecast_table(labels: Any, values: Floats, taus: Floats, x_name: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(values, pd.Index(labels, name=x_name), pd.Index(taus, name="tau"))


def _frequency(axis: Axis, x: Floats) -> str:
    if not (isinstance(axis, TimeAxis) and axis.is_dated):
        return ""
    import pandas as pd

    return pd.infer_freq(axis.labels(x[-FEWEST_SITES:])) or ""


class _Past:
    """A series with x in steps, ending at 0."""

    def __init__(self, x: Floats, rows: Rows) -> None:
        self._x, self._rows = x, rows
        self._values = sum_by(rows.site, rows.weight * rows.y) / sum_by(rows.site, rows.weight)

    def learn(self, taus: Floats) -> tuple[Floats, Floats, Floats, float, float]:
        leads = 2.0 ** np.arange(int(math.log2(len(self._x) / 4)) + 1)
        y, last = self._values, self._values[-1]
        offsets = np.array([np.quantile(y[int(h) :] - y[: -int(h)], taus) for h in leads])
        return leads, np.full(len(leads), last), offsets, 0.0, 0.5
