"""A search over a geometric grid of lam, which solves each grid point only when it is asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from qtrend._core import progress
from qtrend._core.arrays import Floats
from qtrend._core.losses import excess_loss
from qtrend._core.problem import AnySolution, Problem

_STRIDE = 2
"""The walk takes every second grid point, and fills in around the best."""


def level_factor(tau: float) -> float:
    """The lam for `tau`, as a multiple of the median's.

    Noise alone asks for the power 1/2, the spread of the loss's slope. A strong signal asks for 1,
    the pull that the short side has left to bend the curve with.
    """
    return float((4.0 * tau * (1.0 - tau)) ** 0.75)


@dataclass(frozen=True)
class Member(Generic[AnySolution]):
    """One of the fits made at each grid point."""

    problem: Problem[AnySolution]
    tau: float
    factor: float
    """Its lam, as a multiple of the grid's."""
    scored: Floats
    """The weights of the rows in its loss."""


class Scan(Generic[AnySolution]):
    """Point 0 leaves no roughness, and lam falls as the points rise."""

    def __init__(
        self, problem: Problem[AnySolution], members: Sequence[Member[AnySolution]]
    ) -> None:
        self._problem, self._members = problem, members
        interpolating, highest = problem.lam_range(0.5)
        self._highest = max(highest, *(m.problem.lam_range(m.tau)[1] / m.factor for m in members))
        # Below this a curve would follow single outliers.
        lowest = max(4.0 * interpolating * max(m.tau, 1.0 - m.tau) / m.factor for m in members)
        self._ratio = problem.lam_step ** (1.0 / _STRIDE)
        # The offset keeps rounding from deciding when the range is a whole number of points.
        self.last = max(int(math.log(self._highest / lowest, self._ratio) + 0.123), 0)
        self.most_freedom = len(problem.rows.y) / 2.0
        self.top = min(_STRIDE * problem.noise_steps, self.last)
        """Where to begin."""
        self._solved: dict[int, list[AnySolution]] = {}
        self._losses: dict[int, float] = {}
        self._first: list[Floats] = []

    def lam(self, point: float) -> float:
        return float(self._highest / self._ratio**point)

    def __getitem__(self, point: int) -> list[AnySolution]:
        if point not in self._solved:
            starts = self.nearest(point) if self._solved else [None] * len(self._members)
            self._solved[point] = []
            for member, start in zip(self._members, starts, strict=True):
                progress.report(progress.CHOOSING)
                lam = member.factor * self.lam(point)
                self._solved[point].append(
                    member.problem.solve(member.tau, lam, start, approximate=True)
                )
        return self._solved[point]

    def nearest(self, point: float) -> list[AnySolution]:
        return self._solved[min(self._solved, key=lambda solved: abs(solved - point))]

    def freedom(self, point: int) -> float:
        return sum(solution.freedom for solution in self[point]) / len(self._members)

    def loss(self, point: int) -> float:
        """The members' total, less that at the first point asked for, so that outliers cancel."""
        if point not in self._losses:
            fitted = [self._problem.fitted(solution) for solution in self[point]]
            self._first = self._first or fitted
            self._losses[point] = sum(
                excess_loss(self._problem.rows.y, member.scored, member.tau, mine, first)
                for member, mine, first in zip(self._members, fitted, self._first, strict=True)
            )
        return self._losses[point]

    @property
    def points(self) -> list[int]:
        """Those solved, without the fits so near interpolation that their residuals say nothing."""
        solved = sorted(self._solved)
        return [p for p in solved if p == solved[0] or self.freedom(p) <= self.most_freedom]

    def walk(
        self,
        cost: Callable[[int], float],
        is_spent: Callable[[int], bool],
        start: int,
        is_enough: Callable[[int], bool] = lambda _: False,
    ) -> int:
        """The best point found by going down from `start`, and then up while that may pay.

        The way down ends well past the best point, once `is_spent` sees nothing left to fit: a
        criterion can be flat for a long way before a fast, weak signal makes it fall. It also ends
        wherever `is_enough`.
        """

        def best() -> int:
            return min(self.points, key=cost)

        point = start = min(start, self.last)
        while (freedom := self.freedom(point)) <= self.most_freedom and point < self.last:
            is_past = point > best() and freedom >= 1.7 * self.freedom(best()) + 6
            if is_past and (freedom > self.most_freedom / 2.0 or is_spent(point)):
                break
            if is_enough(point):
                break
            point = min(point + _STRIDE, self.last)
        point = start
        while any(each.roughness for each in self[point]) and point > max(best() - 2 * _STRIDE, 0):
            point = max(point - _STRIDE, 0)
        return best()

    def fill(self, point: int) -> None:
        """Solve both neighbours of `point`."""
        for neighbour in (max(point - 1, 0), min(point + 1, self.last)):
            self.freedom(neighbour)
