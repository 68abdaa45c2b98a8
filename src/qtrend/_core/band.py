"""New points against the curves of several levels, whatever the estimator."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from qtrend._core.arrays import EPSILON, Floats
from qtrend._core.columns import Container, as_floats, require_in_range, require_same_rows
from qtrend._core.options import read_number
from qtrend._core.transform import Transform

_DEVIATIONS, _LEAST_FENCE = 5.0, 0.5
_ROUNDING = 1024.0 * EPSILON


class Band:
    """For a `Fits` that can `predict`. Its x is whatever that takes: positions, or a table."""

    tau: Floats
    _transform = Transform()
    _least_width = 0.0
    """On the scale of the fit. Curves can touch, and a band is never taken as narrower."""

    def predict(self, x: Any, /) -> Any:
        raise NotImplementedError

    def cdf(self, y: Any, x: Any) -> Any:
        """The level at which each new point lies: a child's centile, divided by 100.

        It is tau on a fitted curve. Between and beyond the curves it is linear in normal scores,
        so fit levels as far out as you need to read. One x may serve many y, or one y many x.
        """
        require_band("centiles", self.tau)
        return self._judge(y, x, lambda values, curves: levels_of(values, curves, self.tau))

    def outliers(self, *, y: Any, x: Any, fence: float | None = None) -> Any:
        """For each new point, whether it is over `fence` widths outside the outermost curves."""
        widths = read_fence(fence, self.tau)

        def judge(values: Floats, curves: Floats) -> Any:
            low, high = curves[:, 0], curves[:, -1]
            reach = widths * np.maximum(high - low, self._least_width)
            reach += _ROUNDING * np.maximum(np.abs(low), np.abs(high))
            return (values < low - reach) | (values > high + reach)

        return self._judge(y, x, judge)

    def _judge(self, y: Any, x: Any, judge: Callable[[Floats, Floats], Any]) -> Any:
        """`judge` takes y and the rising curves at it, both on the scale of the fit."""
        scale, curves = self._transform.unchecked, np.sort(np.asarray(self.predict(x)), axis=-1)
        return judge_points(y, x, curves, lambda values, at: judge(scale(values), scale(at)))


def judge_points(y: Any, x: Any, known: Floats, judge: Callable[[Floats, Floats], Any]) -> Any:
    """Pairs each y with its row of what is `known` at x, and lays the answers out like y."""
    values = as_floats("y", y if np.ndim(y) else [y])
    require_in_range("y", values)
    if known.ndim > 2:
        raise ValueError(f"x has shape {known.shape[:-1]}; give one column, of shape (n,)")
    is_single = known.ndim == 1 and not np.ndim(y)
    if known.ndim == 2 and np.ndim(y):
        require_same_rows("x", x, len(known), y, len(values))
    count = len(values) if np.ndim(y) or is_single else len(known)
    rows = np.broadcast_to(known, (count, known.shape[-1]))
    with np.errstate(all="ignore"):  # Curves may meet, and far from the data be infinite.
        answer = judge(np.broadcast_to(values, count), rows)
    return answer.item() if is_single else Container.of(y if np.ndim(y) else x).wrap(answer)


def require_band(purpose: str, taus: Floats) -> None:
    if len(taus) < 2:
        raise ValueError(f"{purpose} need a band; fit two levels, such as tau=[0.05, 0.95]")


def usual_fence(lowest: float, highest: float) -> float:
    """The fence that lies five standard deviations out if the noise is normal."""
    low, high = NormalDist().inv_cdf(lowest), NormalDist().inv_cdf(highest)
    return max((_DEVIATIONS - min(high, -low)) / (high - low), _LEAST_FENCE)


def read_fence(fence: Any, taus: Floats) -> float:
    require_band("outliers", taus)
    if fence is None:
        return usual_fence(taus.min(), taus.max())
    return read_number("fence", fence, "from 0, in widths of the band", lambda f: f >= 0.0)


def levels_of(y: Floats, curves: Floats, taus: Floats) -> Floats:
    """`curves` rise along each row. Where several meet at y, the highest level counts."""
    from scipy.special import ndtr, ndtri

    levels, rows, last = np.sort(taus), np.arange(len(y)), len(taus) - 1
    scores = ndtri(levels)
    passed = np.count_nonzero(curves <= y[:, None], axis=1)
    left = np.clip(passed - 1, 0, last - 1)
    spread = (curves[rows, left + 1] - curves[rows, left]) / (scores[left + 1] - scores[left])
    # The outermost pair may all but touch, so a tail is at least as wide as its half of the band.
    for tail, outer, middle in (passed == 0, 0, (last + 1) // 2), (passed > last, last, last // 2):
        half = (curves[tail, outer] - curves[tail, middle]) / (scores[outer] - scores[middle])
        spread[tail] = np.maximum(spread[tail], half)
    nearest = np.maximum(passed - 1, 0)
    excess = y - curves[rows, nearest]
    between: Floats = ndtr(scores[nearest] + excess / np.abs(spread))
    return np.where(excess == 0.0, levels[nearest], between)
