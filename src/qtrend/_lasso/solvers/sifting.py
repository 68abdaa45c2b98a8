"""Rounds of the simplex method on a few columns and rows, until the whole regression is solved.

The columns of a round are those in use and those whose price is nearest to being paid. If there are
many more rows, Newton steps first find a plane near the optimum. The round then takes the rows
close to it, and ever fewer of those further off, each standing in for its neighbours; the rest pull
with a constant force. That model is exact as long as only close rows change sides.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Floats, Ints
from qtrend._lasso.solvers.newton import newton_step
from qtrend._lasso.solvers.regression import Misfit, Outcome, Regression, Vertex, certify
from qtrend._lasso.solvers.simplex import Tableau

_MAX_ROUNDS, _MAX_NEWTON_STEPS = 100, 15
_EASY_ROUNDS, _GROWTH = 4, 1.3
"""After so many rounds, each takes in more than the last, and so in the end everything."""
_SMALL_TABLE = 30_000
_NEW_COLUMNS, _NEW_SHARE = 60, 0.7
_FEW_ROWS, _CLOSE_PER_COLUMN, _THINNING = 100, 4.0, 0.4
_JITTER, _LEAST_PRICE = 1e-10, 1e-14


@dataclass(frozen=True)
class _Point:
    """A plane with the jitter in y, and the rows that a vertex near it may pass through."""

    columns: Ints
    coef: Floats
    residuals: Floats
    rows: Ints


class Sifting:
    """One solve, in the units of the design. `prices` has one entry for each of its columns."""

    def __init__(self, program: Regression, tau: float, prices: Floats) -> None:
        self._program, self._design, self._tau, self._prices = program, program.design, tau, prices
        # A dual on the rows left out of a round, and its product with each column.
        self._outside, self._pull = np.zeros(len(program.y)), np.zeros(len(prices))
        self._effort, self._tie = 1.0, 0.0

    def solve(self, vertex: Vertex, known: tuple[Floats, Floats] | None = None) -> Outcome:
        """From this vertex, for which a dual and its products with the columns may be `known`."""
        program, idle, total = self._program, 0, 0
        misfit = program.misfit(vertex.columns, vertex.coef)
        point = self._untie(vertex, misfit)
        if known is None:
            dual = self._slopes(point.residuals)
            dual[vertex.rows] = vertex.dual
            self._leave_out(dual)
        dual, products = known or (dual, self._pull)
        for count in range(_MAX_ROUNDS):
            outcome = certify(program, self._tau, self._prices, vertex, misfit, dual, products)
            if outcome.is_optimal and count and self._outside.any():
                # So far these were kept up to date, rather than worked out.
                products = self._design.transposed(program.rows, dual)
                outcome = certify(program, self._tau, self._prices, vertex, misfit, dual, products)
            if outcome.is_optimal or idle == 3:
                break
            progress.report(progress.FITTING)
            self._effort *= 1.0 if count < _EASY_ROUNDS else _GROWTH
            point = self._untie(vertex, misfit) if count else point
            columns = self._choose_columns(vertex.columns, products)
            # A crowd on the plane is a corner in the loss, which Newton's steps cannot see.
            if self._close_rows(columns) > 2 * np.count_nonzero(misfit.residuals == 0.0):
                crossed = np.count_nonzero(self._slopes(point.residuals) != dual) - len(vertex.rows)
                if count == 0 or crossed > len(columns):
                    point = self._approach(point)
                    columns = self._choose_columns(point.columns, self._pull)
            vertex, dual, products, steps = self._round(point, columns)
            misfit = program.misfit(vertex.columns, vertex.coef)
            idle = 0 if steps or self._close_rows(columns) else idle + 1
            total += steps
        return replace(outcome, steps=total)

    def _slopes(self, residuals: Floats) -> Floats:
        return (self._tau - (residuals <= 0.0)) * self._program.weight

    def _leave_out(self, outside: Floats) -> int:
        """Returns the number of rows that changed."""
        changed = (outside != self._outside).nonzero()[0]
        if outside.any():
            change = outside[changed] - self._outside[changed]
            self._pull = self._pull + self._design.transposed(self._program.rows[changed], change)
        else:
            self._pull = np.zeros(len(self._pull))
        self._outside = outside
        return len(changed)

    def _untie(self, vertex: Vertex, misfit: Misfit) -> _Point:
        program, residuals = self._program, misfit.residuals
        size = _JITTER * (misfit.tolerance.scale or misfit.tolerance.noise or 1.0)
        self._tie = 100.0 * size
        if np.count_nonzero(residuals) + len(vertex.rows) >= len(residuals) and vertex.coef.all():
            # With no tie here, any jitter will do for those that lie ahead.
            moves = program.jitter * (residuals != 0.0)
            return _Point(vertex.columns, vertex.coef, residuals + size * moves, vertex.rows)
        moves = program.jitter - program.times(vertex.columns, vertex.jitter_coef)
        coef = vertex.coef + size * vertex.jitter_coef
        return _Point(vertex.columns, coef, residuals + size * moves, vertex.rows)

    def _approach(self, start: _Point) -> _Point:
        residuals, coef, travel = start.residuals, np.zeros(self._design.width), 0
        coef[start.columns] = start.coef
        self._leave_out(self._slopes(residuals))
        for _ in range(_MAX_NEWTON_STEPS):
            columns = self._choose_columns(coef.nonzero()[0], self._pull)
            if not self._close_rows(columns):
                break
            penalty = columns, coef[columns], self._prices[columns], self._pull[columns]
            residuals, coef[columns] = newton_step(self._program, self._tau, residuals, *penalty)
            crossed = self._leave_out(self._slopes(residuals))
            travel += crossed
            if crossed <= 2 * len(columns):
                break
        if travel <= 4 * len(start.columns):  # The old vertex is as good a start as any.
            return start
        used = coef.nonzero()[0]
        distances = np.abs(residuals) / self._program.leverage(columns)
        count = min(2 * len(used), len(residuals) - 1)
        return _Point(used, coef[used], residuals, distances.argpartition(count)[:count])

    def _choose_columns(self, used: Ints, products: Floats) -> Ints:
        small = _SMALL_TABLE / len(self._outside)
        if len(products) <= 1.3 * (len(used) + small):
            return np.arange(len(products))
        margins = self._prices - np.abs(products)
        margins[used] = margins[self._design.count :] = -np.inf
        paid = np.count_nonzero(margins < 0.0) - len(used)
        new = min(
            _NEW_COLUMNS + _NEW_SHARE * len(used), 2 * paid + 0.2 * (_NEW_COLUMNS + len(used))
        )
        count = len(used) + int(math.sqrt(self._effort) * max(new, small, 2.0))
        if 1.2 * count >= len(products):
            return np.arange(len(products))
        return np.sort(margins.argpartition(count)[:count])

    def _close_rows(self, columns: Ints) -> int:
        """How many rows count as close to the plane; 0 if a round may as well take every row."""
        total = len(self._outside)
        close = max(_CLOSE_PER_COLUMN * len(columns), 1.5 * math.sqrt(total), _FEW_ROWS)
        close = int(self._effort * close)
        return close if total > 1.6 * close and total * len(columns) > _SMALL_TABLE else 0

    def _choose_rows(self, point: _Point, columns: Ints) -> tuple[Ints, Floats]:
        """The rising rows, and how many times its own weight each one stands for."""
        program, total, close = self._program, len(point.residuals), self._close_rows(columns)
        if not close:
            return np.arange(total), np.ones(total)
        leverage = program.leverage(columns)
        distances = np.abs(point.residuals) / leverage
        distances[point.rows] = -1.0
        ranking = distances.argsort()
        # Systematic sampling, with more chance for rows that can pull hard.
        chance = (program.weight * np.square(leverage))[ranking]
        # A crowd of rows on the plane must not hide the nearest of those off it.
        ranks, tied = np.arange(1.0, total + 1.0), np.count_nonzero(distances < self._tie)
        if 2 * tied > close:
            ranks[tied:] -= tied
        chance *= _THINNING * close / chance.mean() / ranks
        chance[ranks <= close] = 1.0
        is_drawn = chance >= 1.0
        is_drawn[1:] |= np.diff(np.floor((chance * ~is_drawn).cumsum())) > 0.0
        rows, stretch = ranking[is_drawn], np.maximum(1.0 / chance[is_drawn], 1.0)
        rising = rows.argsort()
        return rows[rising], stretch[rising]

    def _round(self, point: _Point, columns: Ints) -> tuple[Vertex, Floats, Floats, int]:
        """The optimum of the model, its dual, the products with that, and the steps taken."""
        program, m = self._program, len(columns)
        rows, stretch = self._choose_rows(point, columns)
        dual, weight = self._slopes(point.residuals), program.weight[rows]
        slopes, lo, hi = dual[rows], (self._tau - 1.0) * weight, self._tau * weight
        dual[rows] = 0.0
        self._leave_out(dual.copy())
        # A small price keeps a column that others add up to from coming in on rounding errors.
        prices = np.maximum(self._prices[columns], _LEAST_PRICE * program.total_weight)
        prices[columns == self._design.count] = 0.0
        block, pull = self._design.block(program.rows[rows], columns), self._pull[columns]
        tableau = Tableau(
            block,
            np.concatenate([-prices, lo + (stretch - 1.0) * (lo - slopes)]),
            np.concatenate([prices, hi + (stretch - 1.0) * (hi - slopes)]),
            pull,
        )
        used = columns.searchsorted(point.columns)
        is_swapped, values = np.zeros(m + len(rows), bool), np.zeros(m + len(rows))
        is_swapped[used] = is_swapped[m + rows.searchsorted(point.rows)] = True
        values[used], values[m:] = point.coef, point.residuals[rows]
        tableau.start_near(is_swapped, values)
        steps = tableau.descend(200 + 20 * m)

        used, tight, inverse, slopes = tableau.vertex()
        block, inside = block[used], slopes[m:]
        wanted = slopes[used] - pull[used]
        square = block[:, tight]
        inside[tight] = _solve(square, inverse, wanted - np.einsum("ji,i", block, inside))
        dual[rows] = inside = np.minimum(np.maximum(inside, lo), hi)
        tight = rows[tight]
        coef = _solve(square.T, inverse.T, program.y[tight])
        coef[np.abs(coef) <= program.rounding(coef) / max(len(coef), 1)] = 0.0
        jitter_coef = _solve(square.T, inverse.T, program.jitter[tight])
        products = self._pull + self._design.transposed(program.rows[rows], inside)
        return Vertex(columns[used], tight, coef, jitter_coef, dual[tight]), dual, products, steps


def _solve(matrix: Floats, inverse: Floats, right: Floats) -> Floats:
    """Refinement mends an inverse that many steps have worn. No BLAS, whose threads change sums."""
    solution: Floats = np.einsum("ij,j", inverse, right)
    for _ in range(2):
        solution += np.einsum("ij,j", inverse, right - np.einsum("ij,j", matrix, solution))
    return solution
