"""Pictures of fits."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from qtrend._core.arrays import Floats
from qtrend._core.axis import Axis, CalendarAxis, TimeAxis
from qtrend._core.series import Series
from qtrend._select.rules import Choice
from qtrend._trend.curves import Curves
from qtrend._trend.solvers.scaled import usual_step

_POINTS_ON_CURVE = 2000
_CRITERIA = {"auto": "penalised loss", "bic": "BIC", "cv": "held-out loss"}


def plot_curves(curves: Curves, members: list[int], description: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax)
    series = curves.series
    shown = np.flatnonzero(~np.isnan(series.y) & (series.weights > 0.0))
    low, high = series.positions.min(), series.positions.max()
    breaks = [curves.trends[k].pieces.breaks for k in members]
    grid = np.unique(np.concatenate([np.linspace(low, high, _POINTS_ON_CURVE), *breaks]))
    values, along = curves.at(grid, members), _coordinates(series.axis, grid)
    stepped = curves.trends[0].spline.order == 1

    y, points = series.y[shown], _coordinates(series.axis, series.positions[shown])
    dot = float(np.clip(60.0 / len(y) ** 0.4, 1.0, 6.0))
    ax.plot(
        points, y, ".", color="0.6", markersize=dot, markeredgewidth=0, rasterized=True, zorder=1
    )
    for outer in range(len(members) // 2):
        band = values[:, outer], values[:, -1 - outer]
        ax.fill_between(
            along, *band, step="post" if stepped else None, color="C0", alpha=0.16, lw=0
        )
    for column in reversed(range(len(members))):
        tau = curves.trends[members[column]].tau
        ax.plot(
            along,
            values[:, column],
            color=fan_colour(column, len(members)),
            linewidth=1.8 if len(members) == 1 or tau == 0.5 else 1.1,
            drawstyle="steps-post" if stepped else "default",
            label=f"τ = {tau:.10g}",
        )

    return _finish(ax, series, f"Quantile trend, {description}", frame_the_bulk(ax, y, values))


def plot_baseline(series: Series, baseline: Any, title: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax)
    rising = np.lexsort((series.y, series.positions))
    positions = series.positions[rising]
    steps = np.diff(positions)
    # No line should cross a gap in x, where it would pass for data.
    gaps = np.flatnonzero(steps > max(20.0 * usual_step(series.x), 0.02 * steps.sum())) + 1
    along = _coordinates(series.axis, np.insert(positions, gaps, positions[gaps]))
    y, curve = (np.insert(np.asarray(each)[rising], gaps, np.nan) for each in (series.y, baseline))
    ax.plot(along, y, color="0.55", linewidth=0.6, rasterized=True, label="data")
    ax.plot(along, curve, color="C3", linewidth=1.5, label="baseline")
    note = frame_the_bulk(ax, y[~np.isnan(y)], np.asarray(baseline))
    return _finish(ax, series, title, note)


def _finish(ax: Axes, series: Series, title: str, note: str) -> Axes:
    ax.set_title(title + note, loc="left", fontsize="medium")
    _label(ax, series.axis, series.x_name, series.container.name)
    ax.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False)
    return ax


def plot_choice(choice: Choice, ax: Axes | None) -> Axes:
    ax = new_axes(ax)
    ax.plot(choice.lams, choice.criterion, "o-", markersize=4)
    ax.axvline(choice.lam, color="C3", linestyle="--", label=f"lam = {choice.lam:.4g}")
    ax.set_xscale("log")
    # The far ends of the curve are orders of magnitude above the part that decides.
    ax.set_yscale("symlog", linthresh=float(np.quantile(choice.criterion, 0.3)) or 1.0)
    ax.set(xlabel="lam", ylabel=f"{_CRITERIA[choice.rule]}, above its least")
    ax.set_ylim(bottom=0.0)
    ax.legend(frameon=False)
    return ax


def new_axes(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(10, 4.5), layout="constrained")
    return ax


def fan_colour(column: int, count: int) -> Any:
    """Dark in the middle of the fan, blue below and red above."""
    offset = 2.0 * column / (count - 1) - 1.0 if count > 1 else 0.0
    if offset == 0.0:
        return "#14213d"
    return mpl.colormaps["Reds" if offset > 0.0 else "Blues"](0.95 - 0.4 * abs(offset))


def _coordinates(axis: Axis, positions: Floats) -> Any:
    if isinstance(axis, CalendarAxis):  # Matplotlib knows one calendar, so these are years.
        new_year = axis.origin.replace(month=1, day=1, hour=0, minute=0, second=0)
        year = (new_year.replace(year=new_year.year + 400) - new_year).total_seconds() / 400.0
        seconds = (axis.origin - new_year).total_seconds() + positions * axis.unit.total_seconds()
        return new_year.year + seconds / year
    if not isinstance(axis, TimeAxis):
        return positions + axis.origin
    if isinstance(axis.times, pd.TimedeltaIndex):
        return axis.times[0].total_seconds() + positions * axis.unit.total_seconds()
    step = axis.unit / pd.Timedelta(1, "us").as_unit("us")
    return axis.times[0].as_unit("us").asm8 + (positions * step).round().astype("m8[us]")


def frame_the_bulk(ax: Axes, y: Floats, curves: Floats) -> str:
    """Keep outliers from flattening the curves; returns a note of how many points that hides."""
    spread = np.quantile(y, [0.02, 0.98])
    low, high = min(curves.min(), spread[0]), max(curves.max(), spread[1])
    reach = 0.75 * (high - low)
    inside = y[(y >= low - reach) & (y <= high + reach)]
    if reach == 0.0 or len(inside) == len(y):
        return ""
    low, high = min(low, inside.min()), max(high, inside.max())
    ax.set_ylim(low - 0.03 * (high - low), high + 0.03 * (high - low))
    return f"; {len(y) - len(inside):,} of {len(y):,} points lie outside the frame"


def _label(ax: Axes, axis: Axis, x_name: Any, y_name: Any) -> None:
    x_label = "" if x_name is None else str(x_name)
    if isinstance(axis, TimeAxis) and isinstance(axis.times, pd.TimedeltaIndex):
        x_label += " (seconds)"
    elif isinstance(axis, TimeAxis):
        locator = AutoDateLocator(tz=axis.times.tz)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=axis.times.tz))
    # Column names are text, even with dollar signs in them.
    ax.set_xlabel(x_label.strip(), parse_math=False)
    ax.set_ylabel("" if y_name is None else str(y_name), parse_math=False)
