"""Quantiles of a series' next values, as `backtest` learns them, and the x that they belong to."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.axis import DURATION_TYPES, Axis, TimeAxis
from qtrend._core.options import read_extent
from qtrend._core.problem import Rows
from qtrend._select.backtest import Backtest, Outlook

if TYPE_CHECKING:
    import pandas as pd

FEWEST_SITES = 8
MOST_STEPS = 1_000_000
_OPTIMISM = 12.0
"""Errors at a lead of a share s of the series overlap, and have chosen their own weights. On random
walks they understate the variance that the lead adds by a factor of about 1 + this · s."""
_CHOSEN = 10.0
"""Choosing the weights and the quantiles hides about this many rows' worth of error."""
_TURN = 1.5
"""The deviation of a new slope, in those at which the level has crossed its range. Bands then hold
about 85% of economic series two lengths ahead. More gains little, and raises the check loss."""
_UNTESTED = 2.0 ** (np.arange(1, 25) / 3.0)
"""The further leads that are tabulated, as multiples of the longest that was tested."""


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
    powers: Floats
    """For each lead, the power of a seasonal spread that the offsets are in proportion to."""
    slope: float
    growth: float
    """Beyond the last lead, the centre has `slope` and the offsets grow as this power."""

    @classmethod
    def of(
        cls,
        x: Floats,
        rows: Rows,
        axis: Axis,
        taus: Floats,
        freedom: float = 0.0,
        spread: Floats | None = None,
    ) -> "Forecaster":
        """`freedom` counts the parameters of a season that was fitted and taken out of the rows,
        and `spread` is the relative size of the noise that the season gives each site."""
        none, last = np.empty(0), float(x[-1])
        if len(x) < FEWEST_SITES:
            return cls(last, 1.0, "", taus, none, none, none, none, 0.0, 0.0)
        step = float(np.sort(np.diff(x))[(len(x) - 2) // 2])
        past = Backtest((x - last) / step, rows, spread)
        outlooks = past.outlooks(np.append(taus, 1.0 - taus))
        leads = np.append(past.leads, past.leads[-1] * _UNTESTED)
        offsets = _offsets(past, outlooks, leads, taus, min(freedom / len(rows.y), 0.5))
        centres, slope = np.array([each.centre for each in outlooks]), outlooks[-1].slope
        (before, after), rung = np.abs(offsets[-2:]).max(axis=1), leads[-1] / leads[-2]
        return cls(
            last=last,
            step=step,
            frequency=_frequency(axis, x, step),
            taus=taus,
            leads=leads * step,
            centres=np.append(centres, centres[-1] + slope * past.leads[-1] * (_UNTESTED - 1.0)),
            offsets=offsets.ravel(),
            powers=np.interp(leads, past.leads, [each.power for each in outlooks]),
            slope=slope / step,
            growth=math.log(after / before, rung) if before else 0.0,
        )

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
        # Months and days of the calendar are at most an eighth shorter than the usual step.
        spare = 1.125 if self.frequency else 1.0
        labels, positions = self._next(axis, int(length / self.step * spare) + 1)
        count = int(positions.searchsorted(self.last + length, "right"))
        if count == 0:
            raise ValueError(f"horizon is {horizon!r}, which is under one step; give a longer one")
        return labels[:count], positions[:count]

    def _next(self, axis: Axis, steps: int) -> tuple[Any, Floats]:
        if steps > MOST_STEPS:
            raise ValueError(f"horizon is {steps:,} steps; give at most {MOST_STEPS:,}")
        if self.frequency:
            labels = _dates_after(axis.labels(np.array([self.last]))[0], steps, self.frequency)
            return labels, axis.positions(labels)
        positions = self.last + self.step * np.arange(1, steps + 1)
        labels = axis.labels(positions)
        if abs(axis.positions(labels[-1:])[0] - positions[-1]) > self.step:
            raise ValueError(f"horizon is {steps:,} steps, which is past the times that x can hold")
        return labels, positions

    def at(self, positions: Floats, spread: Floats | float = 1.0) -> Floats:
        """With the rising `taus` on a last axis."""
        lead, longest = positions - self.last, self.leads[-1]
        offsets = self.offsets.reshape(len(self.leads), -1)
        reach = np.stack([np.interp(lead, self.leads, each) for each in offsets.T], -1)
        centre = np.interp(lead, self.leads, self.centres)
        centre += self.slope * np.maximum(lead - longest, 0.0)
        widening = np.maximum(lead / longest, 1.0) ** self.growth
        widening *= spread ** np.interp(lead, self.leads, self.powers)
        values: Floats = centre[:, None] + reach * widening[:, None]
        return values


def forecast_table(labels: Any, values: Floats, taus: Floats, x_name: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(values, pd.Index(labels, name=x_name), pd.Index(taus, name="tau"))


def _frequency(axis: Axis, x: Floats, step: float) -> str:
    """Only steps of a day or more follow the calendar. Weekends lengthen them by up to half."""
    if not (isinstance(axis, TimeAxis) and axis.is_dated and step >= axis.length("day", "23h")):
        return ""
    import pandas as pd

    lately = x[-FEWEST_SITES:]
    if not 0.9 <= np.diff(lately).mean() / step <= 1.6:
        return ""
    return pd.DatetimeIndex(axis.labels(lately).tz_localize(None), freq="infer").freqstr or ""


def _dates_after(last: Any, steps: int, frequency: str) -> Any:
    """By the wall clock."""
    import pandas as pd

    wall = pd.date_range(last.tz_localize(None), periods=steps + 1, freq=frequency, unit=last.unit)
    return wall[1:].tz_localize(last.tz, np.ones(steps, np.bool_), "shift_forward")


def _offsets(
    past: Backtest, outlooks: list[Outlook], leads: Floats, taus: Floats, share: float
) -> Floats:
    """For each of `leads`. The `outlooks` are for `taus` and then for their mirror images.

    A season has `share` parameters for each row. It has followed some of the noise in the past, and
    adds its own error to the next.
    """
    from scipy.special import ndtri

    usual = np.array([each.usual_error for each in outlooks])
    added = 1.0 - np.divide(usual[0], usual, np.ones(len(usual)), where=usual > usual[0]) ** 2
    variance = (1.0 + share) / (1.0 - share) + _OPTIMISM * added * past.leads / past.count
    variance *= 1.0 + _CHOSEN / past.row_count
    own, mirrored = np.hsplit(np.array([each.offsets for each in outlooks]), 2)
    # Long leads have too few independent errors to tell which side is the longer.
    doubt = (past.leads / (past.leads + past.count / 4.0))[:, None]
    widths = np.abs(own - mirrored) * np.sqrt(variance)[:, None]
    tested = (own - doubt * (own + mirrored) / 2.0) * np.sqrt(variance)[:, None]
    tested *= _widening(widths, past.leads)
    offsets = np.vstack([tested, np.outer(_UNTESTED ** _growth(past.leads, usual), tested[-1])])
    # No past shows its own trend ending. One that has lasted a time t ends within s · t with a
    # chance of s / (1 + s), unless the series has never erred at all.
    s = np.maximum(leads - past.leads[-1] / 2.0, 0.0) / past.span  # Shorter leads are well tested.
    travel = past.travel * (usual.max() > 1e-9 * past.travel)
    turns = np.outer(_TURN * travel * s * np.sqrt(s / (1.0 + s)), ndtri(taus))
    return np.sort(np.copysign(np.hypot(offsets, turns), offsets + turns))


def _widening(widths: Floats, leads: Floats) -> Floats:
    """The factors with which no band narrows with the lead. Short leads have the most errors.

    One side alone may: the day after a hot one can fall further than a day picked at random.
    """
    from scipy.optimize import isotonic_regression

    rising = np.column_stack([isotonic_regression(w, weights=1.0 / leads).x for w in widths.T])
    factors: Floats = np.divide(rising, widths, np.ones(widths.shape), where=widths > 0.0)
    return factors


def _growth(leads: Floats, errors: Floats) -> float:
    """The power of the lead that errors have grown by, doubled, and at most a random walk's."""
    if len(leads) == 1 or errors.min() <= 0.0:
        return 0.5
    powers = np.log(errors[-1] / errors[:-1]) / np.log(leads[-1] / leads[:-1])
    lately = powers[max(len(leads) - 7, 0)]  # Over the last eightfold in lead.
    doubt = 2.0 / leads[-1]  # A short past cannot rule out a walk.
    return float(min(max(lately, 2.0 * powers[0], 0.1) + doubt, 0.5))
