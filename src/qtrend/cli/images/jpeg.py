"""JPEG, which is only read: writing it would change every pixel again."""

from typing import BinaryIO

import numpy as np

from qtrend._core.extras import needs
from qtrend.cli.images.image import Image, Pages, require_within_limit

with needs("images", "a JPEG file"):
    from PIL import ExifTags, ImageOps, JpegImagePlugin

NAME = "JPEG"


def read(file: BinaryIO) -> Image:
    """The output has no Exif to say which way is up, so the pixels are turned."""
    photo = JpegImagePlugin.JpegImageFile(file)
    require_within_limit((photo.height, photo.width, len(photo.getbands())))
    notes = ["its metadata is not carried into another format"]
    if photo.getexif().get(ExifTags.Base.Orientation) in range(2, 9):
        notes.append("it is turned upright, as its Exif says")
    if photo.mode == "CMYK":
        notes.append("its CMYK becomes RGB")
    upright = ImageOps.exif_transpose(photo)
    pixels = np.asarray(upright if photo.mode == "L" else upright.convert("RGB"))
    return Image(NAME, Pages.of(pixels), "YXS"[: pixels.ndim], notes=notes)
