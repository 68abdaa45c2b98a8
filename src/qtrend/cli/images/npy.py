"""NumPy's own format. Nothing in it is ever unpickled."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from qtrend.cli.images.image import Image, require_real, require_within_limit

NAME = ".npy"


def read(path: Path) -> Image:
    with path.open("rb") as file:
        is_first_version = npy_format.read_magic(file) == (1, 0)
        read_header = (
            npy_format.read_array_header_1_0
            if is_first_version
            else npy_format.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        require_real(dtype)
        require_within_limit(shape)
        file.seek(0)
        return Image(NAME, npy_format.read_array(file, allow_pickle=False), "Q" * len(shape))


def write(stream: BinaryIO, image: Image) -> None:
    np.save(stream, image.pixels, allow_pickle=False)


def can_hold(_image: Image) -> bool:
    return True
