"""Timing and tables, for every benchmark."""

import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("QTREND_DATA", ROOT.parent / "shared" / "data"))


def once(call):
    """The seconds that `call` takes, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call):
    """The best of 1 to 20 calls, more for quick ones, after one that loads the compiled code."""
    first, result = once(call)
    repeats = int(np.clip(0.3 / first, 3 if first < 1.0 else 1, 20))
    return min(once(call)[0] for _ in range(repeats)), result


def afresh(function, *arguments):
    """Call it in a new process, so that `peak_memory` sees nothing earlier."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory(call):
    """How many bytes the resident size rises to above its present, and the result. Linux only."""

    def resident(kind):
        return 1024 * int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    before, result = resident("VmRSS"), call()
    return resident("VmHWM") - before, result


def show(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def header(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
