"""Penalised quantile regression as a program on a `Design`, and the check of an answer to it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import EPSILON, Floats, Ints
from qtrend._core.compiled import at, bare_kernel, exact_kernel, inlined, kernel
from qtrend._core.tolerance import Tolerance, hinge_gap
from qtrend._core.weighted_select import weighted_select
from qtrend._lasso.solvers.design import Design
from qtrend._lasso.solvers.products import mixed

_DUAL_ROUNDING = 1e-12
"""The error allowed in the product of a column with the dual, over the total weight."""
_SAMPLE = 255
THINNING = 16
"""A sample of one row in so many costs little beside one pass over them all."""


@dataclass(frozen=True)
class Vertex:
    """A plane on `columns` through as many `rows`, both rising."""

    columns: Ints
    rows: Ints
    coef: Floats
    jitter_coef: Floats
    """Those of the plane through the jitter on the same rows."""
    dual: Floats
    """On `rows`. On any other it is an end of the row's box."""


class Misfit(NamedTuple):
    residuals: Floats
    """Those that are only rounding are 0."""
    zeros: int
    tolerance: Tolerance
    """Its scale is the median of the others."""


class Outcome(NamedTuple):
    vertex: Vertex
    loss: float
    gap: float
    allowance: float
    steps: int = 0

    @property
    def is_optimal(self) -> bool:
        return self.gap <= self.allowance


class Regression:
    """`rows` holds the row of the design for each y and weight."""

    def __init__(self, design: Design, rows: Ints, y: Floats, weight: Floats) -> None:
        self.design, self.rows, self.y, self.weight = design, rows, y, weight
        self.total_weight = float(weight.sum())
        self.jitter = _jitter(len(y))
        """An infinitesimal change in y, which breaks every tie."""
        # Well under the small rows of y, so that a huge coefficient cannot excuse them.
        sizes = _sizes(y, len(y) // _SAMPLE + 1)
        sizes.sort()
        self._most_rounding = 1e-4 * float(sizes[len(sizes) // 10]) if len(sizes) else np.inf

    @cached_property
    def thinned(self) -> "Regression":
        """A sample of the rows that stands for them all."""
        y, weight = self.y[::THINNING].copy(), self.weight[::THINNING]
        weight = weight * (self.total_weight / weight.sum())
        return Regression(self.design.only(self.rows[::THINNING]), np.arange(len(y)), y, weight)

    @cached_property
    def _whole_leverage(self) -> Floats:
        return self.design.leverage(np.arange(self.design.width))[self.rows]

    def leverage(self, columns: Ints) -> Floats:
        """About how far each row's residual moves when the coefficients of `columns` do."""
        if 4 * len(columns) >= self.design.width:
            return self._whole_leverage
        return self.design.leverage(columns)[self.rows]

    def times(self, columns: Ints, coef: Floats) -> Floats:
        return self.design.times(columns, coef)[self.rows]

    def rounding(self, coef: Floats) -> float:
        """In a fitted value, allowing for the error of a solve."""
        return min(256.0 * EPSILON * _total_size(coef), self._most_rounding)

    def misfit(self, columns: Ints, coef: Floats) -> Misfit:
        rounding, residuals = self.rounding(coef), np.empty(len(self.y))
        zeros = _residuals(self.y, self.design.times(columns, coef), self.rows, rounding, residuals)
        sizes = _sizes(residuals, (len(residuals) - zeros) // _SAMPLE + 1)
        sizes.sort()
        scale = float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0
        return Misfit(residuals, zeros, Tolerance(scale, rounding, self.total_weight))

    def shifted(self, vertex: Vertex, amount: float) -> Vertex:
        """The plane through the same rows, once y has gained this `amount` of the jitter."""
        change = amount * vertex.jitter_coef
        coef = vertex.coef + change
        return replace(vertex, coef=np.where(np.abs(coef) <= self.rounding(change), 0.0, coef))

    def flat_start(self, tau: float) -> tuple[Vertex, tuple[Floats, Floats]]:
        """The best fit by the intercept alone; its dual, and the products with that."""
        y, weight, design = self.y, self.weight, self.design
        rows, level = np.zeros(0, np.int64), 0.0
        if design.has_intercept:
            level = weighted_select(y.copy(), weight.copy(), tau * self.total_weight)
            level = level if level < np.inf else float(y.max())
            rows = (y == level).nonzero()[0][:1]
        dual = _flat_dual(y, weight, tau, level, design.has_intercept)
        columns = np.arange(design.count, design.width)
        vertex = Vertex(columns, rows, y[rows], self.jitter[rows], dual[rows])
        return vertex, (dual, design.transposed(self.rows, dual))


def certify(
    program: Regression,
    tau: float,
    prices: Floats,
    vertex: Vertex,
    misfit: Misfit,
    dual: Floats,
    products: Floats,
) -> Outcome:
    """How far a vertex can lie above the optimum, by a `dual` within the rows' boxes.

    Its `products` with the columns exceed no price once it is shrunk, and the gap pays for that.
    """
    tolerance = misfit.tolerance
    loss, gap = _row_gaps(misfit.residuals, dual, program.weight, tau)
    slack = _DUAL_ROUNDING * tolerance.weight
    penalty, unpaid, excess = _column_gaps(prices, products, vertex.columns, vertex.coef, slack)
    gap = tolerance.gap(gap + unpaid + excess * penalty, excess, loss)
    gap = min(gap, loss + penalty)  # A dual of 0 shows as much.
    return Outcome(vertex, loss, gap, tolerance.allowance)


@exact_kernel
def _row_gaps(residuals: Floats, dual: Floats, weight: Floats, tau: float) -> tuple[float, float]:
    """The loss, and the rows' part of the gap."""
    loss = gap = 0.0
    for i in range(len(residuals)):
        lo, hi = weight[i] * (tau - 1.0), weight[i] * tau
        loss += max(lo * residuals[i], hi * residuals[i])
        gap += hinge_gap(residuals[i], dual[i], lo, hi)
    return loss, gap


@bare_kernel
def _column_gaps(
    prices: Floats, products: Floats, used: Ints, coef: Floats, slack: float
) -> tuple[float, float, float]:
    """The penalty, the columns' part of the gap, and the share by which the dual must shrink."""
    penalty, gap, worst = 0.0, 0.0, 1.0
    for k in range(len(used)):
        price, size = prices[used[k]], abs(coef[k])
        # Subtracting first leaves nothing of a huge coefficient whose price is met exactly.
        unpaid = abs(math.copysign(price, coef[k]) - products[used[k]])
        penalty, gap = penalty + price * size, gap + unpaid * size
    for j in range(len(prices)):
        ratio = abs(products[j]) / (prices[j] + slack)
        worst = ratio if ratio > worst or np.isnan(ratio) else worst
    return penalty, gap, 1.0 - 1.0 / worst


@inlined
def _is_rounding(residual: float, y: float, rounding: float) -> bool:
    return abs(residual) <= rounding + 16.0 * EPSILON * abs(y)


@bare_kernel
def _residuals(y: Floats, values: Floats, rows: Ints, rounding: float, residuals: Floats) -> int:
    zeros = 0
    for i in range(len(y)):
        residual = y[i] - values[at(rows[i])]
        is_met = _is_rounding(residual, y[i], rounding)
        residuals[i], zeros = 0.0 if is_met else residual, zeros + is_met
    return zeros


@bare_kernel
def snap(y: Floats, level: float, rounding: float, values: Floats) -> None:
    """Add `level` to the values, and make them exactly y where the plane passes through it."""
    for i in range(len(y)):
        is_met = _is_rounding(y[i] - level - values[i], y[i] - level, rounding)
        values[i] = y[i] if is_met else values[i] + level


@bare_kernel
def _total_size(coef: Floats) -> float:
    total = 0.0
    for each in coef:
        total += abs(each)
    return total


@kernel
def _sizes(values: Floats, stride: int) -> Floats:
    """Those of every so many values that are not 0."""
    sizes, count, wait = np.empty(len(values) // stride + 1), 0, 0
    for value in values:
        wait -= value != 0.0
        if wait < 0:
            sizes[count], count, wait = abs(value), count + 1, stride - 1
    return sizes[:count]


@kernel
def _jitter(count: int) -> Floats:
    jitter = np.empty(count)
    for i in range(count):
        jitter[i] = np.int64(mixed(1, i)) * 2.0**-64
    return jitter


@kernel
def _flat_dual(y: Floats, weight: Floats, tau: float, level: float, is_free: bool) -> Floats:
    """The rows on a level that `is_free` share what it takes to balance the others."""
    dual, total, tied = np.empty(len(y)), 0.0, 0.0
    for i in range(len(y)):
        dual[i] = weight[i] * (tau - (y[i] < level)) * (y[i] != level)
        total, tied = total + dual[i], tied + weight[i] * (y[i] == level)
    share = min(max(-total / tied, tau - 1.0), tau) if is_free else 0.0
    for i in range(len(y)):
        dual[i] = share * weight[i] if y[i] == level else dual[i]
    return dual
