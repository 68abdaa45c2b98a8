"""Pictures of fits on a lattice: the data beside each fit, on one scale."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qtrend._core.arrays import Floats
from qtrend._core.lattice import Cells

_MISSING = "#e07a5f"
_COLUMNS = 4


def plot_cells(cells: Cells, fits: Mapping[str, Floats], axes: Sequence[Axes] | None) -> list[Axes]:
    """One panel for the data, then one for each titled fit. A volume shows its middle slice."""
    views = [_view(each, cells.channel_axis) for each in (cells.shown, *fits.values())]
    shown = [view for view, _ in views]
    shape = shown[0].shape
    panels = make_panels(len(shown), shape[0] / shape[1] if len(shape) > 1 else 0.7, axes)
    low, high = value_range(shown[1:])
    for ax, title, view in zip(panels, [f"Data{views[0][1]}", *fits], shown, strict=True):
        ax.set_title(title, loc="left", fontsize="medium")
        if view.ndim == 1:
            ax.plot(shown[0], ".", color="0.6", markersize=3, markeredgewidth=0, rasterized=True)
            if view is not shown[0]:
                ax.plot(view, color="#14213d", drawstyle="steps-mid")
                ax.set_ylim(low - 0.5 * (high - low), high + 0.5 * (high - low))
            continue
        ax.set(xticks=[], yticks=[], facecolor=_MISSING)
        if view.ndim == 3:
            colours = np.nan_to_num(np.clip((view - low) / (high - low), 0.0, 1.0))
            ax.imshow(np.dstack([colours, ~np.isnan(view).any(axis=-1)]))
        else:
            image = ax.imshow(view, cmap="gray", vmin=low, vmax=high)
            if ax is panels[-1]:
                ax.figure.colorbar(image, ax=panels, shrink=0.8)
    return panels


def make_panels(count: int, aspect: float, axes: Sequence[Axes] | None) -> list[Axes]:
    """The caller's axes, or new ones that are `aspect` times as tall as wide."""
    if axes is not None:
        given: list[Axes] = np.ravel(np.array(axes, dtype=object)).tolist()
        if len(given) != count:
            raise ValueError(f"axes has {len(given)} panels; give {count}: the data, then each fit")
        return given
    import matplotlib.pyplot as plt

    columns, rows = min(count, _COLUMNS), -(-count // _COLUMNS)
    width = min(10.0 / columns, 4.6)
    size = columns * width + 0.8, rows * (width * min(max(aspect, 0.3), 1.5) + 0.4)
    figure = plt.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def value_range(fits: Sequence[Floats]) -> tuple[float, float]:
    """Where nearly all fitted values lie; the data's own range would be that of their outliers."""
    values = np.concatenate([each[~np.isnan(each)] for each in fits])
    for tail in (0.001, 0.0) if len(values) else ():
        low, high = np.quantile(values, [tail, 1.0 - tail]).tolist()
        if low < high:
            return low, high
    level = float(values[0]) if len(values) else 0.0
    return level - max(abs(level), 1.0) / 2.0, level + max(abs(level), 1.0) / 2.0


def _view(values: Floats, channel_axis: int | None) -> tuple[Any, str]:
    """A line, a grey plane or a colour plane, and the words that say which part it is."""
    values = values[..., None] if channel_axis is None else np.moveaxis(values, channel_axis, -1)
    channels = values.shape[-1]
    values = values.reshape(*([side for side in values.shape[:-1] if side > 1] or [1]), channels)
    middle = tuple(side // 2 for side in values.shape[:-3])
    note = f", slice {', '.join(map(str, middle))}" if middle else ""
    values = values[middle]
    if values.ndim == 3 and channels in (3, 4):
        return values[..., :3], note
    return values[..., 0], note + (", channel 0" if channels > 1 else "")
