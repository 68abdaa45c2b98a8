"""Baselines under peaks."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from qtrend._core.many import OnFailure, fit_each
from qtrend._core.series import read_series
from qtrend._core.stack import is_stack, read_stack
from qtrend._jobs.baseline.plan import BaselinePlan
from qtrend._jobs.baseline.result import Baselines


class BaselineOptions(TypedDict, total=False):
    """The keywords that `qtrend.xarray.baseline` passes on."""

    tau: float
    order: int
    peaks: Literal["up", "down"]
    centre: bool
    anchors: Sequence[Any] | None


def baseline(
    y: Any,
    *,
    window: Any,
    x: Any = None,
    tau: float = 0.05,
    order: int = 3,
    peaks: Literal["up", "down"] = "up",
    centre: bool = True,
    anchors: Sequence[Any] | None = None,
    weights: Any = None,
    axis: int = 0,
    on_failure: OnFailure = "warn",
    parallel: bool = True,
) -> Any:
    """The slow background under the peaks of one series, or of each in a stack.

    A quick spline finds the peaks, dips and jumps, and bridges them. The baseline is the exact
    median trend of the series so mended, and as stiff as its background allows.

    Parameters
    ----------
    y
        One series, or a stack of them as for `trend_filter_many`.
    window
        The width at the foot of the widest peak, or cluster of overlapping peaks: in the units of
        x, or a duration such as ``"10min"``. Up to three times that serves as well.
    x, weights
        As for `trend_filter`. Weights count against those of the other rows within a window.
    tau
        With ``centre=False``, the share of the rows beneath the baseline, up to 0.5. With 0.5 it is
        always the plain median trend, which suits peaks that point both ways.
    order
        1 is piecewise constant, 2 linear, 3 quadratic and 4 cubic.
    peaks
        Which way they point. ``"down"`` mirrors everything, `tau` included.
    centre
        Whether the baseline runs through the middle of the noise, so that flat regions are
        corrected to 0. If not, it is the `tau` quantile trend that is just too stiff to follow a
        peak as wide as `window`.
    anchors
        Stretches of x that are known to be background, as pairs ``(start, end)``.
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
    plan = BaselinePlan(window, tau, order, peaks, centre, anchors)
    if not is_stack(y):
        return plan.fit(read_series(y, x, weights))
    stack, layout = read_stack(y, x, weights, axis)
    return Baselines(*fit_each(plan, stack, on_failure, parallel), layout)
