"""Several quantiles that must not cross."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qtrend._trend.problem import ChainProblem
from qtrend._trend.solvers.choice import solve_task
from qtrend._trend.task import Task, Trend


def uncross(
    problem: ChainProblem, separate: Sequence[Trend], bounds: Sequence[float] | None = None
) -> list[Trend]:
    """The joint optimum, from the separate optima for rising tau.

    Only neighbours that cross are solved together. The constraints between such clusters hold with
    a multiplier of 0, so the clusters' certificates add up to one for the whole.
    """
    trends = list(separate)
    cluster = np.arange(len(trends))
    while crossed := [
        k
        for k, (lower, upper) in enumerate(pairwise(trends))
        if cluster[k] != cluster[k + 1] and _cross(lower, upper)
    ]:
        for k in crossed:
            cluster[cluster == cluster[k + 1]] = cluster[k]
        for label in np.unique(cluster[crossed]):
            members = np.flatnonzero(cluster == label)
            span = slice(members[0], members[-1] + 1)
            trends[span] = _solve_together(problem, trends[span], bounds[span] if bounds else None)
    for k in range(1, len(trends)):  # Curves that touch may still cross by a rounding error.
        if (trends[k].values < trends[k - 1].values).any():
            raised = np.maximum(trends[k].values, trends[k - 1].values)
            trends[k] = problem.nudged(trends[k], raised)
    return trends


def _cross(lower: Trend, upper: Trend) -> bool:
    overlap = lower.values - upper.values
    return bool(overlap.max() > 0.0 and (overlap > lower.rounding() + upper.rounding()).any())


def solve_bounded(
    problem: ChainProblem,
    taus: Sequence[float],
    bounds: Sequence[float],
    start: Sequence[Trend] | None = None,
) -> list[Trend]:
    """Curves that do not cross and keep within `bounds`, with the multipliers as unknowns."""
    # A bound near 0 leaves its multiplier no upper limit, so it is posed as an infinite lam.
    most = problem.largest_lam(len(taus))
    negligible = 1e-9 * problem.local_scale * float(problem.rows.weight.sum()) / most
    asked, bounds = bounds, [bound if bound > negligible else 0.0 for bound in bounds]
    lams = [problem.guess_lam(bound) if bound else math.inf for bound in bounds]
    if start is not None:
        lams = [
            old.lam if b and old.lam else lam
            for old, b, lam in zip(start, bounds, lams, strict=True)
        ]
    trends = solve_task(problem, Task(taus, lams, [b or None for b in bounds], start or ()))
    return [
        trend if bound else replace(trend, lam=most, gap=trend.gap + most * given)
        for trend, bound, given in zip(trends, bounds, asked, strict=True)
    ]


def _solve_together(
    problem: ChainProblem, start: list[Trend], bounds: Sequence[float] | None
) -> list[Trend]:
    taus = [trend.tau for trend in start]
    if bounds is not None:
        return solve_bounded(problem, taus, bounds, start)
    lams = [trend.lam for trend in start]
    return solve_task(problem, Task(taus, lams, [None] * len(taus), start))
