"""Pictures of baselines."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qtrend._core.plots import coordinates, finish, frame_the_bulk, new_axes
from qtrend._core.series import Series, usual_step


def plot_baseline(series: Series, baseline: Any, title: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax)
    rising = np.lexsort((series.y, series.positions))
    positions = series.positions[rising]
    steps = np.diff(positions)
    # No line should cross a gap in x, where it would pass for data.
    gaps = np.flatnonzero(steps > max(20.0 * usual_step(series.x), 0.02 * steps.sum())) + 1
    along = coordinates(series.axis, np.insert(positions, gaps, positions[gaps]))
    y, curve = (np.insert(np.asarray(each)[rising], gaps, np.nan) for each in (series.y, baseline))
    ax.plot(along, y, color="0.55", linewidth=0.6, rasterized=True, label="data")
    ax.plot(along, curve, color="C3", linewidth=1.5, label="baseline")
    note = frame_the_bulk(ax, y[~np.isnan(y)], np.asarray(baseline))
    return finish(ax, series, title, note)
