"""The lam and the weights of a baseline's exact fit."""

import math

import numpy as np

from qtrend._core.arrays import Floats, sum_by
from qtrend._core.problem import Rows

_MARGINS = (1.5, 3.0, 10.0, 60.0)
"""For each order. A flat-topped peak is ignored at any tau up to 0.5 from 1, 2, 8.1 and 49."""
HIGHEST_ORDER = len(_MARGINS)
_NOISE_PRICES = (0.5, 0.1, 0.005, 0.0002)
"""For each order, times L ** (order - 1/2): noise alone then causes a knot about every L rows."""
_PIECE = 5.8
"""L, in bandwidths of the pilot. The error hardly changes from half of this to twice."""


def lam_for_width(width: float, density: float, tau: float, order: int) -> float:
    """The lam at which following a peak this wide costs more than it gains, at any height.

    `density` is the weight per unit of x.
    """
    bump = math.factorial(order) * 2.0 ** (2 * order - 1)
    return _MARGINS[order - 1] * tau * density * width**order / bump


def lam_for_bandwidth(bandwidth: float, density: float, step: float, order: int) -> float:
    """The lam at which a median trend is about as smooth as a spline of this bandwidth."""
    rows = _PIECE * max(bandwidth / step, 2.0)
    return float(_NOISE_PRICES[order - 1] * rows ** (order - 0.5) * density * step**order)


def evening(x: Floats, rows: Rows, width: float, step: float) -> tuple[Floats | None, float]:
    """Factors that give every window the same weight, if it has not; and that per unit of x."""
    steps = np.diff(x)
    if len(x) == len(rows.y) > 1 and np.ptp(steps) < 0.01 * step and not np.ptp(rows.weight):
        return None, float(rows.weight[0]) / step
    steps = np.concatenate([[step], np.where(steps > width / 2.0, step, steps), [step]])  # Gaps.
    weights = sum_by(rows.site, rows.weight)
    starts, ends = x.searchsorted(x - width / 2.0), x.searchsorted(x + width / 2.0, "right")

    def near(values: Floats) -> Floats:
        totals: Floats = np.append(0.0, values.cumsum())
        return totals[ends] - totals[starts]

    densities = np.maximum(near(weights), weights) / near((steps[1:] + steps[:-1]) / 2.0)
    density = float(np.median(densities))
    is_even = densities.max() < 1.02 * densities.min()
    return None if is_even else density / densities[rows.site], density
