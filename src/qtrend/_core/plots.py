"""What the pictures of every estimator share."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from qtrend._core.arrays import Flags, Floats
from qtrend._core.axis import Axis, CalendarAxis, TimeAxis
from qtrend._core.series import Series

_FLAG = "#e66100"
"""Orange, which no curve of a fan has."""


def finish(ax: Axes, series: Series, title: str, note: str) -> Axes:
    return caption(ax, series.axis, series.x_name, series.container.name, title + note)


def caption(ax: Axes, axis: Axis, x_name: Any, y_name: Any, title: str) -> Axes:
    ax.set_title(title, loc="left", fontsize="medium")
    label_axes(ax, axis, x_name, y_name)
    ax.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False)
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


def coordinates(axis: Axis, positions: Floats) -> Any:
    if isinstance(axis, CalendarAxis):  # Matplotlib knows one calendar, so these are years.
        new_year = axis.origin.replace(month=1, day=1, hour=0, minute=0, second=0)
        year = (new_year.replace(year=new_year.year + 400) - new_year).total_seconds() / 400.0
        seconds = (axis.origin - new_year).total_seconds() + positions * axis.unit.total_seconds()
        return new_year.year + seconds / year
    if not isinstance(axis, TimeAxis):
        return positions + axis.origin
    if not axis.is_dated:
        return axis.origin.total_seconds() + positions * axis.unit.total_seconds()
    step = axis.unit / pd.Timedelta(1, "us").as_unit("us")
    return axis.origin.as_unit("us").asm8 + (positions * step).round().astype("m8[us]")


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


def mark_rows(ax: Axes, x: Any, y: Floats, is_flagged: Flags) -> None:
    """Ring the flagged rows. Any row beyond the frame is an arrowhead on its edge."""
    low, high = ax.get_ylim()
    ax.set_ylim(low, high)
    is_outside, label = (y < low) | (y > high), f"outliers ({is_flagged.sum():,})"
    style: dict[str, Any] = {"clip_on": False, "rasterized": True, "zorder": 4}
    if is_flagged.any():
        rows = is_flagged & ~is_outside
        ax.scatter(x[rows], y[rows], 26, facecolors="none", edgecolors=_FLAG, label=label, **style)
    for beyond, edge, marker in (y < low, low, "v"), (y > high, high, "^"):
        for rows, colour in (beyond & ~is_flagged, "0.5"), (beyond & is_flagged, _FLAG):
            if rows.any():
                ax.scatter(x[rows], np.full(rows.sum(), edge), 26, colour, marker=marker, **style)


def label_axes(ax: Axes, axis: Axis, x_name: Any, y_name: Any) -> None:
    x_label = "" if x_name is None else str(x_name)
    if isinstance(axis, TimeAxis) and not axis.is_dated:
        x_label += " (seconds)"
    elif isinstance(axis, TimeAxis):
        locator = AutoDateLocator(tz=axis.origin.tz)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=axis.origin.tz))
    # Column names are text, even with dollar signs in them.
    ax.set_xlabel(x_label.strip(), parse_math=False)
    ax.set_ylabel("" if y_name is None else str(y_name), parse_math=False)
