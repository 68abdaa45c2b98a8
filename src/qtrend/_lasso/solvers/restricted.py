"""The regression restricted to some rows and columns, and its optimum by the simplex method."""

from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, bare_kernel, vector_kernel
from qtrend._lasso.solvers.regression import Regression, Vertex
from qtrend._lasso.solvers.simplex import HI, LO, SLOPE, VALUE, Simplex, Tableau
from qtrend._lasso.solvers.sparse_simplex import SparseSimplex

_LEAST_PRICE = 1e-14
"""Of the total weight. It keeps a column that others add up to from coming in on rounding."""


class Point(NamedTuple):
    """A plane with the jitter in y, and the rows that a vertex near it may pass through."""

    columns: Ints
    coef: Floats
    residuals: Floats
    rows: Ints
    least_pivot: float = 1e-14


class Restriction(NamedTuple):
    columns: Ints
    rows: Ints
    """Both rising."""
    stretch: Floats
    """How many times its own weight each row stands for."""
    pull: Floats
    """Of the other rows, on every column of the design."""


def solve_restricted(
    program: Regression, tau: float, prices: Floats, part: Restriction, start: Point
) -> tuple[Vertex, Floats, Floats, int]:
    """The optimum, the dual on its rows, the products of the whole dual, and the steps taken."""
    design, (columns, rows, stretch, pull) = program.design, part
    m, given = len(columns), program.rows[rows]
    hinges, used = np.zeros((4, m + len(rows))), columns.searchsorted(start.columns)
    _pose_columns(prices, columns, design.count, _LEAST_PRICE * program.total_weight, hinges)
    _pose_rows(start.residuals, program.weight, rows, stretch, tau, hinges)
    hinges[VALUE][used] = start.coef
    simplex: Simplex
    if design.is_mostly_zeros:
        simplex = SparseSimplex(design.part(given, columns).T, hinges, pull[columns])
    else:
        simplex = Tableau(design.block(given, columns), hinges, pull[columns])
    simplex.start_near(used, rows.searchsorted(start.rows), start.least_pivot)
    steps = simplex.descend(200 + 20 * m)

    # The vertex and its dual are worked out afresh from the design.
    used, tight, inverse = simplex.vertex()
    columns, slopes, dual = columns[used], hinges[SLOPE][used], hinges[SLOPE, m:]
    square = design.block(given[tight], columns)
    dual[tight] = _solve(square, inverse, slopes - (pull + design.transposed(given, dual))[columns])
    _clip(dual, program.weight, rows, tau)
    square, inverse, met = square.T.copy(), inverse.T.copy(), rows[tight]
    coef = _solve(square, inverse, program.y[met])
    _zero_below(coef, program.rounding(coef) / max(len(coef), 1))
    vertex = Vertex(columns, met, coef, _solve(square, inverse, program.jitter[met]), dual[tight])
    return vertex, dual, pull + design.transposed(given, dual), steps


@bare_kernel
def _pose_columns(prices: Floats, columns: Ints, count: int, least: float, hinges: Floats) -> None:
    """The column after the first `count` is the intercept, which is free."""
    for k in range(len(columns)):
        price = max(prices[columns[k]], least) if columns[k] < count else 0.0
        hinges[LO, k], hinges[HI, k] = -price, price


@bare_kernel
def _pose_rows(
    residuals: Floats, weight: Floats, rows: Ints, stretch: Floats, tau: float, hinges: Floats
) -> None:
    """Fill in the last hinges. A row that stands for several turns as much as they would."""
    for k in range(len(rows)):
        residual, own, place = residuals[rows[k]], weight[rows[k]], hinges.shape[1] - len(rows) + k
        more = (stretch[k] - 1.0) * own
        hinges[LO, at(place)] = (tau - 1.0) * own - (more if residual > 0.0 else 0.0)
        hinges[HI, at(place)] = tau * own + (0.0 if residual > 0.0 else more)
        hinges[VALUE, at(place)] = residual


@bare_kernel
def _clip(dual: Floats, weight: Floats, rows: Ints, tau: float) -> None:
    for k in range(len(dual)):
        dual[k] = min(max(dual[k], (tau - 1.0) * weight[rows[k]]), tau * weight[rows[k]])


@bare_kernel
def _zero_below(coef: Floats, least: float) -> None:
    for k in range(len(coef)):
        coef[k] = 0.0 if abs(coef[k]) <= least else coef[k]


@vector_kernel
def _solve(matrix: Floats, inverse: Floats, right: Floats) -> Floats:
    """Refinement mends an inverse that many steps have worn. No BLAS, whose threads change sums."""
    count = len(right)
    solution, missed = np.empty(count), np.empty(count)
    for i in range(count):
        solution[i] = 0.0
    for _ in range(3):
        for i in range(count):
            total = 0.0
            for j in range(count):
                total += matrix[i, j] * solution[j]
            missed[i] = right[i] - total
        for i in range(count):
            total = 0.0
            for j in range(count):
                total += inverse[i, j] * missed[j]
            solution[i] += total
    return solution
