"""TIFF. Each page is written again with its own tags, so ImageJ and OME descriptions stay true."""

import json
import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from logging.handlers import BufferingHandler
from typing import Any, BinaryIO

import numpy as np

from qtrend._core.extras import needs
from qtrend.cli.images.image import (
    Image,
    Pages,
    Pixels,
    UnusableError,
    Write,
    require_real,
    require_within_limit,
)

with needs("images", "a TIFF file"):
    import imagecodecs  # noqa: F401  # tifffile needs it for most kinds of compression.
    import tifffile
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

Convert = Callable[[Pixels, int], Pixels]
"""From what a page stores, and its number, to its pixels."""

NAME = "TIFF"
_LOSSLESS = {"NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD"}
_PLAIN = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB
_TEXT, _NO_DATA, _DESCRIPTION = 2, 42113, 270
_SAMPLE_RANGE = {280, 281, 340, 341}
_OF_THE_OLD_FILE = re.compile(rb', "truncated": true|<(\w+:)?UUID\b[^<>]*>[^<>]*</(\w+:)?UUID>')
"""In a description: that planes lack pages, and OME's name of the file that holds them."""
_LAYOUT = {254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 282, 283, 284, 292, 293, 296}
_LAYOUT |= {317, 320, 322, 323, 324, 325, 338, 339, 347, 529, 530, 531, 532, 32997, 32998}
"""The tags that the writer sets itself."""
_COPIED = {274, 280, 281, 286, 287, 297, 301, 318, 319, 332, 340, 341, 700, 33723, 34377, 34675}
_COPIED |= {33550, 33922, 34264, 34735, 34736, 50838, 50839}
"""Beside text: orientation, range, position, colour, XMP, IPTC, Photoshop, GeoTIFF and ImageJ.

Other tags may point into the old file, so they cannot be copied.
"""


def read(source: BinaryIO) -> Image:
    with _complaints_raised():
        file = tifffile.TiffFile(source, _multifile=False)
        series, pages = _contents(file)
        first, shape = series[0].keyframe, (len(series), *series[0].shape)
        dtype, convert = first.dtype, None
        # Lone pages make a stack; anything more structured is a set of separate images.
        is_stack = len(pages) == len(series) and not file.is_ome
        axes = ("I" if is_stack else "R") + series[0].axes
        if len(series) == 1:
            shape, axes = shape[1:], axes[1:]
        notes, layout, page_shape = [], _layout(first), first.shape
        # ImageJ's palette is only a way of showing intensities.
        if first.photometric == PHOTOMETRIC.PALETTE and not file.is_imagej:
            shape, axes, page_shape = (*shape, 3), axes + "S", (*page_shape, 3)
            dtype, convert = _palette(pages)
            layout = {"photometric": PHOTOMETRIC.RGB, "compression": layout["compression"]}
            notes.append("its palette becomes full colour")
        if layout["compression"] != first.compression:
            notes.append(f"its {COMPRESSION(first.compression).name} compression becomes deflate")
        stale = {_DESCRIPTION} if file.is_shaped and page_shape != first.shape else set()
        is_shades = first.photometric != PHOTOMETRIC.PALETTE and _NO_DATA not in first.tags
        if is_shades and first.bitspersample in range(2, 8) and dtype == np.uint8:
            convert = partial(_stretch, first.bitspersample)
            stale |= _SAMPLE_RANGE
            notes.append(f"its {first.bitspersample}-bit shades become 8-bit")
        elif first.bitspersample not in (1, 8 * first.dtype.itemsize):
            notes.append(f"its {first.bitspersample}-bit values are stored in more bits")
        if len(file.pages) > len(pages):
            notes.append("its reduced-size copies are left out")
        tags = [_tags(page, stale) for page in pages]
        if left := {tag.name for page in pages for tag in page.tags if not _is_kept(tag)}:
            notes.append(f"not copied: {', '.join(sorted(left))}")
        # These descriptions promise that the planes form one block, whatever the pages say.
        is_block = file.is_imagej or series[0].is_truncated
        layout["contiguous"] = is_block and first.compression == COMPRESSION.NONE
        options = {"byteorder": file.byteorder, "bigtiff": file.is_bigtiff or _is_big(shape, dtype)}
        order = np.argsort([page.treeindex[0] for page in pages], kind="stable").tolist()
        rewrite = partial(_rewriter, options, layout, tags, order, page_shape)
        count = math.prod(shape) // math.prod(page_shape)
        # Pages that are stored out of order have to be written all at once.
        leads = (k for k in range(len(shape)) if math.prod(shape[:k]) == count)
        lead = next(leads, 0) if order == sorted(order) else 0
        decode = partial(_decode, pages, count // len(pages), convert)
        pixels = Pages(shape, dtype, lead, decode if lead else lambda _: decode(range(count)))
        require_within_limit(pixels.page_shape)
        extras = enumerate(first.extrasamples, first.samplesperpixel - len(first.extrasamples))
        alpha = tuple(k for k, kind in extras if kind != EXTRASAMPLE.UNSPECIFIED)
        no_data = _no_data(first.tags.valueof(_NO_DATA), pixels.dtype)
        is_premultiplied = EXTRASAMPLE.ASSOCALPHA in first.extrasamples
    model = None if layout["photometric"] in _PLAIN else PHOTOMETRIC(layout["photometric"]).name
    return Image(NAME, pixels, axes, rewrite, alpha, no_data, model, notes, is_premultiplied)


def _decode(pages: Sequence[Any], depth: int, convert: Convert | None, wanted: range) -> Pixels:
    """A truncated stack, which is how ImageJ saves a large one, has `depth` planes to a page."""
    planes = []
    with _complaints_raised():
        for number, place in (divmod(each, depth) for each in wanted):
            page = pages[number]
            if place:
                file = page.parent
                file.filehandle.seek(page.dataoffsets[0] + place * page.nbytes)
                plane = file.filehandle.read_array(file.byteorder + page.dtype.char, page.size)
            else:
                plane = page.asarray()
            planes.append((convert(plane, number) if convert else plane).ravel())
    return np.stack(planes)


def _no_data(text: str | None, dtype: np.dtype[Any]) -> float | None:
    """From the tag's text, since tifffile gives 0 for a value that it cannot cast."""
    if text is None or not text.strip():
        return None
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise UnusableError(f"its no-data value is {text!r}; set it to a number") from None
    if dtype.kind != "f" or not np.isfinite(value):
        return value
    # The largest float is often written to six digits, and so a little off either way.
    largest = float(np.finfo(dtype).max)
    is_largest = abs(value) > largest * (1.0 - 1e-5)
    return float(np.copysign(largest, value) if is_largest else dtype.type(value))


@contextmanager
def writer(stream: BinaryIO, image: Image) -> Iterator[Write]:
    shape = image.pages.shape
    samples = shape[-1] if image.axes[-1] == "S" else 1
    layout = {
        "photometric": "rgb" if samples > 2 else "minisblack",
        "planarconfig": "contig" if samples > 1 else None,
        "extrasamples": ["unassalpha"] if samples in (2, 4) else None,
    }
    page_shape = shape[-2 - (samples > 1) :]
    count = math.prod(shape) // math.prod(page_shape)
    tags = [{"description": json.dumps({"shape": shape})}, *[{}] * (count - 1)]
    options = {"bigtiff": _is_big(shape, image.pages.dtype)}
    with _rewriter(options, layout, tags, range(count), page_shape, stream, image) as write:
        yield write


def can_hold(image: Image) -> bool:
    return len(image.pages.shape) > 1 and image.pages.dtype.itemsize <= 8


def _is_big(shape: Sequence[int], dtype: np.dtype[Any]) -> bool:
    """A plain TIFF ends at 4 GB, tags included."""
    return math.prod(shape) * dtype.itemsize > 4e9


@contextmanager
def _complaints_raised() -> Iterator[None]:
    """Of a damaged file tifffile returns what it can, and only logs the rest."""
    log, complaints = logging.getLogger("tifffile"), BufferingHandler(10**9)
    log.addHandler(complaints)
    try:
        yield
    finally:
        log.removeHandler(complaints)
    for record in complaints.buffer:
        if record.levelno >= logging.ERROR or "series" in record.getMessage():
            raise EOFError(record.getMessage().rpartition("> ")[2])


def _contents(file: tifffile.TiffFile) -> tuple[list[Any], list[Any]]:
    """The full-size images and their pages, checked before anything is decoded."""
    if not file.series:
        raise EOFError("it has no image")
    series: list[Any] = [each for each in file.series if not each.keyframe.is_reduced]
    series = series or list(file.series)
    require_within_limit(series[0].keyframe.shape)
    require_real(series[0].dtype)
    if any(page is None for each in series for page in each):
        raise UnusableError("some of its planes are in other files; save it as one file")
    pages = [page.aspage() for each in series for page in each]
    kinds = {(p.shape, p.dtype, p.photometric) for p in pages}
    unread = len(file.pages) > len(pages) + sum(p.aspage().is_reduced for p in file.pages)
    if unread or len(kinds) > 1 or len({each.shape for each in series}) > 1:
        raise UnusableError("its pages differ in size or kind; save each kind as a file of its own")
    for page in pages:
        require_within_limit(page.chunks)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > file.filehandle.size:
            raise EOFError("it stops part way")
        _require_consistent(page)
    return series, pages


def _require_consistent(page: Any) -> None:
    """Tags have no checksum, and a damaged one makes good data decode to other pixels."""
    strips = zip(page.dataoffsets, page.databytecounts, strict=True)
    if any((offset == 0) != (count == 0) for offset, count in strips):
        raise EOFError("a strip has a place or a length, but not both")
    rows = page.size // page.imagewidth // page.shaped[-1]
    row_bytes = -(-page.imagewidth * page.shaped[-1] * int(np.min(page.bitspersample)) // 8)
    is_raw = page.compression == COMPRESSION.NONE and not page.is_tiled and all(page.databytecounts)
    if is_raw and sum(page.databytecounts) < rows * row_bytes:
        raise EOFError("its strips are too short for its size")


def _layout(page: Any) -> dict[str, Any]:
    photometric = page.photometric
    if photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
        photometric = PHOTOMETRIC.RGB  # The decoder converts.
    if photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.CIELAB) or page.is_subsampled * (
        photometric != PHOTOMETRIC.RGB
    ):
        name = PHOTOMETRIC(photometric).name
        raise UnusableError(f"its colours are coded as {name}; convert it to RGB or grey")
    is_lossless = COMPRESSION(page.compression).name in _LOSSLESS
    return {
        "photometric": photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "colormap": page.colormap if photometric == PHOTOMETRIC.PALETTE else None,
        "compression": page.compression if is_lossless else COMPRESSION.ADOBE_DEFLATE,
        "predictor": page.predictor != 1 and page.compression != COMPRESSION.NONE,
        "volumetric": page.is_volumetric,
    }


def _palette(pages: Sequence[Any]) -> tuple[np.dtype[Any], Convert]:
    """Palettes are stored in 16 bits, though most hold only 8."""
    palettes = np.stack([page.colormap.T for page in pages])
    if not (palettes % 256).any() or not (palettes % 257).any():
        palettes = (palettes >> 8).astype(np.uint8)
    return palettes.dtype, lambda indexes, page: palettes[page][indexes.astype(np.uint16)]


def _stretch(bits: int, shades: Pixels, _page: int) -> Pixels:
    stretched: Pixels = np.rint(shades * (255 / (2**bits - 1))).astype(np.uint8)
    return stretched


def _is_kept(tag: Any) -> bool:
    return tag.dtype == _TEXT or tag.code in _COPIED or tag.code in _LAYOUT


def _tags(page: Any, stale: set[int]) -> dict[str, Any]:
    copied = [tag for tag in page.tags if _is_kept(tag) and tag.code not in _LAYOUT | stale]
    tags: dict[str, Any] = {"extratags": [_copy(tag) for tag in copied]}
    resolution = page.tags.valueof("XResolution"), page.tags.valueof("YResolution")
    if all(each and all(each) for each in resolution):
        unit = page.resolutionunit if page.resolutionunit in list(RESUNIT) else RESUNIT.NONE
        tags |= {"resolution": resolution, "resolutionunit": unit}
    return tags


def _copy(tag: Any) -> tuple[Any, ...]:
    code, kind, count, value, _ = tag.astuple()
    if code == _DESCRIPTION:
        value = _OF_THE_OLD_FILE.sub(b"", value)
        count = len(value)
    return code, kind, count, value


@contextmanager
def _rewriter(
    options: dict[str, Any],
    layout: dict[str, Any],
    tags: Sequence[dict[str, Any]],
    order: Sequence[int],
    page_shape: tuple[int, ...],
    stream: BinaryIO,
    image: Image,
) -> Iterator[Write]:
    depth = math.prod(image.pages.shape) // math.prod(page_shape) // len(tags)
    waiting = (page * depth + place for page in order for place in range(depth))

    def write(pixels: Pixels) -> None:
        """Pages that are out of `order` come all at once, and the others in any number."""
        planes = pixels.reshape(-1, *page_shape)
        numbers = list(islice(waiting, len(planes)))
        for number, place in zip(numbers, np.subtract(numbers, min(numbers)), strict=True):
            own = tags[number // depth]
            file.write(planes[place], metadata=None, software=False, **layout, **own)

    with tifffile.TiffWriter(stream, ome=False, shaped=False, **options) as file:
        yield write
