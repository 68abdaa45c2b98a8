"""Rounds of the simplex method on a few columns and rows, until the whole regression is solved.

The columns of a round are those in use and those whose price is nearest to being paid. Its rows are
all those near the current plane, and ever fewer of those further off, each standing in for its
neighbours. The rest pull with a constant force. That model is about right for a step of any length,
so each round cuts the distance left, and it is exact once only near rows change sides.
"""

import math
from dataclasses import dataclass

import numpy as np

from qtrend import _progress
from qtrend._arrays import Floats, Ints
from qtrend._solvers.regression import DUAL_ROUNDING, Regression, duality_gap, rounding
from qtrend._solvers.simplex import Tableau
from qtrend._solvers.tolerance import Tolerance

_MAX_ROUNDS = 100
_JITTER = 1e-10
_SMALL_TABLE = 20_000
_NEW_COLUMNS, _NEW_SHARE = 40, 0.6
_NEAR, _THINNING = 6.0, 1.0
_FEW_ROWS = 100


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


def flat_start(program: Regression, tau: float) -> tuple[Vertex, Floats]:
    """The best fit with no coefficient but the intercept, and its dual on every row."""
    y, weight, design = program.y, program.weight, program.design
    rows = np.zeros(0, np.int64)
    if design.has_intercept:
        rising = y.argsort()
        rows = rising[weight[rising][:-1].cumsum().searchsorted([tau * program.total_weight])]
    level = y[rows].sum()
    dual = weight * (tau - (y < level))
    is_tied = y == level
    dual[is_tied] = 0.0
    if design.has_intercept:
        dual[is_tied] = -dual.sum() * weight[is_tied] / weight[is_tied].sum()
    columns = np.arange(design.count, design.width)
    return Vertex(columns, rows, y[rows], program.jitter[rows], dual[rows]), dual


class Sifting:
    """One solve, in the units of the design. `prices` has one entry for each of its columns."""

    def __init__(self, program: Regression, tau: float, prices: Floats) -> None:
        self._program, self._design, self._prices = program, program.design, prices
        self._lo, self._hi = (tau - 1.0) * program.weight, tau * program.weight
        # The dual on the rows left out of a round, and its product with each column.
        self._outside, self._pull = np.zeros(len(program.y)), np.zeros(len(prices))

    def solve(
        self, vertex: Vertex, dual: Floats | None = None, products: Floats | None = None
    ) -> tuple[Vertex, float, Tolerance]:
        """The last vertex reached from this one, its gap and its tolerance."""
        program, effort, idle = self._program, 1.0, 0
        for count in range(_MAX_ROUNDS):
            residuals, tolerance = program.residuals(vertex.columns, vertex.coef)
            values = None
            if dual is None or products is None:
                values = self._untie(vertex, residuals, tolerance)
                dual = np.where(values[0] > 0.0, self._hi, self._lo)
                dual[vertex.rows] = vertex.dual
                self._leave_out(dual)
                products = self._pull
            gap = self._gap(tolerance, residuals, dual, vertex, products)
            if gap <= tolerance.allowance and self._outside.any():
                products = self._design.transposed(program.rows, dual)
                gap = self._gap(tolerance, residuals, dual, vertex, products)
            if gap <= tolerance.allowance or idle == 3:
                break
            _progress.report(_progress.FITTING)
            values = values or self._untie(vertex, residuals, tolerance)
            effort *= 1.0 if count < 4 else 1.3
            columns = self._choose_columns(vertex, products, effort)
            rows, stretch = self._choose_rows(vertex, values[0], len(columns), effort)
            vertex, dual, products, steps = self._round(vertex, values, columns, rows, stretch)
            idle = 0 if steps or len(rows) < len(dual) else idle + 1
        else:
            gap = math.inf
        return vertex, gap, tolerance

    def _gap(
        self,
        tolerance: Tolerance,
        residuals: Floats,
        dual: Floats,
        vertex: Vertex,
        products: Floats,
    ) -> float:
        hinges, penalty = (
            (residuals, self._lo, self._hi),
            (self._prices, vertex.columns, vertex.coef),
        )
        return duality_gap(tolerance, hinges, dual, penalty, products)

    def _untie(
        self, vertex: Vertex, residuals: Floats, tolerance: Tolerance
    ) -> tuple[Floats, Floats]:
        """The residuals and coefficients with the jitter in y, so that no slack one is 0."""
        program, size = self._program, _JITTER * (tolerance.scale or tolerance.noise or 1.0)
        moves = (
            program.jitter - self._design.times(vertex.columns, vertex.jitter_coef)[program.rows]
        )
        return residuals + size * moves, vertex.coef + size * vertex.jitter_coef

    def _choose_columns(self, vertex: Vertex, products: Floats, effort: float) -> Ints:
        used, width = len(vertex.columns), len(products)
        new = max(_NEW_COLUMNS + _NEW_SHARE * used, _SMALL_TABLE / len(self._lo))
        count = used + int(effort * new)
        if 1.3 * count >= width:
            return np.arange(width)
        margins = self._prices - np.abs(products)
        margins[vertex.columns] = margins[self._design.count :] = -np.inf
        return np.sort(margins.argpartition(count)[:count])

    def _choose_rows(
        self, vertex: Vertex, residuals: Floats, columns: int, effort: float
    ) -> tuple[Ints, Floats | float]:
        """The rising rows, and how many times its own weight each one stands for."""
        program, total = self._program, len(residuals)
        near = int(effort * max(_NEAR * columns, 1.5 * math.sqrt(total), _FEW_ROWS))
        if total <= 4 * near:
            return np.arange(total), 1.0
        distances = np.abs(residuals) / program.leverage
        distances[vertex.rows] = -1.0
        ranking = distances.argsort()
        far = np.geomspace(
            near, total, int(_THINNING * near * math.log(total / near)), endpoint=False
        )
        ranks = np.concatenate([np.arange(near), far.round().astype(np.int64)])
        ranks[near] = near
        rows = ranking[ranks]
        stretch = np.add.reduceat(program.weight[ranking], ranks) / program.weight[rows]
        rising = rows.argsort()
        return rows[rising], stretch[rising]

    def _leave_out(self, outside: Floats) -> None:
        changed = (outside != self._outside).nonzero()[0]
        if not outside.any():
            self._pull = np.zeros(len(self._pull))
        else:
            change = outside[changed] - self._outside[changed]
            self._pull = self._pull + self._design.transposed(self._program.rows[changed], change)
        self._outside = outside

    def _round(
        self,
        vertex: Vertex,
        values: tuple[Floats, Floats],
        columns: Ints,
        rows: Ints,
        stretch: Floats | float,
    ) -> tuple[Vertex, Floats, Floats, int]:
        """The optimum of the model, its dual, the products with that, and the steps taken."""
        program, m = self._program, len(columns)
        dual = np.where(values[0] > 0.0, self._hi, self._lo)
        slopes, lo, hi = dual[rows], self._lo[rows], self._hi[rows]
        dual[rows] = 0.0
        self._leave_out(dual.copy())
        # A small price keeps a column that others add up to from coming in on rounding errors.
        prices = np.maximum(self._prices[columns], 0.1 * DUAL_ROUNDING * program.total_weight)
        prices[columns == self._design.count] = 0.0
        block, pull = self._design.block(program.rows[rows], columns), self._pull[columns]
        tableau = Tableau(
            block,
            np.concatenate([-prices, lo + (stretch - 1.0) * (lo - slopes)]),
            np.concatenate([prices, hi + (stretch - 1.0) * (hi - slopes)]),
            pull,
        )
        used = columns.searchsorted(vertex.columns)
        is_swapped, start = np.zeros(m + len(rows), bool), np.zeros(m + len(rows))
        is_swapped[used] = is_swapped[m + rows.searchsorted(vertex.rows)] = True
        start[used], start[m:] = values[1], values[0][rows]
        tableau.start_at(is_swapped, start)
        steps = tableau.descend(200 + 20 * m)

        used, tight, inverse, slopes = tableau.vertex()
        block, inside = block[used], slopes[m:]
        wanted = np.copysign(self._prices[columns[used]], slopes[used]) - pull[used]
        square = block[:, tight]
        inside[tight] = _solve(square, inverse, wanted - np.einsum("ji,i", block, inside))
        dual[rows] = inside = np.minimum(np.maximum(inside, lo), hi)
        tight = rows[tight]
        coef = _solve(square.T, inverse.T, program.y[tight])
        coef[np.abs(coef) <= rounding(coef) / max(len(coef), 1)] = 0.0
        jitter_coef = _solve(square.T, inverse.T, program.jitter[tight])
        products = self._pull + self._design.transposed(program.rows[rows], inside)
        return Vertex(columns[used], tight, coef, jitter_coef, dual[tight]), dual, products, steps


def _solve(matrix: Floats, inverse: Floats, right: Floats) -> Floats:
    """Refinement mends an inverse that many steps have worn. No BLAS, whose threads change sums."""
    solution: Floats = np.einsum("ij,j", inverse, right)
    for _ in range(2):
        solution += np.einsum("ij,j", inverse, right - np.einsum("ij,j", matrix, solution))
    return solution
