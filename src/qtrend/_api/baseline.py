"""Baselines under peaks."""

import math
from typing import Any

import numpy as np

from qtrend._api.many import fit_each
from qtrend._api.trend import TrendPlan
from qtrend._inputs import options
from qtrend._inputs.series import read_series
from qtrend._inputs.stack import is_stack, read_stack
from qtrend._results.baseline import Baseline, Baselines


def baseline(
    y: Any,
    *,
    window: Any,
    x: Any = None,
    tau: float = 0.05,
    order: int = 3,
    peaks: str = "up",
    centre: bool = True,
    weights: Any = None,
    axis: int = 0,
    on_failure: Any = "warn",
) -> Any:
    """The curve under the peaks of one series or a stack."""
    plan = _Plan(window, tau, order, peaks, centre)
    if not is_stack(y):
        return plan.fit(read_series(y, x, weights))
    stack = read_stack(y, x, weights, axis)
    return Baselines(*fit_each(plan, stack, on_failure), stack.layout)


class _Plan:
    def __init__(self, window: Any, tau: Any, order: Any, peaks: Any, centre: Any) -> None:
        self.window, self.tau, self.order, self.centre = (
            window,
            tau,
            options.read_order(order),
            centre,
        )
        self.peaks = options.read_word("peaks", peaks, ("up", "down"))

    def check(self, x: Any) -> None:
        x.axis.length("window", self.window)

    def fit(self, series: Any) -> Baseline:
        width, r = series.axis.length("window", self.window), self.order
        density = series.rows.weight.mean() / np.median(np.diff(series.x))
        lam = (
            (1, 2.2, 10)[r - 1]
            * self.tau
            * density
            * width**r
            / math.factorial(r)
            / 2 ** (2 * r - 1)
        )
        fit: Any = TrendPlan(self.tau if self.peaks == "up" else 1 - self.tau, r, lam).fit(series)
        return Baseline(
            fit, float(np.nanmedian(fit.residuals)) * self.centre, self.window, self.peaks
        )
