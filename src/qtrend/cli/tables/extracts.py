"""The tables that `qtrend fit` writes beside the main one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qtrend.cli import report
from qtrend.cli.tables.fit_columns import Results, by_level, given, interval_blocks
from qtrend.cli.tables.series import Name, SeriesTable
from qtrend.cli.tables.table import Column

_POINTS, _MOST_POINTS = 200, 10**7


class Extracts:
    """`asked` holds the options that were given. A bad grid is refused before any fit."""

    def __init__(self, series: SeriesTable, asked: Mapping[str, Any]) -> None:
        self._series, self._asked = series, asked
        grid = Grid(*(asked.get(f"grid_{each}") for each in ("step", "start", "end")))
        self._points = grid.points(series) if "predict" in asked else {}

    def tables(self, results: Results) -> dict[Path, list[Column]]:
        makers: dict[str, Callable[[], list[Column]]] = {
            "segments": lambda: self._per_fit(results, lambda fit: fit.segments()),
            "changepoints": lambda: self._per_fit(results, self._changes),
            "predict": lambda: self._per_group(results, self._predictions, self._points),
            "forecast": lambda: self._per_group(results, self._forecast, {}),
        }
        return {self._asked[key]: make() for key, make in makers.items() if key in self._asked}

    def _changes(self, fit: Any) -> Any:
        table = fit.changes(**given(self._asked, "strictness"))
        return table.rename(columns={"x": self._series.x_name})

    def _predictions(self, name: Name, fits: Any) -> pd.DataFrame:
        x, derivative = self._points[name.label], self._asked.get("derivative", 0)
        blocks = {"": fits.predict(x, derivative)} | interval_blocks(
            fits, self._asked, x, derivative
        )
        ending = f"_derivative_{derivative}" * (derivative > 0)
        return pd.DataFrame(by_level(fits, {ending + k: v for k, v in blocks.items()}), x)

    def _forecast(self, name: Name, fits: Any) -> pd.DataFrame:
        try:
            table: pd.DataFrame = fits.forecast(self._asked["horizon"])
        except ValueError as error:
            raise ValueError(f"{self._series.title(name)}: {error}") from None
        return table.rename(columns=report.suffix)

    def _per_fit(self, results: Results, table: Callable[[Any], Any]) -> list[Column]:
        """The `table` of every fit, one below the other, after the cells that say which fit."""
        keys, frames = [], []
        for name, fits in results.items():
            for tau, fit in fits.items():
                keys.append(self._series.identity(name) | {"tau": tau})
                frames.append(table(fit))
        return stacked(keys, frames)

    def _per_group(
        self, results: Results, table: Callable[[Name, Any], Any], points: Mapping[Any, Any]
    ) -> list[Column]:
        """Tables over x: side by side for each y, and one below the other for each label.

        A series that failed has empty cells at its label's `points`.
        """
        series, tables = self._series, {name: table(name, fits) for name, fits in results.items()}
        blank = next(iter(tables.values())).iloc[:0]
        keys, frames = [], []
        for label in series.groups:
            empty = blank.reindex(points.get(label, blank.index))
            own = [tables.get(Name(y, label), empty).add_prefix(y) for y in series.y]
            frame = pd.concat(own, axis=1, sort=True).rename_axis(series.x_name)
            frames.append(frame.reset_index(allow_duplicates=True))
            keys.append({series.by.name.strip(): label} if series.by else {})
        return stacked(keys, frames)


@dataclass(frozen=True)
class Grid:
    """Even positions, by default over the whole of each series. All three are the user's text."""

    step: str | None
    start: str | None
    end: str | None

    def points(self, series: SeriesTable) -> dict[Any, Any]:
        """For each label of --by."""
        most = _MOST_POINTS // len(series.groups)
        rows = np.arange(len(series.table))
        return {
            label: self._over(rows[: len(rows[own])] if series.x is None else series.x[own], most)
            for label, own in series.groups.items()
        }

    def _over(self, x: Any, most: int) -> Any:
        is_numbers = isinstance(x, np.ndarray)
        start, end = _position(self.start, x.min()), _position(self.end, x.max())
        if not start <= end:
            raise ValueError(f"the grid runs from {start} to {end}; give an end after its start")
        if self.step is None:
            shares = np.linspace(0.0, 1.0, _POINTS if start < end else 1)
            if is_numbers:
                return start + (end - start) * shares
            whole = "s" if end - start > pd.Timedelta(hours=1) else "us"
            return start + ((end - start) * pd.Index(shares)).round(whole)
        step = _step(self.step, is_numbers)
        steps = (end - start) / step * (1 + 1e-12)
        if not steps < most:
            raise ValueError(
                f"the grid has over {_MOST_POINTS:,} points; give a longer --grid-step"
            )
        counts = np.arange(int(steps) + 1)
        if not is_numbers:
            return start + pd.Index(counts) * step
        # Three steps of 0.1 should print as 0.3.
        digits = 14 - math.floor(math.log10(max(abs(start), abs(end), step)))
        return (start + counts * step).round(digits) if 0 < digits < 22 else start + counts * step


def stacked(keys: list[dict[str, Any]], frames: list[pd.DataFrame]) -> list[Column]:
    """The frames one below the other, each after the cells of its key."""
    numbers = np.arange(len(keys))
    which = pd.DataFrame(keys, numbers).iloc[numbers.repeat(list(map(len, frames)))]
    whole = pd.concat([each for each in frames if len(each)] or frames[:1])
    return [
        Column(str(name), pd.Index(cells) if cells.dtype.kind in "mM" else cells.to_numpy())
        for frame in (which, whole)
        for name, cells in frame.items()
    ]


def _position(text: str | None, default: Any) -> Any:
    if text is None:
        return default
    try:
        if isinstance(default, pd.Timestamp):
            time = pd.to_datetime(text, format="ISO8601")
            return time.tz_convert(default.tz) if time.tz else time.tz_localize(default.tz)
        return pd.Timedelta(text) if isinstance(default, pd.Timedelta) else _finite(text)
    except ValueError:
        raise ValueError(
            f"the grid cannot start or end at {text!r}; write it like {default}"
        ) from None


def _step(text: str, is_numbers: bool) -> Any:
    try:
        step: Any = _finite(text) if is_numbers else pd.Timedelta(text)
        # A bare number would count as nanoseconds.
        if step > 0 * step and (is_numbers or not text.isdecimal()):
            return step
    except ValueError:
        pass
    kind = "a number above 0" if is_numbers else "a duration such as 10min or 7D"
    raise ValueError(f"--grid-step is {text!r}; give {kind}")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
