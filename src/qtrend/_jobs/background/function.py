"""Uneven light under the spots of an image."""

from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core import options
from qtrend._core.lattice import read_cells
from qtrend._core.parallel import in_threads
from qtrend._jobs.background.result import Background
from qtrend._jobs.background.surface import fill_surface


def background(
    image: ArrayLike,
    *,
    window: float,
    peaks: Literal["up", "down"] = "up",
    channel_axis: int | Literal["auto"] | None = "auto",
) -> Background:
    """The smooth light under the spots of an image, or of each page and colour of a stack.

    Spots are found and left out. The surface runs through the middle of the noise between them, and
    is as stiff as the light allows.

    Parameters
    ----------
    image
        An array with up to 2**26 values. Its last two axes, other than that of colour, are the
        plane. Missing values are NaN.
    window
        The width in pixels at the foot of the widest spot, or cluster of touching spots. Up to
        three times that serves as well.
    peaks
        ``"up"`` for bright spots, and ``"down"`` for dark ones, such as ink on a page.
    channel_axis
        The axis that holds colours. ``"auto"`` takes a last axis of 3 or 4 after two longer ones.

    Examples
    --------
    >>> light = np.add.outer(np.arange(40.0), np.arange(60.0))
    >>> image = light.copy()
    >>> image[10:14, 20:24] += 50
    >>> corrected = background(image, window=8).corrected.round(1) + 0
    >>> corrected[12, 18:26]
    array([ 0.,  0., 50., 50., 50., 50.,  0.,  0.])
    """
    width = options.read_number("window", window, "of pixels, above 2", lambda w: w > 2.0)
    direction = options.read_word("peaks", peaks, ("up", "down"))
    cells = read_cells(image, None, channel_axis)
    axis = cells.channel_axis
    if cells.y.ndim - (axis is not None) < 2:
        raise ValueError(
            f"image has shape {cells.y.shape}; give rows and columns, or use baseline for a series"
        )
    surface = np.empty_like(cells.y)
    planes, out = (a if axis is None else np.moveaxis(a, axis, 0) for a in (cells.y, surface))
    fill = partial(fill_surface, width=width, sign=1.0 if direction == "up" else -1.0)
    in_threads(lambda page: fill(planes[page], out[page]), list(np.ndindex(planes.shape[:-2])))
    return Background(cells, surface, width, direction)
