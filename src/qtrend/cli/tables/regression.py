"""A table as a response and its predictors, and the coefficients as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qtrend._core.arrays import Floats
from qtrend.cli import report
from qtrend.cli.tables.files import Files, say_how_read
from qtrend.cli.tables.finding import Wanted
from qtrend.cli.tables.numbers import complete_numbers, numbers, numbers_unless_labels
from qtrend.cli.tables.table import Column

_MOST_NAMED = 10


class RegressionTable:
    """Reads the columns that `options` name, and takes those names out of them."""

    def __init__(self, files: Files, options: dict[str, Any]) -> None:
        y, x, exclude, weights = (options.pop(key) for key in ("y", "x", "exclude", "weights"))
        self.files = files
        self.table = table = files.read(Wanted([y], others=[*x, *exclude, weights]))
        response = table.column(y)
        self.y_name, self.y = table.title(response), numbers(table, response)
        self.weights = complete_numbers(table, table.column(weights)) if weights else None
        self.used = ~np.isnan(self.y) & (self.weights is None or self.weights > 0)

        others = set(table.select([y, *exclude, *filter(None, [weights])]))
        columns = [each for each in table.select(x or [".."]) if each not in others]
        read = numbers if x else numbers_unless_labels
        # pandas and R save row numbers as a column without a name.
        found = {each: read(table, each) if x or each.name.strip() else None for each in columns}
        self.labels = [table.title(each) for each, values in found.items() if values is None]
        predictors = {each: values for each, values in found.items() if values is not None}
        if options.pop("drop_incomplete", False):
            self.used &= ~np.isnan(list(predictors.values())).any(axis=0)
            self.y = np.where(self.used, self.y, np.nan)
        self.X = self._frame(predictors)

    def _frame(self, predictors: Mapping[Column, Floats]) -> pd.DataFrame:
        if not predictors:
            raise ValueError("no column of numbers is left to predict from; name some with --x")
        names = pd.Index(map(self.table.title, predictors))
        if names.has_duplicates:
            raise ValueError(
                f"two predictors are called {names[names.duplicated()][0]!r}; rename one, "
                "or give its number to --exclude"
            )
        for column, values in predictors.items():
            if (gaps := np.isnan(values) & self.used).any():
                remedy = "fill it in, give --drop-incomplete, or omit the column with --exclude"
                raise column.complaint(int(gaps.argmax()), f"is missing; {remedy}")
        return pd.DataFrame(np.array(list(predictors.values())).T, columns=names, copy=False)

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
        say_how_read(self.table)
        if self.labels:
            more = len(self.labels) - _MOST_NAMED
            names = ", ".join(map(repr, self.labels[:_MOST_NAMED])) + f" and {more:,} more" * (
                more > 0
            )
            report.say(f"Not used as predictors, since they hold labels: {names}.")
        left_out = int((~self.used).sum())
        rows = report.count(len(self.table), "row") + f" ({left_out:,} left out)" * (left_out > 0)
        report.say(f"{rows}, {report.count(self.X.shape[1], 'predictor')}")
