"""Pictures of backgrounds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from qtrend._core.arrays import Floats
from qtrend._core.lattice import Cells
from qtrend._core.pictures import make_panels, plot_cells, value_range

_REACH = 4.0
"""The corrected panel spans this many times the noise each way, so that an error is a tint."""


def plot_background(
    cells: Cells, surface: Floats, noise: float, window: float, axes: Sequence[Axes] | None
) -> list[Axes]:
    """A stack shows its middle page. The corrected panel shows the mean of any colours."""
    corrected = cells.y - surface
    if cells.channel_axis is not None:
        corrected = corrected.mean(axis=cells.channel_axis)
    corrected = corrected[tuple(side // 2 for side in corrected.shape[:-2])]
    panels = make_panels(3, corrected.shape[0] / corrected.shape[1], axes)
    plot_cells(cells, {f"Background, window {window:.10g}": surface}, panels[:2])
    reach = _REACH * noise or float(np.abs(value_range([corrected])).max())
    image = panels[2].imshow(corrected, cmap="RdBu_r", vmin=-reach, vmax=reach)
    panels[2].set_title("Corrected", loc="left", fontsize="medium")
    panels[2].set(xticks=[], yticks=[], facecolor="0.5")
    panels[2].figure.colorbar(image, ax=panels[2], shrink=0.8, extend="both")
    return panels
