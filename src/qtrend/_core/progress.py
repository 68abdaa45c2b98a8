"""Reports of long work, for whoever listens in the current context."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

Listener = Callable[[str], None]

COMPILING, CHOOSING, FITTING = "compiling", "choosing lam", "fitting"

_listener: ContextVar[Listener | None] = ContextVar("qtrend_progress", default=None)


@contextmanager
def progress(listener: Listener) -> Iterator[None]:
    """Call `listener` at each step of the fits made inside the `with` block.

    It receives the stage: ``"compiling"`` (first use only), ``"choosing lam"`` or ``"fitting"``.
    An exception that it raises stops the fit.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str) -> None:
    if (listener := _listener.get()) is not None:
        listener(stage)
    elif stage == COMPILING and (hasattr(sys, "ps1") or "IPython" in sys.modules):
        explain_compiling()


@cache
def explain_compiling() -> None:
    print(
        "Compiling the solver for this kind of fit, which takes some seconds. It is kept on disk, "
        "so later runs skip this; qtrend compile builds every kind ahead.",
        file=sys.stderr,
    )
