"""Several quantiles that must not cross."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from qtrend._trend.problem import TrendProblem
from qtrend._trend.solvers.choice import solve_task
from qtrend._trend.task import Task, Trend


def uncross(
    problem: TrendProblem, separate: Sequence[Trend], bounds: Sequence[float]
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
            trends[span] = _solve_together(problem, trends[span], bounds[span])
    for k in range(1, len(trends)):  # Curves that touch may still cross by a rounding error.
        if (trends[k].values < trends[k - 1].values).any():
            raised = np.maximum(trends[k].values, trends[k - 1].values)
            trends[k] = problem.nudged(trends[k], raised)
    return trends


def _cross(lower: Trend, upper: Trend) -> bool:
    overlap = lower.values - upper.values
    return bool(overlap.max() > 0.0 and (overlap > lower.rounding() + upper.rounding()).any())


def _solve_together(
    problem: TrendProblem, start: list[Trend], bounds: Sequence[float]
) -> list[Trend]:
    taus = [trend.tau for trend in start]
    if bounds:
        return problem.solve_with_multipliers(taus, bounds, start)
    lams = [trend.lam for trend in start]
    return solve_task(problem, Task(taus, lams, [None] * len(taus), start))
