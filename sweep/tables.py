"""Tables saved in random ways, and sometimes damaged: a right reading or a clear error."""

from pathlib import Path
from tempfile import TemporaryDirectory

import saved_tables


def check(rng):
    with TemporaryDirectory() as folder:
        saved_tables.check(rng, Path(folder))
