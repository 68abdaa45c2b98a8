"""Penalised quantile regression as a program on a `Design`, and the check of an answer to it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtrend._core.arrays import EPSILON, Flags, Floats, Ints
from qtrend._core.tolerance import Tolerance, sum_hinge_gaps
from qtrend._lasso.solvers.design import Design

_DUAL_ROUNDING = 1e-12
"""The error allowed in the product of a column with the dual, over the total weight."""
_SAMPLE = 255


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


@dataclass(frozen=True)
class Misfit:
    residuals: Floats
    """Those that are only rounding are 0."""
    tolerance: Tolerance
    """Its scale is the median of the others."""


@dataclass(frozen=True)
class Outcome:
    vertex: Vertex
    loss: float
    gap: float
    allowance: float
    steps: int = 0

    @property
    def is_optimal(self) -> bool:
        return self.gap <= self.allowance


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
    def _whole_leverage(self) -> Floats:
        return self.design.leverage(np.arange(self.design.width))[self.rows]

    def leverage(self, columns: Ints) -> Floats:
        """About how far each row's residual moves when the coefficients of `columns` do."""
        if 4 * len(columns) >= self.design.width:
            return self._whole_leverage
        return self.design.leverage(columns)[self.rows]

    def times(self, columns: Ints, coef: Floats) -> Floats:
        return self.design.times(columns, coef)[self.rows]

    @cached_property
    def _most_rounding(self) -> float:
        """Well under the small rows of y, so that a huge coefficient cannot excuse them."""
        sample = np.sort(np.abs(self.y[:: len(self.y) // _SAMPLE + 1]))
        sample = sample[sample > 0.0]
        return 1e-4 * float(sample[len(sample) // 10]) if len(sample) else np.inf

    def rounding(self, coef: Floats) -> float:
        """In a fitted value, allowing for the error of a solve."""
        return min(256.0 * EPSILON * float(np.abs(coef).sum()), self._most_rounding)

    def is_rounding(self, residuals: Floats, y: Floats, coef: Floats) -> Flags:
        return np.abs(residuals) <= self.rounding(coef) + 16.0 * EPSILON * np.abs(y)

    def misfit(self, columns: Ints, coef: Floats) -> Misfit:
        residuals = self.y - self.times(columns, coef)
        residuals[self.is_rounding(residuals, self.y, coef)] = 0.0
        missed = residuals[residuals != 0.0]
        sample = np.sort(np.abs(missed[:: len(missed) // _SAMPLE + 1]))
        scale = float(sample[(len(sample) - 1) // 2]) if len(sample) else 0.0
        return Misfit(residuals, Tolerance(scale, self.rounding(coef), self.total_weight))

    def shifted(self, vertex: Vertex, amount: float) -> Vertex:
        """The plane through the same rows, once y has gained this `amount` of the jitter."""
        change = amount * vertex.jitter_coef
        coef = vertex.coef + change
        return replace(vertex, coef=np.where(np.abs(coef) <= self.rounding(change), 0.0, coef))

    def flat_start(self, tau: float) -> tuple[Vertex, tuple[Floats, Floats]]:
        """The best fit by the intercept alone; its dual, and the products with that."""
        y, weight, design = self.y, self.weight, self.design
        rows = np.zeros(0, np.int64)
        if design.has_intercept:
            rising = y.argsort()
            rows = rising[weight[rising][:-1].cumsum().searchsorted([tau * self.total_weight])]
        level = y[rows].sum()
        dual, is_tied = weight * (tau - (y < level)), y == level
        dual[is_tied] = 0.0
        if design.has_intercept:
            share = -dual.sum() / weight[is_tied].sum()
            dual[is_tied] = min(max(share, tau - 1.0), tau) * weight[is_tied]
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
    residuals, tolerance, used = misfit.residuals, misfit.tolerance, vertex.columns
    slopes = (tau - (residuals < 0.0)) * program.weight
    loss, costs = float(np.einsum("i,i", slopes, residuals)), prices[used] * np.abs(vertex.coef)
    gap = sum_hinge_gaps(residuals, dual, program.weight, tau - 1.0, tau)
    gap += np.abs(costs - products[used] * vertex.coef).sum()
    reach = prices + _DUAL_ROUNDING * tolerance.weight
    excess = 1.0 - 1.0 / max(float((np.abs(products) / reach).max()), 1.0)
    gap = tolerance.gap(float(gap + excess * costs.sum()), excess, loss)
    gap = min(gap, loss + float(costs.sum()))  # A dual of 0 shows as much.
    return Outcome(vertex, loss, gap, tolerance.allowance)
