"""Pictures of trends."""

import numpy as np
from matplotlib.axes import Axes

from qtrend._core.plots import coordinates, fan_colour, finish, frame_the_bulk, new_axes
from qtrend._trend.curves import Curves

_POINTS_ON_CURVE = 2000


def plot_curves(curves: Curves, members: list[int], description: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax)
    series = curves.series
    shown = np.flatnonzero(~np.isnan(series.y) & (series.weights > 0.0))
    low, high = series.positions.min(), series.positions.max()
    breaks = [curves.trends[k].pieces.breaks for k in members]
    grid = np.unique(np.concatenate([np.linspace(low, high, _POINTS_ON_CURVE), *breaks]))
    values, along = curves.model.at(grid, members), coordinates(series.axis, grid)
    stepped = curves.trends[0].spline.order == 1

    y, points = series.y[shown], coordinates(series.axis, series.positions[shown])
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

    return finish(ax, series, f"Quantile trend, {description}", frame_the_bulk(ax, y, values))
