"""Image files. A format's module has `NAME`, `read`, `can_hold` and `write` (without metadata)."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from qtrend._core.arrays import Floats
from qtrend.cli.images import npy
from qtrend.cli.images.image import Image, UnusableError
from qtrend.cli.output import whole_file

_FORMATS = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".npy": "npy"}


def read_image(path: Path) -> Image:
    module = _format(path)
    try:
        image: Image = module.read(path)
    except UnusableError as error:
        raise ValueError(f"{path.name}: {error}") from None
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # Decoders raise every kind of error on damaged input.
        raise ValueError(
            f"{path.name} cannot be read ({error}); if it is damaged or cut short, copy or save it "
            "again"
        ) from None
    return image


def check_output(path: Path, image: Image) -> None:
    """Before any work, make sure that the format of `path` loses no pixels."""
    module = _format(path)
    if image.format == module.NAME:
        return
    if not module.can_hold(image):
        kind = f"{image.pixels.dtype} {image.colour_model or ''}".strip()
        raise ValueError(
            f"{path.name} cannot hold {kind} values of shape {image.pixels.shape} as they are; "
            f"write {image.format}"
        )
    if image.rewrite:
        image.notes.append("its metadata is not carried into another format")


def write_fit(path: Path, image: Image, fitted: Floats) -> None:
    """Write `image` with `fitted` in place of its colours."""
    module = _format(path)
    pixels = image.pixels.astype(np.float64 if module is npy else image.pixels.dtype)
    if image.is_premultiplied:  # Only its own format says so; the others hold straight colours.
        fitted = fitted * image.opacity() if image.format == module.NAME else fitted
        fitted = (
            fitted.clip(max=np.iinfo(pixels.dtype.str).max) if pixels.dtype.kind == "u" else fitted
        )
    fitted = np.where(image.hidden() | np.isnan(fitted), pixels[image.colours], fitted)
    pixels[image.colours] = fitted if pixels.dtype.kind == "f" else np.rint(fitted)
    with whole_file(path) as stream:
        if not image.rewrite or image.format != module.NAME:
            module.write(stream, replace(image, pixels=pixels))
            return
        try:
            image.rewrite(stream, pixels)
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(
                f"the input's metadata is not valid ({error}); write another format, such as .npy"
            ) from None


def _format(path: Path) -> ModuleType:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"{path.name} is of no known kind; use one of {', '.join(_FORMATS)}")
    return import_module(f"{__name__}.{_FORMATS[path.suffix.lower()]}")
