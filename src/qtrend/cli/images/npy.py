"""NumPy's own format. Nothing in it is ever unpickled."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from qtrend.cli.images.image import Image, Pages, Pixels, Write, require_real, require_within_limit

NAME = ".npy"


def read(file: BinaryIO) -> Image:
    is_first_version = npy_format.read_magic(file) == (1, 0)
    read_header = (
        npy_format.read_array_header_1_0 if is_first_version else npy_format.read_array_header_2_0
    )
    shape, is_fortran, dtype = read_header(file)
    require_real(dtype)
    lead = 0 if is_fortran else max(len(shape) - 2 - (shape[-1:] in [(3,), (4,)]), 0)
    require_within_limit(shape[lead:] if all(shape) else shape)
    start, size = file.tell(), math.prod(shape[lead:]) * dtype.itemsize
    if file.seek(0, 2) < start + math.prod(shape[:lead]) * size:
        raise EOFError("it stops part way")

    def read_pages(pages: range) -> Pixels:
        file.seek(start + pages.start * size)
        values = np.frombuffer(file.read(len(pages) * size), dtype)
        return values.reshape(shape, order="F") if is_fortran else values

    return Image(NAME, Pages(shape, dtype, lead, read_pages), "Q" * len(shape))


@contextmanager
def writer(stream: BinaryIO, image: Image) -> Iterator[Write]:
    header = {"descr": image.pages.dtype.str, "fortran_order": False, "shape": image.pages.shape}
    npy_format.write_array_header_1_0(stream, header)
    yield lambda pixels: stream.write(pixels.tobytes())


def can_hold(_image: Image) -> bool:
    return True
