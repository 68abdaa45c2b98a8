"""Sequences of lam."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Floats
from qtrend._core.problem import AnySolution, Company, Problem

_PATH_LENGTH = 30


def default_lams(problem: Problem[AnySolution], taus: Sequence[float]) -> Floats:
    """From the least lam found to leave no roughness, down to near interpolation."""
    lowest = min(problem.lam_range(tau)[0] for tau in taus)
    highest = lowest
    for tau in taus:
        lam, solution = 2.0 * problem.lam_range(tau)[1], None
        while lam > 2.0 * highest:
            solution = problem.solve(tau, lam / 2.0, solution)
            if solution.roughness > 0.0:
                break
            lam /= 2.0
        highest = max(highest, lam)
    return np.geomspace(highest, min(1.9 * lowest, highest / 2.0), _PATH_LENGTH)


def solve_path(
    problem: Problem[AnySolution], taus: Sequence[float], lams: Floats
) -> Iterator[tuple[float, list[AnySolution]]]:
    """Each distinct lam, falling, with its optimum for each tau."""
    latest: Sequence[AnySolution | None] = [None] * len(taus)
    falling = np.unique(lams)[::-1].tolist()
    for k, lam in enumerate(falling):
        company: Company = []
        for near, tau in product(falling[k : k + 2], taus):
            problem.expect(tau, near, company)
        progress.report(progress.FITTING)
        latest = [problem.solve(tau, lam, start) for tau, start in zip(taus, latest, strict=True)]
        yield lam, latest
