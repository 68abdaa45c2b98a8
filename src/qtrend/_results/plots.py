"""Pictures of fits."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from qtrend._arrays import Floats
from qtrend._inputs.axis import Axis, TimeAxis
from qtrend._results.curves import Curves
from qtrend._tuning.rules import Choice

_POINTS_ON_CURVE = 2000
_CRITERIA = {"auto": "penalised loss", "bic": "BIC", "cv": "held-out loss"}


def plot_curves(curves: Curves, members: list[int], description: str, ax: Axes | None) -> Axes:
    ax = _axes(ax)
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
            color=_colour(column, len(members)),
            linewidth=1.8 if len(members) == 1 or tau == 0.5 else 1.1,
            drawstyle="steps-post" if stepped else "default",
            label=f"τ = {tau:.10g}",
        )

    hidden = _frame_the_bulk(ax, y, values)
    note = f"; {hidden:,} of {len(y):,} points lie outside the frame" if hidden else ""
    ax.set_title(f"Quantile trend, {description}{note}", loc="left", fontsize="medium")
    _label(ax, series.axis, series.x_name, series.container.name)
    ax.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False)
    return ax


def plot_choice(choice: Choice, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    ax.plot(choice.lams, choice.criterion, "o-", markersize=4)
    ax.axvline(choice.lam, color="C3", linestyle="--", label=f"lam = {choice.lam:.4g}")
    ax.set_xscale("log")
    # The far ends of the curve are orders of magnitude above the part that decides.
    ax.set_yscale("symlog", linthresh=float(np.quantile(choice.criterion, 0.3)) or 1.0)
    ax.set(xlabel="lam", ylabel=f"{_CRITERIA[choice.rule]}, above its least")
    ax.set_ylim(bottom=0.0)
    ax.legend(frameon=False)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(10, 4.5), layout="constrained")
    return ax


def _colour(column: int, count: int) -> Any:
    """Dark in the middle of the fan, blue below and red above."""
    offset = 2.0 * column / (count - 1) - 1.0 if count > 1 else 0.0
    if offset == 0.0:
        return "#14213d"
    return mpl.colormaps["Reds" if offset > 0.0 else "Blues"](0.95 - 0.4 * abs(offset))


def _coordinates(axis: Axis, positions: Floats) -> Any:
    if not isinstance(axis, TimeAxis):
        return positions + axis.origin
    if isinstance(axis.times, pd.TimedeltaIndex):
        return axis.times[0].total_seconds() + positions * axis.unit.total_seconds()
    return (axis.times[0] + pd.Index(positions) * axis.unit).to_numpy("datetime64[ns]")


def _frame_the_bulk(ax: Axes, y: Floats, curves: Floats) -> int:
    """Keep outliers from flattening the curves; returns how many points that hides."""
    spread = np.quantile(y, [0.02, 0.98])
    low, high = min(curves.min(), spread[0]), max(curves.max(), spread[1])
    reach = 0.75 * (high - low)
    inside = y[(y >= low - reach) & (y <= high + reach)]
    if reach == 0.0 or len(inside) == len(y):
        return 0
    low, high = min(low, inside.min()), max(high, inside.max())
    ax.set_ylim(low - 0.03 * (high - low), high + 0.03 * (high - low))
    return len(y) - len(inside)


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
