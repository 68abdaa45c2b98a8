"""Pictures of fits on graphs and scattered points."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from qtrend._core.arrays import Floats
from qtrend._core.lattice import Cells
from qtrend._core.matrix import read_matrix
from qtrend._core.pictures import make_panels, value_range
from qtrend._core.plots import fan_colour, frame_the_bulk

_MOST_ARCS_DRAWN = 50_000


def plot_map(
    cells: Cells,
    fits: Mapping[str, Floats],
    positions: Any,
    adjacency: Any,
    axes: Sequence[Axes] | None,
) -> list[Axes]:
    """One panel of coloured points for the data, then one for each titled fit."""
    places = read_matrix(positions).values
    if places.shape != (len(cells.y), 2):
        raise ValueError(f"positions has shape {places.shape}; give shape ({len(cells.y)}, 2)")
    panels = make_panels(1 + len(fits), 0.75, axes)
    low, high = value_range(list(fits.values()))
    dot = float(np.clip(30_000.0 / len(places), 1.0, 70.0))
    colours = mpl.colormaps["viridis"].with_extremes(bad="0.8")
    for ax, (title, values) in zip(panels, {"Data": cells.shown, **fits}.items(), strict=True):
        if adjacency is not None and adjacency.nnz <= _MOST_ARCS_DRAWN:
            lines = list(places[np.column_stack(adjacency.nonzero())])
            ax.add_collection(LineCollection(lines, colors="0.85", linewidths=0.5, zorder=0))
        points = ax.scatter(
            places[:, 0],
            places[:, 1],
            s=dot,
            c=values,
            cmap=colours,
            lw=0,
            plotnonfinite=True,
            rasterized=True,
        )
        points.set_clim(low, high)
        ax.set_title(title, loc="left", fontsize="medium")
    panels[-1].figure.colorbar(points, ax=panels, shrink=0.8)
    return panels


def plot_ranked(
    cells: Cells, fits: Mapping[str, Floats], axes: Sequence[Axes] | None
) -> list[Axes]:
    ranks = sum(fits.values(), np.zeros(len(cells.y))).argsort().argsort()
    return plot_along(cells, fits, ranks, "nodes, in the order of their fitted values", axes)


def plot_along(
    cells: Cells, fits: Mapping[str, Floats], x: Any, label: str, axes: Sequence[Axes] | None
) -> list[Axes]:
    """One panel, with the data as points and each titled fit as a line."""
    (ax,), rising, y = make_panels(1, 0.6, axes), np.argsort(x), cells.shown
    ax.plot(x, y, ".", color="0.6", markersize=4, markeredgewidth=0, rasterized=True)
    for column, (title, values) in enumerate(fits.items()):
        colour = fan_colour(column, len(fits))
        ax.plot(x[rising], values[rising], color=colour, drawstyle="steps-mid", label=title)
    frame_the_bulk(ax, y[~np.isnan(y)], np.array(value_range(list(fits.values()))))
    ax.set_xlabel(label, parse_math=False)
    ax.legend(frameon=False)
    return [ax]
