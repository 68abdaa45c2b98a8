"""How far residuals lie beyond fences that are taken from their own tails.

`benchmarks/seasons.py` checks the constants on labelled metrics and on plain noise.
"""

import math
from statistics import NormalDist

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from qtrend._core.arrays import Flags, Floats
from qtrend._core.series import Series

_ROW_TAIL, _RUN_TAIL = 0.002, 0.1
"""The share of the rows, on each side, at which a tail is measured. A long run holds many rows."""
_DEVIATIONS = 5.0
"""Where a fence lies if the noise is normal. A heavier tail moves it out."""
_SMALL_SAMPLE = 30.0
"""It also moves out by this over the number of rows, since few rows may understate their tails."""
_SHORT_RUN, _LONG_RUN = 7, 25
_SECOND_LOOK = 1.4
"""Neighbours and short runs mostly see again what single rows show, so they need more evidence."""
_WANDERING = 0.6
"""Neighbours count if they cut the noise to this share. They leave 0.9 of independent noise."""
_LEVELS, _ROWS_PER_LEVEL = 6, 150
"""A spread measured on this many rows is right to a tenth."""
_SWING = 4.0
"""The level must move by this many times the noise before the noise is taken to depend on it."""
_QUIETEST = 0.25
"""Beside the usual spread. A series may be all but constant at its lowest level."""
_GAP = 0.5
"""A gap this long, beside its distance from the middle, ends a tail."""
_MOST_SPIKES, _MOST_IN_RUNS = 0.05, 0.15
"""The share of the rows that may lie beyond such a gap."""
_ROWS_PER_RUN = 1000
"""Runs that come oftener than this, and more than thrice, are a habit of the series."""


def score_rows(series: Series, expected: Floats, doubt: Floats) -> Floats:
    """For each of the caller's rows: 1 on a fence, and NaN where y is missing.

    `doubt` is how far `expected` may be off there, whatever the noise.
    """
    residuals, present = series.y - expected, np.flatnonzero(~np.isnan(series.y))
    rising = present[np.lexsort((residuals[present], series.positions[present]))]
    values, is_used, doubt = residuals[rising], series.weights[rising] > 0.0, doubt[rising]
    is_first = np.diff(series.positions[rising], prepend=-np.inf) > 0.0
    first, site = np.flatnonzero(is_first), is_first.cumsum() - 1
    middle = (first + np.append(first[1:], len(values)) - 1) // 2
    at_sites, counts = values[middle], np.logical_or.reduceat(is_used, first)
    slack, noise = _slack(series.rows.y, expected[rising]), _unfitted(values[is_used])

    spread = _relative_spread(values, expected[rising], is_used, slack)
    fences = _Fences(_unfitted((values / spread)[is_used]), _ROW_TAIL, slack)
    scores = fences.score(values / spread, (doubt + slack * np.maximum(1.0 - spread, 0.0)) / spread)
    if counts.sum() >= 4 * _SHORT_RUN:
        # A spike on a level that wanders stands out only from its neighbours.
        alone = values - median_filter(at_sites, _SHORT_RUN, mode="nearest")[site]
        if _size(alone[is_used]) + slack < _WANDERING * _size(values[is_used]):
            fences = _Fences(_unfitted(alone[is_used]), _ROW_TAIL, slack)
            scores = np.maximum(scores, fences.score(alone, 0.0) / _SECOND_LOOK)

        deviation = float(np.ptp(np.quantile(noise, [0.1, 0.9]))) / 2.56
        longer = min(_LONG_RUN, len(at_sites) // 16 * 2 + 1)
        for width, tail, margin in (_SHORT_RUN, _ROW_TAIL, _SECOND_LOOK), (longer, _RUN_TAIL, 1.0):
            medians = _running_median(at_sites, width)
            # Independent noise would move a median this much.
            least = deviation * math.sqrt(math.pi / 2.0 / width)
            fences = _Fences(medians[counts], tail, slack, least, 3 + len(medians) // _ROWS_PER_RUN)
            runs = fences.score(medians, doubt[first]) / margin
            # Just outside a tall run, the median is the highest of the noise beside it.
            runs[runs < maximum_filter1d(runs, width) / 3.0] = 0.0
            scores = np.maximum(scores, runs[site])
    by_row = np.full(len(residuals), np.nan)
    by_row[rising] = scores
    return by_row


class _Fences:
    """Beyond the quantiles of `sample`, which is in the order of x, that cut off each `tail`.

    Its standard deviation counts as at least `least`.
    """

    def __init__(
        self, sample: Floats, tail: float, slack: float, least: float = 0.0, most: float = math.inf
    ) -> None:
        self._middle, count = float(np.median(sample)), len(sample)
        tail = min(max(tail, 2.5 / count), 0.25)
        z = -NormalDist().inv_cdf(tail)
        sides = (_own(side * (sample - self._middle), slack, least, most) for side in (1.0, -1.0))
        above, below = (max(float(np.quantile(each, 1.0 - tail)), z * least) for each in sides)
        reach = (above + below) / (2.0 * z) * (_DEVIATIONS + _SMALL_SAMPLE / count - z) + slack
        self._above, self._below = above + reach, below + reach

    def score(self, values: Floats, doubt: Floats | float) -> Floats:
        fence = np.where(values > self._middle, self._above, self._below) + doubt
        scores: Floats = np.abs(values - self._middle) / fence
        return scores


def _own(heights: Floats, slack: float, least: float, most: float) -> Floats:
    """Without any that stand above a gap, on at `most` so many occasions.

    Otherwise anomalies would hide each other as soon as they filled the tail.
    """
    rising = np.sort(heights)
    share = max(_MOST_SPIKES, min(6.0 / len(rising), _MOST_IN_RUNS))
    outer = rising[int((1.0 - (share if most == math.inf else _MOST_IN_RUNS)) * len(rising)) :]
    is_gap = np.diff(outer) > _GAP * np.maximum(outer[:-1], 2.0 * least) + 2.0 * slack
    # Coarse values have gaps on both sides.
    is_gap &= outer[1:] > -2.0 * rising[len(rising) // 20]
    for edge in outer[:-1][is_gap][:8]:
        if np.count_nonzero(np.diff(heights > edge, prepend=False)) <= 2 * most:
            return heights[heights <= float(edge)]
    return heights


def _relative_spread(residuals: Floats, expected: Floats, is_used: Flags, slack: float) -> Floats:
    """Noise often grows with the level, and a spike in a quiet hour would be usual at noon."""
    used = np.flatnonzero(is_used)
    count = min(len(used) // _ROWS_PER_LEVEL, _LEVELS)
    usual = _size(residuals[used])
    if count < 2 or usual <= slack:
        return np.ones(len(residuals))
    groups = np.array_split(used[expected[used].argsort(kind="stable")], count)
    levels = np.array([np.median(expected[each]) for each in groups])
    if levels[-1] - levels[0] < _SWING * usual:
        return np.ones(len(residuals))
    spreads = np.array([_size(residuals[each]) for each in groups]) / usual
    return np.asarray(np.interp(expected, levels, np.maximum(spreads, _QUIETEST)))


def _size(residuals: Floats) -> float:
    return float(np.quantile(np.abs(residuals), 0.75))


def _unfitted(residuals: Floats) -> Floats:
    """A fit passes through some rows, which says nothing of the noise unless most are like that."""
    missed = residuals[np.abs(residuals) > 1e-7 * np.quantile(np.abs(residuals), 0.9)]
    return missed if 3 * len(missed) >= len(residuals) else residuals


def _running_median(values: Floats, width: int) -> Floats:
    """Near the ends the window stops moving, so that every median is of as many rows."""
    half = width // 2
    return np.pad(median_filter(values, width)[half : len(values) - half], half, "edge")


def _slack(y: Floats, expected: Floats) -> float:
    """What means nothing even without noise: a step of rounding, or part of a row's movement."""
    levels = np.unique(y)
    step = float(np.diff(levels).min()) if len(levels) > 1 else 0.0
    rounding = 1e-9 * max(float(np.abs(expected).max()), step) or 1.0
    if len(levels) < 5:  # These may be a constant and its spikes.
        step = float(step == 1.0)
    movement = float(np.median(np.abs(np.diff(expected)))) if len(expected) > 1 else 0.0
    return max(1.01 * step, 0.05 * movement, rounding)
