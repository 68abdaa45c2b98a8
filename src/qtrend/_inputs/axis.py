"""The caller's x, numbers or times, as positions on a line, and the way back."""

import datetime
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from qtrend._arrays import Floats
from qtrend._inputs.columns import LARGEST, as_floats, is_pandas, refuse

_MISSING = "drop the rows whose x is missing, or fill them in"
_TIME_TYPES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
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
        return positions.astype(np.int64) + self.origin if self.origin else positions

    def length(self, name: str, value: Any) -> float:
        try:
            return float(value)
        except (TypeError, ValueError):
            raise ValueError(f"{name} is {value!r}, but x is not a time; give a number") from None


@dataclass(frozen=True)
class TimeAxis:
    """Elapsed time in `unit`s since the first of the distinct `times`."""

    times: Any
    unit: Any

    def positions(self, x: Any) -> Floats:
        import pandas as pd

        dated = isinstance(self.times, pd.DatetimeIndex)
        times = _as_index(x)
        if times.inferred_type in ("string", "empty"):
            times = pd.to_datetime(times, format="ISO8601") if dated else pd.to_timedelta(times)
        if not isinstance(times, type(self.times)):
            kind = "dates" if dated else "durations"
            raise ValueError(f"x holds {times.inferred_type} values, but the fit is over {kind}")
        if dated and times.tz is None:
            times = times.tz_localize(self.times.tz)
        elif dated and self.times.tz is None:
            raise ValueError("x has a time zone but the fit has none; use x.tz_localize(None)")
        refuse("x", times, times.isna(), _MISSING)
        return np.array((times - self.times[0]) / self.unit, dtype=np.float64)

    def labels(self, positions: Floats) -> Any:
        """Look up the observed times at `positions`; arithmetic would be off by a rounding."""
        return self.times[self.positions(self.times).searchsorted(positions)]

    def length(self, name: str, value: Any) -> float:
        """A number counts in `unit`s."""
        is_number = isinstance(value, Real) and not isinstance(value, DURATION_TYPES)
        return float(value if is_number else as_duration(name, value) / self.unit)


Axis = NumberAxis | TimeAxis


def as_duration(name: str, value: Any) -> Any:
    import pandas as pd

    try:
        return pd.Timedelta(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {value!r}; give a duration such as '10min'") from None


def time_index(y: Any) -> Any:
    """The index of `y`, if it can serve as x."""
    kinds = "DatetimeIndex", "TimedeltaIndex", "PeriodIndex"
    return y.index if is_pandas(y, "Series") and is_pandas(y.index, *kinds) else None


def read_axis(x: Any) -> tuple[Axis, Floats]:
    axis: Axis = NumberAxis()
    if _holds_times(x):
        x = _as_index(x)
        refuse("x", x, x.isna(), _MISSING)
        axis = _time_axis(x.unique().sort_values())
    elif (array := np.asarray(x)).dtype.kind in "iu" and array.size and array.max() > 2**53:
        axis = NumberAxis(int(array.min()))
    return axis, axis.positions(x)


def _time_axis(times: Any) -> TimeAxis:
    import pandas as pd

    if len(times) == 1:
        return TimeAxis(times, pd.Timedelta(seconds=1))
    steps = times[1:] - times[:-1]
    # At the times' own resolution, the mean of the two middle steps could be cut short.
    return TimeAxis(times, (steps.as_unit("us") if steps.unit in ("s", "ms") else steps).median())


def _holds_times(x: Any) -> bool:
    if getattr(getattr(x, "dtype", None), "kind", "") in ("M", "m"):
        return True
    array = np.asarray(x)
    if array.dtype.kind != "O":
        return array.dtype.kind in "mM"
    return any(isinstance(v, _TIME_TYPES) or is_pandas(v, "Period") for v in array.ravel()[:100])


def _as_index(x: Any) -> Any:
    import pandas as pd

    if zone := _arrow_zone(x):  # NumPy's view of these times is in UTC.
        return pd.DatetimeIndex(np.asarray(x), tz="UTC").tz_convert(zone)
    index: Any = pd.Index(x)
    if index.dtype == object:
        index = pd.Index(list(index))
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
