"""Rounds of the simplex method on a few columns and rows, until the whole regression is solved.

The columns of a round are those in use and those whose price is nearest to being paid. If there are
many more rows, Newton steps first find a plane near the optimum. The round then takes the rows
close to it, and ever fewer of those further off, each standing in for its neighbours; the rest pull
with a constant force. That model is exact as long as only close rows change sides. A very tall
regression takes its first steps on a sample.
"""

import math

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import bare_kernel
from qtrend._core.tolerance import RELATIVE_GAP
from qtrend._lasso.solvers.drawing import draw_rows
from qtrend._lasso.solvers.newton import newton_step, take_step
from qtrend._lasso.solvers.regression import THINNING, Misfit, Outcome, Regression, Vertex, certify
from qtrend._lasso.solvers.restricted import Point, Restriction, solve_restricted

_MAX_ROUNDS, _MAX_NEWTON_STEPS = 100, 15
_EASY_ROUNDS, _GROWTH = 4, 1.3
"""After so many rounds, each takes in more than the last, and so in the end everything."""
_SMALL_TABLE = 30_000
_NEW_COLUMNS, _NEW_SHARE = 60, 0.7
_FEW_ROWS, _CLOSE_PER_COLUMN = 100, 4.0
_PASS_PER_STEP = 12
"""Close rows may be this many times fewer than the rows for each column, for then all the steps of
a round cost about one pass over X."""
_SAMPLE_PER_COLUMN = 100
"""With this many rows for each column, a sample's plane is a good start."""
_CLOSE_ENTRIES = 60.0
"""For each sparse column. One that meets few of a round's rows can run away."""
_MOST_KEPT = 4
"""In close rows. If more than that change sides, the plane is still on its way."""
_SAFE_PIVOT = 1e-7
"""Newton's steps use all of a set of dependent columns, and a vertex must leave one out."""
_JITTER = 1e-10


class Sifting:
    """One solve, in the units of the design. `prices` has one entry for each of its columns."""

    def __init__(self, program: Regression, tau: float, prices: Floats) -> None:
        self._program, self._design, self._tau, self._prices = program, program.design, tau, prices
        # A dual on the rows left out of a round, and its product with each column.
        self._outside, self._pull = np.zeros(len(program.y)), np.zeros(len(prices))
        self._was_above: Flags | None = None
        self._kept = np.zeros(0, np.int64)
        self._effort, self._tie, self._has_outside = 1.0, 0.0, False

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
            if outcome.is_optimal and count and self._has_outside:
                # So far these were kept up to date, rather than worked out.
                products = self._design.transposed(program.rows, dual)
                outcome = certify(program, self._tau, self._prices, vertex, misfit, dual, products)
            # Where a few light rows carry all the loss, a start can pass while still far off.
            is_near = count or outcome.gap <= RELATIVE_GAP * outcome.loss
            if (outcome.is_optimal and is_near) or idle == 3:
                break
            progress.report(progress.FITTING)
            self._effort *= 1.0 if count < _EASY_ROUNDS else _GROWTH
            point = self._untie(vertex, misfit) if count else point
            columns = self._choose_columns(vertex.columns, products)
            # A crowd on the plane is a corner in the loss, which Newton's steps cannot see.
            is_smooth = self._close_rows(columns) > 2 * misfit.zeros
            if is_smooth and (count == 0 or self._crossed(point, dual) > len(columns)):
                point = self._approach(point, count == 0 and known is not None)
                columns = self._choose_columns(point.columns, self._pull)
            vertex, dual, products, steps = self._round(point, columns)
            misfit = program.misfit(vertex.columns, vertex.coef)
            idle = 0 if steps or self._close_rows(columns) else idle + 1
            total += steps
        return Outcome(*outcome[:-1], total)

    def _slopes(self, residuals: Floats) -> Floats:
        slopes = np.empty(len(residuals))
        _set_slopes(residuals, self._program.weight, self._tau, slopes)
        return slopes

    def _crossed(self, point: Point, dual: Floats) -> int:
        return int(np.count_nonzero(self._slopes(point.residuals) != dual)) - len(point.rows)

    def _leave_out(self, outside: Floats) -> int:
        """Returns the number of rows that changed."""
        rows, change = self._program.rows, outside
        if self._has_outside:
            changed = (outside != self._outside).nonzero()[0]
            rows, change = rows[changed], outside[changed] - self._outside[changed]
        self._pull = self._pull + self._design.transposed(rows, change)
        self._outside, self._has_outside = outside, True
        return len(rows)

    def _untie(self, vertex: Vertex, misfit: Misfit) -> Point:
        program, residuals = self._program, misfit.residuals
        size = _JITTER * (misfit.tolerance.scale or misfit.tolerance.noise or 1.0)
        self._tie = 100.0 * size
        if misfit.zeros <= len(vertex.rows) == np.count_nonzero(vertex.coef):
            # With no tie here, any jitter will do for those that lie ahead.
            moves = size * program.jitter
            moves[vertex.rows] = 0.0
            return Point(vertex.columns, vertex.coef, np.add(moves, residuals, moves), vertex.rows)
        moves = program.jitter - program.times(vertex.columns, vertex.jitter_coef)
        coef = vertex.coef + size * vertex.jitter_coef
        return Point(vertex.columns, coef, residuals + size * moves, vertex.rows)

    def _approach(self, start: Point, is_far: bool) -> Point:
        coef = np.zeros(self._design.width)
        coef[start.columns] = start.coef
        residuals, travel = self._newton(start.residuals, coef, is_far)
        if travel <= 4 * len(start.columns):  # The old vertex is as good a start as any.
            return start
        used = coef.nonzero()[0]
        leverage = self._program.leverage(self._choose_columns(used, self._pull))
        count, stride = min(2 * len(used), len(residuals) - 1), len(residuals) // _FEW_ROWS**2 + 1
        reach = np.partition(np.abs(residuals[::stride]), min(count, len(residuals) // stride - 1))
        near = (np.abs(residuals) <= reach[: count + 1].max()).nonzero()[0]
        near = near[(np.abs(residuals[near]) / leverage[near]).argsort(kind="stable")[:count]]
        return Point(used, coef[used], residuals, np.sort(near), _SAFE_PIVOT)

    def _newton(self, residuals: Floats, coef: Floats, is_far: bool) -> tuple[Floats, int]:
        """Move `coef` near the optimum. Returns the residuals, and how many rows were crossed."""
        program, tau, prices, travel = self._program, self._tau, self._prices, 0
        if is_far and len(residuals) >= THINNING * _SAMPLE_PER_COLUMN * (len(coef) + 10):
            aim, columns, travel = coef.copy(), np.arange(len(coef)), len(residuals)
            Sifting(program.thinned, tau, prices)._newton(residuals[::THINNING].copy(), aim, True)
            residuals, coef[:] = take_step(
                program, tau, residuals, columns, coef, prices, aim - coef
            )
        self._leave_out(self._slopes(residuals))
        for _ in range(_MAX_NEWTON_STEPS):
            columns = self._choose_columns(coef.nonzero()[0], self._pull)
            if not (close := self._close_rows(columns)):
                break
            here = residuals, columns, coef[columns], prices[columns]
            step = newton_step(program, *here, self._pull[columns])
            residuals, coef[columns] = take_step(program, tau, *here, step)
            crossed = self._leave_out(self._slopes(residuals))
            travel += crossed
            if crossed <= max(2 * len(columns), close - _CLOSE_PER_COLUMN * 4 * len(columns)):
                break
        return residuals, travel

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
        total, each = len(self._outside), _CLOSE_PER_COLUMN
        if self._design.is_mostly_zeros:
            each = max(each, _CLOSE_ENTRIES / max(self._design.entries_per_row(columns), 3.0))
        affordable = total / _PASS_PER_STEP / (len(columns) + 4)
        close = max(each * len(columns), 1.5 * math.sqrt(total), _FEW_ROWS, affordable)
        close = int(self._effort * close)
        return close if total > 1.6 * close and total * len(columns) > _SMALL_TABLE else 0

    def _restless(self, point: Point, close: int) -> Ints:
        """The rows that changed sides between rounds. Without them, a column with few close rows
        would swing to and fro."""
        is_above = point.residuals > 0.0
        if self._was_above is not None:
            crossed = (is_above != self._was_above).nonzero()[0]
            if len(crossed) <= _MOST_KEPT * close:
                self._kept = np.append(self._kept, crossed)
        self._was_above = is_above
        return self._kept

    def _round(self, point: Point, columns: Ints) -> tuple[Vertex, Floats, Floats, int]:
        """The optimum of the model, its dual, the products with that, and the steps taken."""
        program = self._program
        if close := self._close_rows(columns):
            leverage = program.leverage(columns)
            stretch = draw_rows(point.residuals, leverage, program.weight, close, self._tie)
            stretch[point.rows] = stretch[self._restless(point, close)] = 1.0
            rows = (stretch > 0.0).nonzero()[0]
            stretch, dual = stretch[rows], self._slopes(point.residuals)
            dual[rows] = 0.0
            self._leave_out(dual.copy())
        else:
            dual = np.zeros(len(program.y))
            rows, stretch = np.arange(len(dual)), dual + 1.0
            self._pull, self._has_outside = np.zeros(len(self._pull)), False
        part = Restriction(columns, rows, stretch, self._pull)
        vertex, dual[rows], products, steps = solve_restricted(
            program, self._tau, self._prices, part, point
        )
        return vertex, dual, products, steps


@bare_kernel
def _set_slopes(residuals: Floats, weight: Floats, tau: float, slopes: Floats) -> None:
    for i in range(len(residuals)):
        slopes[i] = (tau - (residuals[i] <= 0.0)) * weight[i]
