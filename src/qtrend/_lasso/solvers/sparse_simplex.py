"""The method of `simplex` on a sparse block, as a revised simplex method.

The hinges' values are A·coef plus a constant, where A is the identity above minus the block. Only
the inverse of A on the tight rows and the slack coefficients is dense. Its line r is the edge that
releases `tight[r]`, over the coefficients `slack`. An edge often moves few of them, and then a step
touches only their rows. Edges are measured as if the columns were orthogonal.
"""

import math
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, bare_kernel, signed, vector_kernel
from qtrend._core.weighted_select import weighted_select
from qtrend._lasso.solvers.simplex import HI, LO, ROUNDING, SLOPE, VALUE, Simplex, Tableau

Compressed = tuple[Any, Any, Floats]
"""The starts, indices and entries of a sparse matrix's lines."""
Basis = tuple[Floats, Ints, Ints, Ints]
"""The inverse, `tight`, `slack`, and each coefficient's place in `slack` or -1."""

# For each coefficient: the cost's gradient, the column's squared length, and the rate of cost and
# squared length of the edge that releases it. The same four follow by place in the basis.
_GRADIENT, _NORM, _RATE, _LENGTH = range(4)
# Scratch: the speed of every hinge; then, for those that move, speed, corner and two for selection.
_MOVE, _SPEED, _CORNER, _TIME, _GAIN = range(5)
_CANCELLED = 1e-12
"""A sum this far under its terms is 0. Left as it is, it would fill the edges with rounding."""


class SparseSimplex(Simplex):
    """`block` is a CSR array with a line for each row."""

    def __init__(self, block: Any, hinges: Floats, pull: Floats) -> None:
        from scipy import sparse

        n, m = block.shape
        self._block, self._hinges, self._pull, self._count = block, hinges, pull, 0
        self._rows = sparse.vstack([sparse.eye_array(m, format="csr"), -block], format="csr")
        self._columns = self._rows.tocsc()
        # One type of index, whichever SciPy chose, so that the kernels are compiled once.
        self._compressed: list[Compressed] = [
            (A.indptr.astype(np.int64), A.indices.astype(np.int32, copy=False), A.data)
            for A in (self._rows, self._columns)
        ]
        room = min(m, n) + 1
        lists = np.zeros(room, np.int64), np.zeros(room, np.int64), np.full(m, -1)
        # A spare column serves `_exchange`. Lines a power of 2 apart would share cache sets.
        self._basis = np.zeros((room, (room + 8) // 8 * 8 | 8)), *lists
        self._by_column, self._by_place = np.zeros((4, m)), np.zeros((4, room))
        self._by_column[_NORM] = np.bincount(self._rows.indices, self._rows.data**2, m)
        self._scratch, self._moved = np.zeros((5, m + n + 1)), np.zeros(m + n + 1, np.int64)
        self._step_cost = self._rows.nnz + m + n + room * room

    def start_near(self, columns: Ints, rows: Ints, least: float) -> None:
        m, values = len(self._pull), self._hinges[VALUE]
        inverse, tight, slack, place = self._basis
        corner = self._block[rows][:, columns].T.toarray(order="C")
        small = Tableau(corner, np.zeros((4, sum(corner.shape))), np.zeros(len(columns)))
        small.start_near(np.arange(len(columns)), np.arange(len(rows)), least)
        kept, met, square = small.vertex()
        self._count = k = len(kept)
        inverse[:k, :k], tight[:k], slack[:k] = -square, m + rows[met], columns[kept]
        place[slack[:k]] = np.arange(k)
        change = np.where(place < 0, -values[:m], 0.0)
        missed = values[tight[:k]] + self._rows[tight[:k]] @ change
        change[slack[:k]] = np.einsum("ra,r", square, missed)
        values += self._rows @ change
        self._hinges[SLOPE] = np.where(values > 0.0, self._hinges[HI], self._hinges[LO])
        self._hinges[SLOPE, tight[:k]] = self._hinges[SLOPE, :m][place < 0] = 0.0

    def _take_steps(self, most: int) -> int:
        slopes = self._hinges[SLOPE]
        self._by_column[_GRADIENT] = self._columns.T @ slopes - self._pull
        rounding = ROUNDING * math.sqrt(np.einsum("i,i", slopes, slopes))
        rows, columns = self._compressed
        edges, work = (self._by_column, self._by_place), (self._scratch, self._moved)
        steps, self._count = _descend(
            rows, columns, self._basis, self._count, self._hinges, edges, work, rounding, most
        )
        return steps

    def vertex(self) -> tuple[Ints, Ints, Floats]:
        inverse, tight, slack, _ = self._basis
        rows, columns = tight[: self._count].argsort(), slack[: self._count].argsort()
        return slack[columns], tight[rows] - len(self._pull), -inverse[rows[:, None], columns]


@vector_kernel
def _price(rows: Compressed, basis: Basis, count: int, by_column: Floats, by_place: Floats) -> None:
    """The rate of cost along every edge, and its squared length."""
    (starts, indices, entries), (inverse, tight, slack, _) = rows, basis
    for a in range(count):
        by_place[_GRADIENT, a] = by_column[_GRADIENT, slack[a]]
        by_place[_NORM, a] = by_column[_NORM, slack[a]]
    for j in range(by_column.shape[1]):
        by_column[_RATE, j], by_column[_LENGTH, j] = by_column[_GRADIENT, j], by_column[_NORM, j]
    for r in range(count):
        rate = length = 0.0
        for a in range(count):
            rate += inverse[r, a] * by_place[_GRADIENT, a]
            length += inverse[r, a] * inverse[r, a] * by_place[_NORM, a]
        by_place[_RATE, r], by_place[_LENGTH, r] = rate, length
        for k in range(at(starts[tight[r]]), at(starts[tight[r] + 1])):
            by_column[_RATE, at(indices[k])] -= entries[k] * rate
            by_column[_LENGTH, at(indices[k])] += entries[k] * entries[k] * length


@bare_kernel
def _steepest(
    basis: Basis, count: int, hinges: Floats, edges: tuple[Floats, Floats], rounding: float
) -> tuple[int, int, float, float]:
    """The hinge to release (-1 if none), its line, which way, and the gain that ends the step."""
    (_, tight, _, place), (by_column, by_place) = basis, edges
    best, line, sign, steepest, needed = -1, 0, 0.0, rounding * rounding, 0.0
    for k in range(count + len(place)):
        if k < count:
            hinge, rate, length = tight[k], by_place[_RATE, k], by_place[_LENGTH, k]
        else:
            hinge = k - count
            rate, length = by_column[_RATE, at(hinge)], by_column[_LENGTH, at(hinge)]
        fall = max(-rate - hinges[HI, at(hinge)], rate + hinges[LO, at(hinge)], 0.0)
        if fall * fall > steepest * length and (k < count or place[hinge] < 0):
            best, line, steepest = hinge, min(k, count), fall * fall / length
            sign, needed = -math.copysign(1.0, rate), fall - 0.5 * rounding * math.sqrt(length)
    return best, line, sign, needed


@vector_kernel
def _add_line(inverse: Floats, count: int, target: int, factor: float, source: int) -> None:
    changed, added = inverse[target], inverse[source]
    for a in range(count):
        entry = changed[a] + factor * added[a]
        changed[a] = entry if abs(entry) > _CANCELLED * abs(changed[a]) else 0.0


@bare_kernel
def _admit(rows: Compressed, basis: Basis, count: int, column: int) -> None:
    """Give a coefficient that is still tight the last place in the basis."""
    (starts, indices, entries), (inverse, tight, slack, place) = rows, basis
    for a in range(count):
        inverse[count, a] = inverse[a, count] = 0.0
    inverse[count, count], tight[count], slack[count], place[column] = 1.0, column, column, count
    for r in range(count):
        for k in range(at(starts[tight[r]]), at(starts[tight[r] + 1])):
            if indices[k] == column:
                _add_line(inverse, count, count, -entries[k], r)


@bare_kernel
def _dismiss(basis: Basis, count: int, line: int) -> None:
    """Take out the coefficient that is tight on this line, which leaves `count`."""
    inverse, tight, slack, place = basis
    column = tight[line]
    gap = place[column]
    for a in range(count + 1):
        inverse[line, a] = inverse[count, a]
    for r in range(count):
        inverse[r, gap] = inverse[r, count]
    tight[line], slack[gap] = tight[count], slack[count]
    place[slack[gap]] = gap
    place[column] = -1


@bare_kernel
def _speeds(
    columns: Compressed, basis: Basis, count: int, line: int, sign: float, work: tuple[Floats, Ints]
) -> int:
    """List the slack hinges that move along an edge, with their speeds, and count them."""
    (starts, indices, entries), (inverse, tight, slack, _), (scratch, moved) = columns, basis, work
    moves, speeds, touched, found = scratch[_MOVE], scratch[_SPEED], 0, at(0)
    for a in range(count):
        factor = sign * inverse[line, a]
        if factor != 0.0:
            touched += starts[slack[a] + 1] - starts[slack[a]]
            for k in range(at(starts[slack[a]]), at(starts[slack[a] + 1])):
                moves[at(indices[k])] += factor * entries[k]
    for r in range(count):
        moves[tight[r]] = 0.0
    if touched > len(moves):
        for i in range(len(moves)):
            moved[found], speeds[found], moves[i] = i, moves[i], 0.0
            found += at(speeds[found] != 0.0)
        return int(signed(found))
    for a in range(count):
        if inverse[line, a] != 0.0:
            for k in range(at(starts[slack[a]]), at(starts[slack[a] + 1])):
                hinge = at(indices[k])
                moved[found], speeds[found], moves[hinge] = hinge, moves[hinge], 0.0
                found += at(speeds[found] != 0.0)
    return int(signed(found))


@bare_kernel
def _step_length(hinges: Floats, scratch: Floats, moved: Ints, needed: float) -> float:
    count = at(0)
    for k in range(len(moved)):
        hinge, speed = at(moved[k]), scratch[_SPEED, k]
        gain = speed * (hinges[at(speed > 0.0), hinge] - hinges[SLOPE, hinge])
        time = max(-hinges[VALUE, hinge] / speed, 0.0)
        scratch[_CORNER, k] = time if gain > 0.0 else math.inf
        scratch[_TIME, count], scratch[_GAIN, count] = time, gain
        count += at(gain > 0.0)
    return weighted_select(scratch[_TIME][:count], scratch[_GAIN][:count], needed)


@bare_kernel
def _set_slope(
    rows: Compressed, hinges: Floats, gradient: Floats, hinge: int, slope: float
) -> None:
    starts, indices, entries = rows
    change, hinges[SLOPE, hinge] = slope - hinges[SLOPE, hinge], slope
    for k in range(at(starts[hinge]), at(starts[hinge + 1])):
        gradient[at(indices[k])] += change * entries[k]


@bare_kernel
def _exchange(rows: Compressed, basis: Basis, count: int, line: int, hinge: int) -> None:
    """Make `hinge` the tight one of this line."""
    (starts, indices, entries), (inverse, tight, _, place) = rows, basis
    factors = inverse[:, inverse.shape[1] - 1]
    for r in range(count):
        factors[r] = 0.0
    for k in range(at(starts[hinge]), at(starts[hinge + 1])):
        a = place[indices[k]]
        if a >= 0:
            for r in range(count):
                total = factors[r] + entries[k] * inverse[r, at(a)]
                is_kept = abs(total) > _CANCELLED * abs(factors[r]) or r == line
                factors[r] = total if is_kept else 0.0
    for a in range(count):
        inverse[line, a] /= factors[line]
    for r in range(count):
        if r != line and factors[r] != 0.0:
            _add_line(inverse, count, r, -factors[r], line)
    tight[line] = hinge


@bare_kernel
def _descend(
    rows: Compressed,
    columns: Compressed,
    basis: Basis,
    count: int,
    hinges: Floats,
    edges: tuple[Floats, Floats],
    work: tuple[Floats, Ints],
    rounding: float,
    most: int,
) -> tuple[int, int]:
    """The steps taken, and the new size of the basis."""
    (by_column, by_place), (scratch, moved) = edges, work
    m, gradient = by_column.shape[1], by_column[_GRADIENT]
    for step in range(most):
        _price(rows, basis, count, by_column, by_place)
        while True:
            released, line, sign, needed = _steepest(basis, count, hinges, edges, rounding)
            if released < 0:
                return step, count
            if released < m:
                _admit(rows, basis, count, released)
                count += 1
            moving = _speeds(columns, basis, count, line, sign, work)
            time = _step_length(hinges, scratch, moved[:moving], needed)
            if time < math.inf:
                break
            if released < m:
                count -= 1
                _dismiss(basis, count, line)
                by_column[_LENGTH, released] = math.inf
            else:
                by_place[_LENGTH, line] = math.inf
        blocking, fastest = released, 0.0
        for k in range(moving):
            hinge, speed = moved[k], scratch[_SPEED, k]
            hinges[VALUE, at(hinge)] += time * speed
            if scratch[_CORNER, k] < time:
                _set_slope(rows, hinges, gradient, hinge, hinges[at(speed > 0.0), hinge])
            elif scratch[_CORNER, k] == time and abs(speed) > fastest:
                blocking, fastest = hinge, abs(speed)
        hinges[VALUE, released] = time * sign
        _set_slope(rows, hinges, gradient, released, hinges[at(sign > 0.0), released])
        _set_slope(rows, hinges, gradient, blocking, 0.0)
        _exchange(rows, basis, count, line, blocking)
        if blocking < m:
            count -= 1
            _dismiss(basis, count, line)
    return most, count
