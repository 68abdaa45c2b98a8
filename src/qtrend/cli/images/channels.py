"""From an image to the array that is fitted, with all its channels on one last axis, and back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qtrend._core.arrays import Floats
from qtrend.cli.images.image import Image, Pixels


def mark_channels(image: Image, chosen: Sequence[int] | None) -> Image:
    """Add the `chosen` axes to the channels that the file declares."""
    shape, letters = image.pages.shape, list(image.axes)
    could_be_colour = len(shape) > 2 and shape[-1] in (3, 4) and "S" not in letters
    if chosen is None and could_be_colour and letters[-1] == "Q" and shape[-2] > 4:
        image.notes.append("its last axis is taken for colour (--channel-axis none, if it is not)")
        chosen = [-1]
    _require_axes("--channel-axis", chosen or (), shape)
    for axis in chosen or ():
        if axis % len(shape) not in image.channel_axes:
            letters[axis] = "S" if could_be_colour and axis in (-1, len(shape) - 1) else "C"
    marked = replace(image, axes="".join(letters))
    if len(marked.channel_axes) == len(shape):
        raise ValueError(f"the image has shape {shape}, which leaves no axis to smooth along")
    return marked


def work_along(image: Image, chosen: Sequence[int] | None = None) -> Image:
    """Make channels of all but the `chosen` axes, or else of all but the last two that are left."""
    shape, letters = image.pages.shape, image.axes
    _require_axes("--axis", chosen or (), shape)
    kept = [k % len(shape) for k in chosen or [k for k in image.smoothed_axes if shape[k] > 1][-2:]]
    if "S" in letters and letters.index("S") in kept:
        raise ValueError(f"axis {letters.index('S')} holds the colours; give another --axis")
    marks = ("Q" if k in kept else "S" if each == "S" else "C" for k, each in enumerate(letters))
    return replace(image, axes="".join(marks)) if kept else image


def _require_axes(flag: str, axes: Sequence[int], shape: tuple[int, ...]) -> None:
    for axis in axes:
        if not -len(shape) <= axis < len(shape):
            raise ValueError(
                f"{flag} is {axis}, but the image has shape {shape}; give one of its axes"
            )


def gather_values(image: Image) -> Pixels:
    colours, hidden = image.pixels[image.colours], image.hidden()
    colours = colours / image.opacity() if image.is_premultiplied else colours
    return _gather(image, np.where(hidden, np.nan, colours) if hidden.any() else colours)


def gather_weights(image: Image, weights: Pixels) -> Pixels:
    shape = image.pixels[image.colours].shape
    cells = tuple(side for k, side in enumerate(shape) if k not in image.channel_axes)
    if weights.shape == cells:
        weights = np.broadcast_to(np.expand_dims(weights, image.channel_axes), shape)
    if weights.shape != shape:
        wanted = " or ".join(map(str, dict.fromkeys([cells, shape])))
        raise ValueError(f"--weights has shape {weights.shape}; give an array of shape {wanted}")
    return _gather(image, weights)


def scatter(image: Image, fitted: Floats) -> Floats:
    shape, channels = image.pixels[image.colours].shape, image.channel_axes
    apart = fitted.reshape(*fitted.shape[:-1], *(shape[k] for k in channels))
    return np.moveaxis(apart, range(-len(channels), 0), channels)


def _gather(image: Image, values: Pixels) -> Pixels:
    channels = image.channel_axes
    moved = np.moveaxis(values, channels, range(-len(channels), 0))
    return moved.reshape(*moved.shape[: moved.ndim - len(channels)], -1)
