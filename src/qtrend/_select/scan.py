"""A search over a geometric grid of lam, which solves each grid point only when it is asked for."""

import math
from bisect import insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Floats
from qtrend._core.losses import excess_loss
from qtrend._core.problem import AnySolution, Company, Problem
from qtrend._select.noise import Noise

_STRIDE = 2
"""The walk takes every second grid point, and fills in around the best."""
WHITE = 1.5
"""Residuals with less inflation than this have no signal left in them."""
_FEWEST_SIGNS = 64
"""Fewer signs than this can look independent while much of the signal is left."""
_COLLAPSE = 0.6
"""A stride that leaves less of the loss has reached a signal: on noise, even correlated, it
leaves over 0.7."""
_HOPELESS = 4.0
"""In blurs: a cost this far above the best has no say in the choice, nor those beyond it."""
_STEEP = 25.0
"""In blurs: after such a fall the best point is still far off, so the stride doubles."""

Cost = Callable[[int], float]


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
        self,
        problem: Problem[AnySolution],
        members: Sequence[Member[AnySolution]],
        noise: Noise,
        is_guarded: bool = True,
    ) -> None:
        """If `is_guarded`, it keeps from fits that follow single rows."""
        self._problem, self._members = problem, members
        self._noise = noise
        self._scored_y = problem.rows.y
        """What `loss` compares the fits with."""
        interpolating, highest = problem.lam_range(0.5)
        self._highest = max(highest, *(m.problem.lam_range(m.tau)[1] / m.factor for m in members))
        self._ratio = problem.lam_step ** (1.0 / _STRIDE)
        self._interpolating = self._point_above(interpolating / 2.0)
        self.last, self.most_freedom = self._interpolating, math.inf
        if is_guarded:
            reach = max(max(m.tau, 1.0 - m.tau) / m.factor for m in members)
            self.last = self._point_above(4.0 * interpolating * reach)
            self.most_freedom = len(problem.rows.y) / 2.0
        self.top = min(_STRIDE * problem.noise_steps, self.last)
        """Where to begin."""
        self._solved: dict[int, list[AnySolution]] = {}
        self._rising: list[int] = []
        self._freedoms: dict[int, float] = {}
        self._own_losses: dict[int, float] = {}
        self._losses: dict[int, list[float]] = {}
        self._inflations: dict[int, float] = {}
        self._first: list[Floats] = []

    def _point_above(self, lam: float) -> int:
        # The offset keeps rounding from deciding when the range is a whole number of points.
        return max(int(math.log(self._highest / lam, self._ratio) + 0.123), 0)

    def unguard(self) -> bool:
        """Let the walk go on to interpolation. Returns whether that is further."""
        is_further = self.last < self._interpolating
        self.last, self.most_freedom = self._interpolating, math.inf
        return is_further

    def lam(self, point: float) -> float:
        return float(self._highest / self._ratio**point)

    def __getitem__(self, point: int) -> list[AnySolution]:
        if point not in self._solved:
            starts = self.nearest(point) if self._solved else [None] * len(self._members)
            lam, fits = self.lam(point), []
            self._expect(point)
            for member, start in zip(self._members, starts, strict=True):
                progress.report(progress.CHOOSING)
                fits.append(
                    member.problem.solve(member.tau, member.factor * lam, start, approximate=True)
                )
            self._solved[point] = fits
            self._freedoms[point] = sum([fit.freedom for fit in fits]) / len(fits)
            self._own_losses[point] = sum([fit.loss for fit in fits])
            insort(self._rising, point)
        return self._solved[point]

    def _expect(self, point: int) -> None:
        """Its fits; and if that leaves one over, those of the point most likely to follow."""
        way = -_STRIDE if self._rising and point < self._rising[0] else _STRIDE
        is_wanted = len(self._members) % 2 and 0 <= point + way <= self.last
        company: Company = []
        for each in (point, point + way)[: 1 + bool(is_wanted and point + way not in self._solved)]:
            for member in self._members:
                member.problem.expect(member.tau, member.factor * self.lam(each), company, True)

    def nearest(self, point: float) -> list[AnySolution]:
        return self._solved[min(self._solved, key=lambda solved: abs(solved - point))]

    def fits(self, problem: Problem[AnySolution]) -> bool:
        """Whether the solutions are those of `problem` itself, and so can start its solves."""
        return all(member.problem is problem for member in self._members)

    def freedom(self, point: int) -> float:
        if point not in self._freedoms:
            self[point]
        return self._freedoms[point]

    def _middle(self, point: int) -> Floats:
        """The fit nearest the median."""
        return self._problem.fitted(min(self[point], key=lambda each: abs(each.tau - 0.5)))

    def inflation(self, point: int) -> float:
        if point not in self._inflations:
            self._inflations[point] = self._noise.full_inflation(self._middle(point))
        return self._inflations[point]

    def is_white(self, point: int, inflation: float = 1.0) -> bool:
        """Whether the residuals show no more dependence than noise with this `inflation` has."""
        return (
            len(self._scored_y) >= _FEWEST_SIGNS
            and min(self.inflation(point), self._noise.most_inflation) < WHITE * inflation
            and not self._noise.has_plateaus(self._middle(point))
        )

    def losses(self, point: int) -> list[float]:
        """Each member's, less that at the first point asked for, so that outliers cancel."""
        if point not in self._losses:
            fitted = [self._problem.fitted(solution) for solution in self[point]]
            self._first = self._first or fitted
            self._losses[point] = [
                excess_loss(self._scored_y, member.scored, member.tau, mine, first)
                for member, mine, first in zip(self._members, fitted, self._first, strict=True)
            ]
        return self._losses[point]

    def loss(self, point: int) -> float:
        return sum(self.losses(point))

    @property
    def points(self) -> list[int]:
        """Those solved, without the fits so near interpolation that their residuals say nothing."""
        first, *others = self._rising
        return [first, *[p for p in others if self._freedoms[p] <= self.most_freedom]]

    def walk(
        self,
        cost: Cost,
        is_spent: Callable[[int], bool],
        start: int,
        is_enough: Callable[[int], bool] = lambda _: False,
        blur: float = math.inf,
    ) -> int:
        """The best point found by going down from `start`, and then up while that may pay.

        The way down ends well past the best point, once `is_spent` sees nothing left to fit: a
        criterion can be flat for a long way before a fast, weak signal makes it fall. It also ends
        wherever `is_enough`. Where the loss collapses it goes on, and skips no point. The way up
        ends two strides above the best, or sooner if the cost is hopeless for this `blur`.
        """

        costs: dict[int, float] = {}

        def leader() -> int:
            points = self.points
            costs.update({each: cost(each) for each in points if each not in costs})
            return min(points, key=costs.__getitem__)

        def is_hopeless(point: int, blurs: float = _HOPELESS) -> bool:
            return cost(point) - costs[best] > blurs * blur * math.sqrt(self._freedoms[best])

        before = point = start = min(start, self.last)
        freedom, best, is_collapsing = self.freedom(point), leader(), False
        while freedom <= self.most_freedom and point < self.last:
            # Far enough that the noise in a count of knots cannot have hidden a further fall.
            is_far = freedom >= 1.7 * self._freedoms[best] + 6
            is_past = point > best and (is_far or is_hopeless(point))
            is_over = is_past and (freedom > self.most_freedom / 2.0 or is_spent(point))
            is_over = is_over or (point > best and self._is_held_by_shape(point))
            if not is_collapsing and (is_over or is_enough(point)):
                break
            is_steep = point == best > before and is_hopeless(before, _STEEP) and not is_collapsing
            before, point = point, min(point + _STRIDE * (1 + is_steep), self.last)
            freedom = self.freedom(point)
            if is_collapsing := self._own_losses[point] < _COLLAPSE * self._own_losses[before]:
                self.freedom(point - 1)
            best = leader()
        for point in best - _STRIDE, best + _STRIDE:  # A double stride may have passed over them.
            if self._rising[0] < point < self._rising[-1]:
                self.freedom(point)
        point, best = start, leader()
        while point > max(best - 2 * _STRIDE, 0) and any(each.roughness for each in self[point]):
            if point < best and is_hopeless(point):
                break
            point = max(point - _STRIDE, 0)
            self.freedom(point)
            best = leader()
        return best

    def _is_held_by_shape(self, point: int) -> bool:
        """Whether it has far fewer knots than noise alone would cause, which double each stride.

        Data that defy the shape leave residuals that are never white, however low lam goes.
        """
        strides = (point - self.top) / _STRIDE
        return self._problem.has_shape and self._freedoms[point] < 2.0 ** (strides - 1.0)

    def escape(self, point: int, tamed: Floats) -> None:
        """Score the fits on `tamed`, and solve upwards until none reaches for its cut spikes.

        A curve that has caught one may let go only at a far higher lam, where no walk would look.
        """
        if tamed is self._problem.rows.y:
            return
        self._scored_y, cuts = tamed, self._problem.rows.y - tamed
        spikes = np.flatnonzero(cuts)
        limits, sides = self._scored_y[spikes], np.sign(cuts[spikes])
        while point > 0 and any(
            each.roughness and (sides * (self._problem.fitted(each)[spikes] - limits) > 0.0).any()
            for each in self[point]
        ):
            point = max(point - _STRIDE, 0)
            self.freedom(point)

    def fill(self, point: int) -> None:
        """Solve both neighbours of `point`."""
        for neighbour in (max(point - 1, 0), min(point + 1, self.last)):
            self.freedom(neighbour)


@dataclass(frozen=True)
class Criterion(Generic[AnySolution]):
    """What a rule minimises over the points of a scan that it has walked."""

    scan: Scan[AnySolution]
    cost: Cost
    measure: str
    blur: float
    """The noise in a difference of costs, for each root of a degree of freedom."""
    levels: Sequence["Criterion[AnySolution]"] = ()
    """Each level's own part, if it may have a say of its own."""
    share: float = 1.0
    """That of the rows which the scan fits."""

    def best(self) -> int:
        return min(self.scan.points, key=self.cost)

    def centre(self) -> float:
        """The mean of the points that the noise cannot tell from the best, to a quarter step."""
        points = self.scan.points
        costs = np.array([self.cost(point) for point in points])
        best = points[costs.argmin()]
        if not self.blur:
            return best
        first = points[0]
        if not any(each.roughness for each in self.scan[first]):  # Nor have those above it.
            first = min(first, self.scan.top)
        fine = np.arange(first, points[-1] + 0.1, 0.25)
        blur = self.blur * math.sqrt(self.scan.freedom(best))
        odds = np.exp(-np.interp(fine, points, costs - costs.min()) / blur)
        return round(4.0 * float(fine @ odds / odds.sum())) / 4.0
