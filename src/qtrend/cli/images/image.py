"""The pixels of a file, whatever its format, and what its axes mean."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
Writer = Callable[[BinaryIO, Pixels], None]

MAX_VALUES = 2**26
_SMOOTHED = "XYZTIQ"


class UnusableError(ValueError):
    """The file was understood, and the message says what to do about it."""


@dataclass(frozen=True)
class Image:
    format: str
    pixels: Pixels
    axes: str
    """tifffile's letters: S holds a pixel's samples, C channels, I pages, and Q is unknown."""
    rewrite: Writer | None = None
    """Writes new pixels in this file's format, with its metadata."""
    alpha: tuple[int, ...] = ()
    """The samples that are opacity."""
    no_data: float | None = None
    colour_model: str | None = None
    """Its name, unless the values are plain grey or RGB."""
    notes: list[str] = field(default_factory=list)
    is_premultiplied: bool = False
    """Whether the colours are stored times their `opacity`."""

    @property
    def channel_axes(self) -> list[int]:
        return [k for k, letter in enumerate(self.axes) if letter not in _SMOOTHED]

    @property
    def colours(self) -> tuple[Any, ...]:
        """The index of everything but opacity."""
        if not self.alpha:
            return (...,)
        axis = self.axes.index("S")
        kept = [k for k in range(self.pixels.shape[axis]) if k not in self.alpha]
        return (*[slice(None)] * axis, kept)

    def opacity(self) -> Pixels:
        """From 0 to 1, but 1 where it is 0, since those pixels are hidden."""
        alpha = self.pixels.take(self.alpha[:1], self.axes.index("S"))
        full = 1.0 if alpha.dtype.kind in "fb" else np.iinfo(alpha.dtype).max
        return np.where(alpha > 0, alpha / full, 1.0)

    def hidden(self) -> NDArray[np.bool_]:
        """Which `colours` are wholly transparent or marked as no data, and so mean nothing."""
        colours = self.pixels[self.colours]
        hidden = np.zeros(colours.shape, bool)
        if self.alpha:
            hidden |= self.pixels.take(self.alpha[:1], self.axes.index("S")) == 0
        if self.no_data is not None:
            hidden |= np.isnan(colours) if math.isnan(self.no_data) else colours == self.no_data
        return hidden


def require_within_limit(shape: Sequence[int]) -> None:
    if math.prod(shape) == 0:
        raise UnusableError(f"it has shape {tuple(shape)}, and so no pixels")
    if math.prod(shape) > MAX_VALUES:
        raise UnusableError(
            f"it declares {' × '.join(map(str, shape))} values, and the limit is {MAX_VALUES:,}; "
            "crop it, or cut it into parts"
        )


def require_real(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise UnusableError(f"it holds {dtype} values; save real numbers")
