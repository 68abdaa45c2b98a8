"""Independent pieces of work, spread over the cores. Kernels release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_worker: ContextVar[bool] = ContextVar("qtrend_is_worker", default=False)


def thread_count() -> int:
    """`QTREND_THREADS`, or else the cores this process may use; 1 inside work already spread."""
    if _is_worker.get():
        return 1
    if setting := os.environ.get("QTREND_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"QTREND_THREADS is {setting!r}; give a whole number from 1")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order. No thread outlives the call, so forking stays safe."""
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    context = copy_context()
    context.run(_is_worker.set, True)
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
