"""A picture of what was repaired."""

import numpy as np
from matplotlib.axes import Axes

from qtrend._core.arrays import Flags, Floats
from qtrend._core.columns import Container
from qtrend._core.pictures import value_range
from qtrend._core.plots import frame_the_bulk, new_axes

_SPIKE = "#d1495b"


def plot_spikes(
    y: Floats, filled: Floats, mask: Flags, axes: list[int], container: Container, ax: Axes | None
) -> Axes:
    ax, counts = new_axes(ax), mask.sum(axis=tuple(axes), keepdims=True)
    worst = np.unravel_index(counts.argmax(), counts.shape)
    member = tuple(slice(None) if k in axes else place for k, place in enumerate(worst))
    title = f"{mask.sum():,} of {mask.size:,} cells filled in"
    if counts.size > 1:
        where = ", ".join(":" if k in axes else str(place) for k, place in enumerate(worst))
        title += f"; {counts.max():,} of them here, at [{where}]"
    y, filled, mask = y[member], filled[member], mask[member]
    if y.ndim == 2:
        low, high = value_range([filled])
        ax.imshow(filled, cmap="gray", vmin=low, vmax=high)
        ax.plot(*np.nonzero(mask)[::-1], "o", color=_SPIKE, fillstyle="none", rasterized=True)
    else:
        index = container.index
        x = np.asarray(index if index is not None and index.dtype.kind in "iufM" else range(len(y)))
        ax.plot(x, filled, color="#14213d", linewidth=0.8)
        ax.vlines(x[mask], filled[mask], y[mask], color=_SPIKE, linewidth=0.8)
        ax.plot(x[mask], y[mask], ".", color=_SPIKE)
        title += frame_the_bulk(ax, y[~np.isnan(y)], filled[~np.isnan(y)])
    ax.set_title(title, loc="left", fontsize="medium")
    return ax
