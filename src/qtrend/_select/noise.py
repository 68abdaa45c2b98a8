"""What the residuals of a fit say about the noise."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.problem import Rows
from qtrend._select.dependence import (
    autocorrelation,
    centred_signs,
    log_innovations,
    long_run_sum_of_squares,
)

_SAMPLE = 20_000
"""Enough rows to measure the noise to a few per cent."""
_TAIL_ROWS = 16
"""A density is estimated no further out than the level with this many rows beyond it."""
_MOST_SPIKES = 0.05
"""Up to this share of rows off one level are spikes on a constant, not a count that is often 0."""
_SPIKE = 2.0
"""A spike is this many times as far out as the tail of the noise, and as its own neighbours."""
_PAD, _AROUND = np.zeros(2), np.array([0, 1, 3, 4])
_SIZES = 255
"""Enough residuals for a rough median size."""
_FAR = 6.0
"""In median sizes: four deviations of normal noise."""
_IN_PLATEAUS = 0.03
"""The least share of the rows. Rarer runs are events, and not worth a rough curve everywhere."""
_GLIDE = 1.5
"""Half the inflation of AR(1) noise, over the squared ratio of its size to that of its steps."""
_GOLDEN = (math.sqrt(5.0) - 1.0) / 2.0


def resolution(y: Floats, most_spikes: float = _MOST_SPIKES) -> float:
    """The step that y is rounded to, or 0 if it has few ties.

    A gap between levels counts as often as rows stand on both sides, so a spike's counts little.
    """
    sample = y[:: len(y) // _SAMPLE + 1]
    rising = np.sort(sample)
    if np.count_nonzero(rising[1:] != rising[:-1]) + 1 > len(sample) / 2:
        return 0.0
    levels, counts = np.unique(rising, return_counts=True)
    support = np.minimum(counts[:-1], counts[1:])
    if support.sum() <= max(most_spikes * len(sample), 2):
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
    around = np.sort(np.concatenate([_PAD, sizes, _PAD])[far[:, None] + _AROUND])[:, -2]
    reach, tamed, middle = np.maximum(least, _SPIKE * around), y.copy(), centre[far]
    tamed[far] = np.minimum(np.maximum(y[far], middle - reach), middle + reach)
    return tamed


class Noise:
    """`count` is the number of observations, and `unit` the weight of each.

    `step` is the width of any dither in the rows. If `is_clock`, the sites are ticks, and the rows
    at one tick may share their noise.
    """

    def __init__(self, rows: Rows, step: float, is_clock: bool = False) -> None:
        self._step, self.is_clock = step, is_clock
        self._rows, weight = rows, rows.weight
        self._is_repeated = bool(rows.site[-1] + 1 < len(weight))
        total = float(weight.sum())
        self.unit = weight_unit(weight)[0]
        self.count = total / self.unit
        self._share = weight / total
        self.length = int(rows.site[-1]) + 1 if is_clock else len(weight)
        """That of the sequence of `residuals`."""
        self.most_inflation = max(self.count / math.sqrt(self.length), 1.0)
        """Dependence that reaches further than the root of the length counts as trend."""

    def _mixed(self, rows: Ints) -> Ints:
        """Undo the sorting by y within each site, which would pass for dependence."""
        if not self._is_repeated:
            return rows
        return rows[np.lexsort((np.arange(len(rows)) * _GOLDEN % 1.0, self._rows.site[rows]))]

    @cached_property
    def _sequence(self) -> Ints | slice:
        return self._mixed(np.arange(len(self._share))) if self._is_repeated else slice(None)

    @cached_property
    def _sample(self) -> Ints | slice:
        """Rows in order of position, drawn evenly in proportion to their weight."""
        if self.count == len(self._share) <= _SAMPLE:
            return self._sequence
        size = min(round(self.count), _SAMPLE)
        drawn = self._share.cumsum().searchsorted((np.arange(size) + _GOLDEN) / size)
        return self._mixed(np.minimum(drawn, len(self._share) - 1))

    def inflation(self, fitted: Floats) -> float:
        """How many observations are worth one independent one, up to `most_inflation`."""
        return min(self.full_inflation(fitted), self.most_inflation)

    def full_inflation(self, fitted: Floats) -> float:
        """The long-run variance ratio of the signs of the residuals."""
        pulls, variance = self._pulls(fitted)
        if variance <= 1e-12:
            return 1.0
        return max(long_run_sum_of_squares(pulls) * self.count / variance, 1.0)

    def inflation_between(self, fitted: Floats) -> float:
        """The part of `inflation` that is not due to what the rows at one position share."""
        pulls = self._pulls(fitted)[0]
        alone = float(np.square(pulls).sum()) or 1.0
        return long_run_sum_of_squares(pulls) / alone

    def glides(self, fitted: Floats, parts: float) -> bool:
        """Whether the residuals' small steps imply runs longer than one of so many `parts`.

        A few long swings are too few for their signs to show how long they are.
        """
        residuals = self.residuals(fitted)
        longest = min(self.length / parts, math.sqrt(self.length))
        steps = np.abs(np.diff(residuals)).sum()
        return bool(np.abs(residuals).sum() > math.sqrt(longest / _GLIDE) * steps)

    def _pulls(self, fitted: Floats) -> tuple[Floats, float]:
        """Each site's share of the centred signs, and the variance of one sign."""
        pulls = np.empty(len(fitted))
        variance = centred_signs(self._rows.y, fitted, self._share, pulls)
        return sum_by(self._rows.site, pulls) if self._is_repeated else pulls, variance

    def residuals(self, fitted: Floats) -> Floats:
        """In order of position; for a clock, one for each tick."""
        residuals = self._rows.y - fitted
        return self.site_means(residuals) if self.is_clock else residuals[self._sequence]

    def site_means(self, residuals: Floats) -> Floats:
        """With outliers drawn in. The rows of a site are sorted, so its middle one is a median."""
        if not self._is_repeated:
            return residuals
        site = self._rows.site
        starts = site.searchsorted(np.arange(site[-1] + 1))
        middles = residuals[(starts + np.append(starts[1:], len(site)) - 1) // 2]
        apart = residuals - middles[site]
        reach = 2.0 * np.quantile(np.abs(apart), 0.75)
        shifts = sum_by(site, self._share * apart.clip(-reach, reach)) / sum_by(site, self._share)
        means: Floats = middles + shifts
        return means

    @property
    def copies(self) -> float:
        """The inflation that whole weights cause by themselves."""
        return float(self._share @ self._share) * self.count

    def has_plateaus(self, fitted: Floats) -> bool:
        """Whether far residuals come in runs. Their signs alone are too few to show it."""
        residuals = self.residuals(fitted)
        sizes = np.sort(np.abs(residuals[:: len(residuals) // _SIZES + 1]))
        far = _FAR * sizes[len(sizes) // 2]
        is_far, least = np.abs(residuals) > far, max(_IN_PLATEAUS * len(residuals), 2.0)
        if np.count_nonzero(is_far) <= least:
            return False
        sides = np.sign(residuals) * is_far  # Pairs on opposite sides count against.
        return bool((sides[1:] * sides[:-1]).sum() > least)

    def surprise(self, fitted: Floats, floor: float) -> float:
        """The misfit of a median curve, if each residual may be predicted from the one before."""
        residuals = self.residuals(fitted)
        memory = math.sin(math.pi / 2.0 * max(autocorrelation(np.sign(residuals)), 0.0))
        return log_innovations(residuals, memory, floor)

    def scales(self, fitted: Floats, freedom: int, taus: Sequence[float]) -> Floats:
        """τ(1-τ) over the noise's density at each τ quantile, from the residuals of a median curve.

        A free parameter lowers the loss by half this, on average, by fitting noise alone.
        """
        residuals = (self._rows.y - fitted)[self._sample]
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
    return float(np.minimum(sizes, np.partition(sizes, rank)[rank]).sum()) / len(sizes)
