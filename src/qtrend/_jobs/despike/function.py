"""Repair of spikes, hot pixels and cosmic rays."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core.arrays import Flags, Floats
from qtrend._core.columns import is_pandas
from qtrend._core.lattice import Cells, read_cells
from qtrend._core.options import read_number
from qtrend._core.parallel import in_threads
from qtrend._jobs.despike.kriging import convict
from qtrend._jobs.despike.noise import local_noise
from qtrend._jobs.despike.result import Despiked
from qtrend._jobs.despike.suspects import off_the_median, on_slopes, stuck

_THRESHOLD = 4.5
"""In deviations: about halfway to a spike of 10, and passed by 7 normal values in a million."""
_STUCK_SHARE = 0.2
"""A cell at the value of salt or pepper is kept only if its neighbours predict that value."""
_WIDEST = 10
"""The cost of judging a cell of an image grows as the cube of the width."""
_BATCH_CELLS = 2**17
"""Small planes go together, up to about what the cache holds."""


def despike(
    y: ArrayLike,
    *,
    axis: int | Sequence[int] | None = None,
    width: int = 2,
    strictness: float = 1,
) -> Despiked:
    """Find spikes, hot pixels and cosmic rays, and fill in only those.

    A cell is a spike if a close median fit cannot explain it, and it lies far from what its
    neighbours predict, given the noise and the sharpness around it. Real peaks keep their height.

    Parameters
    ----------
    y
        A series, a stack of series, an image or a movie, with up to 2**26 values. Cells count as
        evenly spaced. Missing values stay missing.
    axis
        The axis that each series runs along, or the two axes of each image. By default an array
        holds images on its last two axes, before any last axis of 3 or 4 colours, so a movie goes
        frame by frame; and a DataFrame holds a series in each column.
    width
        The most cells across a spike, from 1 to 10. Keep it under the width at half height of the
        narrowest real peak.
    strictness
        Above 1 flags fewer cells, and below 1 more.

    Returns
    -------
    A `Despiked`, whose `cleaned` and `mask` are laid out like y.

    Raises
    ------
    ValueError
        For input that has no meaning, or is too large.

    Examples
    --------
    >>> despike([5, 5, 90, 5, 4, 5, 6, 5, 5, 9, 24, 41, 50, 41, 24, 9, 5]).cleaned.tolist()
    [5, 5, 5, 5, 4, 5, 6, 5, 5, 9, 24, 41, 50, 41, 24, 9, 5]
    """
    wanted = f"of cells, from 1 to {_WIDEST}"
    width = int(read_number("width", width, wanted, lambda w: w in range(1, _WIDEST + 1)))
    threshold = _THRESHOLD * read_number("strictness", strictness, "above 0", lambda s: s > 0.0)
    cells = read_cells(y, None, "auto" if axis is None else None)
    axes = _read_axes(0 if axis is None and is_pandas(y, "DataFrame") else axis, cells)
    last = range(-len(axes), 0)
    moved = np.moveaxis(cells.y, axes, last)
    planes = moved.reshape(-1, *(1, *moved.shape[-len(axes) :])[-2:])
    step = max(_BATCH_CELLS // planes[0].size, 1)
    batches = [planes[start : start + step] for start in range(0, len(planes), step)]
    parts = in_threads(lambda batch: _repair(batch, width, threshold), batches)
    filled, mask = (
        np.moveaxis(np.concatenate(each).reshape(moved.shape), last, axes)
        for each in zip(*parts, strict=True)
    )
    return Despiked(y, cells, axes, filled, mask)


def _repair(planes: Floats, width: int, threshold: float) -> tuple[Floats, Flags]:
    planes = np.ascontiguousarray(planes)
    noise = local_noise(planes)
    limits = threshold * noise
    thresholds = np.full(planes.shape, threshold)
    filled, mask = convict(planes, noise, off_the_median(planes, limits, width), width, thresholds)
    if (is_stuck := stuck(planes, mask)).any():
        # Dense salt and pepper passes for noise, so that is measured again without it.
        noise = local_noise(np.where(is_stuck, np.nan, planes))
        limits = threshold * noise
        thresholds[is_stuck] *= _STUCK_SHARE
        filled, mask = convict(planes, noise, mask | is_stuck, width, thresholds)
    hidden = on_slopes(filled, limits, width)
    if width > 2:  # In a wide window, one real step counts for too little to vouch for itself.
        _, hidden = convict(filled, noise, hidden, 2, thresholds)
    return convict(planes, noise, mask | hidden, width, thresholds)


def _read_axes(axis: Any, cells: Cells) -> list[int]:
    """One axis or two, the longer last. An image of one row is a series."""
    shape = cells.y.shape
    if axis is None:
        axes = [k for k, side in enumerate(shape) if k != cells.channel_axis and side > 1][-2:]
    else:
        given = list(axis) if isinstance(axis, Sequence) else [axis]
        allowed = range(-len(shape), len(shape))
        axes = list(
            {int(k) % len(shape) for k in given if isinstance(k, Integral) and k in allowed}
        )
        if len(axes) != len(given) or len(axes) not in (1, 2):
            raise ValueError(
                f"axis is {axis!r} and y has shape {shape}; give the axis that each series runs "
                "along, such as -1, or the two axes of each image"
            )
    return sorted([k for k in axes if shape[k] > 1] or axes[:1] or [0], key=lambda k: (shape[k], k))
