"""Kinds of command-line value, checked before any work starts."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

_TABLES_NOT_WRITTEN = re.compile(r"\.(xls[mb]?|ods|json|feather|zip|bz2|xz|(xlsx|parquet)\.gz)$")
IMAGE_FORMATS = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".npy": "npy"}
WRITTEN_IMAGES = tuple(IMAGE_FORMATS)
IMAGE_FORMATS |= {".jpg": "jpeg", ".jpeg": "jpeg"}
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def numbers(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r}; give numbers separated by commas") from None


def numbers_or_word(context: click.Context, parameter: click.Parameter, text: str) -> Any:
    is_word = text.isalpha() and text.lower() != "inf"
    return text.lower() if is_word else numbers(context, parameter, text)


def number_or_text(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def axes(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    if text is None or text.lower() == "none":
        return None if text is None else []
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r}; give axis numbers, such as 0 or -1, or none") from None


def encoding(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    try:
        b"0000".decode(name, "ignore")
    except LookupError:
        raise click.BadParameter(f"{name!r} is not known; try utf-8, utf-16 or cp1252") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def separator(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter(f"{text!r}; give one character, or tab or space")
    return text


def line_range(_context: click.Context, _parameter: click.Parameter, text: str) -> Any:
    if not (match := re.fullmatch(r"([1-9]\d{0,9})?\.\.([1-9]\d{0,9})?", text)):
        raise click.BadParameter(f"{text!r}; give lines from 1, as in 20..4007, 20.. or ..4007")
    return tuple(end and int(end) for end in match.groups())


def table_path(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> Any:
    if path is not None and _TABLES_NOT_WRITTEN.search(path.name.lower()):
        raise click.BadParameter(f"end {path.name} in .csv, .tsv, .csv.gz, .xlsx or .parquet")
    return in_a_folder(path)


def picture_path(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> Any:
    if path is not None and path.suffix.lower() not in _PICTURES:
        raise click.BadParameter(f"end {path.name} in one of {', '.join(_PICTURES)}")
    return in_a_folder(path)


def in_a_folder(path: Path | None) -> Path | None:
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f"the folder {path.parent} does not exist; create it first")
    return path


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_FORMATS


def require_distinct(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """No output may replace an input or another output."""
    taken = dict.fromkeys(map(_identity, filter(None, inputs)), "as an input and as an output")
    for path in filter(None, outputs):
        if (identity := _identity(path)) in taken:
            raise click.UsageError(
                f"{path.name} is named twice, {taken[identity]}; give each output a name or a "
                "folder of its own"
            )
        taken[identity] = "as two outputs"


def _identity(path: Path) -> object:
    """The same for every link to a file."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
