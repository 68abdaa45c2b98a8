"""Where a command's output goes."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from qtrend._core.output import replacing


def whole_file(path: Path | None) -> AbstractContextManager[BinaryIO]:
    """A file that is written whole or not at all, or for None, standard output."""
    return open(sys.stdout.fileno(), "wb", closefd=False) if path is None else replacing(path)
