"""Every kind of axis in a saved model. Times are text, which keeps them exact in any reader."""

import datetime
import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from qtrend._core.axis import Axis, CalendarAxis, NumberAxis, TimeAxis
from qtrend._core.saving import Fields, Record

_DATE = r"(-?\d{3,6})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)"
_CALENDARS = "standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day", "tai"


def axis_fields(axis: Axis) -> Fields:
    if isinstance(axis, NumberAxis):
        return {"type": "numbers", "origin": axis.origin}
    origin, elapsed = axis.origin, axis.elapsed if isinstance(axis, CalendarAxis) else axis
    steps = {"unit": duration_field(elapsed.unit), "grain": duration_field(elapsed.grain)}
    if isinstance(axis, CalendarAxis):
        start = origin.isoformat(timespec="microseconds")
        calendar = {"calendar": origin.calendar, "has_year_zero": origin.has_year_zero}
        return {"type": "calendar", "origin": start, **calendar, **steps}
    if axis.is_dated:
        return {"type": "dates", "origin": str(origin.asm8), "zone": _zone_field(origin), **steps}
    return {"type": "durations", "origin": duration_field(origin), **steps}


def read_saved_axis(record: Record) -> Axis:
    kind = record.text("type", ("numbers", "dates", "durations", "calendar"))
    if kind == "numbers":
        return NumberAxis(record.integer("origin", -(2**63), 2**64 - 1))
    unit, grain = read_duration(record, "unit"), read_duration(record, "grain")
    for key, step in ("unit", unit), ("grain", grain):
        record.require(key, step.asm8.astype(np.int64) > 0, "above 0")
    if kind == "durations":
        return TimeAxis(read_duration(record, "origin"), unit, grain)
    if kind == "calendar":
        return CalendarAxis(_calendar_origin(record), TimeAxis(_duration("0 us"), unit, grain))
    zone = None
    if record.has("zone"):
        zone = record.parsed("zone", _zone, "an offset, or a zone that this computer knows")
    origin = record.parsed("origin", lambda text: _date(text, zone), "like 2020-01-31T12:00:00")
    return TimeAxis(origin, unit, grain)


def duration_field(duration: Any) -> str:
    return f"{duration.asm8.astype(np.int64)} {duration.unit}"


def read_duration(record: Record, key: str) -> Any:
    return record.parsed(key, _duration, "a whole number of s, ms, us or ns, such as '60 s'")


def _parts(pattern: str, text: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(pattern, text, re.ASCII)):
        raise ValueError(text)
    return match.groups()


def _duration(text: str) -> Any:
    import pandas as pd

    count, unit = _parts(r"(-?\d{1,19}) (s|ms|us|ns)", text)
    if abs(int(count)) >= 2**63:
        raise OverflowError(text)
    return pd.Timedelta(np.int64(count).astype(f"m8[{unit}]"))


def _date(text: str, zone: datetime.tzinfo | None) -> Any:
    import pandas as pd

    _parts(_DATE + r"(\.(\d{3}){1,3})?", text)
    if str(moment := np.datetime64(text)) != text:  # NumPy wraps round in silence.
        raise OverflowError(text)
    date = pd.Timestamp(moment)
    if zone is not None and not 1 < date.year < 9999:  # Zones work on Python's dates.
        raise OverflowError(text)
    # Given a name, pandas picks the class of zone that it gives the caller's own dates.
    return date if zone is None else date.tz_localize("UTC").tz_convert(getattr(zone, "key", zone))


def _zone_field(origin: Any) -> str | None:
    if (zone := origin.tz) is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo, pytz
        return str(name)
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    if match := re.search(r"zoneinfo/(.+)'\)$", repr(zone)):  # dateutil knows only its file.
        return match[1]
    raise ValueError(
        f"the time zone {zone!r} has no name to save; give x one, as in x.tz_convert('Asia/Tokyo')"
    )


def _zone(text: str) -> datetime.tzinfo | None:
    if text == "UTC":
        return datetime.UTC
    if text.startswith(("UTC+", "UTC-")):
        return datetime.time.fromisoformat("00:00" + text.removeprefix("UTC")).tzinfo
    _parts(r"[\w+-]{1,30}(/[\w+-]{1,30}){0,3}", text)
    return ZoneInfo(text)


def _calendar_origin(record: Record) -> Any:
    import cftime

    calendar, has_zero = record.text("calendar", _CALENDARS), record.flag("has_year_zero")

    def parse(text: str) -> Any:
        names = "year", "month", "day", "hour", "minute", "second", "microsecond"
        parts = dict(zip(names, map(int, _parts(_DATE + r"\.(\d{6})", text)), strict=True))
        # This gives the calendar's own subclass, which xarray's indexes need.
        sample: Any = cftime.num2date(0, "days since 2000-1-1", calendar, has_year_zero=has_zero)
        return sample.replace(**parts)

    return record.parsed("origin", parse, f"a date of the {calendar} calendar")
