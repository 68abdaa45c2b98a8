"""The loss plus a price for each knot: "bic", and "auto" for a series.

The constants were set on the simulations of `benchmarks/accuracy.py`, with other seeds.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Generic

from qtrend._core.problem import AnySolution, Problem
from qtrend._select.noise import Noise, dithered, resolution, without_spikes
from qtrend._select.scan import WHITE, Cost, Criterion, Member, Scan, level_factor

_KNOT_PRICE = 2.5
"""Akaike's 2, and a little for the search."""
_PILOT_KNOT_PRICE = 0.6
"""Low, because signal that the pilot misses passes for correlation."""
# Both prices rise with the share of rows that are knots, which keeps away from interpolation. The
# pilot's rises faster, since a crowded pilot absorbs the correlation that it is there to measure.
_CROWDING, _PILOT_CROWDING, _MOST_CROWDED = 2.0, 18.0, 1.5
_SPARE_ROWS = 250
"""Added to the rows in that share, or the first bend in a short series would count as a crowd."""
_MOST_FOR_A_CYCLE = 2.0 / 3.0
"""The share of rows that may be knots for a cycle's sake. A period of 7 needs over a half."""
_MOSTLY_CYCLE = 0.25
"""A fit that leaves this share of the loss follows the cycle, though it may clip the crests."""
_SEGMENT_PARTS = 5.0
"""Runs of residuals that last longer than one such part of a segment show bias, not noise."""
_INFLATION_POWER = 0.9
"""Under 1, because a pilot that misses some signal overstates the inflation."""
_MOST_GROUPS = 500
"""More positions than this, each with several rows, are more likely the ticks of a coarse clock."""
_QUITE_WHITE = 0.7
"""Times `WHITE`, it is an inflation of about 1: no closer pilot could lower that."""


class PenalisedLoss(Generic[AnySolution]):
    def __init__(self, problem: Problem[AnySolution], taus: Sequence[float]) -> None:
        # Rare counts need the dither too, and it does spikes on a constant no harm.
        if step := resolution(problem.rows.y, most_spikes=0.0):
            problem = problem.with_y(dithered(problem.rows.y, step))
        self._problem, self._taus, self._noise = problem, taus, Noise(problem.rows, step)
        self._scan = self._scan_of(taus)
        # The noise is measured about the median, which a change in spread does not move.
        self._median = self._scan if list(taus) == [0.5] else self._scan_of([0.5])

    def _scan_of(self, taus: Sequence[float]) -> Scan[AnySolution]:
        weight = self._problem.rows.weight
        members = [Member(self._problem, tau, level_factor(tau), weight) for tau in taus]
        return Scan(self._problem, members, self._noise)

    def is_correlated(self) -> bool:
        """Between positions; and within one, if there are too many for each to be a group."""
        point, inflation = self._pilot
        if self._problem.rows.site[-1] >= _MOST_GROUPS:
            return inflation >= WHITE * self._noise.copies
        return self._noise.inflation_between(self._problem.fitted(self._median[point][0])) >= WHITE

    def auto(self) -> Criterion[AnySolution]:
        """The price grows with the noise and with its correlation."""
        problem, (pilot, inflation) = self._problem, self._pilot
        side = min(min(tau, 1.0 - tau) for tau in self._taus)
        centre = problem.fitted(self._median[pilot][0])
        self._scan.scored_y = without_spikes(problem.rows.y, centre, side)
        self._scan.escape(pilot)
        price = _KNOT_PRICE * problem.knot_worth * inflation**_INFLATION_POWER
        return self._penalise(pilot, price, _CROWDING, inflation)

    def bic(self) -> Criterion[AnySolution]:
        """2·loss/σ + freedom·log n, where σ is τ(1-τ) over the density of the noise."""
        price = math.log(max(self._noise.count, 2.0))
        return replace(self._penalise(self._scan.top, price, 0.0, 1.0), measure="BIC")

    @cached_property
    def _pilot(self) -> tuple[int, float]:
        """The median that best explains the data together with AR(1) noise, and its inflation.

        Loss alone cannot separate a trend from correlated noise. But a rough curve gains nothing
        on noise that the previous residual predicts, and a smooth one loses on a real trend.
        """
        problem, median = self._problem, self._median
        floor = 1.5 * problem.local_scale  # About the median size of normal noise.

        @cache
        def cost(point: int) -> float:
            misfit = self._noise.surprise(problem.fitted(median[point][0]), floor)
            knots = self._crowded(median.freedom(point), _PILOT_CROWDING, 0.0)
            return misfit + _PILOT_KNOT_PRICE * problem.knot_worth * knots

        best = median.walk(
            cost, median.is_white, median.top, lambda point: median.is_white(point, _QUITE_WHITE)
        )
        best = self._past_cycle(best)
        for point in median.points[median.points.index(best) :]:
            inflation = median.inflation(point)
            segment = self._noise.count / median.freedom(point)
            if inflation <= max(segment / _SEGMENT_PARTS, WHITE):
                return point, inflation
        self._scan.most_freedom = math.inf  # No noise shows in any fit: the data are the curve.
        return median.last, 1.0

    def _past_cycle(self, start: int) -> int:
        """The first point from `start` whose fit leaves no cycle, if any does.

        In a short cycle too, each residual predicts the next, so the pilot's cost misses it.
        """
        median, found = self._median, start
        for point in range(start, median.last + 1):
            (fit,) = median[point]
            if fit.freedom > _MOST_FOR_A_CYCLE * len(self._problem.rows.y):
                break
            is_clear = not self._noise.has_cycle(self._problem.fitted(fit))
            if is_clear or fit.loss < _MOSTLY_CYCLE * median[start][0].loss:
                found = point
            if is_clear:
                break
        if found > start:
            for scan in self._scan, median:
                scan.most_freedom = max(scan.most_freedom, scan.freedom(found))
        return found

    def _penalise(
        self, point: int, price: float, crowding: float, inflation: float
    ) -> Criterion[AnySolution]:
        """Walk from `point`, and measure the noise's scale again whenever a closer fit wins.

        Its inflation is not measured again: each closer fit would lower it, and so invite the next.
        """
        scan, needed = self._scan, self._median.freedom(point)
        while True:
            cost = self._cost(self._median[point][0], price, crowding, needed)
            best = scan.walk(cost, lambda each: scan.is_white(each, inflation), point)
            if best <= point:
                return Criterion(scan, cost, "penalised loss", price * math.sqrt(len(self._taus)))
            point = best

    def _cost(self, median: AnySolution, price: float, crowding: float, needed: float) -> Cost:
        fitted, noise, scan = self._problem.fitted(median), self._noise, self._scan
        measured = noise.scales(fitted, median.freedom, self._taus).tolist()
        scales: list[float] = [each or self._problem.local_scale for each in measured]

        @cache
        def cost(point: int) -> float:
            pairs = zip(scales, scan[point], strict=True)
            knots = sum(
                scale * self._crowded(each.freedom, crowding, needed) for scale, each in pairs
            )
            return (2.0 * scan.loss(point) / noise.unit + price * knots) * len(scales) / sum(scales)

        return cost

    def _crowded(self, freedom: float, crowding: float, needed: float) -> float:
        """As many knots as the pilot `needed` are no crowd."""
        share = max(freedom - needed, 0.0) / (len(self._problem.rows.y) + _SPARE_ROWS)
        return freedom * (1.0 + min(crowding * share, _MOST_CROWDED))
