"""Files, written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def _is_stream(path: Path) -> bool:
    """A name such as /dev/stdout may lead to a log, which must not be replaced."""
    names = "/dev/std", "/dev/fd/", "/proc/"
    return str(path.absolute()).startswith(names) or (path.exists() and not path.is_file())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` once the block ends without error.

    A pipe, a device or an open descriptor is added to directly.
    """
    if _is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".qtrend-{os.urandom(6).hex()}.part")
    try:
        with draft.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
