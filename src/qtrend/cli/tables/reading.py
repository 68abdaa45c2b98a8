"""Text files, workbooks and Parquet files as tables."""

import gzip
import io
import sys
import zlib
from bisect import bisect_left
from pathlib import Path
from typing import Any

from qtrend._core.extras import needs
from qtrend.cli import parameters
from qtrend.cli.tables.cells import as_text
from qtrend.cli.tables.finding import Start, Wanted
from qtrend.cli.tables.rows import TextRows
from qtrend.cli.tables.table import Column, Settings, Table, locate
from qtrend.cli.tables.text import read_text
from qtrend.cli.tables.top import Top, absence, first_rows

_MOST_EXPANDED = 2**28
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(path: Path, wanted: Wanted, settings: Settings) -> Table:
    """The table that has the `wanted` columns. The path ``-`` is standard input."""
    suffix = path.suffix.lower()
    if parameters.is_image(path):
        raise ValueError(
            f"{path.name} is an image, and this command reads tables; use qtrend denoise for its "
            "noise, qtrend despike for its hot pixels or qtrend background for its baseline"
        )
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
        return read_text(_expanded(data, path) if suffix == ".gz" else data, wanted, settings)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {settings.encoding.removesuffix('-sig')} text; save it as CSV UTF-8, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise _damaged(path, error) from None


def _expanded(data: bytes, path: Path) -> bytes:
    if len(text := gzip.open(io.BytesIO(data)).read(_MOST_EXPANDED + 1)) > _MOST_EXPANDED:  # noqa: SIM115
        raise ValueError(
            f"{path} expands to over {_MOST_EXPANDED >> 20} MB, which is the limit; if that is "
            "right and memory allows ten times as much, decompress it first"
        )
    return text


def _damaged(path: Path, error: Exception) -> ValueError:
    return ValueError(f"{path} is damaged or of another kind ({error}); save or download it again")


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
            head = list(first_rows(rows, settings))
            tops.append(top := Top(head, lines[: len(head)], wanted.specs, settings))
            if top.has_columns:
                break
        else:
            raise absence(tops)
    except calamine.CalamineError as error:
        raise _damaged(path, error) from None
    start = Start.of(top)
    skipped = bisect_left(lines, start.line)
    body = TextRows(len(start.header))
    body.extend(rows[skipped:])
    body.lines = lines[skipped:]
    table = start.table(body, wanted, None)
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
    columns = [Column(name, values, lines=lines) for name, values in named]
    return Table(columns, settings, schema=stored.schema)
