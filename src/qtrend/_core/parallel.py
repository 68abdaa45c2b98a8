"""Independent pieces of work, spread over the cores by threads or by processes.

Kernels release the GIL, so threads serve long work. A short fit spends half its time in Python,
where threads would only slow each other. Processes can share that, but take over a second to start.
"""

import atexit
import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

LONG_ROWS = 20_000
"""From this length, a fit spends nine tenths of its time in kernels."""
_SECONDS_PER_PROCESS = 2.5
"""The work that repays a helper's imports."""
_IDLE_SECONDS = 10
"""A helper waits this long for another call."""

_is_worker: ContextVar[bool] = ContextVar("qtrend_is_worker", default=False)


def thread_count() -> int:
    """`QTREND_THREADS`, or else the cores this process may use; 1 inside work already spread."""
    if _is_worker.get():
        return 1
    if setting := os.environ.get("QTREND_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"QTREND_THREADS is {setting!r}; give a whole number from 1")
        return int(setting)
    import joblib

    # joblib and Dask tell their workers to hold back through these.
    given = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    limits = [int(each) for each in given if each.isdecimal()]
    if (jobs := joblib.parallel.get_active_backend()[1]) is not None:
        limits.append(jobs if jobs > 0 else _cores() + 1 + jobs)
    return max(min([_cores(), *limits]), 1)


@cache
def _cores() -> int:
    """Within the limits of a container and of the affinity mask."""
    import joblib

    return int(joblib.cpu_count())


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order. No thread outlives the call, so forking stays safe."""
    if len(items) <= 1 or (workers := min(thread_count(), len(items))) == 1:
        return [function(item) for item in items]
    context = copy_context()
    context.run(_is_worker.set, True)
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))


def in_processes(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """`function` of each item, in order. The helpers start now, and never outlive this process."""
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", idle_worker_timeout=_IDLE_SECONDS):
        pool = Parallel(workers, return_as="generator", batch_size=1, max_nbytes=None)
    results: Iterator[Result] = pool(delayed(_as_helper)(os.getpid(), function, e) for e in items)
    return results


def on_all_cores(
    function: Callable[[Item], Result], batches: Sequence[Item], rows: int
) -> list[Result]:
    """`function` of each batch of series, in order. `rows` is the usual length of a series."""
    if rows >= LONG_ROWS:
        return in_threads(function, batches)
    done = [function(batch) for batch in batches[:1]]  # This one also loads the kernels.
    start = time.thread_time()
    done += map(function, batches[1:2])
    rest = batches[2:]
    worth = min(len(rest), int((time.thread_time() - start) * len(rest) / _SECONDS_PER_PROCESS))
    if worth > 1 and (workers := min(thread_count(), worth)) > 1:
        return done + _from_both_ends(function, rest, workers)
    return done + [function(batch) for batch in rest]


def _from_both_ends(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> list[Result]:
    """This process works from the front, so it loses no time while the helpers start."""
    waiting = deque(items)

    def taken(pop: Callable[[], Item]) -> Iterator[Item]:
        with suppress(IndexError):
            while True:
                yield pop()

    theirs = in_processes(partial(_outcome, function), taken(waiting.pop), workers)
    try:
        results = [function(item) for item in taken(waiting.popleft)]
    finally:
        waiting.clear()
        outcomes = list(theirs)
    for outcome in reversed(outcomes):  # So the first failure is raised, whoever met it.
        if isinstance(outcome, Exception):
            raise outcome
        results.append(outcome)
    return results


def _outcome(function: Callable[[Item], Result], item: Item) -> Result | Exception:
    try:
        return function(item)
    except Exception as error:
        return error


def collect_seldom() -> None:
    """Looking for cycles during the imports and at exit would be a third of a short run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _as_helper(parent: int, function: Callable[[Item], Result], item: Item) -> Result:
    if os.getpid() != parent:
        _serve(parent)
    context = copy_context()
    context.run(_is_worker.set, True)
    return context.run(function, item)


@cache
def _serve(parent: int) -> None:
    def watch() -> None:
        # Windows never changes a parent's number, which may be that of a launcher.
        while os.getppid() == parent or os.name == "nt":
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle.
    collect_seldom()
    threading.Thread(target=watch, daemon=True).start()
