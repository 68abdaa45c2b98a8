"""The default lam on a lattice or a graph: the one that best predicts nodes that were left out.

The constants were set on some of scikit-image's pictures; `benchmarks/images.py` reports on others.
"""

import math
from collections.abc import Sequence

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Floats
from qtrend._core.losses import excess_loss
from qtrend._graph.problem import GraphProblem
from qtrend._select.folds import scattered_folds
from qtrend._select.rules import Choice

_FOLDS = 8
_LOUDEST_VOTE = 20.0
"""No miss counts as more than this many large ones, or one outlier in a fit could decide."""
_POINTS_PER_STEP = 4
_LOCAL_POINTS = 8
"""Up to this grid point a fit depends only on nearby cells, so that tiles can stand for it."""


def choose_by_holdout(
    problem: GraphProblem, taus: Sequence[float], tiles: GraphProblem | None = None
) -> Choice:
    """Walk up from the least lam that removes lone outliers.

    No score could ask for that: a node that is left out cannot show that its own outlier stays.
    """
    floor, start = problem.speck_lam, 0
    if len(problem.rows.y) < 2:
        return Choice("auto", np.array([floor]), np.zeros(1), np.ones(1), floor)
    if tiles is not None:
        walk = _Walk(tiles, taus, floor)
        if walk.search(0, _LOCAL_POINTS) < _LOCAL_POINTS - 1:
            return walk.choice()
        start = _LOCAL_POINTS - 2  # The tiles are so flat that they may have missed what matters.
    walk = _Walk(problem, taus, floor)
    walk.search(start, math.inf)
    return walk.choice()


class _Walk:
    def __init__(self, problem: GraphProblem, taus: Sequence[float], floor: float) -> None:
        self._problem, self._floor = problem, floor
        wanted = math.ceil(_FOLDS * problem.enough_held_out / len(problem.rows.y))
        folds = scattered_folds(problem.rows, _FOLDS, wanted)
        parts = [(problem.reweight(train), test) for train, test in folds]
        self._members = [(part, tau, test) for part, test in parts for tau in taus]
        self._first: list[tuple[Floats, float]] = []
        self._scores: dict[int, float] = {}
        self._freedom: dict[int, float] = {}

    def search(self, point: int, last: float) -> int:
        """The best point from this one up, looking a few strides past it."""
        start, past = point, 0
        while not self._score(point) and point < last:
            past = 0 if point == self._best() else past + 1
            if past == self._problem.patience:
                break
            point += 2 if point < _LOCAL_POINTS else _POINTS_PER_STEP
        best = self._best()
        reach = 1 if best <= _LOCAL_POINTS else 2
        for beside in (best - reach, best + reach):
            if start < beside < point:
                self._score(beside)
        return self._best()

    def choice(self) -> Choice:
        points = sorted(self._scores)
        table = [(self._lam(p), self._scores[p], self._freedom[p]) for p in points]
        lams, scores, freedom = np.array(table).T
        return Choice("auto", lams, scores - scores.min(), freedom, self._lam(self._best()))

    def _lam(self, point: int) -> float:
        return float(self._floor * self._problem.lam_step ** (point / _POINTS_PER_STEP))

    def _best(self) -> int:
        """The first of those that only rounding tells apart."""
        least, most = min(self._scores.values()), max(self._scores.values())
        return min(p for p, score in self._scores.items() if score <= least + 1e-9 * (most - least))

    def _score(self, point: int) -> bool:
        """Record the held-out loss, less that at the first point. Returns whether all is flat."""
        problem, lam = self._problem, self._lam(point) * (1.0 - 1.0 / _FOLDS)
        y, score, freedom, is_flat = problem.rows.y, 0.0, 0, True
        for k, (part, tau, test) in enumerate(self._members):
            progress.report(progress.CHOOSING)
            surface = part.solve(tau, lam, screen=True)
            fitted = problem.fitted(surface)
            if k == len(self._first):
                usual = float(np.quantile(np.abs(y - fitted)[test > 0.0], 0.9))
                self._first.append((fitted, _LOUDEST_VOTE * usual or math.inf))
            first, reach = self._first[k]
            pair = (np.clip(each, y - reach, y + reach) for each in (fitted, first))
            score += excess_loss(y, test, tau, *pair)
            freedom, is_flat = freedom + surface.freedom, is_flat and surface.roughness == 0.0
        self._scores[point], self._freedom[point] = score, freedom / len(self._members)
        return is_flat
