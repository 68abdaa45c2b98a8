"""Image files. Each format's module has `read`, `write` and `can_hold`, and loads on first use."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from qtrend.cli.images.image import Image, Pixels, UnusableError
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


def plan_output(source: Path, image: Image, path: Path) -> Callable[[Path, Pixels], None]:
    """Check that the format of `path` loses no pixels, and return what saves a fit in it."""
    module = _format(path)
    is_exact = path.suffix.lower() == ".npy"
    rewrite = image.rewrite if module is _format(source) else None
    if not rewrite and not is_exact and (image.colour_model or not module.can_hold(image)):
        kind = f"{image.pixels.dtype} {image.colour_model or ''}".strip()
        raise ValueError(
            f"{path.name} cannot hold {kind} values of shape {image.pixels.shape} as they are; "
            f"end its name in {source.suffix}"
        )
    if image.rewrite and not rewrite:
        image.notes.append("its metadata is not carried into another format")

    def save(path: Path, fitted: Pixels) -> None:
        pixels = image.pixels.astype(np.float64 if is_exact else image.pixels.dtype)
        fitted = np.where(image.hidden() | np.isnan(fitted), pixels[image.colours], fitted)
        pixels[image.colours] = fitted if pixels.dtype.kind == "f" else np.rint(fitted)
        with whole_file(path) as stream:
            if rewrite:
                rewrite(stream, pixels)
            else:
                module.write(stream, pixels, image)

    return save


def _format(path: Path) -> ModuleType:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"{path.name} is of no known kind; use one of {', '.join(_FORMATS)}")
    return import_module(f"{__name__}.{_FORMATS[path.suffix.lower()]}")
