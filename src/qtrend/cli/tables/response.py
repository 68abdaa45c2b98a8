"""What the regression commands read alike: a response, its weights, and the rows in use."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qtrend.cli import report
from qtrend.cli.tables.files import Files, say_how_read
from qtrend.cli.tables.finding import Wanted
from qtrend.cli.tables.numbers import complete_numbers, numbers
from qtrend.cli.tables.table import Column

_MOST_NAMED = 10


class ResponseTable:
    """Reads the columns that `options` name, and takes those names out of them."""

    X: pd.DataFrame
    noun: str
    """What the command calls a column of X."""

    def __init__(self, files: Files, options: dict[str, Any], wanted: Sequence[str]) -> None:
        y, exclude, weights = map(options.pop, ("y", "exclude", "weights"))
        self.files, self._drops = files, options.pop("drop_incomplete")
        self.table = table = files.read(Wanted([y], others=[*wanted, *exclude, weights]))
        response = table.column(y)
        self.y_name, self.y = table.title(response), numbers(table, response)
        self.weights = complete_numbers(table, table.column(weights)) if weights else None
        self._used = ~np.isnan(self.y) & (self.weights is None or self.weights > 0)
        self._excluded = set(table.select([y, *exclude, *filter(None, [weights])]))

    def _take(self, columns: Mapping[Column, Any]) -> pd.Index:
        """The names of the columns of X. A row with a gap in one is refused or left out."""
        names = pd.Index(map(self.table.title, columns))
        if names.has_duplicates:
            raise ValueError(
                f"two {self.noun}s are called {names[names.duplicated()][0]!r}; rename one, "
                "or give its number to --exclude"
            )
        for column, values in columns.items():
            if (gaps := np.asarray(pd.isna(values)) & self._used).any():
                if not self._drops:
                    remedy = "fill it in, give --drop-incomplete, or omit the column with --exclude"
                    raise column.complaint(int(gaps.argmax()), f"is missing; {remedy}")
                self._used &= ~gaps
                self.y = np.where(gaps, np.nan, self.y)
        return names

    def _summarise(self, why: str, unused: Sequence[str]) -> None:
        say_how_read(self.table)
        if unused:
            more = len(unused) - _MOST_NAMED
            names = ", ".join(map(repr, unused[:_MOST_NAMED])) + f" and {more:,} more" * (more > 0)
            report.say(f"{why}: {names}.")
        left_out = int((~self._used).sum())
        rows = report.count(len(self.table), "row") + f" ({left_out:,} left out)" * (left_out > 0)
        report.say(f"{rows}, {report.count(self.X.shape[1], self.noun)}")
