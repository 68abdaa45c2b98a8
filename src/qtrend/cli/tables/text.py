"""Delimited text as a table: the separator that suits it best, then its rows."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate, islice
from typing import TYPE_CHECKING

from qtrend.cli.tables.cells import Row, is_number
from qtrend.cli.tables.finding import Start, Wanted
from qtrend.cli.tables.rows import TextRows
from qtrend.cli.tables.table import Settings, Table
from qtrend.cli.tables.top import Top, absence, first_rows

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = "\t;|, "
_SAMPLE = 200_000


def read_text(data: bytes, wanted: Wanted, settings: Settings) -> Table:
    sample, tops = _decoded(data, settings).read(_SAMPLE), {}
    # A tab is tried even if there is none, for the reading as a single column.
    for separator in settings.separator or (s for s in _SEPARATORS if s in sample + "\t"):
        rows: list[Row] = []
        with suppress(csv.Error):  # With the wrong separator, a cell may be too long.
            rows.extend(first_rows(_reader(data, settings, separator), settings))
        tops[separator] = Top(rows, _lines(rows, 1)[:-1], wanted.specs, settings)
    usable = [separator for separator, top in tops.items() if top.has_columns]
    if not usable:
        raise absence(tops.values())
    separator = max(usable, key=lambda each: _merit(tops[each], each))
    start = Start.of(top := tops[separator])
    has_names = top.names or (start.has_header and not start.header[0].startswith("#"))
    if separator == "," and not (has_names or settings.separator):
        _refuse_split_numbers(top)
    body = _body(_reader(data, settings, separator, start.line), start)
    table = start.table(body, wanted, separator)
    if separator != "," and len(start.header) > 1:
        table.notes.insert(0, f"separator {separator!r}")
    return table


def _merit(top: Top, separator: str) -> tuple[bool, bool, bool, int]:
    """Of equals, the first in `_SEPARATORS` is taken, as the least likely to stand in a cell."""
    width, agrees = top.shape.width, top.agrees
    regular = [",".join(row) for row in top.rows if len(row) == width and top.shape.values(row)]
    if separator == "," and not top.names:  # Decimal commas, as in "1,5;2,5".
        agrees = agrees and not any(all(each in line for line in regular) for each in "\t;|")
    return agrees and width > 1, separator != " ", agrees, len(regular)


def _refuse_split_numbers(top: Top) -> None:
    """Without names to go by, the commas of "1,5 2,5" or "1,5" may be no separators at all."""
    lines = [",".join(row).split() for row in top.rows if top.shape.fits(row)]
    if all(is_number(word) for line in lines for word in line if "," in word):
        is_spaced = any(len(line) > 1 for line in lines)
        if is_spaced or set(top.specs) == {"1"}:
            raise ValueError(
                f"the commas in {' '.join(lines[0])[:80]!r} may be parts of numbers; give "
                "--separator space if they are, or --separator , if they are not"
            )


def _decoded(data: bytes, settings: Settings) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), settings.encoding, newline="")


def _reader(data: bytes, settings: Settings, separator: str, first: int | None = None) -> "Reader":
    """Titles may hold stray quotes, so only the table, from its `first` line, is read strictly."""
    text = _decoded(data, settings)
    # A quote counts only at the start of its cell, so a space before one is part of the separator.
    spaced_quote = re.search(re.escape(separator) + r' "\w', text.read(_SAMPLE))
    text.seek(0)
    lines: Iterable[str] = islice(text, (first or 1) - 1, None)
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    padded = separator == " " or spaced_quote is not None
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=bool(first))


def _body(reader: "Reader", start: Start) -> TextRows:
    rows, first = TextRows(len(start.header)), start.line
    try:
        rows.extend(reader)
    except csv.Error as error:
        line = _lines(rows, first)[-1]
        raise ValueError(f"line {line} is not CSV ({error}); look for a quote left open") from None
    rows.lines = range(first, first + len(rows))
    if reader.line_num > len(rows):
        rows.lines = _lines(rows, first)[:-1]
    return rows


def _lines(rows: Iterable[Row], first: int) -> list[int]:
    """Where each row starts, and then where the next would. Quoted cells may span lines."""
    heights = (1 + len(re.findall(r"\r\n?|\n", " ".join(row))) for row in rows)
    return list(accumulate(heights, initial=first))
