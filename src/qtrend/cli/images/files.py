"""The way in and out for every image command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from qtrend._core.arrays import Floats
from qtrend.cli.images import npy
from qtrend.cli.images.image import Image, Pixels, UnusableError
from qtrend.cli.output import whole_file
from qtrend.cli.parameters import IMAGE_FORMATS


@contextmanager
def open_image(path: Path) -> Iterator[Image]:
    """Its pages can be read until the block ends."""
    module = _format(path)

    def read(pages: range) -> Pixels:
        with _decoding(path):
            return image.pages.read(pages)

    try:
        with path.open("rb") as file:
            with _decoding(path):
                image: Image = module.read(file)
            yield replace(image, pages=replace(image.pages, read=read))
    except UnusableError as error:
        raise ValueError(f"{path.name}: {error}") from None


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (UnusableError, MemoryError):
        raise
    except Exception as error:  # Decoders raise every kind of error on damaged input.
        raise ValueError(
            f"{path.name} cannot be read ({error}); if it is damaged or cut short, copy or save it "
            "again"
        ) from None


@contextmanager
def open_output(
    path: Path, image: Image, keeps_type: bool
) -> Iterator[Callable[[Image, Floats], int]]:
    """Gives a function that writes the next part of `image` with new colours, where not NaN.

    It returns how many had to be clipped. A .npy holds float64 unless it `keeps_type`.
    """
    module = _format(path)
    is_own_format = image.format == module.NAME
    if not is_own_format:
        _check_conversion(path, module, image)
    dtype = np.dtype(np.float64) if module is npy and not keeps_type else image.pages.dtype
    writer = image.rewrite if is_own_format and image.rewrite else module.writer

    def write_part(part: Image, fitted: Floats) -> int:
        pixels, colours = part.pixels.astype(dtype), part.pixels[part.colours]
        if part.is_premultiplied and is_own_format:
            fitted = fitted * part.opacity()
        elif part.is_premultiplied:  # The other formats hold straight colours.
            fitted = np.where(np.isnan(fitted), colours / part.opacity(), fitted)
        is_new = ~(part.hidden() | np.isnan(fitted))
        colours = colours.astype(dtype)
        colours[is_new], clipped = _storable(fitted[is_new], dtype)
        pixels[part.colours] = colours
        try:
            write(pixels)
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(
                f"the input's metadata is not valid ({error}); write another format, such as .npy"
            ) from None
        return clipped

    written = replace(image, pages=replace(image.pages, dtype=dtype))
    with whole_file(path) as stream, writer(stream, written) as write:
        yield write_part


def _storable(values: Floats, dtype: np.dtype[np.generic]) -> tuple[Floats, int]:
    if dtype.kind == "f":
        return values, 0
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype.str).min, np.iinfo(dtype.str).max)
    rounded = values.round()
    within = rounded.clip(low, np.floor(np.nextafter(high + 1.0, 0.0)))
    return within, int(np.count_nonzero(within != rounded))


def _check_conversion(path: Path, module: ModuleType, image: Image) -> None:
    """Before any work, make sure that the format of `path` loses no pixels."""
    if not module.can_hold(image):
        kind = f"{image.pages.dtype} {image.colour_model or ''}".strip()
        raise ValueError(
            f"{path.name} cannot hold {kind} values of shape {image.pages.shape} as they are; "
            f"write {image.format}"
        )
    if image.rewrite:
        image.notes.append("its metadata is not carried into another format")


def _format(path: Path) -> ModuleType:
    if path.suffix.lower() not in IMAGE_FORMATS:
        raise ValueError(
            f"{path.name} is of no known kind; use one of {', '.join(IMAGE_FORMATS)}, or for a "
            "table qtrend fit or qtrend baseline"
        )
    return import_module(f"{__package__}.{IMAGE_FORMATS[path.suffix.lower()]}")
