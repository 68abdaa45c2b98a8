"""Tables as CSV, TSV, Parquet or a workbook. Text stays text in each."""

import csv
import datetime
import gzip
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np

from qtrend._core.extras import needs
from qtrend.cli import parameters, report
from qtrend.cli.output import whole_file
from qtrend.cli.tables.cells import as_text
from qtrend.cli.tables.numbers import numbers_unless_labels, unit_of
from qtrend.cli.tables.table import Column, Table

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_575, 16_384, 32_767
_CHUNK_CELLS = 200_000
_FORMULA = re.compile(r"\s*(=|[-+@](?!(?i:inf|infinity|nan|[\d.,: ]+(e[-+]?\d+)?|\W*)\s*$)).", re.S)
_SUSPECT = re.compile(r"\n\s*[-+=@](?![\d.,]+\n)")
"""Finds, quickly, a column that may have a `_FORMULA`."""
_IDENTIFIER = re.compile(r"\n\s*(0\d|\+|-?\d{16}|\d+[eE]\d)")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_writable(path: Path, rows: int, names: Sequence[str]) -> None:
    """Refuse, before any long work, what `write_table` could not do."""
    suffix = path.suffix.lower()
    if parameters.is_image(path):
        raise ValueError(f"{path.name} would be a table; end it in .csv, or draw one with --plot")
    if suffix == ".xlsx":
        with needs("tables", "Writing a workbook"):
            import openpyxl  # noqa: F401
        if rows > _SHEET_ROWS or len(names) > _SHEET_COLUMNS:
            raise ValueError(
                f"{rows:,} rows by {len(names):,} columns do not fit a workbook, which holds "
                f"{_SHEET_ROWS:,} by {_SHEET_COLUMNS:,}; write a .csv or .parquet"
            )
    if suffix == ".parquet":
        with needs("tables", "Writing Parquet"):
            import pyarrow  # noqa: F401
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise ValueError(
                    f"{count} columns are called {name!r}, which Parquet does not allow; "
                    "rename all but one, or write a .csv"
                )


def write_table(
    path: Path, columns: Sequence[Column], source: Table, keep_formulas: bool
) -> list[str]:
    """The path ``-`` is standard output. Returns notes on what had to change.

    `source` is the table that any columns of text came from.
    """
    first = columns[0]
    rows = len(first.cells if first.values is None else first.values)
    check_writable(path, rows, [column.name for column in columns])
    name = path.name.lower()
    with whole_file(None if str(path) == "-" else path) as file:
        if name.endswith((".xlsx", ".parquet")):
            source = replace(source, notes=[])  # These readings are not those of the fit.
            typed = [_typed(column, source) for column in columns]
            if name.endswith(".xlsx"):
                _write_workbook(file, typed)
            else:
                _write_parquet(file, typed, source.schema if first is source.columns[0] else None)
            return []
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        with (
            gzip.GzipFile(name, "wb", 4, file) if name.endswith(".gz") else nullcontext(file) as to
        ):
            marked = _write_text(to, columns, rows, separator, keep_formulas)
    note = (
        f"Put ' before {report.count(marked, 'cell')} that a spreadsheet would run as a formula; "
        "--keep-formulas turns this off."
    )
    return [note] * (marked > 0)


def _write_text(
    file: Any, columns: Sequence[Column], rows: int, separator: str, keep_formulas: bool
) -> int:
    """In chunks, since the text of computed columns is many times their size."""
    marked = 0
    # Given both characters as its line ending, the writer quotes a cell that holds either.
    quote = csv.writer(SimpleNamespace(write=lambda line: line[:-2]), delimiter=separator).writerow

    def write(chunks: Sequence[Column]) -> None:
        nonlocal marked
        texts, is_plain = [each.cells for each in chunks], True
        for k in (k for k, each in enumerate(chunks) if not each.is_floats):
            text = "\n".join(texts[k])
            if not keep_formulas and _SUSPECT.search(f"\n{text}\n"):
                marked += sum(marks := [_FORMULA.match(cell) is not None for cell in texts[k]])
                texts[k] = ["'" * mark + cell for cell, mark in zip(texts[k], marks, strict=True)]
            is_plain &= text.count("\n") < len(texts[k])
            is_plain &= not any(each in text for each in (separator, '"', "\r"))
        lines = map(separator.join if is_plain else quote, zip(*texts, strict=True))
        file.write(("\n".join(lines) + "\n").encode())

    write([Column("", text=[column.name]) for column in columns])
    step = max(_CHUNK_CELLS // len(columns), 100)
    for start in range(0, rows, step):
        write([column.part(slice(start, start + step)) for column in columns])
    return marked


def _typed(column: Column, source: Table) -> Column:
    """Text becomes numbers if all of it can, and none of it is an identifier such as 007."""
    if column.values is not None:
        return column
    text = "\n" + "\n".join(column.cells)
    with suppress(ValueError):
        values = numbers_unless_labels(source, column)
        if values is not None and not _IDENTIFIER.search(text) and not unit_of(source, column):
            is_whole = (values % 1 == 0).all() and not re.search("[.,eE]", text)
            return replace(column, values=values.astype(np.int64) if is_whole else values)
    return replace(column, values=list(column.cells))


def _write_parquet(file: BinaryIO, columns: Sequence[Column], schema: Any) -> None:
    """`schema` is that of the first columns, and holds pandas' index and types."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(column: Column) -> Any:
        values = column.values
        if isinstance(values, list):
            kinds = set(map(type, values)) - {type(None)}
            if kinds == {datetime.date, datetime.datetime}:  # Midnight is read as a bare date.
                values = [each and datetime.datetime.fromisoformat(str(each)) for each in values]
            elif len(kinds) > 1 and kinds != {int, float}:
                values = column.cells
        return values if column.is_arrow else pa.array(values, from_pandas=True)

    table = pa.table({column.name: array(column) for column in columns})
    if schema is not None:
        fields = [*schema, *list(table.schema)[len(schema) :]]
        table = pa.table(table.columns, schema=pa.schema(fields, schema.metadata))
    labels = [each.name for each in table.schema if not pa.types.is_primitive(each.type)]
    pq.write_table(table, file, use_dictionary=labels)  # Numbers rarely repeat enough to pay.


def _write_workbook(file: BinaryIO, columns: Sequence[Column]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    stored = [[_storable(each) for each in (column.name, *column.objects())] for column in columns]
    book = Workbook(write_only=True)
    sheet = book.create_sheet("qtrend")
    sheet.freeze_panes = "A2"
    for number, column in enumerate(columns, 1):  # A date too wide for its column shows as ###.
        width = min(max(len(column.name) + 2, 20), 50)
        sheet.column_dimensions[get_column_letter(number)].width = width

    def cell(value: Any) -> Any:
        """openpyxl would take "=..." for a formula, and round floats to 16 digits."""
        if not isinstance(value, str | float):
            return value
        typed = WriteOnlyCell(sheet, str(value))
        typed.data_type = "s" if isinstance(value, str) else "n"
        return typed

    for row in zip(*stored, strict=True):
        sheet.append(list(map(cell, row)))
    book.save(file)


def _storable(value: Any) -> Any:
    """What a workbook has no exact type for becomes text."""
    if not (text := as_text(value)):
        return None
    is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    if (
        (isinstance(value, float) and math.isfinite(value))
        or (isinstance(value, int) and abs(value) < 10**15)
        or (is_time and not getattr(value, "tzinfo", None) and getattr(value, "year", 1901) > 1900)
    ):
        return value
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(text) > _CELL_LENGTH:
        raise ValueError(
            f"the cell {text[:30]!r}... is longer than the {_CELL_LENGTH:,} characters "
            "that a workbook allows; write a .csv or .parquet"
        )
    return text
