"""A column as numbers. What could be read two ways is refused, never guessed."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import orjson

from qtrend._core.arrays import Floats
from qtrend.cli.tables.cells import DECIMAL, NUMBER, is_missing, is_number, split_unit, tidy
from qtrend.cli.tables.table import Column, Table


def numbers(table: Table, column: Column) -> Floats:
    """With NaN for missing values."""
    if column.is_arrow and re.match("u?int|(half)?float|double|decimal", str(column.values.type)):
        values = np.array(column.values.to_numpy())
        values = values if values.dtype.kind == "f" else values.astype(float)
    elif isinstance(column.values, list):  # Only the text of a workbook needs reading.
        stored = np.array([v if type(v) in (int, float) else np.nan for v in column.values], float)
        text = [cell if np.isnan(v) else "" for cell, v in zip(column.cells, stored, strict=True)]
        values = np.where(np.isnan(stored), _parse(table, column, text), stored)
    else:
        values = _parse(table, column, column.cells)
    for mark in table.settings.na:
        with suppress(ValueError), np.errstate(over="ignore"):  # Rounded as the cells were.
            values[values == values.dtype.type(tidy(mark).replace(",", "."))] = np.nan
    if np.isinf(values).any():
        raise column.complaint(int(np.isinf(values).argmax()), "is infinite; leave it empty")
    return values.astype(float, copy=False)


def complete_numbers(table: Table, column: Column) -> Floats:
    values = numbers(table, column)
    if np.isnan(values).any():
        raise column.absence(int(np.isnan(values).argmax()))
    return values


def numbers_unless_labels(table: Table, column: Column) -> Floats | None:
    """Where most of its first cells are numbers, any other cell is a fault and no label."""
    try:
        values = numbers(table, column)
    except ValueError:
        cells = [cell for cell in column.sample if not is_missing(cell, table.settings.na)]
        if 2 * sum(map(is_number, cells)) > len(cells):
            raise
        return None
    return None if np.isnan(values).all() else values


def unit_of(table: Table, column: Column) -> str:
    """That which the first cells carry, if most of them carry one."""
    units = [split_unit(c)[1] for c in column.sample if not is_missing(c, table.settings.na)]
    return next(filter(None, units)) if 2 * sum(map(bool, units)) > len(units) else ""


def _without_unit(table: Table, column: Column, cells: Sequence[str], unit: str) -> list[str]:
    parts = {cell: split_unit(cell) for cell in dict.fromkeys(cells)}
    for cell, (number, own) in parts.items():
        if own != unit and is_number(number) and not is_missing(cell, table.settings.na):
            problem = (
                f"is not in {unit!r} like the rest; the units are mixed, so export raw numbers"
            )
            raise column.complaint(cells.index(cell), problem)
    table.notes.append(f"{column.name!r} in {unit}")
    return [cell if is_missing(cell, table.settings.na) else parts[cell][0] for cell in cells]


def _parse(table: Table, column: Column, cells: Sequence[str]) -> Floats:
    if unit := unit_of(table, column):
        cells = _without_unit(table, column, cells, unit)
    text = "\n".join(cells)
    mark = table.settings.decimal or _decimal_mark(table, column, cells, text)
    other = ".,".replace(mark, "")
    if other not in text and "_" not in text and text.count("\n") == len(cells) - 1:
        if text and not text.encode().translate(None, b"0123456789.,eE+-\n"):
            with suppress(orjson.JSONDecodeError):  # As exact as float, and several times as fast.
                listed = text.replace(",", ".").replace("\n", ",")
                return np.fromiter(orjson.loads(f"[{listed}]"), float, len(cells))
        plain = cells if mark == "." else text.replace(",", ".").split("\n")
        gaps = dict.fromkeys(["", "NA", *table.settings.na], "nan")
        with suppress(ValueError):
            return np.fromiter(map(float, map(gaps.get, plain, plain)), float, len(cells))
    meanings, digits = {}, str.maketrans(mark, ".", " " + other)
    for cell in dict.fromkeys(cells):
        if is_missing(cell, table.settings.na):
            meanings[cell] = np.nan
        elif NUMBER[mark].fullmatch(tidied := tidy(cell)):
            meanings[cell] = float(tidied.translate(digits))
        else:
            raise column.complaint(
                cells.index(cell),
                "is not a number like the rest; correct it, name it with --na if it marks a "
                "missing value, or leave its line out with --lines",
            )
    return np.fromiter(map(meanings.__getitem__, cells), float, len(cells))


def _decimal_mark(table: Table, column: Column, cells: Sequence[str], text: str) -> str:
    present = [mark for mark in ".," if mark in text]
    if not present or (present == ["."] and table.separator == ","):
        return "."
    proofs = [(found.start(), mark) for mark in present if (found := DECIMAL[mark].search(text))]
    if proofs:
        mark = min(proofs)[1]
    elif repeated := re.search(r"([.,])\d{3}\1\d", text):
        mark = ".,".replace(repeated[1], "")
    else:
        mark = _mark_of_other_columns(table, column, cells)
    if mark == "," and "decimal commas" not in table.notes:
        table.notes.append("decimal commas")
    return mark


def _mark_of_other_columns(table: Table, column: Column, cells: Sequence[str]) -> str:
    """For cells such as 1,234. Others can show that it has decimals, but not that it has none."""
    doubtful = (k for k, cell in enumerate(cells) if is_number(cell) and re.search("[.,]", cell))
    if (row := next(doubtful, None)) is None:
        return "."
    mark = "," if "," in cells[row] else "."
    proven = table.decimal_marks
    # Semicolons, and numbers kept as a workbook's text, come from places with decimal commas.
    is_usual = mark == "." and table.separator not in (";", None)
    if (proven == {mark} and table.separator != ",") or (is_usual and not proven):
        return mark
    raise column.complaint(row, "could have decimals or thousands; give --decimal . or --decimal ,")
