"""Which cells are peaks, dips or background, given their residuals from a pilot curve.

Noise levels and the curve's own variance come one to a knot interval, and `knot` gives each cell's.
"""

import math

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._jobs.baseline.filters import minima, near_mean, opening, seeded_runs

KNOTS = 12
"""Knot intervals in a window."""

_ROOT_MEAN = 0.822
"""The mean of the root of |N(0, 1)|. Roots resist outliers, and cost less than medians."""
_FEWEST_CELLS = 20.0
"""The least reach of a noise estimate."""
_DIP, _PEAK, _WEAK_PEAK = 4.0, 3.0, 2.5
"""In deviations. A false dip costs the most: it throws away the only support under a cluster."""
_DOUBT = 1.5
"""A cell within this many of the curve's own deviations of it may be background."""
_TAIL = 0.15
"""The share of the nearby peaks' mean height that their tails are feared to reach."""


@kernel
def noise_levels(
    knot: Ints, residuals: Floats, is_kept: Flags, is_dip: Flags, size: int, least: float
) -> tuple[Floats, Floats]:
    """The deviation from cell to cell, and that below the curve, which includes slower noise."""
    bends, triples = np.zeros(size), np.zeros(size)
    depths, lows = np.zeros(size), np.zeros(size)
    for i in range(len(knot)):
        j = at(knot[i])
        weight = 1.0 if residuals[i] < 0.0 and not is_dip[i] else 0.0
        depths[j] += weight * math.sqrt(abs(residuals[i]))
        lows[j] += weight
        if 0 < i < len(knot) - 1 and is_kept[i - 1] & is_kept[i] & is_kept[i + 1]:
            bends[j] += math.sqrt(abs(residuals[i - 1] - 2.0 * residuals[i] + residuals[i + 1]))
            triples[j] += 1.0
    reach = max(KNOTS, _FEWEST_CELLS * size / len(knot))
    white, spread = near_mean(bends, triples, reach), near_mean(depths, lows, reach)
    for j in range(size):
        white[j] = (white[j] / _ROOT_MEAN) ** 2 / math.sqrt(6.0) + least
        spread[j] = max((spread[j] / _ROOT_MEAN) ** 2, white[j])
    return white, spread


@kernel
def find_dips(knot: Ints, heights: Floats, spread: Floats) -> Flags:
    """Runs under half a window wide that lie far below the floor on both sides of them."""
    half = KNOTS // 2
    floor = opening(opening(minima(knot, heights), half // 2, 1.0, 0), half, -1.0, half)
    is_low, is_deep = np.empty(len(knot), np.bool_), np.empty(len(knot), np.bool_)
    for i in range(len(knot)):
        depth, noise = floor[at(knot[i])] - heights[i], spread[at(knot[i])]
        is_low[i], is_deep[i] = depth > 0.0, depth > _DIP * noise
    is_dip, start = seeded_runs(is_low, is_deep), 0
    for i in range(len(knot)):
        if not is_dip[i]:
            if i > start and (start == 0 or knot[i - 1] - knot[start] > half):
                is_dip[start:i] = False
            start = i + 1
    is_dip[start:] = False
    return is_dip


@kernel
def find_broad_peaks(knot: Ints, heights: Floats, trend: Floats, noise: float) -> Flags:
    """Peaks that are so near the window's width that a flexible curve would lie on them.

    The top of a hump in the background stands out alike, but the floor falls on beyond it.
    """
    half, least = KNOTS // 2, minima(knot, heights - trend)
    narrow, wide = opening(least, 2, 1.0, 2), opening(least, half, 1.0, half)
    floor, is_under = wide + minima(knot, trend), np.zeros(len(least), np.bool_)
    start, top, last = 0, 0.0, len(least) - 1
    for j in range(len(least)):
        if narrow[j] - wide[j] > noise:
            top = max(top, narrow[j] - wide[j])
            continue
        if top > 2.5 * noise:
            before, after = max(start - half, 0), min(j + half, last)
            fall = floor[start] - floor[before] + floor[j] - floor[after]
            for k in range(start, j + 1):
                is_under[k] = top > 2.0 * fall
        start, top = j, 0.0
    is_broad = np.empty(len(knot), np.bool_)
    for i in range(len(knot)):
        j = at(knot[i])
        is_broad[i] = is_under[j] and heights[i] - trend[i] - wide[j] > 2.5 * noise
    return is_broad


@kernel
def kept_share(knot: Ints, is_kept: Flags, size: int, reach: float) -> Floats:
    kept, counts = np.zeros(size), np.zeros(size)
    for i in range(len(knot)):
        kept[at(knot[i])] += is_kept[i]
        counts[at(knot[i])] += 1.0
    return near_mean(kept, counts, reach)


@kernel
def find_peaks(
    knot: Ints, residuals: Floats, heights: Floats, noise: Floats, spread: Floats, doubt: Floats
) -> Flags:
    """Each run above the curve, down to its feet, in which some cell stands clear of the noise."""
    is_above, is_clear = np.empty(len(knot), np.bool_), np.empty(len(knot), np.bool_)
    for i in range(len(knot)):
        j, residual = at(knot[i]), residuals[i]
        is_above[i] = max(heights[i], residual - 2.0 * spread[j]) > _DOUBT * math.sqrt(doubt[j])
        is_clear[i] = residual > _PEAK * math.sqrt(noise[j] ** 2 + 4.0 * doubt[j])
    is_peak = seeded_runs(is_above, is_clear)
    for i in range(len(knot)):
        is_peak[i] &= residuals[i] > -spread[at(knot[i])]
    return is_peak


@kernel
def find_weak_peaks(
    knot: Ints, residuals: Floats, is_kept: Flags, noise: Floats, doubt: Floats, memory: float
) -> Flags:
    """As `find_peaks`, in the means of the kept cells over about a knot interval."""
    count = len(knot)
    half = max(count // (knot[-1] + 1) // 2, 1)
    sums, counts = np.zeros(count + 1), np.zeros(count + 1)
    for i in range(count):
        sums[i + 1] = sums[i] + (residuals[i] if is_kept[i] else 0.0)
        counts[i + 1] = counts[i] + is_kept[i]
    is_above, is_clear = np.empty(count, np.bool_), np.empty(count, np.bool_)
    for i in range(count):
        j, start, end = at(knot[i]), at(max(i - half, 0)), at(min(i + half + 1, count))
        cells = max(counts[end] - counts[start], 1.0)
        mean, variance = (sums[end] - sums[start]) / cells, noise[j] ** 2 * min(memory / cells, 1.0)
        is_above[i] = mean > _DOUBT * math.sqrt(doubt[j])
        is_clear[i] = mean > _WEAK_PEAK * math.sqrt(variance + 4.0 * doubt[j])
    return seeded_runs(is_above, is_clear)


@kernel
def beside_peaks(knot: Ints, residuals: Floats, is_peak: Flags, spread: Floats) -> Floats:
    """A weight for each cell, which is less where a tail may lie hidden in the noise."""
    heights = np.zeros(len(knot))
    for i in range(len(knot)):
        if is_peak[i]:  # The limit keeps one huge spike from silencing a whole window.
            heights[i] = min(max(residuals[i], 0.0) / spread[at(knot[i])], 1e3)
    weights = near_mean(heights, np.ones(len(knot)), 1.2 * len(knot) / (knot[-1] + 1))
    for i in range(len(knot)):
        weights[i] = 1.0 / (1.0 + _TAIL * weights[i])
    return weights


@kernel
def supports(knot: Ints, heights: Floats, is_kept: Flags, is_dip: Flags) -> Flags:
    """No peak is wider than the window. So each longer run of peaks gives up its lowest cell."""
    count, end = len(knot), knot[-1]
    is_support = np.zeros(count, np.bool_)

    def lowest(near: int, low: int, high: int) -> int:
        while near > 0 and knot[near - 1] >= low:
            near -= 1
        best, least = -1, np.inf
        while near < count and knot[near] <= high:
            if heights[near] < least and not is_dip[near]:
                best, least = near, heights[near]
            near += 1
        if best >= 0:
            is_support[best] = True
        return best

    last, first_kept, last_kept = 0, end + KNOTS, -KNOTS
    for i in range(count):
        if is_kept[i]:
            last, first_kept, last_kept = knot[i], min(first_kept, knot[i]), knot[i]
        elif knot[i] - last > KNOTS:
            best = lowest(i, last + KNOTS // 4, knot[i] + KNOTS // 4)
            last = knot[best if best >= 0 else i]
    # A peak that an end cuts off reaches half a window from its summit. Anything longer, or that
    # comes down again before the end, has background there.
    for edge, way, free in ((0, 1, first_kept), (count - 1, -1, end - last_kept)):
        i = summit = edge
        while 0 <= i < count and not is_kept[i]:
            summit, i = i if heights[i] > heights[summit] else summit, i + way
        if heights[edge] > 0.2 * heights[summit]:
            free -= abs(knot[summit] - knot[edge])
        if free >= KNOTS // 2:
            lowest(edge, knot[edge] - 1, knot[edge] + 1)
    return is_support


@kernel
def find_humps(coefficients: Floats, white: Floats, share: Floats, size: int) -> Flags:
    """The knot intervals where the curve itself has climbed into a peak.

    A peak is concave over a quarter of its foot, and a cluster over more. So a concave stretch of
    under 0.45 windows is no background, nor one of up to 0.8 whose `share` of kept cells is small.
    """
    is_hump, c, start = np.zeros(len(coefficients), np.bool_), coefficients, 1
    while start < size - 1:
        end, kept = start, 0.0
        while end < size - 1 and c[end - 1] + c[end + 1] < 2.0 * c[end]:
            end, kept = end + 1, kept + share[end - 1]
        length = end - start
        longest = KNOTS * (0.45 + 0.35 * max(1.0 - 2.0 * kept / max(length, 1), 0.0))
        if length <= longest and start > 1 and end < size - 1:
            slope, margin = (c[end] - c[start - 1]) / (length + 1), (length + 1) // 2
            for k in range(start, end):
                if c[k] - c[start - 1] - slope * (k - start + 1) > 0.5 * white[k - 1]:
                    is_hump[max(start - margin - 1, 0) : end + margin - 1] = True
        start = end + 1
    return is_hump
