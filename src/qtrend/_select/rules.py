"""The rules that choose lam, for any `Problem`. Several tau share one choice (see `level_factor`).

The constants of "auto" were set by simulation; `benchmarks/accuracy.py` checks them on signals
that played no part in that.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Generic

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.problem import AnySolution, Problem
from qtrend._core.selection import Selection
from qtrend._select.noise import Noise, dithered, resolution
from qtrend._select.scan import Member, Scan, level_factor
from qtrend._select.solve import Choice

_WHITE = 1.5
"""Residuals with less inflation than this have no signal left in them."""
_KNOT_PRICE, _PILOT_KNOT_PRICE = 2.5, 0.6
# Both prices rise with the share of rows that are knots, which keeps away from interpolation.
_CROWDING, _PILOT_CROWDING, _MOST_CROWDED = 2.0, 14.0, 1.5
_SEGMENT_PARTS = 5.0
_INFLATION_POWER = 0.9
"""Under 1, because a pilot that misses some signal overstates the inflation."""

Cost = Callable[[int], float]


def choose_lams(
    problem: Problem[AnySolution],
    taus: Sequence[float],
    rule: str,
    folds: Sequence[tuple[Floats, Floats]],
) -> Choice[AnySolution]:
    step = 0.0 if rule == "cv" else resolution(problem.rows.y)
    search = _Search(
        problem.with_y(dithered(problem.rows.y, step)) if step else problem, taus, step
    )
    if rule == "cv":
        scan, cost = search.cross_validate(folds)
    else:
        scan, cost = search.scan, search.auto() if rule == "auto" else search.bic()
    scan.fill(min(scan.points, key=cost))
    points = np.array(scan.points)
    criterion = np.array([cost(point) for point in scan.points])
    criterion -= criterion.min()
    freedom = np.array([scan.freedom(point) for point in scan.points])
    best = float(points[criterion.argmin()])
    if rule == "auto":
        # The count of knots is noisy, so average over the points that the noise cannot tell apart.
        fine = np.arange(points[0], points[-1] + 0.1, 0.25)
        blur = search.price * math.sqrt(len(taus) * freedom[criterion.argmin()])
        odds = np.exp(-np.interp(fine, points, criterion) / blur)
        best = round(4.0 * float(np.average(fine, weights=odds))) / 4.0
    lams = scan.lam(best) * search.factors
    tried = np.array([scan.lam(point) for point in points[::-1]]) * search.factors.max()
    selection = Selection(rule, tried, criterion[::-1], freedom[::-1], float(lams.max()))
    return Choice(lams.tolist(), selection, () if rule == "cv" or step else scan.nearest(best))


class _Search(Generic[AnySolution]):
    """Each rule walks a scan, and returns its criterion as a function of the grid point."""

    def __init__(self, problem: Problem[AnySolution], taus: Sequence[float], step: float) -> None:
        self._problem, self._taus, self._noise = problem, taus, Noise(problem.rows, step)
        self.factors = np.array([level_factor(tau) for tau in taus])
        self.scan = self._scan(taus)
        # The noise is measured about the median, which a change in spread does not move.
        self._median = self.scan if list(taus) == [0.5] else self._scan([0.5])
        self.price = 0.0
        self._inflations: dict[tuple[Scan[AnySolution], int], float] = {}

    def _scan(self, taus: Sequence[float]) -> Scan[AnySolution]:
        weight = self._problem.rows.weight
        return Scan(
            self._problem, [Member(self._problem, t, level_factor(t), weight) for t in taus]
        )

    def _inflation(self, scan: Scan[AnySolution], point: int) -> float:
        """Of the fit nearest the median."""
        if (scan, point) not in self._inflations:
            solution = min(scan[point], key=lambda each: abs(each.tau - 0.5))
            self._inflations[scan, point] = self._noise.inflation(self._problem.fitted(solution))
        return self._inflations[scan, point]

    def _is_white(self, scan: Scan[AnySolution], inflation: float = 1.0) -> Callable[[int], bool]:
        return lambda point: self._inflation(scan, point) < _WHITE * inflation

    def auto(self) -> Cost:
        """Loss, plus a price per knot that grows with the noise and with its correlation."""
        pilot, inflation = self._pilot()
        self.price = _KNOT_PRICE * self._problem.knot_worth * inflation**_INFLATION_POWER
        return self._penalise(pilot, _CROWDING, inflation)

    def bic(self) -> Cost:
        """2·loss/σ + freedom·log n, where σ is τ(1-τ) over the density of the noise."""
        self.price = math.log(max(self._noise.count, 2.0))
        return self._penalise(self.scan.top, 0.0, 1.0)

    def cross_validate(
        self, folds: Sequence[tuple[Floats, Floats]]
    ) -> tuple[Scan[AnySolution], Cost]:
        members: list[Member[AnySolution]] = []
        for train, test in folds:
            part = self._problem.reweight(train)
            share = math.sqrt(train.sum() / self._problem.rows.weight.sum())
            members += [Member(part, tau, share * level_factor(tau), test) for tau in self._taus]
        scan = Scan(self._problem, members)
        scan.walk(scan.loss, self._is_white(scan), scan.top)
        return scan, scan.loss

    def _pilot(self) -> tuple[int, float]:
        """The median that best explains the data together with AR(1) noise, and its inflation.

        Loss alone cannot separate a trend from correlated noise. But a rough curve gains nothing
        on noise that the previous residual predicts, and a smooth one loses on a real trend.
        """
        problem, median = self._problem, self._median

        @cache
        def cost(point: int) -> float:
            misfit = self._noise.surprise(
                problem.fitted(median[point][0]), 1.5 * problem.local_scale
            )
            knots = self._crowded(median.freedom(point), _PILOT_CROWDING)
            return misfit + _PILOT_KNOT_PRICE * problem.knot_worth * knots

        # The pilot only measures the noise, so it need go no further than quite white residuals.
        is_enough = self._is_white(median, 0.7)
        best = median.walk(cost, self._is_white(median), median.top, is_enough)
        for point in median.points[median.points.index(best) :]:
            # Residuals that stay on one side for much of a segment show bias, not noise.
            inflation = self._inflation(median, point)
            segment = self._noise.count / median.freedom(point)
            if inflation <= max(segment / _SEGMENT_PARTS, _WHITE):
                return point, inflation
        self.scan.most_freedom = math.inf  # No noise shows in any fit: the data are the curve.
        return median.last, 1.0

    def _penalise(self, point: int, crowding: float, inflation: float) -> Cost:
        """Walk from `point`, and measure the noise's scale again whenever a closer fit wins.

        Its inflation is not measured again: each closer fit would lower it, and so invite the next.
        """
        while True:
            cost = self._criterion(self._median[point][0], crowding)
            best = self.scan.walk(cost, self._is_white(self.scan, inflation), point)
            if best <= point:
                return cost
            point = best

    def _criterion(self, median: AnySolution, crowding: float) -> Cost:
        fitted, noise = self._problem.fitted(median), self._noise
        scales = noise.scales(fitted, median.freedom, self._taus)
        scales[scales == 0.0] = self._problem.local_scale

        def cost(point: int) -> float:
            knots = [self._crowded(solution.freedom, crowding) for solution in self.scan[point]]
            loss = 2.0 * self.scan.loss(point) / noise.unit
            return float((loss + self.price * (scales @ knots)) / scales.mean())

        return cost

    def _crowded(self, freedom: float, crowding: float) -> float:
        return freedom * (1.0 + min(crowding * freedom / len(self._problem.rows.y), _MOST_CROWDED))
