"""Compiled kernels on disk. Whatever is wrong with an entry, it counts as absent.

Numba's own cache notices edits only in a kernel's own file, raises on a damaged entry or a full
disk, and passes over a folder that it cannot write to.
"""

import hashlib
import os
import pickle
import re
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_PACKAGE = Path(__file__).parents[1]
_DIGEST = hashlib.sha256().digest_size


@cache
def _sources(module: str) -> dict[str, bytes]:
    """The text of a module of ours and of those that it imports, and those they import."""
    found, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in found and (text := _text(name)) is not None:
            found[name] = text
            for home, names in re.findall(
                r"^from (qtrend\S*) import (\([^)]*|.*)", text.decode(), re.M
            ):
                waiting += [home, *(f"{home}.{each}" for each in re.findall(r"\w+", names))]
    return found


@cache
def _text(module: str) -> bytes | None:
    path = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_bytes() if path.is_file() else None


@cache
def _fingerprint(module: str) -> str:
    versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    return _hash((sorted(_sources(module).items()), versions))


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _folders() -> list[Path]:
    """All are read, and the first that allows it is written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "qtrend")]
    return [_PACKAGE / "__pycache__" / "kernels", Path(user_cache_dir("qtrend", False))]


class KernelCache(NullCache):  # type: ignore[misc]
    """One file for each signature: a checksum, then the pickled code."""

    def __init__(self, function: Any) -> None:
        self._module = function.__module__
        self._stem = f"{function.__module__}.{function.__qualname__}"

    def _name(self, signature: Any, codegen: Any) -> tuple[str, str]:
        """What tells an entry from its siblings, and then from older versions of itself."""
        kind = _hash((signature, codegen.magic_tuple(), sys.version_info[:2]))
        return f"{self._stem}-{kind}-", f"{_fingerprint(self._module)}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = "".join(self._name(signature, context.codegen()))
        for folder in _folders():
            with suppress(Exception):
                stored = (folder / name).read_bytes()
                if hashlib.sha256(stored[_DIGEST:]).digest() == stored[:_DIGEST]:
                    return CompileResult._rebuild(context, *pickle.loads(stored[_DIGEST:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals or not _sources(self._module):
            return
        code, (entry, version) = dumps(result._reduce()), self._name(signature, result.codegen)
        for folder in _folders():
            draft = folder / f"{entry}{uuid.uuid4().hex}.part"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                for stale in folder.glob(f"{entry}*.kernel"):
                    stale.unlink(missing_ok=True)
                draft.write_bytes(hashlib.sha256(code).digest() + code)
                os.replace(draft, folder / (entry + version))
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()
