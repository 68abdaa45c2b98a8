"""Penalised quantile regression as a program on a `Design`, and the check of an answer to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtrend._arrays import EPSILON, Floats, Ints
from qtrend._solvers.design import Design
from qtrend._solvers.tolerance import Tolerance

DUAL_ROUNDING = 1e-12
"""The error allowed in the product of a column with the dual, over the total weight."""
_SAMPLE = 255


@dataclass(frozen=True)
class Regression:
    design: Design
    rows: Ints
    """The row of the design for each y and weight."""
    y: Floats
    weight: Floats

    @cached_property
    def total_weight(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def jitter(self) -> Floats:
        """An infinitesimal change in y, which breaks every tie."""
        return np.random.default_rng(0).random(len(self.y)) - 0.5

    @cached_property
    def leverage(self) -> Floats:
        return self.design.leverage()[self.rows]

    def residuals(self, columns: Ints, coef: Floats) -> tuple[Floats, Tolerance]:
        """Those that are only rounding are 0. The tolerance's scale is the median of the others."""
        noise = rounding(coef)
        residuals = self.y - self.design.times(columns, coef)[self.rows]
        sizes = np.abs(residuals)
        residuals[sizes <= noise + 16.0 * EPSILON * np.abs(self.y)] = 0.0
        sizes = sizes[residuals != 0.0]
        sample = np.sort(sizes[:: len(sizes) // _SAMPLE + 1])
        scale = float(sample[(len(sample) - 1) // 2]) if len(sample) else 0.0
        return residuals, Tolerance(scale, noise, self.total_weight)


def rounding(coef: Floats) -> float:
    """In a fitted value, allowing for the error of a solve."""
    return 256.0 * EPSILON * float(np.abs(coef).sum())


def duality_gap(
    tolerance: Tolerance,
    hinges: tuple[Floats, Floats, Floats],
    dual: Floats,
    penalty: tuple[Floats, Ints, Floats],
    products: Floats,
) -> float:
    """How far a fit can lie above the optimum.

    `hinges` are the rows' residuals and the ends of their boxes, which hold `dual`. `penalty` is
    the price of every column, then the columns in use and their coefficients. `products` are those
    of every column with `dual`: they exceed no price once it is shrunk, and the gap pays for that.
    """
    residuals, lo, hi = hinges
    prices, columns, coef = penalty
    losses = np.maximum(lo * residuals, hi * residuals)
    costs = prices[columns] * np.abs(coef)
    gap = (losses - dual * residuals).sum() + np.abs(costs - products[columns] * coef).sum()
    reach = prices + DUAL_ROUNDING * tolerance.weight
    excess = 1.0 - 1.0 / max(float((np.abs(products) / reach).max()), 1.0)
    return tolerance.gap(float(gap), excess, float(losses.sum())) + excess * float(costs.sum())
