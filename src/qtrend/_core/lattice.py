"""An array of cells, such as an image, a volume or a value for each node of a graph."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.columns import (
    Container,
    as_floats,
    checked_weights,
    require_in_range,
    require_same_rows,
)

MAX_CELLS = 2**26


@dataclass(frozen=True)
class Cells:
    y: Floats
    """A C-ordered copy in the caller's shape, with NaN for whatever is missing."""
    weights: Floats
    """Of the same shape, and 0 where y is missing."""
    container: Container
    channel_axis: int | None = None

    @property
    def shown(self) -> Floats:
        """y, with NaN also where its weight is 0."""
        return np.where(self.weights > 0.0, self.y, np.nan)


def read_cells(y: Any, weights: Any, channel_axis: Any = None, most: int = MAX_CELLS) -> Cells:
    """`weights` have the shape of y, with or without its channel axis."""
    values = _as_array("y", y, most)
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"y has shape {values.shape}; give an array with at least one value")
    require_in_range("y", values)
    axis = _read_channel_axis(channel_axis, values.shape)

    masses = (~np.isnan(values)).astype(np.float64)
    if weights is not None:
        given = checked_weights(_as_array("weights", weights, most))
        if axis is not None and given.shape == values.shape[:axis] + values.shape[axis + 1 :]:
            given = np.expand_dims(given, axis)
        elif given.shape != values.shape:
            raise ValueError(
                f"weights has shape {given.shape} but y has {values.shape}; give one for each value"
            )
        require_same_rows("weights", weights, values.size, y, values.size)
        masses *= given
    if not masses.any():
        raise ValueError("y has no usable value: each one is missing or has weight 0")
    return Cells(values, masses, Container.of(y), axis)


def read_spacing(spacing: Any, axes: int) -> Floats:
    """The price of a unit step along each axis: a cell's volume over its length that way."""
    lengths = as_floats("spacing", np.atleast_1d(spacing))
    if len(lengths) not in (1, axes) or not all(1e-20 <= each <= 1e20 for each in lengths):
        raise ValueError(
            f"spacing is {spacing!r}; give a length from 1e-20 to 1e20, or one for each of the "
            f"{axes} axes that are not channels"
        )
    sides = np.broadcast_to(lengths, axes).tolist()
    return np.array([math.prod(sides[:k] + sides[k + 1 :], start=1.0) for k in range(axes)])


def require_few_faces(cells: Cells) -> None:
    """Memory grows with the number of axes too."""
    axes = sum(side > 1 for k, side in enumerate(cells.y.shape) if k != cells.channel_axis)
    if axes * cells.y.size > 3 * MAX_CELLS:
        raise ValueError(
            f"y has {axes * cells.y.size:,} pairs of neighbours along its {axes} axes, and the "
            f"limit is {3 * MAX_CELLS:,}; fit it in parts"
        )


def _as_array(name: str, values: Any, most: int) -> Floats:
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not an array ({error}); give rows of one length") from None
    if array.size > most:
        raise ValueError(
            f"{name} has {array.size:,} values, and the limit is {most:,}; fit it in parts"
        )
    return as_floats(name, np.ravel(array)).reshape(array.shape)


def _read_channel_axis(axis: Any, shape: tuple[int, ...]) -> int | None:
    dimensions = len(shape)
    if isinstance(axis, str) and axis == "auto":
        is_colour = dimensions > 2 and shape[-1] in (3, 4) and min(shape[-3:-1]) > shape[-1]
        return dimensions - 1 if is_colour else None
    if axis is None:
        return None
    is_number = isinstance(axis, Integral) and not isinstance(axis, bool)
    if dimensions < 2 or not is_number or not -dimensions <= int(axis) < dimensions:
        raise ValueError(
            f"channel_axis is {axis!r} and y has {dimensions} axes; give the axis that holds the "
            "colours, such as -1, or None if there is only one channel"
        )
    return int(axis) % dimensions
