"""A table as new points for a saved model of any kind, and the way back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

import qtrend as qt
from qtrend._core.arrays import Floats, Ints
from qtrend.cli import report
from qtrend.cli.tables.cells import is_missing
from qtrend.cli.tables.files import Files, say_how_read
from qtrend.cli.tables.finding import Wanted
from qtrend.cli.tables.numbers import complete_numbers, numbers
from qtrend.cli.tables.series import rows_by_label
from qtrend.cli.tables.table import Column, Table, locate
from qtrend.cli.tables.times import positions

_MOST_NAMED = 5
_FLAGS = {"false": 0.0, "true": 1.0}
"""What a model fitted in Python took them for."""


@dataclass(frozen=True)
class Part:
    """One fit, and the `rows` of the table that it answers for."""

    fit: Any
    y_name: str
    rows: Ints
    x: Any
    covariates: dict[str, Any]
    """The keyword that a decomposition with covariates needs, or nothing."""
    y: Floats | None

    @property
    def is_judged(self) -> bool:
        return self.y is not None and np.size(self.fit.tau) > 1


class NewRows:
    """`x`, `y` and `by` are the user's columns, which take the place of the saved names."""

    def __init__(
        self, files: Files, model: Any, x: Sequence[str], y: str | None, by: str | None
    ) -> None:
        is_many = isinstance(model, qt.ManyFits)
        if by and not is_many:
            raise click.UsageError("the model is of one series, so it takes no --by")
        if is_many and not by and model.by_name is not None:
            by = str(model.by_name)
        fits = dict(model) if is_many else {"y": model}
        first = next(iter(fits.values()))
        along, across = _inputs(first, x)
        self._files, self._added = files, dict[str, Any]()
        self.table = table = files.read(Wanted([y] if y else [], along, [*across, by]))
        x_columns, predictors = table.select(along), table.select(across)
        self._filled = _filled_rows(table, [*x_columns, *predictors])

        y_names = {key: _y_name(key, fit, by) for key, fit in fits.items()}
        if y and len(set(y_names.values())) > 1:
            raise click.UsageError("the model has several y, which are found by name; give no --y")
        if y:
            y_names = dict.fromkeys(fits, table.title(table.column(y)))
        found = {name: table.column(y) if y else _called(table, name) for name in y_names.values()}
        values = {name: _read_y(table, column) for name, column in found.items() if column}
        self._absent = [name for name, column in found.items() if column is None]

        times = self._positions(first, x_columns) if x_columns else None
        frame = self._predictors(first, predictors) if predictors else None
        groups = rows_by_label(self._own(table.column(by))) if by else {}
        labels = {key: str(key[-1] if isinstance(key, tuple) else key) for key in fits}
        self._unknown = sorted(groups.keys() - set(labels.values()))
        self.parts = []
        for key, fit in fits.items():
            own = groups.get(labels[key], self._filled[:0]) if by else slice(None)
            rows, name = self._filled[own], y_names[key]
            at = frame if times is None else times[own]
            beside = {} if times is None or frame is None else {"covariates": frame}
            observed = values[name][rows] if name in values else None
            self.parts.append(Part(fit, name, rows, at, beside, observed))

    def add(self, part: Part, suffixes: Sequence[str], values: Any) -> None:
        """`values` has a column for each suffix. A missing y has no flag."""
        array = np.asarray(values).reshape(len(part.rows), len(suffixes))
        is_flags = array.dtype == bool
        if is_flags and part.y is not None:
            array = np.where(np.isnan(part.y)[:, None], np.array(None), array)
        for suffix, column in zip(suffixes, array.T, strict=True):
            if (name := part.y_name + suffix) not in self._added:
                self._added[name] = np.full(len(self.table), None if is_flags else np.nan)
            self._added[name][part.rows] = column

    def write(self) -> None:
        files, table = self._files, self.table
        files.check(files.output, table, list(self._added))
        added = [Column(name, values) for name, values in self._added.items()]
        files.write(files.output, [*table.columns, *added], table)
        say_how_read(table)
        blank = len(table) - len(self._filled)
        report.say(report.count(len(table), "row") + f" ({blank:,} without x)" * (blank > 0))
        if self._absent and np.size(self.parts[0].fit.tau) > 1:
            report.say(f"No levels or flags for {_some(self._absent)}: there is no such column.")

    def finish(self) -> None:
        if self._unknown:
            raise click.ClickException(
                f"the model has no series for {_some(self._unknown)}, and those rows are empty; "
                "the others are written"
            )

    def _own(self, column: Column) -> Column:
        is_whole = len(self._filled) == len(self.table)
        return column if is_whole else column.take(self._filled.tolist())

    def _positions(self, fit: Any, columns: list[Column]) -> Any:
        own = list(map(self._own, columns))
        if fit.x_unit is not None:
            return self._times(own)
        if len(own) > 1:
            raise ValueError(f"--x is {len(own)} columns, but the model's x is a number; give one")
        # Numbers stay numbers, even if they look like dates. Only huge integers need more care.
        values = complete_numbers(self.table, own[0])
        return positions(self.table, own, False) if values.max() > 2**53 else values

    def _times(self, columns: list[Column]) -> Any:
        times = positions(self.table, columns, True)
        if isinstance(times, np.ndarray):
            raise columns[0].complaint(
                0, "is a number, but the model needs a time; see --date-format"
            )
        return times

    def _predictors(self, fit: Any, columns: list[Column]) -> Any:
        import pandas as pd

        names = list(range(len(columns))) if fit.names is None else fit.names
        if len(names) != len(columns):
            raise ValueError(
                f"--x gives {report.count(len(columns), 'predictor')}; give one for each of the "
                f"model's {len(names):,}: {_some(names)}"
            )
        kinds, read = getattr(fit, "kinds", {}), dict[Any, Any]()
        for name, column in zip(names, map(self._own, columns), strict=True):
            if kinds.get(name) == "category":
                read[name] = _categories(fit, name, column)
            elif kinds.get(name) == "time":
                read[name] = self._times([column])
            elif all(cell.strip().lower() in _FLAGS for cell in column.cells):
                read[name] = [_FLAGS[cell.strip().lower()] for cell in column.cells]
            else:
                read[name] = complete_numbers(self.table, column)
        frame = pd.DataFrame(read)
        return frame.to_numpy() if fit.names is None else frame


def _inputs(fit: Any, given: Sequence[str]) -> tuple[list[str], list[str]]:
    """The columns of a series' x, and those of any predictors."""
    names = getattr(fit, "names", None)
    predictors = list(map(str, names or ()))
    if not hasattr(fit, "x_name"):
        along, predictors = [], list(given) or predictors
    else:
        saved = fit.x_name if isinstance(fit.x_name, tuple) else [fit.x_name]
        along = list(given) or [str(each) for each in saved if each is not None]
    if not (along if hasattr(fit, "x_name") else predictors):
        raise click.UsageError("the model was fitted without named columns; give them with --x")
    return along, predictors


def _categories(fit: Any, name: Any, column: Column) -> list[Any]:
    """A model from Python may have numbers or flags as categories, which a file holds as text."""
    levels = (fit[fit.tau[0]] if isinstance(fit, qt.Fits) else fit).terms[name].levels
    known = {text: level for level in levels for text in _spellings(level)}
    known |= {level: level for level in levels if isinstance(level, str)}
    cells = [known.get(cell, known.get(cell.strip())) for cell in column.cells]
    if None in cells:
        raise column.complaint(cells.index(None), f"was not fitted; give one of {_some(levels)}")
    return cells


def _spellings(level: Any) -> set[str]:
    text = str(level)
    if isinstance(level, bool):
        return {text, text.lower(), text.upper()}
    return {text} if isinstance(level, str) else {text.removesuffix(".0"), text, f"{text}.0"}


def _y_name(key: Any, fit: Any, by: str | None) -> str:
    return str(fit.y_name) if fit.y_name is not None else "y" if by else str(key)


def _called(table: Table, name: str) -> Column | None:
    """A saved name is never a column's number, or a list or range of them."""
    titles = [table.title(each) for each in table.columns]
    is_there = name in titles or (locate(titles, name) and not locate([""] * len(titles), name))
    found = locate(titles, name) if is_there else None
    if found and len(found) > 1:
        raise ValueError(f"{len(found)} columns are called {name!r}; give one's number to --y")
    return table.columns[found[0]] if found else None


def _read_y(table: Table, column: Column) -> Floats:
    values = numbers(table, column)
    column.keep_reading(values)
    return values


def _filled_rows(table: Table, inputs: list[Column]) -> Ints:
    """A row with none of the inputs, such as a note, is only copied."""
    blank = list(range(len(table)))
    for column in inputs:
        blank = [row for row in blank if is_missing(column.cells[row], table.settings.na)]
        if not blank:
            break
    if len(blank) == len(table):
        raise ValueError(f"column {inputs[0].name!r} is empty; give the model's x in it")
    return np.delete(np.arange(len(table)), blank)


def _some(names: Sequence[Any]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(repr, names[:_MOST_NAMED])) + f" and {more:,} more" * (more > 0)
