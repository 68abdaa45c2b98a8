"""The series of a table, with the covariates of their decompositions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import qtrend as qt
from qtrend.cli.tables.files import Files
from qtrend.cli.tables.numbers import numbers_unless_labels
from qtrend.cli.tables.series import Name, SeriesTable
from qtrend.cli.tables.table import Column


class SeasonTable(SeriesTable):
    def __init__(self, files: Files, options: dict[str, Any], lengths: Sequence[Any]) -> None:
        covariates = options.pop("covariates")
        super().__init__(files, options, lengths)
        columns = {self.table.title(each): each for each in self.table.select(covariates)}
        if both := columns.keys() & self.y.keys():
            raise ValueError(f"{both.pop()!r} is in both --y and --covariates; take it out of one")
        values = {name: self._read(column) for name, column in columns.items()}
        self._covariates = pd.DataFrame(values) if values else None

    def decompose(self, y: dict[Name, Any], **options: Any) -> Any:
        """For `fit`. Each series finds its covariates by the numbers of its rows."""
        rows = np.arange(len(self.table))
        labelled = {
            name: pd.Series(each, rows[self.groups[name.label]]) for name, each in y.items()
        }
        return qt.decompose(labelled, covariates=self._covariates, **options)

    def _read(self, column: Column) -> Any:
        """An empty label is one of its own, as in a column that names the holidays."""
        values = numbers_unless_labels(self.table, column)
        return list(map(str.strip, column.cells)) if values is None else values
