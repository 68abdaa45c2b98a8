"""How the size of the noise changes along a series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qtrend._core.arrays import Floats


def local_mean(sizes: Floats, block: int) -> Floats:
    """The usual size near each row: a trimmed mean in each block, and a median over five blocks."""
    count = max(len(sizes) // block, 1)
    length = len(sizes) // count
    blocks = np.sort(sizes[: count * length].reshape(count, length))
    means = blocks[:, : length - length // 5].mean(axis=1)
    means = np.median(sliding_window_view(np.pad(means, 2, "edge"), 5), axis=1)
    means = np.maximum(means, np.median(means) / 3.0)
    usual: Floats = np.interp(np.arange(len(sizes)), (np.arange(count) + 0.5) * length, means)
    return usual


def bursts(y: Floats) -> Floats:
    """The median second difference near each row, which neither a slope nor a step raises."""
    if len(y) < 16:
        return np.zeros(len(y))
    medians = np.median(sliding_window_view(np.abs(np.diff(y, 2)), 13)[::4], axis=1)
    medians = sliding_window_view(np.pad(medians, 1, "edge"), 3).max(axis=1)  # Up to its edges.
    sizes: Floats = np.interp(np.arange(len(y)), 7 + 4 * np.arange(len(medians)), medians)
    return sizes
