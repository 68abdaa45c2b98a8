"""Pictures of decompositions: the trend over the data, and one turn of each season."""

import calendar
import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from qtrend._additive.cycles import DAY, YEAR, Cycle
from qtrend._additive.optima import Optima
from qtrend._additive.plots import plot_term
from qtrend._additive.seasons import Seasons
from qtrend._core import plots
from qtrend._core.axis import Axis

_GRID = 1000
_UNITS = {"days": DAY, "hours": 3600.0, "minutes": 60.0, "seconds": 1.0}


def plot_decomposition(
    seasons: Seasons,
    members: list[int],
    indexes: list[int],
    axes: list[Axes] | None,
    interval: bool,
) -> list[Axes]:
    pairs = zip(indexes, axes or _new_panels(len(indexes)), strict=True)
    return [plot_panel(seasons, members, index, ax, interval) for index, ax in pairs]


def plot_panel(
    seasons: Seasons, members: list[int], index: int, ax: Axes | None, interval: bool
) -> Axes:
    if index == 0 and isinstance(seasons.source, Optima):
        return _plot_trend(seasons, seasons.source, members, plots.new_axes(ax), interval)
    ax = plot_term(seasons.source, members, index, ax, interval)
    if 0 < index <= len(seasons.cycles):
        _label_turn(ax, seasons.cycles[index - 1], seasons.axis)
    return ax


def _new_panels(count: int) -> list[Axes]:
    """The first is as wide as the figure."""
    import matplotlib.pyplot as plt

    across = min(max(count - 1, 1), 3)
    down = 1 + math.ceil((count - 1) / across)
    figure = plt.figure(figsize=(10.0, 0.8 + 2.8 * down), layout="constrained")
    places: list[Any] = [(1, across), *range(across + 1, across + count)]
    return [figure.add_subplot(down, across, place) for place in places]


def _plot_trend(
    seasons: Seasons, optima: Optima, members: list[int], ax: Axes, interval: bool
) -> Axes:
    series, data, model = seasons.series, optima.data, optima.model
    assert series is not None
    rising = series.positions.argsort()
    along = plots.coordinates(series.axis, series.positions[rising])
    dot = float(np.clip(60.0 / len(rising) ** 0.4, 1.0, 6.0))
    ax.plot(along, data.y[rising], ".", color="0.6", ms=dot, mew=0, rasterized=True, label="data")
    fitted = model.at(data.columns, members)[rising]
    if len(members) == 1 and len(data.specs) > 1:
        ax.plot(along, fitted, color="C0", linewidth=0.5, alpha=0.6, label="fitted")
    even = np.linspace(series.positions.min(), series.positions.max(), _GRID)
    for column, member in reversed(list(enumerate(members))):
        found, colour = model.sums[member], plots.fan_colour(column, len(members))
        grid = np.union1d(even, found.curves[0].knots)
        x, trend = plots.coordinates(series.axis, grid), found.curves[0](grid)
        label = "trend" if len(members) == 1 else f"τ = {found.tau:.10g}"
        ax.plot(x, model.transform.inverse(trend), color=colour, linewidth=1.8, label=label)
        if interval:
            from qtrend._additive.intervals import term_interval

            limits = term_interval(optima, member, 0, grid, 0.95, 0, False)
            low, high = map(model.transform.inverse, limits)
            ax.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0, zorder=2)
    known = ~np.isnan(fitted).any(axis=1)
    note = plots.frame_the_bulk(ax, data.y[~np.isnan(data.y)], fitted[known])
    return plots.finish(ax, series, "Trend", note)


def _label_turn(ax: Axes, cycle: Cycle, axis: Axis) -> None:
    label = f"phase of the period {cycle.name}"
    if axis.unit is not None:
        seconds = cycle.period(axis).total_seconds()
        if abs(seconds - YEAR) < 1.0:
            ax.set_xticks(
                np.arange(12) * cycle.length / 12, [m[0] for m in calendar.month_abbr[1:]]
            )
            label = "month"
        elif cycle.clock == "wall" and seconds == 7.0 * DAY:
            ax.set_xticks(np.arange(7) * cycle.length / 7, list(calendar.day_abbr))
            label = "day of the week"
        elif seconds >= 2.0:
            unit, size = next(each for each in _UNITS.items() if seconds >= 2.0 * each[1])
            ticks = np.array(MaxNLocator(8, steps=[1, 2, 3, 5, 10]).tick_values(0, seconds / size))
            ticks = ticks[ticks * size <= seconds]
            ax.set_xticks(ticks * size / seconds * cycle.length, [f"{each:g}" for each in ticks])
            is_day = cycle.clock == "wall" and seconds == DAY
            label = "hour of the day" if is_day else f"{unit} into the period {cycle.name}"
    ax.set_xlabel(label, parse_math=False)
