"""Intervals for a fitted curve, from refits under random weights.

Refits at the fit's own lam share its bias, and cover a peak too seldom. So every other one is made
at a lower lam. The two kinds disagree where the fit is biased, and the interval widens there. The
constants were set by simulation, and `benchmarks/uncertainty.py` checks them on other signals.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.parallel import in_threads
from qtrend._select.dependence import autocorrelation, long_run_sum_of_squares
from qtrend._select.noise import weight_unit

Result = TypeVar("Result")
Curve = Callable[[Floats], Floats]

REPLICATES = 80
"""The width is then right to 8%, which costs a 95% interval half a point of coverage."""
DROP = 3.0
"""The factor in lam. At 9, coverage is 2.5 points higher and the interval 30% wider."""
_PIECES = 4.0
"""The rougher refits have room for this many pieces. A straight fit stays straight at a third of
its lam, and would show no bias. At 8, the interval of a true line is twice as wide."""
_BIAS = 4.0
"""A band for the whole curve must hold its sharpest feature, where even the rougher refits are
biased. It adds this many times the disagreement between the two kinds."""
_LEAST_FACTOR = 1e-3
"""No row loses all its weight, so that every refit has the same sites."""
_ABSORBED = 4.0
"""A fit absorbs slow noise: each parameter hides this many rows' worth of the excess inflation."""
_MOST_MEMORY = 0.6
"""Correlation stronger than this shows at later lags too, however short the series."""
_BLOCK = 10.0
"""Blocks this many times the inflation long hold nineteen twentieths of an AR(1)'s variance."""
_REACH = 10.0
"""Times the size of nine residuals in ten. Only a refit that chases a spike moves so far."""
_GRID = 2000
"""What is measured along the whole curve is measured at about this many sites, or 8 a piece."""
_PIECE_TO_LAM = 0.7
"""One order up, the lam that gives pieces as long is larger by this share of a piece's length."""


def within_reach(y: Floats, fitted: Floats) -> Floats:
    """y with its wildest values drawn in, which leaves the fit optimal.

    Now and then a refit gives one row enough weight to pull the curve all the way to it.
    """
    misses = np.abs(y - fitted)
    reach = _REACH * np.quantile(misses[misses > 0.0], 0.9) if misses.any() else 0.0
    return y.clip(fitted - reach, fitted + reach)


def lam_at_order(lam: float, rise: int, piece: float) -> float:
    """For a fit `rise` orders higher, whose pieces should also be about `piece` long."""
    return lam * (_PIECE_TO_LAM * piece) ** rise


def with_sign(lower: Floats, upper: Floats, sign: int) -> tuple[Floats, Floats]:
    """Cut at 0, for a derivative that a shape keeps to one side. A `sign` of 0 is no shape."""
    low, high = 0.0 if sign > 0 else -math.inf, 0.0 if sign < 0 else math.inf
    return lower.clip(low, high), upper.clip(low, high)


class Scores:
    """How each row pulls on a fit, and so how many independent observations the rows are worth."""

    def __init__(self, residuals: Floats, weight: Floats, tau: float, freedom: int) -> None:
        if freedom > 0.75 * len(weight):
            raise ValueError(
                f"the fit has {freedom:,} free parameters for {len(weight):,} distinct rows, which "
                "leaves no noise to measure an interval by; give a larger lam or more rows"
            )
        unit, is_counted = weight_unit(weight)
        self.weight, self._side, self._freedom = weight, min(tau, 1.0 - tau), freedom
        self.counts = weight / unit if is_counted else np.ones(len(weight))
        signs = np.sign(residuals)
        self.pulls = weight / weight.mean() * (signs - np.average(signs, weights=weight))
        self.independent = float(np.sum(self.pulls**2 / self.counts))

    def inflation(self, sum_of_squares: float) -> float:
        """From a variance of the summed pulls that allows for their dependence."""
        if self.independent < 1e-12:
            return 1.0
        seen = max(sum_of_squares / self.independent, 1.0)
        hidden = _ABSORBED * (seen - 1.0) * self._freedom / float(self.counts.sum())
        return seen / (1.0 - min(hidden, 0.5))

    def inflation_along(self, sites: Ints, freedom: int) -> float:
        """How many observations are worth one, if neighbours along a curve are alike."""
        pulls = sum_by(sites, self.pulls)
        # A short series shows only its first lag, which the fit has lowered by its share of knots.
        memory = autocorrelation(pulls) + 2.0 * freedom / float(self.counts.sum())
        memory = min(max(memory, 0.0), _MOST_MEMORY)
        first_order = float(pulls @ pulls) * (1.0 + memory) / (1.0 - memory)
        return self.inflation(max(long_run_sum_of_squares(pulls), first_order))

    def inflation_between(self, groups: Ints, inflation: float) -> float:
        """For contrasts between `groups` of rows, if the rows in their order have `inflation`.

        Slow noise cancels from a contrast whose groups take turns quickly, as a season's do.
        """
        count, shares = len(groups), np.bincount(groups) / len(groups)
        if (contrast := 1.0 - float(shares @ shares)) < 1e-12:
            return 1.0
        block = np.arange(count) // max(min(round(_BLOCK * inflation), count // 10), 1)
        cells, cell = np.unique(block * len(shares) + groups, return_inverse=True)
        parts, wholes = sum_by(cell, self.pulls), sum_by(block, self.pulls)
        of_block, of_group = np.divmod(cells, len(shares))
        # The sum over all blocks and groups of (part - share * whole)², with the empty cells too.
        squares = parts @ (parts - 2.0 * shares[of_group] * wholes[of_block])
        return self.inflation(float(squares + wholes @ wholes * (1.0 - contrast)) / contrast)

    def rougher(self, lam: float, span: float, order: int, inflation: float) -> float:
        """The lam of the refits that show the bias. An infinite one asks for one polynomial."""
        variance = self._side * (1.0 - self._side) * float(np.sum(self.weight**2 / self.counts))
        # The usual pull of the noise on a knot between such pieces.
        pull = math.sqrt(variance * inflation / _PIECES) * (span / _PIECES / 10.0) ** (order - 1)
        return min(lam / DROP, pull) if lam < math.inf else lam

    def resample(
        self, refit: Callable[[Floats, Floats], Sequence[Result]], inflation: float
    ) -> tuple[list[Result], float]:
        """The refits, and the inflation that these account for.

        `refit` makes two from two sets of weights, so that they can share vector lanes. The second
        is the rougher. A row that stands for several varies less, unless the inflation says that
        they are one.
        """
        merged = min(inflation, float(self.counts.mean()))
        shape = self.counts / merged
        is_plain = bool((shape == 1.0).all())

        def weights(number: int) -> Floats:
            rng = np.random.default_rng(number)
            draws = rng.standard_exponential(len(shape)) if is_plain else rng.gamma(shape) / shape
            return self.weight * np.maximum(draws, _LEAST_FACTOR)

        pairs = in_threads(lambda k: refit(weights(k), weights(k + 1)), range(0, REPLICATES, 2))
        return [each for pair in pairs for each in pair], merged

    def spare(self, inflation: float) -> float:
        """The degrees of freedom left to measure the noise by. In a tail, few rows tell."""
        return max(2.0 * self._side * (float(self.counts.sum()) - self._freedom) / inflation, 2.0)


@dataclass(frozen=True)
class Replicates:
    """Refits of one curve, or of one of its derivatives."""

    curves: Sequence[Curve]
    sites: Floats
    pieces: int
    """How many the fit has."""
    inflation: float
    """The factor in variance that the refits do not show."""
    spare: float

    def bounds(self, positions: Floats, level: float, simultaneous: bool) -> tuple[Floats, Floats]:
        from scipy.ndimage import maximum_filter1d
        from scipy.special import ndtri, stdtrit

        count = min(len(self.sites), int(np.clip(8 * self.pieces, _GRID, 10 * _GRID)))
        grid = self.sites[np.linspace(0, len(self.sites) - 1, count).round().astype(np.int64)]
        values = np.array([curve(grid) for curve in self.curves])
        deviation = values.std(0, ddof=1)
        piece = min(count // self.pieces, count // 3)
        usual = _usual(deviation, piece | 1)
        reach, bias = float(stdtrit(self.spare, 0.5 + level / 2.0)), np.zeros(count)
        if simultaneous:
            largest = _largest_deviations(values, usual)
            reach *= max(float(np.quantile(largest, level) / ndtri(0.5 + level / 2.0)), 1.0)
            apart = np.abs(values[::2].mean(0) - values[1::2].mean(0))
            bias = _BIAS * maximum_filter1d(apart, piece // 2 | 1)
        centre, deviation = self._moments(positions)
        deviation = np.maximum(deviation, np.interp(positions, grid, usual))
        half = reach * math.sqrt(self.inflation) * deviation + np.interp(positions, grid, bias)
        return centre - half, centre + half

    def _moments(self, positions: Floats) -> tuple[Floats, Floats]:
        """One curve at a time, since there may be millions of positions."""
        first, count = self.curves[0](positions), len(self.curves)
        total, squares = np.zeros(len(positions)), np.zeros(len(positions))
        for curve in self.curves[1:]:
            change = curve(positions) - first
            total += change
            squares += change * change
        variance = np.maximum(squares - total * total / count, 0.0) / (count - 1)
        return first + total / count, np.sqrt(variance)


def _usual(deviation: Floats, size: int) -> Floats:
    """Over a piece's length. Refits bunch by chance wherever the residuals near 0 do."""
    from scipy.ndimage import convolve1d, median_filter

    mean = np.sqrt(convolve1d(deviation**2, np.full(size, 1.0 / size)))
    # The doubt about where a large jump lies must not spread to its neighbours.
    usual: Floats = np.minimum(mean, 2.0 * median_filter(deviation, size))
    return usual


def _largest_deviations(values: Floats, usual: Floats) -> Floats:
    """Of each replicate from the others, in their deviations: the true curve is not among them."""
    count = len(values)
    squares = (values - values.mean(0)) ** 2 * (count / (count - 1.0))
    others = (squares.sum(0) * (count - 1.0) / count - squares) / (count - 2.0)
    variance = np.maximum(others, usual**2)
    ratios = np.divide(squares, variance, out=np.zeros_like(squares), where=variance > 0.0)
    largest: Floats = np.sqrt(ratios.max(1))
    return largest
