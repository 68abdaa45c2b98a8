"""The median fit that tells a series' noise from its trend.

The constants were set on the simulations of `benchmarks/accuracy.py`, with other seeds.
"""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Generic

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.problem import AnySolution, Problem
from qtrend._select.cycles import period
from qtrend._select.layout import Curve
from qtrend._select.noise import Noise, dithered, resolution
from qtrend._select.scan import WHITE, Member, Scan, level_factor

_KNOT_PRICE = 0.6
"""Low, because signal that the pilot misses passes for correlation."""
_CROWDING = 18.0
"""High, since a crowded pilot absorbs the correlation that it is there to measure."""
_MOST_CROWDED = 1.5
_SPARE_ROWS = 250
"""Added to the rows in that share, or the first bend in a short series would count as a crowd."""
_SEGMENT_PARTS = 5.0
"""Runs of residuals that last longer than one such part of a segment show bias, not noise."""
_MOST_GROUPS = 500
"""More positions than this, each with several rows, are more likely the ticks of a coarse clock."""
_QUITE_WHITE = 0.7
"""Times `WHITE`, it is an inflation of about 1: no closer pilot could lower that."""
_FEW_STEPS = 8
"""A staircase with more has found the trend."""
_HEAD_START = 4
"""Grid points. Most series have a trend, and for the others the walk turns back."""


class Pilot(Generic[AnySolution]):
    """`median` and `scan` share one grid. They are the searches of the median and of the `taus`."""

    def __init__(
        self, problem: Problem[AnySolution], taus: Sequence[float], is_clock: bool = False
    ) -> None:
        # Rare counts need the dither too, and it does spikes on a constant no harm.
        if step := resolution(problem.rows.y, most_spikes=0.0):
            problem = problem.with_y(dithered(problem.rows.y, step))
        self.problem, self.taus, self.noise = problem, taus, Noise(problem.rows, step, is_clock)
        self.scan = self._scan_of(taus)
        # The noise is measured about the median, which a change in spread does not move.
        self.median = self.scan if list(taus) == [0.5] else self._scan_of([0.5])

    def _scan_of(self, taus: Sequence[float]) -> Scan[AnySolution]:
        weight = self.problem.rows.weight
        members = [Member(self.problem, tau, level_factor(tau), weight) for tau in taus]
        return Scan(self.problem, members, self.noise)

    def fitted(self, point: int) -> Floats:
        return self.problem.fitted(self.median[point][0])

    def is_quite_white(self, point: int) -> bool:
        return self.median.is_white(point, _QUITE_WHITE)

    def crowded(self, freedom: float, crowding: float, needed: float = 0.0) -> float:
        """Knots count for more as they crowd the rows, which keeps away from interpolation."""
        share = max(freedom - needed, 0.0) / (self.noise.length + _SPARE_ROWS)
        return freedom * (1.0 + min(crowding * share, _MOST_CROWDED))

    @cached_property
    def likeliest(self) -> int:
        """The median that best explains the data together with AR(1) noise.

        Loss alone cannot separate a trend from correlated noise. But a rough curve gains nothing
        on noise that the previous residual predicts, and a smooth one loses on a real trend.
        """
        median, noise = self.median, self.noise
        floor = 1.5 * self.problem.local_scale  # About the median size of normal noise.
        if noise.is_clock:
            steps = np.diff(noise.residuals(self.fitted(median.top)))
            floor = float(np.median(np.abs(steps))) / math.sqrt(2.0) or floor
        price = _KNOT_PRICE * self.problem.knot_worth

        @cache
        def cost(point: int) -> float:
            knots = self.crowded(median.freedom(point), _CROWDING)
            return noise.surprise(self.fitted(point), floor) + price * knots

        return median.walk(
            cost, median.is_white, median.top + _HEAD_START, self.is_quite_white, price
        )

    @cached_property
    def period(self) -> float:
        """That of a cycle, or 0. There too each residual predicts the next, so a fit misses it."""
        return period(self.noise.residuals(self.fitted(self.likeliest)))

    @cached_property
    def unbiased(self) -> tuple[int, float]:
        """A point that leaves only noise, and that noise's inflation.

        A staircase pays so dearly for a slope that a whole wave can pass for correlated noise. So
        before it stays nearly flat, a polyline gives a second opinion.
        """
        (point, inflation), problem, median = self._first_unbiased(), self.problem, self.median
        if not (isinstance(problem, Curve) and problem.order == 1) or problem.has_shape:
            return point, inflation
        if inflation < WHITE**2 or median.freedom(point) > _FEW_STEPS:
            return point, inflation
        second = Pilot(problem.with_order(2), [0.5], self.noise.is_clock).unbiased[1]
        if inflation < WHITE**2 * second:
            return point, inflation
        while point < median.last and median.inflation(point) > WHITE * second:
            point += 1
        return point, second

    def _first_unbiased(self) -> tuple[int, float]:
        median, noise, likeliest = self.median, self.noise, self.likeliest
        closer = median.points[median.points.index(likeliest) :]
        # To AR(1) noise a plateau is two surprises, and far cheaper than its four knots.
        roomy = (point for point in closer if median.freedom(point) < noise.length / _SEGMENT_PARTS)
        first = next((p for p in roomy if not noise.has_plateaus(self.fitted(p))), likeliest)
        for point in closer[closer.index(first) :]:
            inflation = min(median.inflation(point), noise.most_inflation)
            runs, count = inflation, noise.count
            if noise.is_clock:
                runs, count = noise.inflation_between(self.fitted(point)), noise.length
            parts = _SEGMENT_PARTS * median.freedom(point)
            is_brief = WHITE < runs <= count / parts and not noise.glides(self.fitted(point), parts)
            if runs <= WHITE or is_brief:
                return point, inflation
        self.scan.most_freedom = math.inf  # No noise shows in any fit: the data are the curve.
        # Past the point where a shape holds the fit, a lower lam changes only the time.
        return median.points[-1] if self.problem.has_shape else median.last, 1.0

    def is_correlated(self) -> bool:
        """Between positions; and within one, unless each may be a group."""
        point, inflation = self.unbiased
        if self.noise.is_clock or self.problem.rows.site[-1] >= _MOST_GROUPS:
            return inflation >= WHITE * self.noise.copies
        return self.noise.inflation_between(self.fitted(point)) >= WHITE
