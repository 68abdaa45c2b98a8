"""The series of a table: one for each y column and each label of --by, and the way back."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from qtrend._core.arrays import Floats
from qtrend.cli import report, work
from qtrend.cli.tables.cells import is_missing, is_number
from qtrend.cli.tables.files import Files, say_how_read
from qtrend.cli.tables.finding import Wanted
from qtrend.cli.tables.numbers import complete_numbers, numbers
from qtrend.cli.tables.table import Column
from qtrend.cli.tables.times import positions

_MOST_FOLDS = 100


class Name(NamedTuple):
    y: str
    label: str | None


class SeriesTable:
    """Reads the columns that `options` name, and takes those names out of them."""

    def __init__(self, files: Files, options: dict[str, Any], lengths: Sequence[Any] = ()) -> None:
        """`lengths` are the options in the units of x. A duration among them asks for times."""
        y, x, by, weights = (options.pop(key) for key in ("y", "x", "by", "weights"))
        folds = options.get("cv_splits")
        if folds and by:
            raise click.UsageError("--cv-splits takes no --by; give --cv-block instead")
        self.files = files
        self.table = table = files.read(Wanted(y, x, (by, weights, folds)))
        self.by, x_columns = table.column(by) if by else None, table.select(x)
        titles = tuple(map(table.title, x_columns))
        self.x_name = " ".join(titles) or "row"
        self.saved_x_name = titles[0] if len(titles) == 1 else titles or None
        y_columns = table.select(y)
        used = table.select([*x, *filter(None, (by, weights, folds))])
        self.y: dict[str, Floats] = {}
        for column in [each for each in y_columns if each not in used] or y_columns:
            name = table.title(column)
            if name in self.y:
                raise ValueError(f"two columns of --y are called {name!r}; rename one")
            self.y[name] = numbers(table, column)
            column.keep_reading(self.y[name])

        # A row with neither x nor y, such as a note, is only copied.
        is_kept = np.ones(len(table), bool)
        for row in np.flatnonzero(np.isnan(list(self.y.values())).all(axis=0) & bool(x)).tolist():
            is_kept[row] = not all(is_missing(c.cells[row], table.settings.na) for c in x_columns)
        kept = slice(None) if is_kept.all() or not is_kept.any() else np.flatnonzero(is_kept)
        nearest = kept if isinstance(kept, slice) else np.maximum(is_kept.cumsum() - 1, 0)

        def own(column: Column) -> Column:
            return column if isinstance(kept, slice) else column.take(kept.tolist())

        self.groups: Mapping[Any, Any] = {None: kept}
        if self.by:
            rows = np.arange(len(table))[kept]
            self.groups = {label: rows[each] for label, each in rows_by_label(own(self.by)).items()}
        self.weights = self.x = None
        if weights:
            self.weights = complete_numbers(table, own(table.column(weights)))[nearest]
        if folds:
            options["cv_splits"] = _splits(own(table.column(folds)))
        if x:
            wants_times = any(isinstance(each, str) and not is_number(each) for each in lengths)
            self.x = positions(table, list(map(own, x_columns)), wants_times)[nearest]
            if len(x_columns) == 1 and not isinstance(self.x, np.ndarray):
                x_columns[0].keep_reading(self.x.where(is_kept))
        if not isinstance(kept, slice):
            table.notes.append(f"{report.count(len(table) - len(kept), 'row')} without x or y")
        self.names = [Name(name, label) for name in self.y for label in self.groups]
        self.many: Any = None
        """What `fit` was given back, for the whole stack."""
        self.failures: Mapping[Hashable, Exception] = {}

    def plan_columns(self, suffixes: Sequence[str]) -> None:
        """Refuse at once if the columns with these endings could not be written."""
        added = [name + suffix for name in self.y for suffix in suffixes]
        self.files.check(self.files.output, self.table, added)

    def fit(self, many: Callable[..., Any], **options: Any) -> dict[Name, Any]:
        """The results of `many`, a function for a stack. `finish` names the series that failed."""
        y = {name: self.y[name.y][self.groups[name.label]] for name in self.names}
        x, weights = self.in_use(self.x), self.in_use(self.weights)
        results = work.run(lambda: many(y, x=x, weights=weights, on_failure="record", **options))
        self.many, self.failures = results, results.failures
        if not results:
            name, error = next(iter(self.failures.items()))
            if len(self.names) > 1:
                raise ValueError(f"no series could be fitted; {self.title(name)}: {error}")
            raise error
        return dict(results)

    def column(self, y: str, suffix: str, pieces: Mapping[Name, Any]) -> Column:
        """Each series' values at its own rows, and nothing at those of a series that failed."""
        is_flags = next(iter(pieces.values())).dtype == bool
        values = np.full(len(self.table), None if is_flags else np.nan)
        for label, rows in self.groups.items():
            if (piece := pieces.get(Name(y, label))) is not None:
                values[rows] = piece
        return Column(y + suffix, values)

    def write(self, added: Mapping[str, Mapping[Name, Any]]) -> None:
        """The input, and for each y a column per suffix in `added`."""
        self.plan_columns(list(added))
        new = [self.column(y, suffix, pieces) for y in self.y for suffix, pieces in added.items()]
        self.files.write(self.files.output, [*self.table.columns, *new], self.table)

    def identity(self, name: Name) -> dict[str, str]:
        """What tells this series from the others, as cells of a table."""
        cells = {"series": name.y} if len(self.y) > 1 else {}
        return cells | ({self.by.name.strip(): str(name.label)} if self.by else {})

    def title(self, name: Any) -> str:
        return str(name.y) + (f", {self.by.name.strip()} {name.label}" if self.by else "")

    def used(self, name: Name) -> Any:
        """Which rows of a series count in its fit."""
        rows = self.groups[name.label]
        return ~np.isnan(self.y[name.y][rows]) & (self.weights is None or self.weights[rows] > 0)

    def say_what_was_fitted(self, *facts: str) -> None:
        say_how_read(self.table)
        left_out = sum(int((~self.used(name)).sum()) for name in self.names)
        size = report.count(len(self.table), "row")
        size += f", {len(self.names):,} series" * (len(self.names) > 1)
        gaps = f" ({left_out:,} {'values ' * (len(self.y) > 1)}left out and filled in)"
        report.say(", ".join([size + gaps * (left_out > 0), *facts]))

    def plot(self, path: Path | None, results: Mapping[Name, Any], **options: Any) -> None:
        if path is not None:
            labels = ({"xlabel": self.x_name, "ylabel": self.title(name)} for name in results)
            draws = (partial(result.plot, **options) for result in results.values())
            report.save_panels(path, list(zip(draws, labels, strict=True)))

    def finish(self) -> None:
        report.say(*(f"Not fitted: {self.title(n)}: {error}" for n, error in self.failures.items()))
        if self.failures:
            raise click.ClickException(
                f"{len(self.failures):,} of {len(self.names):,} series could not be fitted, "
                "and their cells are empty; the others are written"
            )

    def in_use(self, values: Any) -> Any:
        """At the rows that are fitted: for all the series, or with --by for each."""
        if values is None or self.by is None:
            return None if values is None else values[self.groups[None]]
        return {name: values[self.groups[name.label]] for name in self.names}


def rows_by_label(column: Column) -> dict[str, Any]:
    """The rows of each label, in order of first appearance."""
    labels = list(map(str.strip, column.cells))
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    coded = np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))
    rows = np.split(coded.argsort(kind="stable"), np.bincount(coded).cumsum()[:-1])
    return dict(zip(codes, rows, strict=True))


def _splits(column: Column) -> list[tuple[Any, Any]]:
    """Rows without a label are always trained on."""
    folds = [rows for label, rows in sorted(rows_by_label(column).items()) if label]
    if len(folds) > _MOST_FOLDS:
        raise ValueError(
            f"column {column.name!r} has {len(folds)} fold labels; use at most {_MOST_FOLDS}"
        )
    return [(np.delete(np.arange(len(column.lines)), rows), rows) for rows in folds]
