"""The caller's x, numbers or times, as positions on a line, and the way back."""

import datetime
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.columns import LARGEST, as_floats, is_pandas, refuse

_MISSING = "drop the rows whose x is missing, or fill them in"
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
DURATION_TYPES = (str, datetime.timedelta, np.timedelta64)


@dataclass(frozen=True)
class NumberAxis:
    origin: int = 0
    """Taken from integers too large for a float to tell apart, such as nanosecond counts."""
    unit: None = None

    def positions(self, x: Any) -> Floats:
        if self.origin and np.asarray(x).dtype.kind in "iu":
            return np.array(np.asarray(x).astype(object) - self.origin, dtype=np.float64)
        positions = as_floats("x", x)
        refuse("x", positions, np.isnan(positions), _MISSING)
        refuse("x", positions, np.abs(positions) > LARGEST, f"keep x within ±{LARGEST:g}")
        return positions - self.origin if self.origin else positions

    def labels(self, positions: Floats) -> Any:
        if not self.origin:
            return positions
        return positions.astype(np.int64).astype(np.array(self.origin).dtype) + self.origin

    def length(self, name: str, value: Any) -> float:
        try:
            return float(value)
        except (TypeError, ValueError):
            raise ValueError(
                f"{name} is {value!r}, but x is not a time; give a number, or turn seconds since "
                "1970 into times with pandas.to_datetime(x, unit='s')"
            ) from None


@dataclass(frozen=True)
class TimeAxis:
    """Elapsed time in `unit`s since `origin`, a pandas Timestamp or Timedelta."""

    origin: Any
    unit: Any
    grain: Any
    """Every observed time is a whole number of these from the origin."""

    @property
    def is_dated(self) -> bool:
        return hasattr(self.origin, "tz")

    def positions(self, x: Any) -> Floats:
        import pandas as pd

        dated, times = self.is_dated, _as_index(x)
        expected: Any = pd.DatetimeIndex if dated else pd.TimedeltaIndex
        if times.inferred_type in ("string", "empty"):
            times = pd.to_datetime(times, format="ISO8601") if dated else pd.to_timedelta(times)
        if not isinstance(times, expected):
            kind = "dates" if dated else "durations"
            raise ValueError(f"x holds {times.inferred_type} values, but the fit is over {kind}")
        if dated and times.tz is None:
            times = times.tz_localize(self.origin.tz)
        elif dated and self.origin.tz is None:
            raise ValueError("x has a time zone but the fit has none; use x.tz_localize(None)")
        refuse("x", times, times.isna(), _MISSING)
        elapsed = _minus(times, self.origin)
        return np.array(elapsed.asi8 / (_nanoseconds(self.unit) / _NANOSECONDS[elapsed.unit]))

    def labels(self, positions: Floats) -> Any:
        """The times at `positions`, to the nearest grain, and so exactly those observed."""
        import pandas as pd

        grains = np.rint(positions * (_nanoseconds(self.unit) / _nanoseconds(self.grain)))
        ticks = grains.astype(np.int64) * self.grain.asm8
        origin = self.origin.as_unit(self.grain.unit)
        times = pd.Index(origin.asm8 + ticks)
        return times.tz_localize("UTC").tz_convert(origin.tz) if getattr(origin, "tz", 0) else times

    def length(self, name: str, value: Any) -> float:
        """A number counts in `unit`s."""
        is_number = isinstance(value, Real) and not isinstance(value, DURATION_TYPES)
        return float(value if is_number else as_duration(name, value) / self.unit)


@dataclass(frozen=True)
class CalendarAxis:
    """cftime's dates, as the time `elapsed` since `origin` in their own calendar."""

    origin: Any
    elapsed: TimeAxis

    @property
    def unit(self) -> Any:
        return self.elapsed.unit

    def positions(self, x: Any) -> Floats:
        return self.elapsed.positions(_since(x, self.origin))

    def labels(self, positions: Floats) -> Any:
        return self.origin + self.elapsed.labels(positions).to_numpy("m8[us]").astype(object)

    def length(self, name: str, value: Any) -> float:
        return self.elapsed.length(name, value)


Axis = NumberAxis | TimeAxis | CalendarAxis


def _minus(later: Any, earlier: Any) -> Any:
    try:
        return later - earlier
    except (OverflowError, ValueError):  # Nanoseconds reach only 292 years.
        return later.as_unit("us") - earlier.as_unit("us")


def _nanoseconds(duration: Any) -> int:
    return int(duration.asm8.astype(np.int64)) * _NANOSECONDS[duration.unit]


def _since(dates: Any, origin: Any) -> Any:
    try:
        return np.array([each - origin for each in np.asarray(dates)], "m8[us]")
    except (TypeError, ValueError):
        raise ValueError(f"x must hold cftime dates of the {origin.calendar} calendar") from None


def as_duration(name: str, value: Any) -> Any:
    import pandas as pd

    try:
        return pd.Timedelta(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {value!r}; give a duration such as '10min'") from None


def index_as_x(y: Any) -> Any:
    """The index of a Series, if it holds times or floats, or has a name and holds numbers."""
    if not is_pandas(y, "Series") or is_pandas(y.index, "MultiIndex"):
        return None
    index = y.index
    kind = getattr(index.dtype, "categories", index).inferred_type
    is_numbers = kind in ("floating", "mixed-integer-float", "decimal")
    is_numbers = is_numbers or (kind == "integer" and index.name is not None)
    return index if is_numbers or _holds_times(index[:100]) else None


def read_axis(x: Any) -> tuple[Axis, Floats]:
    axis: Axis = NumberAxis()
    if not _holds_times(x):
        if (array := np.asarray(x)).dtype.kind in "iu" and array.size and array.max() > 2**53:
            axis = NumberAxis(int(array.min()))
        return axis, axis.positions(x)
    x = _as_index(x)
    if len(x) and hasattr(x[0], "calendar"):
        elapsed = _as_index(_since(x, x[0]))
        origin = x[elapsed.argmin()]
        axis = CalendarAxis(origin, _time_axis((elapsed - elapsed.min()).unique().sort_values()))
    else:
        refuse("x", x, x.isna(), _MISSING)
        axis = _time_axis(x.unique().sort_values())
    return axis, axis.positions(x)


def _time_axis(times: Any) -> TimeAxis:
    import pandas as pd

    if len(times) == 1:
        return TimeAxis(
            times[0], pd.Timedelta(seconds=1), pd.Timedelta(np.timedelta64(1, times.unit))
        )
    steps = _minus(times[1:], times[:-1])
    grain = pd.Timedelta(np.gcd.reduce(steps.asi8).astype(f"m8[{steps.unit}]"))
    # At the times' own resolution, the mean of the two middle steps could be cut short.
    unit = (steps.as_unit("us") if steps.unit in ("s", "ms") else steps).median()
    return TimeAxis(times[0], unit, grain)


def _holds_times(x: Any) -> bool:
    if getattr(getattr(x, "dtype", None), "kind", "") in ("M", "m"):
        return True
    array = np.asarray(x)
    if array.dtype.kind != "O":
        return array.dtype.kind in "mM"
    return any(
        isinstance(each, _TIME_TYPES) or is_pandas(each, "Period") or hasattr(each, "calendar")
        for each in array.ravel()[:100]
    )


def _as_index(x: Any) -> Any:
    import pandas as pd

    if zone := _arrow_zone(x):  # NumPy's view of these times is in UTC.
        return pd.DatetimeIndex(np.asarray(x), tz="UTC").tz_convert(zone)
    index: Any = pd.Index(x)
    if isinstance(index, pd.CategoricalIndex):
        index = index.astype(index.categories.dtype)
    if index.dtype == object or isinstance(index.dtype, pd.ArrowDtype):
        index = pd.Index(list(index))
    if index.inferred_type == "time":
        return pd.to_timedelta(index.map(str, na_action="ignore"))
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if index.dtype.kind == "m":
        return pd.TimedeltaIndex(index)
    if index.dtype.kind == "M" or index.inferred_type in ("date", "datetime"):
        # Python datetimes with several offsets have no one zone but UTC.
        zones = {getattr(each, "tzinfo", None) for each in index} if index.dtype == object else {}
        if len(zones) > 1 and None in zones:
            raise ValueError("x mixes times with and without a zone; give them all one")
        return pd.DatetimeIndex(pd.to_datetime(index, utc=len(zones) > 1))
    return index


def _arrow_zone(x: Any) -> str | None:
    """The time zone of a polars Series or an Arrow array."""
    kind = getattr(x, "dtype", getattr(x, "type", None))
    kind = getattr(kind, "value_type", kind)  # Dictionary-encoded.
    zone = getattr(kind, "time_zone", None) or getattr(kind, "tz", None)
    return zone if isinstance(zone, str) else None
