"""Baselines under peaks."""

from typing import Any, Literal, TypedDict

import numpy as np

from qtrend._core import options
from qtrend._core.arrays import Floats
from qtrend._core.axis import Axis
from qtrend._core.many import OnFailure, fit_each
from qtrend._core.series import Positions, Series, read_series, usual_step
from qtrend._core.stack import is_stack, read_stack
from qtrend._jobs.baseline.peaks import HIGHEST_ORDER, lam_for_width, local_density, under_peaks
from qtrend._jobs.baseline.result import Baseline, Baselines
from qtrend._trend.fit import TrendFit
from qtrend._trend.function import TrendPlan

_ANCHOR_WEIGHT = 0.3
_CENTRED_STIFFNESS = 0.05
"""The median has no peaks left to resist, and is as stiff as a fit at this tau would be."""


class BaselineOptions(TypedDict, total=False):
    """The keywords that `qtrend.xarray.baseline` passes on."""

    tau: float
    order: int
    peaks: Literal["up", "down"]
    centre: bool


def baseline(
    y: Any,
    *,
    window: Any,
    x: Any = None,
    tau: float = 0.05,
    order: int = 3,
    peaks: Literal["up", "down"] = "up",
    centre: bool = True,
    weights: Any = None,
    axis: int = 0,
    on_failure: OnFailure = "warn",
    parallel: bool = True,
) -> Any:
    """The slow background under the peaks of one series, or of each in a stack.

    A low quantile trend, too stiff to follow a peak as wide as `window`, passes under the noise.
    What stands clear of the noise above it is a peak. The baseline is the median trend of the rest.

    Parameters
    ----------
    y
        One series, or a stack of them as for `trend_filter_many`.
    window
        The width at the foot of the widest peak, or cluster of overlapping peaks: in the units of
        x, or a duration such as ``"10min"``. Wider is stiffer.
    x, weights
        As for `trend_filter`. Weights count against those of the other rows within a window.
    tau
        The share of the rows that the low trend leaves beneath it, up to 0.5. With 0.5 the baseline
        is that trend itself, which suits peaks that point both ways.
    order
        1 is piecewise constant, 2 linear, 3 quadratic and 4 cubic.
    peaks
        Which way they point. ``"down"`` mirrors everything, `tau` included.
    centre
        Whether the baseline runs through the middle of the noise, so that flat regions are
        corrected to 0. If not, it is the low trend.
    axis, on_failure, parallel
        For a stack, as for `trend_filter_many`.

    Returns
    -------
    A `Baseline`, or `Baselines` for a stack. Both have `baseline` and `corrected`.

    Examples
    --------
    >>> y = [0, 1, 2, 3, 4, 25, 36, 7, 8, 9, 10, 11]
    >>> baseline(y, window=6).corrected.round(6) + 0
    array([ 0.,  0.,  0.,  0.,  0., 20., 30.,  0.,  0.,  0.,  0.,  0.])
    """
    plan = _BaselinePlan(window, tau, order, peaks, centre)
    if not is_stack(y):
        return plan.fit(read_series(y, x, weights))
    stack, layout = read_stack(y, x, weights, axis)
    return Baselines(*fit_each(plan, stack, on_failure, parallel), layout)


class _BaselinePlan:
    def __init__(self, window: Any, tau: Any, order: Any, peaks: Any, centre: bool) -> None:
        wanted = "above 0 and up to 0.5; for peaks that point down, add peaks='down'"
        self._tau = options.read_number("tau", tau, wanted, lambda tau: 0.0 < tau <= 0.5)
        self._order = options.read_order(order, HIGHEST_ORDER)
        self._peaks = options.read_word("peaks", peaks, ("up", "down"))
        self._window = options.read_extent("window", window)
        self._is_centred = centre and self._tau < 0.5

    def check(self, x: Positions) -> None:
        self._width(x.axis, np.unique(x.values))

    def fit(self, series: Series) -> Baseline:
        x, site, is_up = series.x, series.rows.site, self._peaks == "up"
        width = self._width(series.axis, x)
        # Evened out, the weights make a window mean the same where the rows are dense or sparse.
        densities = local_density(x, series.rows, width)
        density = float(np.median(densities))
        is_even = densities.max() < 1.02 * densities.min()
        evening = np.ones(len(site)) if is_even else density / densities[site]

        def trend(factors: Floats, tau: float, stiffness: float) -> TrendFit:
            lam = lam_for_width(width, density, stiffness, self._order)
            fit = TrendPlan(tau, self._order, lam).fit(series.reweighted(factors))
            assert isinstance(fit, TrendFit)
            return fit

        fit = trend(evening, self._tau if is_up else 1.0 - self._tau, self._tau)
        if self._is_centred and len(x) > self._order:
            heights = series.at_merged_rows(np.asarray(fit.residuals)) * (1.0 if is_up else -1.0)
            is_peak = under_peaks(x, series.rows, heights, self._tau, width)[site]
            # Across a long run of peaks, the rows that held up the low trend hold this one too.
            anchors = _ANCHOR_WEIGHT * (heights <= max(np.quantile(heights, self._tau), 0.0))
            fit = trend(evening * np.where(is_peak, anchors, 1.0), 0.5, _CENTRED_STIFFNESS)
        return Baseline(series, fit, self._window, self._peaks)

    def _width(self, axis: Axis, x: Floats) -> float:
        width, step = axis.length("window", self._window), usual_step(x)
        if len(x) > 1 and width <= 2.0 * step:
            raise ValueError(
                f"window is {self._window!r}, which is {width / step:.3g} usual steps of x; give "
                "the width of the widest peak in the units of x, and more than 2 steps"
            )
        # Far beyond the range of x, every width gives one polynomial.
        return min(width, 100.0 * float(x[-1] - x[0])) if len(x) > 1 else 4.0
