"""The columns of x as numbers, dates or durations. Day and month are never guessed."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from qtrend.cli.tables.cells import is_missing, is_number, split_unit
from qtrend.cli.tables.numbers import complete_numbers
from qtrend.cli.tables.table import Column, Table

_ISO, _ELAPSED, _QUARTERS = "ISO8601", "elapsed time", "quarters"
_EPOCHS = {"%s": "s", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_PLAUSIBLE = 6.3e8, 4.1e9
"""Seconds since 1970, from 1990 to 2100."""
_IN_DIGITS = {
    r"(18|19|20|21)\d{6}": "%Y%m%d",
    r"(19|20)\d{4}": "%Y%m",
    r"[01]\d\.(19|20)\d\d": "%m.%Y",
}
_UNGUESSED = ["%d-%b-%y", "%b-%y", "%b %Y", "%B %Y", "%m/%Y", "%YM%m", _QUARTERS]
_NUMERIC_DATE = re.compile(r"(\d{4}|\d\d?)([./-])\d\d?\2(\d{4}|\d\d?)(?!\d)")
_CLOCKS = [
    "",
    *(f" %H{mark}%M{rest}" for mark in ":." for rest in ("", f"{mark}%S", f"{mark}%S.%f")),
    " %H:%M:%S,%f",
    " %I:%M %p",
    " %I:%M:%S %p",
]


def positions(table: Table, columns: Sequence[Column], wants_times: bool) -> Any:
    """Numbers, or a pandas index of times. Several columns, such as date and time, are joined."""
    column = columns[0] if len(columns) == 1 else _joined(columns)
    if column.is_arrow and re.match("timestamp|date|duration", str(column.values.type)):
        return _stored_times(column)
    first = str(column.values[0]) if column.is_arrow else column.cells[0]
    if table.settings.date_format in _EPOCHS:
        return _since_1970(table, column, _EPOCHS[table.settings.date_format])
    if len(columns) > 1 and not table.settings.date_format and re.fullmatch(r"\d+ \d+", first):
        raise column.complaint(
            0, "could be a month or a week; give --date-format '%Y %m', or '%G %V' for ISO weeks"
        )
    if table.settings.date_format or len(columns) > 1:
        return _times(table, column)
    if not (is_number(split_unit(first)[0]) or is_missing(first, table.settings.na)):
        return _times(table, column)
    values = complete_numbers(table, column)
    if (dates := _dates_in_digits(column, first.strip())) is not None:
        table.notes.append(f"{column.name!r} as dates")
        return dates
    for power, unit in enumerate(("s", "ms", "us", "ns") * wants_times):
        if _PLAUSIBLE[0] < values.min() / 1e3**power <= values.max() / 1e3**power < _PLAUSIBLE[1]:
            return _since_1970(table, column, unit)
    if re.search("date|time", column.name, re.IGNORECASE):  # Such as a spreadsheet's serials.
        table.notes.append(f"{column.name!r} as plain numbers")
    if values.max() > 2**53:  # Floats would merge counts of nanoseconds.
        with suppress(ValueError, OverflowError):
            return np.array(list(map(int, column.cells)), dtype=np.int64)
    return values


def _since_1970(table: Table, column: Column, unit: Any) -> Any:
    import pandas as pd

    table.notes.append(f"{column.name!r} as {unit} since 1970, in UTC")
    return pd.to_datetime(complete_numbers(table, column), unit=unit, utc=True).round("us")


def _dates_in_digits(column: Column, first: str) -> Any:
    for pattern, layout in _IN_DIGITS.items():
        if re.fullmatch(pattern, first) and not (dates := _parse(column, layout)).hasnans:
            start, end = dates.min().year, dates.max().year
            # 202401 and 202402 may as well be weeks, and 10.2024 and 10.2025 numbers.
            doubts = {"%Y%m": start == end, "%m.%Y": dates.month.nunique() == 1}
            if start >= 1800 and end < 2200 and not doubts.get(layout):
                return dates
    return None


def _joined(columns: Sequence[Column]) -> Column:
    # A date that was stored as a timestamp ends in midnight.
    days = (cell.strip().removesuffix(" 00:00:00") for cell in columns[0].cells)
    rest = [list(map(str.strip, column.cells)) for column in columns[1:]]
    for column, cells in zip(columns[1:], rest, strict=True):
        if "" in cells:
            raise column.absence(cells.index(""))
    name = " ".join(column.name.strip() for column in columns)
    text = list(map(" ".join, zip(days, *rest, strict=True)))
    return Column(name, text=text, lines=columns[0].lines)


def _stored_times(column: Column) -> Any:
    import pandas as pd

    times = pd.Index(column.values.to_pandas(date_as_object=False)).rename(None)
    if times.hasnans:
        raise column.absence(int(times.isna().argmax()))
    return times


def _times(table: Table, column: Column) -> Any:
    given = table.settings.date_format
    layouts = [given] if given else _layouts(column)
    readings = {layout: _parse(column, layout) for layout in layouts}
    whole = {layout: times for layout, times in readings.items() if not times.hasnans}
    if not whole:
        row = max((int(times.isna().argmax()) for times in readings.values()), default=0)
        if is_missing(column.cells[row], table.settings.na):
            raise column.absence(row)
        remedy = "correct it, or give the layout, as in --date-format '%d/%m/%Y %H:%M'"
        raise column.complaint(row, f"is not a number or a date like the rest; {remedy}")
    (layout, times), *others = whole.items()
    for other_layout, other in others:
        # Year first is rare with slashes and points, unless it brings the dates closer together.
        if other_layout[:3] in ("%y/", "%y.") and _span(other) >= _span(times):
            continue
        if not times.equals(other):
            choices = f"--date-format {layout!r} or {other_layout!r}"
            raise column.complaint(
                int((times != other).argmax()), f"could be two dates; give {choices}"
            )
    _refuse_wrapping(column, layout, times)
    if layout != _ISO and given is None:
        table.notes.append(f"{column.name!r} as {layout}")
    return times


def _span(times: Any) -> Any:
    return times.max() - times.min()


def _refuse_wrapping(column: Column, layout: str, times: Any) -> None:
    """Two-digit years turn over after 68, and times of day at midnight."""
    if "%y" in layout and times.min().year < 1980 and times.max().year > 2050:
        raise column.complaint(int(times.argmax()), "has an unclear century; write years in full")
    if layout == _ELAPSED and times[-1] < times[0] and times.max().days == 0:
        back = (steps := times[1:] - times[:-1]).days < 0
        if back.sum() == 1 and -steps.min().total_seconds() > 12 * 3600:
            raise column.complaint(
                int(back.argmax()) + 1,
                "seems to be on the next day; give the date too, as in --x date,time",
            )


def _layouts(column: Column) -> list[str]:
    """The formats that suit the first cell with a time of day, or else the very first."""
    first = next((cell for cell in column.cells[:100] if ":" in cell), column.cells[0]).strip()
    if re.fullmatch(r"\d{4}-\d\d?(-\d\d?)?([T ]\d\d?(:[\d:.,+\-Z ]*)?)?", first):
        return [_ISO]
    if re.fullmatch(r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?", first):
        return [_ELAPSED]
    layouts = [*_guesses(first), *_UNGUESSED]
    if match := _NUMERIC_DATE.match(first):
        mark, year = match[2], "%Y" if len(match[3]) == 4 else "%y"
        days = [["%d", "%m", year]] + [["%m", "%d", year]] * (mark != ".")
        days += [["%y", "%m", "%d"]] * (year == "%y")
        days = [["%Y", "%m", "%d"]] if len(match[1]) == 4 else days
        usual = [mark.join(day) + clock for day in days for clock in _CLOCKS]
        return _suiting(first, usual) or _suiting(first, layouts)
    return _suiting(first, layouts)


def _suiting(cell: str, layouts: list[str]) -> list[str]:
    return [each for each in layouts if not _parse(Column("", text=[cell]), each).hasnans]


def _guesses(cell: str) -> list[str]:
    """The format that pandas sees in `cell`, and those that one cell cannot tell from it."""
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(cell)
    # Two bare numbers may be year and month, or year and week.
    if guess is None or re.fullmatch(r"\d+ \d+", cell):
        return []
    guesses = {guess.replace("%B", "%b"), guess.replace("%b", "%B")}
    if "%m" in guess and "%d" in guess and not guess.startswith("%Y"):
        guesses.add(re.sub("%[md]", lambda code: "%d" if code[0] == "%m" else "%m", guess))
    return sorted(guesses)


def _parse(column: Column, layout: str) -> Any:
    """NaT where a cell does not fit the layout."""
    import pandas as pd

    cells = list(map(str.strip, column.cells))
    if layout == _ELAPSED:  # A bare number would count as nanoseconds.
        return pd.to_timedelta([cell if ":" in cell else "" for cell in cells], errors="coerce")
    if layout == _QUARTERS:
        found = (re.fullmatch(r"(\d{4})[- ]?Q([1-4])", cell) for cell in cells)
        cells, layout = [f"{m[1]}-{3 * int(m[2]) - 2}" if m else "" for m in found], "%Y-%m"
    if re.search("%[VWU]", layout) and not re.search("%[uwaA]", layout):  # A week is its Monday.
        cells, layout = (
            [f"{cell} 1" for cell in cells],
            layout + (" %u" if "%V" in layout else " %w"),
        )
    text = "".join(cells)
    if "o" in text:  # For "now" and "today", pandas would look at the clock.
        cells = ["" if cell in ("now", "today") else cell for cell in cells]
    # Offsets that change, as in summer time, have no one zone but UTC.
    in_utc = _offsets_differ(column, cells, text) if layout == _ISO else "%z" in layout.lower()
    try:
        times = pd.to_datetime(cells, format=layout, errors="coerce", utc=in_utc)
    except (ValueError, re.error) as error:
        raise ValueError(f"--date-format {layout!r} cannot be used: {error}") from None
    day, *clock = re.split(" %[HI]", layout, maxsplit=1)
    if clock and times.hasnans and times.notna().any() and not in_utc:
        # Some programs write midnight as the bare date.
        return times.where(times.notna(), pd.to_datetime(cells, format=day, errors="coerce"))
    return times


def _offsets_differ(column: Column, cells: list[str], text: str) -> bool:
    if "Z" not in text and "+" not in text and text.count("-") <= 2 * len(cells):
        return False
    offsets = [cell[13:].lstrip("0123456789:., ") for cell in cells]
    if len(kinds := set(offsets)) > 1 and re.search("[Z+-]", "".join(kinds)):
        for row, (cell, offset) in enumerate(zip(cells, offsets, strict=True)):
            if cell and not offset:
                raise column.complaint(row, "has no time zone, but others do; give them all one")
    return len(kinds) > 1
