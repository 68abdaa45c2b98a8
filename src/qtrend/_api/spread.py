"""Batches of series, spread over the cores by threads or by processes.

A long fit spends its time in kernels, which threads can share. A short one spends about half in
Python, where threads would only slow each other. Processes can share that, but take over a second
to start.
"""

import multiprocessing
import signal
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from qtrend._collector import collect_seldom
from qtrend._threads import in_threads, thread_count

Batch = TypeVar("Batch")
Result = TypeVar("Result")

_LONG_ROWS = 20_000
_SECONDS_PER_PROCESS = 3.0


def spread(
    function: Callable[[Batch], Result], batches: Sequence[Batch], rows: int
) -> list[Result]:
    """`function` of each batch, in order. `rows` is the usual length of a series."""
    if rows >= _LONG_ROWS:
        return in_threads(function, batches)
    done = [function(batch) for batch in batches[:1]]  # This one also loads the kernels.
    start = time.thread_time()
    done += map(function, batches[1:2])
    rest = batches[2:]
    seconds = (time.thread_time() - start) * len(rest)
    helpers = int(min(thread_count(), len(rest), seconds / _SECONDS_PER_PROCESS)) - 1
    if helpers > 0 and not multiprocessing.current_process().daemon:  # A daemon may start none.
        return done + _in_processes(function, rest, helpers)
    return done + [function(batch) for batch in rest]


def _prepare_helper() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle.
    collect_seldom()


def _in_processes(
    function: Callable[[Batch], Result], batches: Sequence[Batch], helpers: int
) -> list[Result]:
    """The helpers work from the front, and this process from the back. None outlives the call."""
    # Unlike the standard library's, this pool neither forks nor runs the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    with ProcessPoolExecutor(helpers, initializer=_prepare_helper) as pool:
        waiting, own = [pool.submit(function, batch) for batch in batches], []
        try:
            while waiting and waiting[-1].cancel():
                waiting.pop()
                own.append(function(batches[len(waiting)]))
            return [each.result() for each in waiting] + own[::-1]
        finally:
            for each in waiting:
                each.cancel()
