"""The simulations of "Risk Bounds for Quantile Trend Filtering", and a check of its rates."""

import os
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from qtrend._core.parallel import thread_count
from qtrend.reproduce import rates, tables
from qtrend.reproduce.cache import Cache, Experiment
from qtrend.reproduce.methods import METHODS
from qtrend.reproduce.report import Report
from qtrend.reproduce.settings import Settings

__all__ = ["PARTS", "Report", "Settings", "run"]

PARTS = (*METHODS, *rates.RATES)


def run(
    folder: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    only: Sequence[str] = PARTS,
    workers: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """Run the experiments, and write their tables and figures into `folder`.

    Finished replicates are cached in the folder, so the same call resumes an interrupted run. A
    folder that holds a run with other settings is refused.

    Parameters
    ----------
    settings
        The default is the paper's full protocol; ``Settings.quick()`` is a small version.
    only
        The parts to run and report: methods of the tables, and groups of rates. See `PARTS`.
    workers
        The number of processes, by default one for each core. The results do not depend on it.
    progress
        Called with the number of jobs done and their total.
    """
    settings, only = settings or Settings(), [only] if isinstance(only, str) else only
    if not only or not set(only) <= set(PARTS):
        raise ValueError(f"only is {only!r}; choose from {', '.join(PARTS)}")
    if workers is not None and workers < 1:
        raise ValueError(f"workers is {workers!r}; give 1 or more")
    cells = {part: tables.cells(part, settings) for part in METHODS if part in only}
    studies = {part: group for part, group in rates.RATES.items() if part in only}
    parts: dict[str, Sequence[Experiment]] = {**cells, **studies}

    cache = Cache(Path(folder).absolute() / "cache", settings)
    cache.fill(list(chain(*parts.values())), workers or thread_count(), progress)
    errors, seconds = {}, dict.fromkeys(parts, 0.0)
    for part, experiments in parts.items():
        for experiment in experiments:
            errors[experiment], cost = cache.load(experiment)
            seconds[part] += cost
    report = Report(
        settings,
        tables.summarise({cell: errors[cell] for cell in chain(*cells.values())}),
        *rates.summarise({rate: errors[rate] for rate in chain(*studies.values())}, settings),
        seconds,
    )
    report.save(Path(folder))
    return report
