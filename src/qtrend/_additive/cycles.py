"""Periods as the caller names them, and the phase of each row within one."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.axis import DURATION_TYPES, Axis, CalendarAxis, NumberAxis, TimeAxis, as_duration
from qtrend._core.options import read_extent

Clock = Literal["x", "wall", "months", "year"]

DAY, YEAR = 86_400.0, 365.2425 * 86_400.0
"""In seconds."""
MOST_PERIODS = 8
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_UNITS = "D", "h", "min", "s", "ms", "us", "ns"
_MONDAY = np.datetime64("1970-01-05", "us")


@dataclass(frozen=True)
class Cycle:
    """One period. Its `length` and phases are in the units of the positions, whatever the clock."""

    name: Any
    length: float
    clock: Clock = "x"

    def period(self, axis: Axis) -> Any:
        """The length, as a duration if x holds times."""
        return self.length if axis.unit is None else durations(axis, np.array([self.length]))[0]

    def readings(self, axis: Axis, positions: Floats) -> Floats:
        """The positions by this cycle's clock, on which every turn has the same length."""
        if self.clock == "x":
            return positions
        if self.clock == "wall":
            return np.asarray((_wall_times(axis, positions) - _MONDAY) / np.timedelta64(axis.unit))
        months, days = _months_and_days(axis, positions)
        if self.clock == "months":
            return months * (YEAR / 12.0 / _seconds(axis))
        if getattr(axis.origin, "calendar", None) == "360_day":
            return (months + days / 30.0) * (self.length / 12.0)
        # 29 February counts as the 28th, so that a date has one phase in every year.
        years, month = np.divmod(months.astype(np.int64), 12)
        days = np.where((month == 1) & (days >= 28.0), 27.0 + days % 1.0, days)
        turns: Floats = years + (_MONTH_STARTS[month] + days) / 365.0
        return turns * self.length

    def phases(self, axis: Axis, positions: Floats) -> Floats:
        """From 0 up to `length`. Days begin at midnight, weeks on Monday, years in January."""
        # Rounded, since phases that differ only by rounding error must be one.
        digits = 6 - math.floor(math.log10(self.length))
        phases = (self.readings(axis, positions) % self.length).round(digits)
        return np.where(phases > self.length - 10.0**-digits, 0.0, phases)


def read_periods(period: Any) -> list[Any] | None:
    """The periods, checked as far as they can be without x; None for "auto"."""
    if isinstance(period, str) and period == "auto":
        return None
    periods = [] if period is None else list(period) if np.ndim(period) else [period]
    if len(periods) > MOST_PERIODS:
        raise ValueError(f"period has {len(periods):,} values; give at most {MOST_PERIODS}")
    for each in periods:
        if not _is_year(each):
            read_extent("period", each)
    return list(map(name_of, periods))


def name_of(period: Any) -> Any:
    """Text or a number, which a saved model can hold: a duration is spelled like "36h"."""
    if isinstance(period, str):
        return period
    if not isinstance(period, DURATION_TYPES):
        return period.item() if isinstance(period, np.generic) else period
    duration = as_duration("period", period)
    unit = next(unit for unit in _UNITS if not duration % as_duration("period", f"1{unit}"))
    return f"{duration // as_duration('period', f'1{unit}')}{unit}"


def read_cycles(periods: list[Any], axis: Axis, x: Floats) -> list[Cycle]:
    """`x` is the distinct positions, rising."""
    cycles = [cycle_of(each, axis, x) for each in periods]
    covered = (x[-1] - x[0]) * len(x) / max(len(x) - 1, 1)
    for k, cycle in enumerate(cycles):
        if cycle.length > 1.01 * covered:
            raise ValueError(
                f"period is {cycle.name!r}, but x covers only {covered / cycle.length:.2g} of it; "
                "give a shorter period or a longer series"
            )
        if np.ptp(cycle.phases(axis, x)) == 0.0:
            raise ValueError(
                f"period is {cycle.name!r}, which puts every row at one phase; give the length of "
                "a whole cycle, at least 2 steps of x"
            )
        if any(math.isclose(cycle.length, other.length) for other in cycles[:k]):
            raise ValueError(f"period has {cycle.name!r} twice; give each period once")
    return cycles


def cycle_of(period: Any, axis: Axis, x: Floats) -> Cycle:
    if not has_dates(axis):
        if _is_year(period):
            raise ValueError(
                "period is 'year', but x holds no dates; give dates, or the length of a year in "
                "the units of x, such as 12 for monthly rows"
            )
        return Cycle(period, axis.length("period", period))
    step = _seconds(axis)
    seconds = YEAR if _is_year(period) else axis.length("period", period) * step
    is_count = isinstance(period, int | float)
    if per_row := _months_per_row(axis, x):
        months = period * per_row if is_count else 12.0 * seconds / YEAR
        months = round(months) if abs(months - round(months)) < 0.02 * months else months
        return Cycle(period, months * YEAR / 12.0 / step, "months")
    if _is_year(period):
        return Cycle(period, seconds / step, "year")
    if is_count and step == DAY and period in (5, 6) and _weekdays(axis, x) == period:
        raise ValueError(
            f"period is {period!r}, which means {period:g} days, but x has {period:g} days of each "
            "week; give '7D'"
        )
    ratio = max(seconds / DAY, DAY / seconds)
    is_civil = isinstance(axis, TimeAxis) and seconds >= 3600.0 and abs(ratio - round(ratio)) < 1e-9
    return Cycle(period, seconds / step, "wall" if is_civil else "x")


def has_dates(axis: Axis) -> bool:
    return isinstance(axis, CalendarAxis) or (isinstance(axis, TimeAxis) and axis.is_dated)


def _is_year(period: Any) -> bool:
    return isinstance(period, str) and period == "year"


def _seconds(axis: Axis) -> float:
    assert not isinstance(axis, NumberAxis)
    return float(axis.unit / np.timedelta64(1, "s"))


def durations(axis: Axis, lengths: Floats) -> Any:
    import pandas as pd

    return pd.TimedeltaIndex(_elapsed(axis, lengths))


def _elapsed(axis: Axis, positions: Floats) -> Any:
    # After a century, a position is no longer exact to the microsecond.
    step = _seconds(axis)
    tick, per_second = ("ms", 1e3) if step >= 60.0 else ("us", 1e6) if step >= 0.01 else ("ns", 1e9)
    return np.rint(positions * (step * per_second)).astype(f"m8[{tick}]")


def _wall_times(axis: Axis, positions: Floats) -> Any:
    """What a clock on the wall in the zone of x shows."""
    import pandas as pd

    assert isinstance(axis, TimeAxis)
    times = axis.origin.as_unit("us").asm8 + _elapsed(axis, positions)
    if axis.origin.tz is None:
        return times
    return pd.DatetimeIndex(times, tz="UTC").tz_convert(axis.origin.tz).tz_localize(None).to_numpy()


def _months_and_days(axis: Axis, positions: Floats) -> tuple[Floats, Floats]:
    """Whole months since some January, and the days since the month began."""
    if isinstance(axis, CalendarAxis):
        dates = axis.origin + _elapsed(axis, positions).astype("m8[us]").astype(object)
        parts = [(d.year, d.month, d.day, 3600 * d.hour + 60 * d.minute + d.second) for d in dates]
        year, month, day, second = np.array(parts, np.float64).reshape(-1, 4).T
        return 12.0 * year + month - 1.0, day - 1.0 + second / DAY
    times = _wall_times(axis, positions)
    months = times.astype("M8[M]")
    return months.astype(np.float64), (times - months) / np.timedelta64(1, "D")


def _months_per_row(axis: Axis, x: Floats) -> int:
    """1 for monthly rows and 3 for quarterly; 0 if the rows do not keep to the calendar."""
    if _seconds(axis) < 29.0 * DAY:
        return 0
    months, days = _months_and_days(axis, x)
    # The last working day of a month falls between the 26th and the 31st.
    return round(float(np.median(np.diff(months)))) if np.ptp(days) <= 6.0 else 0


def _weekdays(axis: Axis, x: Floats) -> int:
    """How many days of the week have rows."""
    if not isinstance(axis, TimeAxis):
        return 7
    return len(np.unique(_wall_times(axis, x).astype("M8[D]").astype(np.int64) % 7))
