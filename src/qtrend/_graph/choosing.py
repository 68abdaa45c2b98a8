"""The rules on a lattice or a graph, where several tau share one lam.

The default is the lam that best predicts nodes that were left out. Its constants were set on some
of scikit-image's pictures; `benchmarks/images.py` reports on others.
"""

import math

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.losses import excess_loss
from qtrend._core.request import Request
from qtrend._core.selection import Selection
from qtrend._graph.problem import GraphProblem, Surface
from qtrend._select.folds import scattered_folds
from qtrend._select.holdout import HeldOutSearch
from qtrend._select.rules import choose_lams
from qtrend._select.solve import Choice, solve_levels

_FOLDS, _CV_FOLDS = 8, 5
"""Leaving out more than one node in eight would thin the graph enough to change the best lam."""
_LOUDEST_VOTE = 20.0
"""No miss counts as more than this many large ones, or one outlier in a fit could decide."""
_POINTS_PER_STEP = 4
_LOCAL_POINTS = 8
"""Up to this grid point a fit depends only on nearby cells, so that tiles can stand for it."""


def solve_surfaces(
    request: Request, problem: GraphProblem, tiles: GraphProblem | None = None
) -> tuple[list[Surface], Selection | None]:
    """`tiles` are a part of a large problem, on which to choose the default lam."""

    def choose(taus: list[float]) -> Choice[Surface]:
        if request.rule == "auto":
            selection = _choose_default(problem, taus, tiles)
            return Choice([selection.lam] * len(taus), selection)
        folds = scattered_folds(problem.rows, _CV_FOLDS, _CV_FOLDS) if request.rule == "cv" else []
        choice = choose_lams(problem, taus, str(request.rule), folds)
        return Choice([max(choice.lams)] * len(taus), choice.selection)

    return solve_levels(problem, request.levels, choose)


def _choose_default(
    problem: GraphProblem, taus: list[float], tiles: GraphProblem | None
) -> Selection:
    """Walk up from the least lam that removes lone outliers.

    No score could ask for that: a node that is left out cannot show that its own outlier stays.
    """
    floor, start = problem.speck_lam, 0
    if len(problem.rows.y) < 2:
        return Selection("auto", np.array([floor]), np.zeros(1), np.ones(1), floor)
    if tiles is not None:
        best, selection = _walk(tiles, taus, floor, 0, _LOCAL_POINTS)
        if best < _LOCAL_POINTS - 1:
            return selection
        start = _LOCAL_POINTS - 2  # The tiles are so flat that they may have missed what matters.
    return _walk(problem, taus, floor, start, math.inf)[1]


def _walk(
    problem: GraphProblem, taus: list[float], floor: float, start: int, last: float
) -> tuple[int, Selection]:
    """The best point from `start` up, looking a few strides past it."""
    y, wanted = problem.rows.y, math.ceil(_FOLDS * problem.enough_held_out / len(problem.rows.y))
    parts = [(problem.reweight(a), b) for a, b in scattered_folds(problem.rows, _FOLDS, wanted)]
    members = [(part, tau, test) for part, test in parts for tau in taus]
    reaches: list[float] = []
    is_flat = False

    def predict(lam: float) -> tuple[list[Floats], float]:
        nonlocal is_flat
        lam *= 1.0 - 1.0 / _FOLDS
        surfaces = [part.solve(tau, lam, approximate=True) for part, tau, _ in members]
        fitted, is_flat = (
            list(map(problem.fitted, surfaces)),
            not any(s.roughness for s in surfaces),
        )
        if not reaches:
            misses = (np.abs(y - each)[m[2] > 0.0] for each, m in zip(fitted, members, strict=True))
            reaches.extend(_LOUDEST_VOTE * np.quantile(each, 0.9) or math.inf for each in misses)
        clipped = [np.clip(each, y - r, y + r) for each, r in zip(fitted, reaches, strict=True)]
        return clipped, sum(each.freedom for each in surfaces) / len(surfaces)

    def rise(before: list[Floats], after: list[Floats]) -> float:
        each = zip(members, after, before, strict=True)
        return sum(excess_loss(y, test, tau, new, old) for (_, tau, test), new, old in each)

    search = HeldOutSearch(floor, problem.lam_step ** (1.0 / _POINTS_PER_STEP), predict, rise)
    point, idle = start, 0
    while True:
        idle = 0 if search.score(point) else idle + 1
        if is_flat or point >= last or idle == problem.patience:
            break
        point += 2 if point < _LOCAL_POINTS else _POINTS_PER_STEP
    best = search.best()[0]
    reach = 1 if best <= _LOCAL_POINTS else 2
    for beside in (best - reach, best + reach):
        if start < beside < point:
            search.score(beside)
    return search.best()[0], search.selection("auto", search.best()[0])
