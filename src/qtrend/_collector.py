"""The garbage collector's settings, for processes that are qtrend's own."""

import atexit
import gc


def collect_seldom() -> None:
    """Looking for cycles during the imports and at exit would be a third of a short run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
