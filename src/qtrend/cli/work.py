"""Long work: a progress bar, a word on compiling, and a Ctrl-C that needs no kernel to finish."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

import click

import qtrend as qt

Result = TypeVar("Result")

_QUIET_SECONDS = 0.7
_COMPILING = (
    "Compiling the solver for this kind of fit, which takes some seconds. "
    "It is kept on disk, so later runs skip this."
)


def run(job: Callable[[], Result]) -> Result:
    stages: list[str] = []
    outcome: Future[Result] = Future()

    def listen(stage: str) -> None:
        if stage == "compiling" and stage not in stages:
            click.echo(_COMPILING, file=sys.stderr)
        stages.append(stage)

    def work() -> None:
        try:
            with qt.progress(listen):
                outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    if not wait([outcome], _QUIET_SECONDS).done:
        with _bar() as describe:
            while not wait([outcome], 0.1).done:
                describe(f"{stages[-1]}, step {len(stages)}" if stages else "fitting")
    return outcome.result()


@contextmanager
def _bar() -> Iterator[Callable[[str], None]]:
    """A pulsing bar, since the number of steps is not known ahead; on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("fitting", total=None)
        yield lambda text: bar.update(task, description=text)
