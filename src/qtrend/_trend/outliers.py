"""Tukey's fences around a band of quantile curves."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from qtrend._core.arrays import EPSILON, Flags, Floats
from qtrend._select.noise import resolution
from qtrend._trend.curves import Curves

_DEVIATIONS, _LEAST_FENCE = 5.0, 0.5
_PRIED_OPEN = 1.5


def usual_fence(lowest: float, highest: float) -> float:
    """The fence that lies five standard deviations out if the noise is normal."""
    low, high = NormalDist().inv_cdf(lowest), NormalDist().inv_cdf(highest)
    return max((_DEVIATIONS - min(high, -low)) / (high - low), _LEAST_FENCE)


def beyond_fences(curves: Curves, fence: float) -> Flags:
    """For each of the caller's rows, whether it is over `fence` band widths outside the band."""
    series, edges = curves.series, curves.at_rows([0, len(curves.trends) - 1])
    low, high = edges.min(axis=1), edges.max(axis=1)
    at_sites = np.sort([curves.trends[0].values, curves.trends[-1].values], axis=0)
    widths = at_sites[1] - at_sites[0]
    narrow, wide = np.quantile(widths, [0.1, 0.95])
    # The curves can touch, and rounded data can leave no room between them.
    rounding = 1024.0 * EPSILON * float(np.quantile(np.abs(at_sites), 0.95))
    least = max(narrow, resolution(series.rows.y), rounding)

    # The outer curves follow a burst of outliers. There, the band on either side of it counts.
    limit = _PRIED_OPEN * max(wide, least)
    inside = np.flatnonzero(high - low > limit)
    calm = np.flatnonzero(widths <= limit)
    after = series.x[calm].searchsorted(series.positions[inside])
    sides = calm[np.clip([after - 1, after], 0, len(calm) - 1)]
    low[inside], high[inside] = at_sites[0, sides].min(axis=0), at_sites[1, sides].max(axis=0)

    reach = fence * np.maximum(high - low, least) + rounding
    flags: Flags = (series.y < low - reach) | (series.y > high + reach)
    return flags


def flag_rows(curves: Curves, fence: float | None) -> Flags:
    """For each of the caller's rows, whether it is an outlier."""
    usual = usual_fence(curves.trends[0].tau, curves.trends[-1].tau)
    return beyond_fences(curves, usual if fence is None else fence)


@dataclass(frozen=True)
class Fences:
    """What judging new points needs besides the curves. Each field is a float or an array."""

    usual: float
    least: float

    @classmethod
    def of(cls, curves: Curves) -> "Fences":
        low, high = curves.trends[0], curves.trends[-1]
        narrow = float(np.quantile(np.abs(high.values - low.values), 0.1))
        return cls(usual_fence(low.tau, high.tau), max(narrow, resolution(curves.series.rows.y)))

    def flag(self, positions: Floats, y: Floats, band: Floats, fence: float | None) -> Flags:
        """`band` holds the lowest and the highest curve at `positions`, on a last axis."""
        low, high = band.min(axis=-1), band.max(axis=-1)
        reach = (self.usual if fence is None else fence) * np.maximum(high - low, self.least)
        flags: Flags = (y < low - reach) | (y > high + reach)
        return flags
