"""PNG. libpng codes the pixels at any depth, and the chunks of metadata pass through unread."""

import io
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

import numpy as np

from qtrend._core.extras import needs
from qtrend.cli.images.image import Image, Pages, Pixels, UnusableError, Write, require_within_limit

with needs("images", "a PNG file"):
    import imagecodecs
    import PIL.Image

NAME = "PNG"
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = 33
_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
_OF_THE_PIXEL_FORMAT = {b"bKGD", b"sBIT", b"hIST"}
_OF_THE_ENCODING = {b"iDOT", b"dSIG"}
_GREY, _PALETTE = 0, 3
_SAMPLES = {_GREY: 1, 2: 3, _PALETTE: 3, 4: 2, 6: 4}


def read(file: BinaryIO) -> Image:
    header = file.read(_HEADER_END)
    if not header.startswith(_SIGNATURE):
        raise UnusableError("it is not a PNG, despite its name; save it as one")
    width, height, depth, kind = struct.unpack_from(">IIBB", header, 16)
    require_within_limit((height, width, _SAMPLES[kind]))
    chunks = list(_chunks(header + file.read()))
    names = {name for name, _ in chunks}
    if b"acTL" in names:
        raise UnusableError("it is animated; save its frames as a TIFF stack")
    pixels = imagecodecs.png_decode(
        _SIGNATURE + b"".join(chunk for name, chunk in chunks if name in _PIXEL_CHUNKS)
    )
    changes = []
    if kind == _PALETTE:
        changes.append("its palette becomes full colour")
    elif depth == 1 and pixels.ndim == 2:
        pixels = pixels > 0
    elif depth < 8:
        changes.append(f"its {depth}-bit grey becomes 8-bit")
    if b"tRNS" in names:
        changes.append("its transparent colours become an alpha channel")
    stale = names & (_OF_THE_ENCODING | (_OF_THE_PIXEL_FORMAT if changes else set()))
    if stale:
        changes.append(f"not copied: {', '.join(sorted(name.decode() for name in stale))}")
    metadata = [chunk for name, chunk in chunks if name not in _PIXEL_CHUNKS | stale]
    samples = pixels.shape[2] if pixels.ndim == 3 else 1
    alpha = (samples - 1,) if samples in (2, 4) else ()
    rewrite = partial(writer, metadata=metadata)
    return Image(NAME, Pages.of(pixels), "YXS"[: pixels.ndim], rewrite, alpha, notes=changes)


@contextmanager
def writer(stream: BinaryIO, image: Image, metadata: Sequence[bytes] = ()) -> Iterator[Write]:
    yield lambda pixels: _write(stream, pixels, metadata)


def can_hold(image: Image) -> bool:
    shape, dtype = image.pages.shape, image.pages.dtype
    if image.colour_model or dtype.kind == "b":
        return len(shape) == 2 and not image.colour_model
    is_colour = len(shape) == 3 and image.axes[-1] == "S"
    is_colour = is_colour and shape[2] - len(image.alpha) in (1, 3) and len(image.alpha) < 2
    return (len(shape) == 2 or is_colour) and dtype.str[1:] in ("u1", "u2")


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's name, and the whole of it."""
    start, name = len(_SIGNATURE), b""
    while name != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise EOFError("it stops part way")
        # libpng only warns of a damaged transparency chunk, and then shows the hidden pixels.
        if zlib.crc32(data[start + 4 : end - 4]) != int.from_bytes(data[end - 4 : end]):
            raise EOFError("a checksum does not match")
        yield (name := data[start + 4 : start + 8]), data[start:end]
        start = end


def _write(stream: BinaryIO, pixels: Pixels, metadata: Sequence[bytes]) -> None:
    if pixels.dtype == bool:
        PIL.Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
        data = buffer.getvalue()
    else:
        native = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
        data = bytes(imagecodecs.png_encode(native))
    stream.writelines([data[:_HEADER_END], *metadata, data[_HEADER_END:]])
