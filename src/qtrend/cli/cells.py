"""A column of text as numbers or times. What could be read two ways is refused, never guessed."""

import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qtrend._arrays import Floats
from qtrend.cli.table import Column

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_TIDY = str.maketrans({"−": "-"} | dict.fromkeys("\u00a0\u202f'\u2019", " "))
_NUMBER = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}([ {other}]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_NUMERIC_DATE = re.compile(r"\d{1,2}([./-])\d{1,2}\1(\d{4}|\d\d)(?!\d)")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True)
class Reading:
    """The options that settle how cells are read, and `notes` on what was assumed without them."""

    separator: str
    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def numbers(self, column: Column) -> Floats:
        """With NaN for missing values."""
        values = self._plain_numbers(column)
        if values is None:
            values = self._spelt_numbers(column)
        for code in self.missing:
            if _NUMBER["."].fullmatch(code):
                values[values == float(code)] = np.nan
        if np.isinf(values).any():
            raise column.complaint(int(np.isinf(values).argmax()), "is infinite; leave it empty")
        return values

    def complete_numbers(self, column: Column) -> Floats:
        values = self.numbers(column)
        if np.isnan(values).any():
            raise _absent(column, int(np.isnan(values).argmax()))
        return values

    def positions(self, column: Column) -> Any:
        """Numbers, or a pandas index of times."""
        first = self._tidy(column.cells[0])
        if self.date_format is None and (
            not first or any(n.fullmatch(first) for n in _NUMBER.values())
        ):
            values = self.complete_numbers(column)
            compact = ((values > 18e6) & (values < 22e6)).all() and len(first) == 8
            if not compact or (dates := _parse(column, "%Y%m%d")).hasnans:
                return values
            self.notes.append(f"{column.name!r} as dates")
            return dates
        return self._times(column)

    def _tidy(self, cell: str) -> str:
        cell = cell.strip()
        return (
            ""
            if cell in self.missing or cell.lower() in _MISSING
            else cell.lower().translate(_TIDY)
        )

    def _plain_numbers(self, column: Column) -> Floats | None:
        # With semicolons, a point may well be a thousands mark.
        if self.decimal == "," or (self.decimal is None and self.separator == ";"):
            return None
        try:
            return np.array([float(cell) if cell else np.nan for cell in column.cells])
        except ValueError:
            return None

    def _spelt_numbers(self, column: Column) -> Floats:
        cells = [self._tidy(cell) for cell in column.cells]
        stops = {
            mark: next(
                (i for i, c in enumerate(cells) if c and not pattern.fullmatch(c)), len(cells)
            )
            for mark, pattern in _NUMBER.items()
            if self.decimal in (None, mark)
        }
        marks = [mark for mark, stop in stops.items() if stop == len(cells)]
        if not marks:
            remedy = "correct it, or name it with --missing if it marks a missing value"
            raise column.complaint(max(stops.values()), f"is not a number; {remedy}")
        doubtful = "[.,]" if self.separator == ";" else ","
        row = next((i for i, cell in enumerate(cells) if re.search(doubtful, cell)), None)
        if len(marks) == 2 and row is not None:
            raise column.complaint(
                row, "could have decimals or thousands; give --decimal . or --decimal ,"
            )
        if marks[0] == "," and self.decimal is None:
            self.notes.append(f"decimal commas in {column.name!r}")
        plain = str.maketrans(marks[0], ".", " " + ".,".replace(marks[0], ""))
        return np.array([float(cell.translate(plain)) if cell else np.nan for cell in cells])

    def _times(self, column: Column) -> Any:
        layouts = [self.date_format] if self.date_format else _layouts(column.cells[0].strip())
        readings = {layout: _parse(column, layout) for layout in layouts}
        whole = {layout: times for layout, times in readings.items() if not times.hasnans}
        if not whole:
            row = max(int(times.isna().argmax()) for times in readings.values())
            if not self._tidy(column.cells[row]):
                raise _absent(column, row)
            remedy = "correct it, or give the layout, as in --date-format '%d/%m/%Y %H:%M'"
            raise column.complaint(row, f"is not a number or a date like the rest; {remedy}")
        (layout, times), *others = whole.items()
        for other_layout, other in others:
            if not times.equals(other):
                choices = f"--date-format {layout!r} or {other_layout!r}"
                raise column.complaint(
                    int((times != other).argmax()), f"could be two dates; give {choices}"
                )
        if layout != "ISO8601" and self.date_format is None:
            self.notes.append(f"dates as {layout}")
        return times


def _absent(column: Column, row: int) -> ValueError:
    return column.complaint(row, "is missing, which only y may be; fill it in or delete the row")


def _layouts(first: str) -> list[str]:
    """The formats that a column beginning with `first` may have."""
    if match := _NUMERIC_DATE.match(first):
        mark, year = match[1], "%Y" if len(match[2]) == 4 else "%y"
        days = [["%d", "%m", year]] + [["%m", "%d", year]] * (mark != ".")
        days += [["%y", "%m", "%d"]] * (year == "%y" and mark == "-")
        return [mark.join(day) + clock for day in days for clock in _CLOCKS]
    if re.match(r"\d{4}-\d\d?(-\d\d?)?($|[T ][\d:.,+\-Z ]*$)", first):
        return ["ISO8601"]
    if re.fullmatch(r"\d\d?:\d\d:\d\d(\.\d+)?", first):
        return ["elapsed time"]
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(first)
    # "May" alone does not show whether months are written in full.
    months = {guess.replace("%B", "%b"), guess.replace("%b", "%B")} if guess else set()
    return sorted(months) or ["%d-%b-%y", "%b-%y", "%YM%m"]


def _parse(column: Column, layout: str) -> Any:
    """NaT where a cell does not fit the layout."""
    import pandas as pd

    cells = [cell.strip() for cell in column.cells]
    if layout == "elapsed time":
        return pd.to_timedelta(cells, errors="coerce")
    # Offsets that change, as in summer time, have no one zone but UTC.
    in_utc = "%z" in layout or "%Z" in layout
    if layout == "ISO8601":
        offsets = [cell[16:].lstrip("0123456789:., ") for cell in cells]
        in_utc = len(set(offsets)) > 1
        bare = (i for i, cell in enumerate(cells) if cell and not offsets[i])
        if (
            in_utc
            and (row := next(bare, None)) is not None
            and re.search("[Z+-]", "".join(offsets))
        ):
            raise column.complaint(row, "has no time zone, but others do; give them all one")
    try:
        return pd.to_datetime(cells, format=layout, errors="coerce", utc=in_utc)
    except (ValueError, re.error) as error:
        raise ValueError(f"--date-format {layout!r} cannot be used: {error}") from None
