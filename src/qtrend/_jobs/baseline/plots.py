"""Pictures of baselines: the data above, and below them the corrected data close to 0."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.gridspec import GridSpec

from qtrend._core.arrays import Floats
from qtrend._core.columns import Container
from qtrend._core.plots import coordinates, finish, frame_the_bulk, new_axes
from qtrend._core.series import Series, usual_step

MOST_SERIES = 20
_REACH = 10.0
"""The corrected panel shows this many times the noise, so that an error of one is plain."""


def plot_baseline(
    series: Series, y: Floats, baseline: Floats, noise: float, title: str, ax: Axes | None
) -> Axes:
    ax = new_axes(ax)
    along, y, baseline = _lines(series, y, baseline)
    ax.plot(along, y, color="0.55", linewidth=0.6, rasterized=True, label="data")
    ax.plot(along, baseline, color="C3", linewidth=1.5, label="baseline")
    note = frame_the_bulk(ax, y[~np.isnan(y)], baseline[~np.isnan(baseline)])
    finish(ax, series, title, note)
    _corrected_panel(ax, [(along, y - baseline, "0.4")], noise)
    return ax


def plot_stack(
    stack: Sequence[tuple[Series, Floats, Floats]], noise: float, title: str, ax: Axes | None
) -> Axes:
    ax, lines = new_axes(ax), [_lines(*each) for each in stack]
    colours = mpl.colormaps["viridis"](np.linspace(0.0, 0.85, len(stack)))
    corrected = []
    for (along, y, baseline), colour in zip(lines, colours, strict=True):
        ax.plot(along, y, color=colour, linewidth=0.5, alpha=0.4, rasterized=True)
        ax.plot(along, baseline, color=colour, linewidth=1.3, zorder=3)
        corrected.append((along, y - baseline, colour))
    ax.lines[0].set_label("data")
    ax.lines[1].set_label("baseline")
    y, baseline = (np.concatenate([each[k] for each in lines]) for k in (1, 2))
    note = frame_the_bulk(ax, y[~np.isnan(y)], baseline[~np.isnan(baseline)])
    finish(ax, replace(stack[0][0], container=Container()), title, note)
    _corrected_panel(ax, corrected, noise)
    return ax


def _lines(series: Series, y: Floats, baseline: Floats) -> tuple[Any, Floats, Floats]:
    """In rising x. No line should cross a gap in x, where it would pass for data."""
    rising = np.lexsort((y, series.positions))
    positions = series.positions[rising]
    steps = np.diff(positions)
    gaps = np.flatnonzero(steps > max(20.0 * usual_step(series.x), 0.02 * steps.sum())) + 1
    along = coordinates(series.axis, np.insert(positions, gaps, positions[gaps]))
    return along, np.insert(y[rising], gaps, np.nan), np.insert(baseline[rising], gaps, np.nan)


def _corrected_panel(ax: Axes, lines: Sequence[tuple[Any, Floats, Any]], noise: float) -> None:
    """It takes the lower part of the place of `ax`, so that a caller need give only one."""
    left, bottom, right, top = ax.get_position().extents
    place = ax.get_subplotspec() or GridSpec(1, 1, None, left, bottom, right, top)[0]
    grid = place.subgridspec(2, 1, height_ratios=(5, 3))
    ax.set_subplotspec(grid[0])
    panel = ax.figure.add_subplot(grid[1], sharex=ax)
    for along, corrected, colour in lines:
        panel.plot(along, corrected, color=colour, linewidth=0.5, rasterized=True)
    panel.axhline(0.0, color="C3", linewidth=1.0)
    if noise > 0.0:
        low, high = panel.get_ylim()
        panel.set_ylim(max(low, -_REACH * noise), min(high, _REACH * noise))
    panel.set_ylabel("corrected")
