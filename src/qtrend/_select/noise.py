"""What the residuals of a fit say about the noise."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.problem import Rows
from qtrend._select.dependence import (
    agreeing_pairs,
    autocorrelation,
    log_innovations,
    long_run_sum_of_squares,
    recurrence,
)

_SAMPLE = 20_000
"""Enough rows to measure the noise to a few per cent."""
_TAIL_ROWS = 16
"""A density is estimated no further out than the level with this many rows beyond it."""
_MOST_SPIKES = 0.05
"""Up to this share of rows off one level are spikes on a constant, not a count that is often 0."""
_SPIKE = 2.0
"""A spike is this many times as far out as the tail of the noise, and as its own neighbours."""
_LONGEST_CYCLE = 128
"""In rows. Longer cycles take so few knots that they are found like any other trend."""
_CLEAR_CYCLE = 0.3
"""The signs' autocorrelation when a cycle is about half of the variance. Following a weaker one
could let in more correlated noise than it gains."""
_CYCLE_ERRORS = 3.5
"""Standard errors, allowing for the many lags that are tried."""
_SIZES = 255
"""Enough residuals for a rough median size."""
_FAR = 6.0
"""In median sizes: four deviations of normal noise."""
_IN_PLATEAUS = 0.03
"""The least share of the rows. Rarer runs are events, and not worth a rough curve everywhere."""
_GOLDEN = (math.sqrt(5.0) - 1.0) / 2.0


def resolution(y: Floats, most_spikes: float = _MOST_SPIKES) -> float:
    """The step that y is rounded to, or 0 if it has few ties.

    A gap between levels counts as often as rows stand on both sides, so a spike's counts little.
    """
    sample = y[:: len(y) // _SAMPLE + 1]
    levels, counts = np.unique(sample, return_counts=True)
    support = np.minimum(counts[:-1], counts[1:])
    if len(levels) > len(sample) / 2 or support.sum() <= max(most_spikes * len(sample), 2):
        return 0.0
    return float(np.median(np.repeat(np.diff(levels), support)))


def dithered(y: Floats, step: float) -> Floats:
    """Rounded data spread back over their steps. Ties hide a fit's freedom and the density."""
    return y + step * (np.random.default_rng(0).random(len(y)) - 0.5)


def weight_unit(weight: Floats) -> tuple[float, bool]:
    """The weight of one observation, and whether the weights count repeated rows.

    Whole weights do, up to a common factor. Others give Kish's sample size.
    """
    if weight.max() < 2.0**53 and (weight == weight.round()).all():
        return 1.0 if weight.min() == 1.0 else float(np.gcd.reduce(weight.astype(int))), True
    return float(np.square(weight).sum()) / float(weight.sum()), False


def without_spikes(y: Floats, centre: Floats, side: float) -> Floats:
    """y with its lone outliers drawn in, so that a curve gains nothing by reaching for one.

    They stay well beyond the quantiles that have the share `side` of the rows outside them.
    """
    sizes, count = np.abs(y - centre), len(y)
    beyond = max(int(min(side, 0.1) * count / 2.0), min(count // 10, 3))
    least = _SPIKE * np.partition(sizes, count - 1 - beyond)[count - 1 - beyond]
    if not len(far := np.flatnonzero(sizes > least)):
        return y
    # The second largest of four neighbours, so that a pair is lone too, but a peak is not.
    around = np.sort(np.pad(sizes, 2)[np.add.outer(far, [0, 1, 3, 4])])[:, -2]
    reach, tamed = np.maximum(least, _SPIKE * around), y.copy()
    tamed[far] = np.clip(y[far], centre[far] - reach, centre[far] + reach)
    return tamed


class Noise:
    """`count` is the number of observations, and `unit` the weight of each.

    `step` is the width of any dither in the rows.
    """

    def __init__(self, rows: Rows, step: float) -> None:
        self._step = step
        self._rows, weight = rows, rows.weight
        self._is_repeated = bool(rows.site[-1] + 1 < len(weight))
        total = float(weight.sum())
        self.unit = weight_unit(weight)[0]
        self.count = total / self.unit
        self._share = weight / total

    def _mixed(self, rows: Ints) -> Ints:
        """Undo the sorting by y within each site, which would pass for dependence."""
        if not self._is_repeated:
            return rows
        return rows[np.lexsort((np.arange(len(rows)) * _GOLDEN % 1.0, self._rows.site[rows]))]

    @cached_property
    def _sequence(self) -> Ints | slice:
        return self._mixed(np.arange(len(self._share))) if self._is_repeated else slice(None)

    @cached_property
    def _sample(self) -> Ints:
        """Rows in order of position, drawn evenly in proportion to their weight."""
        size = min(round(self.count), _SAMPLE)
        drawn = self._share.cumsum().searchsorted((np.arange(size) + _GOLDEN) / size)
        return self._mixed(np.minimum(drawn, len(self._share) - 1))

    def inflation(self, fitted: Floats) -> float:
        """How many observations are worth one independent one, from the signs of the residuals.

        Dependence that reaches further than the square root of the number of rows counts as trend.
        """
        signs = np.sign(self._rows.y - fitted)
        signs -= np.einsum("i,i", self._share, signs)
        pulls = self._share * signs
        independent = float(np.einsum("i,i", pulls, signs)) / self.count
        if self._is_repeated:
            pulls = sum_by(self._rows.site, pulls)
        if independent * self.count <= 1e-12:
            return 1.0
        longest = math.sqrt(len(signs)) * self.count / len(signs)
        return min(max(long_run_sum_of_squares(pulls) / independent, 1.0), max(longest, 1.0))

    def inflation_between(self, fitted: Floats) -> float:
        """The part of `inflation` that is not due to what the rows at one position share."""
        signs = np.sign(self._rows.y - fitted)
        pulls = sum_by(self._rows.site, self._share * (signs - self._share @ signs))
        return long_run_sum_of_squares(pulls) / (float(pulls @ pulls) or 1.0)

    @property
    def copies(self) -> float:
        """The inflation that whole weights cause by themselves."""
        return float(self._share @ self._share) * self.count

    def has_cycle(self, fitted: Floats) -> bool:
        """Whether the residuals rise and fall with a steady period."""
        signs = np.sign(self._rows.y - fitted)[self._sequence]
        middle = signs[max(len(signs) - _SAMPLE, 0) // 2 :][:_SAMPLE]
        highest, error = recurrence(middle - middle.mean(), min(len(middle) // 3, _LONGEST_CYCLE))
        return highest > max(_CLEAR_CYCLE, _CYCLE_ERRORS * error)

    def has_plateaus(self, fitted: Floats) -> bool:
        """Whether far residuals come in runs. Their signs alone are too few to show it."""
        residuals = (self._rows.y - fitted)[self._sequence]
        sizes = np.sort(np.abs(residuals[:: len(residuals) // _SIZES + 1]))
        far = _FAR * sizes[len(sizes) // 2]
        return agreeing_pairs(residuals, far) > max(_IN_PLATEAUS * len(residuals), 2.0)

    def surprise(self, fitted: Floats, floor: float) -> float:
        """The misfit of a median curve, if each residual may be predicted from the one before."""
        residuals = (self._rows.y - fitted)[self._sequence]
        memory = math.sin(math.pi / 2.0 * max(autocorrelation(np.sign(residuals)), 0.0))
        return log_innovations(residuals, memory, floor)

    def scales(self, fitted: Floats, freedom: int, taus: Sequence[float]) -> Floats:
        """τ(1-τ) over the noise's density at each τ quantile, from the residuals of a median curve.

        A free parameter lowers the loss by half this, on average, by fitting noise alone.
        """
        residuals = self._rows.y[self._sample] - fitted[self._sample]
        missed = residuals[residuals != 0.0]
        if len(missed) < 2:
            return np.zeros(len(taus))
        # Rows that the fit had to pass through would pass for a spike in the density.
        if 1.0 - len(missed) / len(residuals) <= 2.0 * freedom / len(self._share):
            residuals = missed
        # Inside one large tie the density is infinite, but a curve can still chase the other rows.
        others = np.abs(missed[np.abs(missed) > self._step])
        # With 0.8 this floor stays under the density's term for normal or Laplace noise.
        chased = 0.8 * _trimmed_mean(others - self._step) if len(others) else 0.0
        return np.array(
            [max(t * (1.0 - t) * _sparsity(residuals, t), min(t, 1.0 - t) * chased) for t in taus]
        )


def _sparsity(residuals: Floats, tau: float) -> float:
    """One over the density, averaged over blocks: pooling would heed only the quietest stretch."""
    count, normal = len(residuals), NormalDist()
    side = min(max(min(tau, 1.0 - tau), _TAIL_ROWS / count), 0.5)
    level = side if tau < 0.5 else 1.0 - side
    blocks = max(int(count / max(8.0 / side, math.sqrt(count))), 1)
    length, z = count // blocks, normal.inv_cdf(level)
    hall_sheather = (5.76 * normal.pdf(z) ** 2 / (2.0 * z * z + 1.0) / count) ** (1.0 / 3.0)
    width = min(max(hall_sheather, 1.0 / length), 0.6 * side)
    table = np.sort(residuals[: blocks * length].reshape(blocks, length))
    low = max(round((level - width) * (length + 1)) - 1, 0)
    high = min(max(round((level + width) * (length + 1)) - 1, low + 1), length - 1)
    return _trimmed_mean(table[:, high] - table[:, low]) * (length + 1) / (high - low)


def _trimmed_mean(sizes: Floats) -> float:
    rank = (len(sizes) - 1) * 9 // 10
    return float(np.minimum(sizes, np.partition(sizes, rank)[rank]).mean())
