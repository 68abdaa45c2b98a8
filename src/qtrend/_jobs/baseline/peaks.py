"""The noise of a corrected series, and the peaks that stand clear of it."""

import math

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints

_MEAN_SIZE = 0.7979
"""The mean of |N(0, 1)|."""
_CLEAR = 5.0
"""In deviations. Normal noise rises this far above 0 once in three million rows."""
_BASELINE_ERROR = 0.2
"""The baseline's variance, over that of the longest mean."""
_TRIMMED = 1.25
"""The highest runs of noise were taken for peaks, so the quiet rows understate its variance."""
_PROMINENT = 7.0
"""How far a summit must rise above its saddle, which the noise lowers too."""


def deviation(quiet: Floats) -> float:
    """That of rows without peaks. Unlike a median, a mean size sees noise that is mostly ties."""
    sizes = np.abs(quiet - np.median(quiet)) if len(quiet) else np.zeros(1)
    return float(np.minimum(sizes, 2.0 * np.quantile(sizes, 0.95)).mean() / _MEAN_SIZE)


def local_deviation(x: Floats, y: Floats, is_quiet: Flags, width: float) -> Floats:
    """At each row, from blocks of quiet rows that are about a window long."""
    rows = np.flatnonzero(is_quiet)
    if len(rows) == 0:
        return np.zeros(len(x))
    count = min(len(rows) // 150, int((x[-1] - x[0]) / width), 1000)
    blocks = np.array_split(rows, max(count, 1))
    sizes = np.array([deviation(y[block]) for block in blocks])
    middles = [x[block[len(block) // 2]] for block in blocks]
    local: Floats = np.interp(x, middles, np.maximum(sizes, np.median(sizes) / 2.0))
    return local


def find_extents(
    x: Floats, y: Floats, is_quiet: Flags, width: float, rounding: float
) -> tuple[Ints, Ints]:
    """The first and last row of each peak: where it meets the baseline, or its neighbour.

    Narrow peaks are looked for in the rows, and then broader ones in ever longer means of them.
    """
    from scipy.ndimage import uniform_filter1d
    from scipy.signal import find_peaks  # It takes half a second, which `deviation` should not.

    is_taken, summits, span = np.zeros(len(y), np.bool_), {}, 1
    longest = width / 6.0 * len(x) / max(x[-1] - x[0], width)
    white = local_deviation(x, y, is_quiet, width)
    while span == 1 or span <= longest:
        smooth = y if span == 1 else uniform_filter1d(y, span, mode="constant")
        # Measured on means of the quiet rows alone, the noise keeps its correlation.
        calm = np.zeros(len(y))
        calm[is_quiet] = uniform_filter1d(y[is_quiet], span)
        noise = local_deviation(x, calm, is_quiet, width * span**0.5)
        # In a long mean, the baseline's own error counts too.
        least = white * math.sqrt(_TRIMMED / span + _BASELINE_ERROR / max(longest, 1.0))
        noise = np.pad(np.maximum(noise, least) + rounding, 1, "edge")
        padded = np.pad(smooth, 1)  # A peak that an end cuts off has a summit too.
        tops, shape = find_peaks(padded, height=_CLEAR * noise, prominence=_CLEAR * noise)
        feet = np.flatnonzero(padded <= noise / 4.0)
        after = feet.searchsorted(tops)
        for k, top in enumerate(tops.tolist()):
            is_highest = shape["prominences"][k] > padded[top] - noise[top]
            # Counts are noisier on a peak, so a notch must also be a tenth of its height.
            needed = max(_PROMINENT * noise[top], 0.1 * padded[top])
            start, end = max(feet[after[k] - 1] - 1, 0), min(feet[after[k]] - 1, len(y) - 1)
            if (is_highest or shape["prominences"][k] > needed) and not is_taken[start:end].any():
                summits[top - 1] = start, end
        for start, end in summits.values():
            is_taken[start + 1 : end] = True
        span *= 3
    order = sorted(summits)
    starts, ends = np.array([summits[top] for top in order], np.int64).reshape(-1, 2).T.copy()
    for k in np.flatnonzero(ends[:-1] > starts[1:]).tolist():
        ends[k] = starts[k + 1] = order[k] + int(y[order[k] : order[k + 1]].argmin())
    return starts, ends
