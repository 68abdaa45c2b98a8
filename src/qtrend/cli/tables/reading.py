"""Text files, workbooks and Parquet files as tables."""

import csv
import gzip
import io
import re
import sys
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from qtrend._extras import needs
from qtrend.cli.tables.cells import as_text, is_number
from qtrend.cli.tables.finding import Start, Wanted
from qtrend.cli.tables.shape import Row
from qtrend.cli.tables.table import Column, Settings, Table, locate
from qtrend.cli.tables.top import Top

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = "\t;|, "
_TOP_ROWS, _TOP_CELLS = 1000, 20_000
"""How much of a file is searched for the start of its table."""


def read_table(path: Path, wanted: Wanted, settings: Settings) -> Table:
    """The table that has the `wanted` columns. The path ``-`` is standard input."""
    suffix = path.suffix.lower()
    if settings.sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError(f"{path} is not a workbook; leave out --sheet")
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    if not data:
        raise ValueError("the file is empty; it needs rows of data")
    if suffix == ".parquet":
        return _read_parquet(data, path, settings)
    if suffix in _WORKBOOKS:
        return _read_workbook(data, path, wanted, settings)
    try:
        text = (gzip.decompress(data) if suffix == ".gz" else data).decode(settings.encoding)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {settings.encoding.removesuffix('-sig')} text; save it as CSV UTF-8, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise _damaged(path, error) from None
    return _read_text(io.StringIO(text, newline="").readlines(), wanted, settings)


def _damaged(path: Path, error: Exception) -> ValueError:
    return ValueError(f"{path} is damaged or of another kind ({error}); save or download it again")


def _first_rows(rows: Iterable[Row], settings: Settings) -> Iterator[Row]:
    """Fewer of them when they are wide. Lines that are skipped by request do not count."""
    rows, cells = iter(rows), 0
    yield from islice(rows, max(settings.header or 0, settings.lines[0] or 0) + 5)
    for row in islice(rows, _TOP_ROWS):
        yield row
        if (cells := cells + len(row)) > _TOP_CELLS:
            return


def _absence(tops: Iterable[Top]) -> ValueError:
    return max((top.absence() for top in tops), key=lambda each: each[0])[1]


def _read_text(lines: list[str], wanted: Wanted, settings: Settings) -> Table:
    tops = {
        separator: Top(*_split(lines, 1, separator, top=settings), wanted.specs, settings)
        for separator in settings.separator or _SEPARATORS
    }
    usable = [separator for separator, top in tops.items() if top.has_columns]
    if not usable:
        raise _absence(tops.values())
    separator = max(usable, key=lambda each: _merit(tops[each], each))
    top = tops[separator]
    start = Start.of(top)
    has_names = top.names or (start.has_header and not start.header[0].startswith("#"))
    if separator == "," and not (has_names or settings.separator):
        _refuse_split_numbers(top)
    table = start.table(*_split(lines, start.line, separator), wanted, separator)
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


def _split(
    lines: list[str], first: int, separator: str, top: Settings | None = None
) -> tuple[list[Row], Sequence[int]]:
    """The rows from line `first` on, and the line of each; with `top`, just the first rows.

    Titles may hold stray quotes, so only the table itself is split strictly.
    """
    source: Iterable[str] = islice(lines, first - 1, None)
    if separator == " ":
        source = (line.strip().replace("\t", " ") + "\n" for line in source)
    # A quote counts only at the start of its cell, so a space before one is part of the separator.
    spaced_quote = re.compile(re.escape(separator) + r' "\w')
    padded = separator == " " or any(map(spaced_quote.search, lines[:_TOP_ROWS]))
    reader = csv.reader(source, delimiter=separator, skipinitialspace=padded, strict=not top)
    rows: list[Row] = []
    try:
        rows.extend(_first_rows(reader, top) if top else reader)
    except csv.Error as error:
        if not top:
            line = first + sum(map(_height, rows))
            raise ValueError(
                f"line {line} is not CSV ({error}); look for a quote left open"
            ) from None
    if reader.line_num == len(rows):
        return rows, range(first, first + len(rows))
    return rows, list(accumulate(map(_height, rows), initial=first))[:-1]


def _height(row: Row) -> int:
    return 1 + len(re.findall(r"\r\n?|\n", " ".join(row)))


def _read_workbook(data: bytes, path: Path, wanted: Wanted, settings: Settings) -> Table:
    """From the sheet given, or else the first that has the columns."""
    with needs("tables", "Reading a workbook"):
        import python_calamine as calamine

    tops = []
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in _sheet_names(book, settings.sheet):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            typed = [list(map(_plain_cell, row)) for row in sheet.to_python(preserve_errors=True)]
            first = sheet.start[0] + 1 if sheet.start else 1
            lines = range(first, first + len(typed))
            rows = [list(map(as_text, row)) for row in typed]
            head = list(_first_rows(rows, settings))
            tops.append(top := Top(head, lines[: len(head)], wanted.specs, settings))
            if top.has_columns:
                break
        else:
            raise _absence(tops)
    except calamine.CalamineError as error:
        raise _damaged(path, error) from None
    start = Start.of(top)
    skipped = bisect_left(lines, start.line)
    table = start.table(rows[skipped:], lines[skipped:], wanted, None)
    for k, column in enumerate(table.columns):
        column.values = [typed[line - first][k] for line in column.lines]
    if len(book.sheet_names) > 1:
        table.notes.insert(0, f"sheet {name!r}, one of {len(book.sheet_names)}")
    return table


def _sheet_names(book: Any, given: str | None) -> list[str]:
    from python_calamine import SheetVisibleEnum

    names: list[str] = book.sheet_names
    if given is None:
        sheets = book.sheets_metadata
        return [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible] or names
    found = locate(names, given)
    if not found or len(found) > 1:
        raise ValueError(f"there is no sheet {given!r}; give one of {', '.join(map(repr, names))}")
    return [names[found[0]]]


def _plain_cell(cell: Any) -> Any:
    """Workbooks hold whole numbers as floats, and errors such as #DIV/0! as objects."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell == "" else getattr(cell, "value", cell)


def _read_parquet(data: bytes, path: Path, settings: Settings) -> Table:
    with needs("tables", "Reading Parquet"):
        import pyarrow as pa
        import pyarrow.parquet as pq

    if settings.header is not None or any(settings.lines):
        raise ValueError("a Parquet file has no lines; leave out --header and --lines")
    try:
        stored = pq.ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise _damaged(path, error) from None
    if stored.num_rows == 0:
        raise ValueError("the file has no rows of data")
    lines = range(1, stored.num_rows + 1)
    named = zip(stored.column_names, stored.columns, strict=True)
    return Table([Column(name, values, lines=lines) for name, values in named], settings)
