"""qtrend reproduce."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click


@click.command()
@click.option("--quick", is_flag=True, help="10 replicates, 60 lams and the smaller rates.")
@click.option("--seed", default=0, show_default=True, help="Fixes every draw.")
@click.option(
    "--only",
    metavar="PARTS",
    help="Some of PQTF1,PQTF2,QS,TF1,TF2 (the tables) and chains,lattices,lasso (the rates).",
)
@click.option("--workers", type=int, help="The number of processes.  [default: one for each core]")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results and the cache.  [default: reproduction, or "
    "reproduction-quick]",
)
def reproduce(
    quick: bool, seed: int, only: str | None, workers: int | None, output: Path | None
) -> None:
    """Rerun the paper's simulations, and measure the rates of its theorems.

    Prints the tables, and writes them with the figures into a folder. After an interruption, the
    same command resumes.
    """
    from qtrend.reproduce import PARTS, Settings, run

    settings = Settings.quick(seed) if quick else Settings(seed=seed)
    folder = output or Path("reproduction-quick" if quick else "reproduction")
    parts = PARTS if only is None else [part.strip() for part in only.split(",")]
    started = time.monotonic()
    with _progress() as show:
        report = run(folder, settings, only=parts, workers=workers, progress=show)
    click.echo(report.markdown().encode(), nl=False)
    elapsed = time.monotonic() - started
    click.echo(f"Wrote the tables and figures to {folder} in {elapsed:.0f} s.", err=True)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar with the time left on a terminal; in a log, a line for each twentieth."""

    def log(done: int, total: int) -> None:
        if 20 * done // total > 20 * (done - 1) // total:
            click.echo(f"{done} of {total} jobs done", err=True)

    if not sys.stderr.isatty():
        yield log
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, speed_estimate_period=300) as bar:
        task = bar.add_task("simulating", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
