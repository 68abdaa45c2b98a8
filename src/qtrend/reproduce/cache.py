"""Replicates shared among worker processes, and kept on disk so that a run can resume.

The folder is only a cache: `settings.json`, and one NumPy file for each few replicates of an
experiment. Deleting any of those files costs just the time to compute it again.
"""

import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Protocol
from zipfile import BadZipFile

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.parallel import in_processes
from qtrend.reproduce.settings import Settings

_BATCH = 5


class Experiment(Protocol):
    @property
    def name(self) -> str: ...

    def errors(self, settings: Settings, replicate: int) -> Floats: ...


class Cache:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        record = folder / "settings.json"
        wanted = json.dumps({"qtrend": version("qtrend"), **asdict(settings)})
        if not any(folder.glob("*.npz")):
            folder.mkdir(parents=True, exist_ok=True)
            record.write_text(wanted)
        elif (found := record.read_text() if record.exists() else "unknown") != wanted:
            raise ValueError(
                f"{folder} holds a run with the settings {found.strip()}, but this one has "
                f"{wanted}; choose another folder, or delete that one"
            )

    def fill(
        self, experiments: Sequence[Experiment], workers: int, report: Callable[[int, int], None]
    ) -> None:
        """Compute whatever is missing. Taking the experiments in turn keeps progress even."""
        jobs = [(each, batch) for batch in self._batches() for each in experiments]
        missing = [job for job in jobs if not self._path(*job).exists()]
        report(len(jobs) - len(missing), len(jobs))
        finished = in_processes(self._compute, missing, workers)
        for done, _ in enumerate(finished, len(jobs) - len(missing) + 1):
            report(done, len(jobs))

    def load(self, experiment: Experiment) -> tuple[Floats, float]:
        """The errors, with replicates on the first axis, and the CPU seconds that they took."""
        errors, seconds = [], 0.0
        for batch in self._batches():
            path = self._path(experiment, batch)
            try:
                with path.open("rb") as stream, np.load(stream) as file:
                    errors.append(file["errors"])
                    seconds += float(file["seconds"])
            except (BadZipFile, EOFError, KeyError, ValueError):
                raise ValueError(f"{path} is damaged; delete it and run again") from None
        return np.concatenate(errors), seconds

    def _batches(self) -> list[range]:
        replicates = range(self._settings.replicates)
        return [replicates[first : first + _BATCH] for first in replicates[::_BATCH]]

    def _path(self, experiment: Experiment, batch: range) -> Path:
        return self._folder / f"{experiment.name}-from{batch.start}.npz"

    def _compute(self, job: tuple[Experiment, range]) -> None:
        experiment, batch = job
        started = time.process_time()
        errors = [experiment.errors(self._settings, replicate) for replicate in batch]
        draft = self._folder / f"{os.getpid()}.part"
        with draft.open("wb") as file:
            np.savez(file, errors=errors, seconds=time.process_time() - started)
        draft.replace(self._path(experiment, batch))
