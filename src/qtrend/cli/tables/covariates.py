"""A table as a response and covariates of every kind: numbers, times and categories."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from qtrend.cli import report
from qtrend.cli.tables.cells import is_missing
from qtrend.cli.tables.files import Files, say_how_read
from qtrend.cli.tables.finding import Wanted
from qtrend.cli.tables.numbers import complete_numbers, numbers, numbers_unless_labels
from qtrend.cli.tables.table import Column, Table
from qtrend.cli.tables.times import positions

_ROWS_PER_CATEGORY = 5
"""A column of text with fewer holds names or notes, and is used only if it is asked for."""


class CovariateTable:
    """Reads the columns that `options` name, and takes those names out of them."""

    def __init__(self, files: Files, options: dict[str, Any]) -> None:
        keys = "y", "x", "exclude", "categorical", "weights"
        y, x, exclude, categorical, weights = map(options.pop, keys)
        self.table = table = files.read(Wanted([y], others=[*x, *exclude, *categorical, weights]))
        response = table.column(y)
        self.y_name, self.y = table.title(response), numbers(table, response)
        self.weights = complete_numbers(table, table.column(weights)) if weights else None
        self._used = ~np.isnan(self.y) & (self.weights is None or self.weights > 0)

        others, labels = (
            table.select([y, *exclude, *filter(None, [weights])]),
            table.select(categorical),
        )
        asked = table.select(x) + labels
        read, self._unused = {}, []
        for column in dict.fromkeys(asked if x else table.columns):
            if column in others:
                continue
            values = read_covariate(table, column, column in labels)
            if column in asked or _is_useful(column, values):
                read[column] = values
            else:
                self._unused.append(table.title(column))
        if not read:
            raise ValueError("no column is left to predict from; name some with --x")
        names = pd.Index(map(table.title, read))
        if names.has_duplicates:
            raise ValueError(
                f"two covariates are called {names[names.duplicated()][0]!r}; rename one, "
                "or give its number to --exclude"
            )
        drops = options.pop("drop_incomplete")
        for column, values in read.items():
            if (gaps := np.asarray(values.isna()) & self._used).any() and not drops:
                remedy = (
                    "fill it in, give --drop-incomplete, or leave the column out with --exclude"
                )
                raise column.complaint(int(gaps.argmax()), f"is missing; {remedy}")
            self._used &= ~gaps
        self.y = np.where(self._used, self.y, np.nan)
        self.X = pd.DataFrame(dict(zip(names, read.values(), strict=True)))

    def names(self, specs: Sequence[str]) -> list[str]:
        return list(map(self.table.title, self.table.select(specs)))

    def say_what_was_fitted(self) -> None:
        say_how_read(self.table)
        if self._unused:
            names = ", ".join(map(repr, self._unused[:10])) + "…" * (len(self._unused) > 10)
            report.say(f"Not used, since they are empty or only name the rows: {names}.")
        left_out = int((~self._used).sum())
        rows = report.count(len(self.table), "row") + f" ({left_out:,} left out)" * (left_out > 0)
        report.say(f"{rows}, {report.count(self.X.shape[1], 'covariate')}")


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
