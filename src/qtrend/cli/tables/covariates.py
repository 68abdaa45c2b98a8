"""A table as a response and covariates of every kind: numbers, times and categories."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from qtrend.cli.tables.cells import is_missing
from qtrend.cli.tables.files import Files
from qtrend.cli.tables.numbers import numbers_unless_labels
from qtrend.cli.tables.response import ResponseTable
from qtrend.cli.tables.table import Column, Table
from qtrend.cli.tables.times import positions

_ROWS_PER_CATEGORY = 5
"""A column of text with fewer holds names or notes, and is used only if it is asked for."""


class CovariateTable(ResponseTable):
    noun = "covariate"

    def __init__(self, files: Files, options: dict[str, Any]) -> None:
        x, categorical = options.pop("x"), options.pop("categorical")
        super().__init__(files, options, [*x, *categorical])
        table, labels = self.table, self.table.select(categorical)
        asked = table.select(x) + labels
        read, self._unused = {}, []
        for column in dict.fromkeys(asked if x else table.columns):
            if column in self._excluded:
                continue
            values = read_covariate(table, column, column in labels)
            if column in asked or _is_useful(column, values):
                read[column] = values
            else:
                self._unused.append(table.title(column))
        if not read:
            raise ValueError("no column is left to predict from; name some with --x")
        self.X = pd.DataFrame(dict(zip(self._take(read), read.values(), strict=True)))

    def names(self, specs: Sequence[str]) -> list[str]:
        return list(map(self.table.title, self.table.select(specs)))

    def say_what_was_fitted(self) -> None:
        self._summarise("Not used, since they are empty or only name the rows", self._unused)


def read_covariate(table: Table, column: Column, is_categorical: bool = False) -> "pd.Series[Any]":
    """Numbers, or else times, or else categories; each with its own missing value."""
    if not is_categorical and (values := numbers_unless_labels(table, column)) is not None:
        return pd.Series(values)
    cells = [None if is_missing(cell, table.settings.na) else cell.strip() for cell in column.cells]
    filled = [row for row, cell in enumerate(cells) if cell is not None]
    if filled and not is_categorical:
        # What is written like a date must be one: as categories, it would fit in silence.
        is_date = re.match(r"\d{1,4}([./-])\d\d?\1\d{1,4}\b", column.cells[filled[0]].strip())
        try:
            own = column if len(filled) == len(cells) else column.take(filled)
            return pd.Series(positions(table, [own], False), filled).reindex(range(len(cells)))
        except ValueError:
            if is_date:
                raise
    return pd.Series(cells, dtype="category")


def _is_useful(column: Column, values: "pd.Series[Any]") -> bool:
    """pandas and R save row numbers as a column without a name."""
    if not column.name.strip() or values.isna().all():
        return False
    return values.dtype != "category" or values.nunique() <= max(
        len(values) / _ROWS_PER_CATEGORY, 2
    )
