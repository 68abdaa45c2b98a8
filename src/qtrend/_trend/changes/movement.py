"""Changes that matter beside the whole movement of a series that wanders.

Such a series has no noise to measure a change against: its residuals are as persistent as its
trend. So it is summed up in a few hundred bins and cut, optimally, wherever that explains a good
share of its variance.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import bare_kernel
from qtrend._select.dependence import autocorrelation
from qtrend._trend.changes.polynomials import Sample, fit_nodes
from qtrend._trend.changes.smoothness import is_smooth
from qtrend._trend.changes.summary import running_median

_SHARE = 0.04
"""Of the variance, for a cut. From 0.04 to 0.08 agrees about equally with annotated series."""
_STEEP, _STEEP_SHARE = 1.5, 0.01
"""A move of this many of the series' deviations within `_CRASH` of its length is a crash. It
need not last as long, and a random walk seldom makes one."""
_CRASH, _SLIDE = 0.02, 0.06
"""Shares of the length. A slower move on an orderly curve is growth, and not a change."""
_NOISE_PRICE = 30.0
"""In variances of a bin's noise: more than the best of some hundred cuts gains by chance."""
_BINS, _COARSE_BINS, _LEAST_BINS = 400, 100, 3
_WANDERING = 9.0
"""Of the misfit to the squared jitter. Under 1% of AR(1) series with φ = 0.9 exceed it."""
_GENTLE = 0.6
"""Between neighbouring second differences: noise gives under 0, and a corner at most 0.5."""
_SMOOTH_LEAD = 4.0
"""In variances of a bin's noise: about what its further parameters gain by chance."""
_SMOOTHER = 0.25
"""A smooth curve with this share of the broken one's misfit shows that there is no break."""
_WALK_ROWS = 50
"""Fewer rows cannot show that a series is a plain walk."""
_WALK_REACH = 4.6
"""In mean steps: 3.7 deviations, which the largest move of nine walks in ten stays under."""
_WALK_PERSISTENCE = 0.6
"""Of the moves over eight rows to those of a walk. Independent noise has 0.35."""


def large_moves(
    sample: Sample, given: Ints, strictness: float, is_moving: bool, is_orderly: bool
) -> tuple[Ints, Floats]:
    """The `given` edges with further ones, and each cut's evidence: 0 if given or smooth.

    `is_moving` says that more than noise is already known to be left between the given edges,
    and `is_orderly` that it is a curve under independent noise. Then only steep moves count.
    """
    order, coarse = sample.order, _Bins(sample, given, _COARSE_BINS)
    if coarse.turns_gently or not (is_moving or coarse.wanders(max(order, 2))):
        return given, np.zeros(len(given) - 2)
    bins = _Bins(sample, given, _BINS)
    shares = np.where(bins.is_steep(_CRASH), _STEEP_SHARE, _SHARE)
    prices = strictness * np.maximum(
        shares * len(bins.y) * bins.variance, _NOISE_PRICE * bins.local_noise()
    )
    cuts = _partition(bins, order, prices)
    evidence = np.zeros(len(cuts) - 2)
    for k in np.flatnonzero(~bins.is_given[cuts[1:-1]]):
        start, cut, stop = cuts[k : k + 3]
        broken = bins.misfits(start, cut, order)[-1] + bins.misfits(cut, stop, order)[-1]
        if not bins.is_smooth(start, stop, 2 * order + 2, broken):
            evidence[k] = (bins.misfits(start, stop, order)[-1] - broken) / prices[cut]
    edges = bins.edges[cuts]
    if is_orderly:
        evidence *= bins.is_steep(_SLIDE)[cuts[1:-1]]
    for first, last in pairwise(edges.searchsorted(given)):
        stretch, gains = edges[first : last + 1], evidence[first : last - 1]
        if gains.any() and (_is_plain_walk(sample, stretch) or is_smooth(sample, stretch)):
            gains[:] = 0.0
    return edges, evidence


def _is_plain_walk(sample: Sample, edges: Ints) -> bool:
    """Whether, over every span, the rows move about as far as a normal random walk would."""
    y = sample.y[edges[0] : edges[-1] : (edges[-1] - edges[0]) // (4 * _WALK_ROWS) + 1]
    if len(y) < _WALK_ROWS:
        return False
    y = y - np.linspace(y[0], y[-1], len(y))
    spans = 2 ** np.arange(len(y).bit_length() - 2)
    moves = [np.abs(y[span:] - y[:-span]) / np.sqrt(span) for span in spans]
    is_persistent = moves[3].mean() > _WALK_PERSISTENCE * moves[0].mean()
    return bool(is_persistent and max(map(np.max, moves)) < _WALK_REACH * moves[0].mean())


class _Bins:
    """The quantile in each of about `count` runs of rows, none of which straddles a given edge."""

    def __init__(self, sample: Sample, given: Ints, count: int) -> None:
        x = sample.x
        even = x.searchsorted(x[np.arange(count) * len(x) // count])
        self.edges = edges = np.union1d(even, given)
        self.is_given = np.isin(edges, given)
        self.weight = np.diff(edges) * ((len(edges) - 1) / len(x))
        nodes = fit_nodes(sample._replace(order=1), edges[None]).ravel()
        self.x, raw = x[nodes], sample.y[nodes]
        y = running_median(raw)
        y -= np.average(y, weights=self.weight)
        unit = float(np.abs(y).max()) or 1.0
        self.y = y / unit
        self.variance = float(np.average(self.y**2, weights=self.weight))
        # Second differences, allowing for uneven gaps. Any more than dwarfs y counts the same.
        gaps, steps = np.diff(self.x), np.diff(raw).clip(-1e6 * unit, 1e6 * unit) / unit
        turns = 2.0 * (steps[1:] * gaps[:-1] - steps[:-1] * gaps[1:]) / (gaps[:-1] + gaps[1:])
        self.turns_gently = autocorrelation(turns) > _GENTLE
        self._bends = bends = np.abs(turns) if len(turns) else np.ones(1)
        self.jitter = float(np.minimum(bends, np.quantile(bends, 0.8)).mean())
        self.noise = (self.jitter / 1.72) ** 2  # The variance, were it independent and normal.

    def wanders(self, order: int) -> bool:
        """Whether polynomials between the given edges leave more than stationary noise would."""
        if len(self.y) < 4 * _LEAST_BINS:
            return False
        given = np.flatnonzero(self.is_given).tolist()
        left = sum(self.misfits(a, b, order)[-1] for a, b in pairwise(given)) / len(self.y)
        return bool(left > _WANDERING * max(self.jitter**2, self.local_noise().mean()))

    def local_noise(self) -> Floats:
        """At each edge: more within a burst of noise, but not at a step or beside one."""
        near = sliding_window_view(np.pad(self._bends, 6, "reflect"), 10)[: len(self.edges)]
        variances: Floats = (np.sort(near)[:, -4] / 2.2) ** 2  # Unbiased, as `noise` is.
        return np.maximum(self.noise, variances)

    def is_steep(self, share: float) -> Flags:
        """For each edge, whether the series crashes or soars in this share of its length."""
        reach, at = int(len(self.y) * share / 2.0) + 1, np.arange(len(self.edges))
        before, after = self.y[np.clip([at - reach, at + reach - 1], 0, len(self.y) - 1)]
        is_steep: Flags = (after - before) ** 2 > _STEEP**2 * self.variance
        return is_steep

    def is_smooth(self, start: int, stop: int, order: int, broken: float) -> bool:
        if stop - start < _LEAST_BINS * order:
            return False
        smooth = float(self.misfits(start, stop, order)[-1])
        noise = 0.35 * self.noise * (stop - start)  # About this much outlasts the running median.
        return smooth < broken - _SMOOTH_LEAD * self.noise and smooth - noise < _SMOOTHER * max(
            broken - noise, 0.0
        )

    def misfits(self, start: int, stop: int, order: int) -> Floats:
        """The least sum of squares of a polynomial through the first 0, 1, 2… of these bins."""
        part = slice(start, stop)
        misfit, factor = np.zeros(stop - start + 1), np.zeros((order + 1, order + 1))
        _accumulate(self.x[part], self.y[part], self.weight[part], factor, misfit)
        return misfit


@bare_kernel
def _accumulate(x: Floats, y: Floats, weight: Floats, factor: Floats, misfit: Floats) -> None:
    """Givens rotations add one point at a time, as its last row, to a triangular `factor`."""
    order, row = len(factor) - 1, factor[-1]
    for i in range(len(x)):
        row[0] = np.sqrt(weight[i])
        for k in range(1, order):
            row[k] = row[k - 1] * (x[i] - x[0])
        row[order] = row[0] * y[i]
        for k in range(order):
            length = np.sqrt(factor[k, k] ** 2 + row[k] ** 2)
            if length > 0.0:
                cos, sin = factor[k, k] / length, row[k] / length
                for j in range(k, order + 1):
                    top = factor[k, j]
                    factor[k, j], row[j] = cos * top + sin * row[j], cos * row[j] - sin * top
        misfit[i + 1] = misfit[i] + row[order] ** 2


def _partition(bins: _Bins, order: int, prices: Floats) -> Ints:
    """The edges with the least misfit plus their `prices`, among those with all the given."""
    count, given = len(bins.edges), np.flatnonzero(bins.is_given).tolist()
    least, previous = np.r_[0.0, np.full(count - 1, np.inf)], np.zeros(count, np.int64)
    for first, last in pairwise(given):
        for start in range(first, max(last - _LEAST_BINS + 1, first + 1)):
            costs = least[start] + prices[start] + bins.misfits(start, last, order)
            costs[: min(_LEAST_BINS, last - start)] = np.inf
            better = np.flatnonzero(costs < least[start : last + 1])
            least[start + better], previous[start + better] = costs[better], start
    edges = [count - 1]
    while edges[-1]:
        edges.append(previous[edges[-1]])
    return np.array(edges[::-1])
