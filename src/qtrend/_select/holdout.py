"""The lam whose fit best predicts rows that were left out, on a grid that is solved as needed."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from qtrend._core import progress
from qtrend._core.selection import Selection

Prediction = TypeVar("Prediction")


class HeldOutSearch(Generic[Prediction]):
    """Point p stands for ``first * ratio**p``.

    `predict` gives the predictions at a lam, with their degrees of freedom. `rise` is how much more
    the second predictions lose than the first; comparing them in pairs lets outliers cancel.
    """

    def __init__(
        self,
        first: float,
        ratio: float,
        predict: Callable[[float], tuple[Prediction, float]],
        rise: Callable[[Prediction, Prediction], float],
    ) -> None:
        self._first, self._ratio, self._predict, self._rise = first, ratio, predict, rise
        self._scores: dict[int, float] = {}
        self.freedom: dict[int, float] = {}
        self._held: list[tuple[int, Prediction]] = []
        """Only the first and the latest predictions, since each is as large as the data."""

    def lam(self, point: int) -> float:
        return float(self._first * self._ratio**point)

    def score(self, point: int) -> bool:
        """Returns whether it beats every point so far."""
        progress.report(progress.CHOOSING)
        predictions, self.freedom[point] = self._predict(self.lam(point))
        score, others = 0.0, list(self._scores.values())
        if self._held:
            near, theirs = min(self._held, key=lambda each: abs(each[0] - point))
            score = self._scores[near] + self._rise(theirs, predictions)
        self._scores[point], self._held[1:] = score, [(point, predictions)]
        return not others or score < min(others) - self._rounding

    def best(self) -> list[int]:
        """The points that only rounding tells apart, rising."""
        least = min(self._scores.values()) + self._rounding
        return sorted(point for point, score in self._scores.items() if score <= least)

    @property
    def _rounding(self) -> float:
        return 1e-9 * (max(self._scores.values()) - min(self._scores.values()))

    def selection(self, rule: str, chosen: int) -> Selection:
        table = [(self.lam(p), self._scores[p], self.freedom[p]) for p in sorted(self._scores)]
        lams, scores, freedom = np.array(table).T
        return Selection(rule, lams, scores - scores.min(), freedom, self.lam(chosen))
