"""The pixels of a file, whatever its format, and what its axes mean."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
Write = Callable[[Pixels], object]
"""Takes the next pages."""
Writer = Callable[[BinaryIO, "Image"], AbstractContextManager[Write]]

MAX_VALUES = 2**26
_PART_VALUES = 2**21
"""Pages go together up to this many values, which take a few hundred MB to fit."""
_SMOOTHED = "XYZTIQ"
_CROP = "crop it, or cut it into parts"


class UnusableError(ValueError):
    """The file was understood, and the message says what to do about it."""


@dataclass(frozen=True)
class Pages:
    """Pixels that are decoded only when they are asked for."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    lead: int
    """How many of the first axes run over pages."""
    read: Callable[[range], Pixels]

    @classmethod
    def of(cls, pixels: Pixels) -> "Pages":
        return cls(pixels.shape, pixels.dtype, 0, lambda _: pixels)

    @property
    def count(self) -> int:
        return math.prod(self.shape[: self.lead])

    @property
    def page_shape(self) -> tuple[int, ...]:
        return self.shape[self.lead :]


@dataclass(frozen=True)
class Image:
    format: str
    pages: Pages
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

    @cached_property
    def pixels(self) -> Pixels:
        remedy = "fit it page by page, with --channel-axis 0" if self.pages.lead else _CROP
        require_within_limit(self.pages.shape, remedy)
        return self.pages.read(range(self.pages.count)).reshape(self.pages.shape)

    def parts(self) -> Iterator["Image"]:
        """A few pages at a time if they are fitted apart, and otherwise the whole."""
        pages = self.pages
        step = max(_PART_VALUES // math.prod(pages.page_shape), 1)
        if pages.count <= step or not set(range(pages.lead)) <= set(self.channel_axes):
            yield self
            return
        for start in range(0, pages.count, step):
            pixels = pages.read(range(pages.count)[start : start + step])
            some = Pages.of(pixels.reshape(-1, *pages.page_shape))
            yield replace(self, pages=some, axes="C" + self.axes[pages.lead :])

    @property
    def smoothed_axes(self) -> list[int]:
        return [k for k, letter in enumerate(self.axes) if letter in _SMOOTHED]

    @property
    def channel_axes(self) -> list[int]:
        return [k for k, letter in enumerate(self.axes) if letter not in _SMOOTHED]

    @property
    def colours(self) -> tuple[Any, ...]:
        """The index of everything but opacity."""
        if not self.alpha:
            return (...,)
        axis = self.axes.index("S")
        kept = [k for k in range(self.pages.shape[axis]) if k not in self.alpha]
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


def require_within_limit(shape: Sequence[int], remedy: str = _CROP) -> None:
    if math.prod(shape) == 0:
        raise UnusableError(f"it has shape {tuple(shape)}, and so no pixels")
    if math.prod(shape) > MAX_VALUES:
        raise UnusableError(
            f"it declares {' × '.join(map(str, shape))} values, and the limit is {MAX_VALUES:,}; "
            f"{remedy}"
        )


def require_real(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise UnusableError(f"it holds {dtype} values; save real numbers")
