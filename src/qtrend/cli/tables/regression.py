"""A table as a response and its predictors, and the coefficients as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qtrend.cli.tables.files import Files
from qtrend.cli.tables.numbers import numbers, numbers_unless_labels
from qtrend.cli.tables.response import ResponseTable
from qtrend.cli.tables.table import Column


class RegressionTable(ResponseTable):
    noun = "predictor"

    def __init__(self, files: Files, options: dict[str, Any]) -> None:
        x = options.pop("x")
        super().__init__(files, options, x)
        table = self.table
        columns = [each for each in table.select(x or [".."]) if each not in self._excluded]
        read = numbers if x else numbers_unless_labels
        # pandas and R save row numbers as a column without a name.
        found = {each: read(table, each) if x or each.name.strip() else None for each in columns}
        self.labels = [table.title(each) for each, values in found.items() if values is None]
        predictors = {each: values for each, values in found.items() if values is not None}
        if not predictors:
            raise ValueError("no column of numbers is left to predict from; name some with --x")
        names = self._take(predictors)
        self.X = pd.DataFrame(np.array(list(predictors.values())).T, columns=names, copy=False)

    def write(self, fits: Mapping[str, Any], intercept: bool, fitted: Path | None) -> None:
        """The coefficients, and to `fitted` the input's rows; both with a column per fit."""
        if fitted is not None:
            self.files.check(fitted, self.table, list(fits))
            added = [Column(name, np.asarray(fit.fitted)) for name, fit in fits.items()]
            self.files.write(fitted, [*self.table.columns, *added], self.table)
        rows = slice(0 if intercept else 1, None)
        columns = [Column("term", ["(intercept)", *self.X.columns][rows])]
        for name, fit in fits.items():
            columns.append(Column(name, np.append(fit.intercept, fit.coef)[rows]))
        self.files.write(self.files.output, columns, self.table)

    def say_what_was_fitted(self) -> None:
        self._summarise("Not used as predictors, since they hold labels", self.labels)
