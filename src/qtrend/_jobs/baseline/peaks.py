"""What a baseline needs to know: how stiff to be for a peak width, and where the peaks are.

The constants were set by simulation; `benchmarks/jobs.py` checks them on other spectra.
"""

import math

import numpy as np

from qtrend._core.arrays import EPSILON, Flags, Floats, sum_by
from qtrend._core.problem import Rows
from qtrend._core.series import usual_step
from qtrend._select.local import local_mean
from qtrend._select.noise import resolution

_MARGINS = (1.5, 3.0, 10.0, 60.0)
"""For each order. A flat-topped peak is ignored at any tau up to 0.5 from 1, 2, 8.1 and 49."""
HIGHEST_ORDER = len(_MARGINS)
_PARTS = 10.0
"""Peaks are looked for in averages over this fraction of the window."""


def lam_for_width(width: float, density: float, tau: float, order: int) -> float:
    """The lam at which following a peak this wide costs more than it gains, at any height.

    `density` is the weight per unit of x.
    """
    bump = math.factorial(order) * 2.0 ** (2 * order - 1)
    return _MARGINS[order - 1] * tau * density * width**order / bump


def local_density(x: Floats, rows: Rows, width: float) -> Floats:
    """The weight per unit of x around each site. Steps longer than half the `width` are gaps."""
    steps = np.diff(x, prepend=-np.inf, append=np.inf)
    steps[steps > width / 2.0] = usual_step(x)
    lengths = _near(x, (steps[1:] + steps[:-1]) / 2.0, width)
    weights = sum_by(rows.site, rows.weight)
    return np.maximum(_near(x, weights, width), weights) / lengths


def under_peaks(x: Floats, rows: Rows, heights: Floats, tau: float, width: float) -> Flags:
    """Whether each site is under a peak, from the rows' `heights` above their `tau` quantile."""
    step = resolution(rows.y) + 64.0 * EPSILON * float(np.median(np.abs(rows.y)))
    # Differences see the noise grow and shrink along the series, and hardly see the peaks.
    roughness = np.abs(np.diff(np.pad(heights, 1, "edge"), 2))
    block = max(int(len(heights) * min(width / (x[-1] - x[0]), 1.0) / 2.0), 16)
    scale = local_mean(roughness, block) + step / 2.0 + 1e-200
    heights = heights / scale
    middle, depth = _noise_band(heights, tau)
    reach = np.maximum(depth, step / scale / 2.0) + 1e-100
    # The clip keeps one huge spike from spoiling the running sums.
    excess = np.clip((heights - middle) / reach, -8.0, 8.0) - 1.0
    is_high = _near(x, sum_by(rows.site, rows.weight * excess), width / _PARTS) > 0.0
    return _near(x, is_high.astype(np.float64), width / _PARTS) > 0.0


def _noise_band(heights: Floats, tau: float) -> tuple[float, float]:
    """The middle of the noise, and its distance from the 5% quantile.

    Peaks spoil the upper side. So this climbs from below, for as long as there is as much just
    above the middle as there is below it.
    """
    rising = np.sort(heights[:: len(heights) // 20_000 + 1])
    rank = int(len(rising) * min(tau + 0.1, 0.5))
    while True:
        middle = rising[rank]
        depth = middle - rising[rank // 2]
        higher = int(rising.searchsorted(middle + 3.6 * depth, "right")) // 2
        if higher <= rank:
            return float(middle), 2.44 * float(depth)
        rank = higher


def _near(x: Floats, values: Floats, width: float) -> Floats:
    """The sum of `values` over the window of this `width` around each site."""
    totals: Floats = np.concatenate([[0.0], values.cumsum()])
    return (
        totals[x.searchsorted(x + width / 2.0, "right")] - totals[x.searchsorted(x - width / 2.0)]
    )
