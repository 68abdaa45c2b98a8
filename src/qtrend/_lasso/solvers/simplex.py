"""A dense simplex method for a sum of hinges, with long steps along the steepest edge.

Each coefficient and each residual is a hinge, which costs max(lo·value, hi·value). At a vertex as
many hinges are tight (at zero) as there are coefficients, and the rest are slack. `table[j, i]` is
how fast slack hinge i moves when tight hinge j is released. A step releases one hinge, and passes
the corners of others for as long as the cost falls (Barrodale and Roberts).
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import bare_kernel, inlined, kernel, vector_kernel
from qtrend._core.weighted_select import weighted_select

LO, HI, VALUE, SLOPE = range(4)
"""The lines of `hinges`. The slope of the cost is 0 at a tight hinge."""
ROUNDING = 4e-15
"""In the rate of cost along an edge, over the lengths of the edge and of the slopes."""

_CORNER, _TIME, _GAIN = range(4, 7)
_LINEAR, _RATE, _LENGTH = range(3)
_LANES, _BLOCK = 8, 32
_ENTRIES_PER_CALL = 100_000_000


class Simplex(ABC):
    """The first `hinges` are the coefficients of a block's columns, and its rows follow them.

    The cost also falls by `pull` for each unit of a coefficient.
    """

    _step_cost: int

    @abstractmethod
    def start_near(self, columns: Ints, rows: Ints, least: float) -> None:
        """From the hinges' values, go to a vertex where these coefficients are slack, as far as
        some of these rows can be tight in their place, with pivots above `least`."""

    def descend(self, most: int) -> int:
        """Take at most about `most` steps, and count them. Edges with no end are not taken."""
        steps, batch = 0, min(_ENTRIES_PER_CALL // self._step_cost + 1, most)
        while steps < most:
            taken = self._take_steps(batch)
            steps += taken
            if taken < batch:
                break
            progress.report(progress.FITTING)
        return steps

    @abstractmethod
    def _take_steps(self, most: int) -> int: ...

    @abstractmethod
    def vertex(self) -> tuple[Ints, Ints, Floats]:
        """The slack coefficients and the tight rows, rising, and the inverse of the block on them,
        with a line for each row. The slopes in `hinges` are then those of this vertex."""


class Tableau(Simplex):
    """`block` has a line for each column."""

    def __init__(self, block: Floats, hinges: Floats, pull: Floats) -> None:
        m, n = block.shape
        padded = -(-n // _LANES) * _LANES
        self._hinges, self._step_cost = hinges, m * padded + 1
        self._table = _negated(block, np.zeros(m * padded + _LANES), padded)
        numbers = np.arange(m + n)
        self._tight, self._slack = numbers[:m], numbers[m:]
        # For tight hinges: the linear cost, the whole rate of cost, and the squared edge length.
        self._edges = np.zeros((3, m))
        self._edges[_LINEAR] = -pull
        # For slack hinges: their lines of `hinges`, and three of scratch.
        self._lines = np.zeros((7, padded))

    def start_near(self, columns: Ints, rows: Ints, least: float) -> None:
        table, tight, slack = self._table, self._tight, self._slack
        for first in range(0, len(columns), _BLOCK):
            some = columns[first : first + _BLOCK]
            _install(table, self._edges[_LINEAR], tight, slack, rows, some, least)
        _settle(table, tight, slack, self._lines, self._hinges)

    def _take_steps(self, most: int) -> int:
        state = self._table, self._tight, self._slack, self._edges, self._lines
        return _descend(*state, self._hinges, most)

    def vertex(self) -> tuple[Ints, Ints, Floats]:
        return _read_vertex(self._table, self._tight, self._slack, self._lines, self._hinges)


@kernel
def _negated(block: Floats, memory: Floats, padded: int) -> Floats:
    """Laid out in `memory`. Lines that start on a cache line are updated about twice as fast."""
    start = -np.int64(memory.ctypes.data) // 8 % _LANES
    table = memory[start : start + len(block) * padded].reshape(len(block), padded)
    for j in range(len(block)):
        for i in range(block.shape[1]):
            table[j, i] = -block[j, i]
    return table


@bare_kernel
def _settle(table: Floats, tight: Ints, slack: Ints, lines: Floats, hinges: Floats) -> None:
    """Move until the tight hinges are at 0."""
    for i in range(len(slack)):
        for field in range(SLOPE):
            lines[field, i] = hinges[field, slack[i]]
    for j in range(len(tight)):
        value = hinges[VALUE, tight[j]]
        if value != 0.0:
            for i in range(len(slack)):
                lines[VALUE, i] -= value * table[j, i]
    for i in range(len(slack)):
        lines[SLOPE, i] = lines[HI, i] if lines[VALUE, i] > 0.0 else lines[LO, i]


@kernel
def _read_vertex(
    table: Floats, tight: Ints, slack: Ints, lines: Floats, hinges: Floats
) -> tuple[Ints, Ints, Floats]:
    m, place, count = len(tight), np.empty(hinges.shape[1], np.int64), 0
    for j in range(m):
        place[tight[j]], hinges[SLOPE, tight[j]] = -1 - j, 0.0
        count += tight[j] >= m
    for i in range(len(slack)):
        place[slack[i]], hinges[SLOPE, slack[i]] = i, lines[SLOPE, i]
    swapped, found = np.empty(2 * count, np.int64), 0
    for hinge in range(len(place)):
        if (hinge < m) == (place[hinge] >= 0):
            swapped[found] = hinge if hinge < m else hinge - m
            found += 1
    columns, rows, inverse = swapped[:count], swapped[count:], np.empty((count, count))
    for r in range(count):
        for a in range(count):
            inverse[r, a] = -table[-1 - place[m + rows[r]], place[columns[a]]]
    return columns, rows, inverse


@inlined
def _pivot(
    table: Floats, linear: Floats, tight: Ints, slack: Ints, p: int, q: int, line: Floats
) -> float:
    """Begin to swap tight hinge p with slack hinge q, and return the linear cost along `line`.

    What remains is to `_clear` q from every line of the table, and add that multiple of `line`.
    """
    ratio = 1.0 / table[p, q]
    for i in range(len(line)):
        line[i], table[p, i] = table[p, i] * ratio, 0.0
    cost, linear[p] = linear[p] * ratio, 0.0
    line[q], table[p, q] = ratio, -1.0
    tight[p], slack[q] = slack[q], tight[p]
    return float(cost)


@inlined
def _clear(table: Floats, linear: Floats, j: int, q: int, cost: float) -> float:
    factor, table[j, q] = -table[j, q], 0.0
    linear[j] += factor * cost
    return float(factor)


@kernel
def _install(
    table: Floats, linear: Floats, tight: Ints, slack: Ints, rows: Ints, columns: Ints, least: float
) -> None:
    """Gauss-Jordan elimination with partial pivoting, in one pass over the table."""
    count, m = 0, len(table)
    lines, costs = np.empty((len(columns), table.shape[1])), np.empty(len(columns))
    places, applied = np.empty(len(columns), np.int64), np.empty(m, np.int64)
    for j in range(m):
        applied[j] = 0
    for turn in range(len(columns) + m):
        j = max(columns[turn] if turn < len(columns) else turn - len(columns), 0)
        for k in range(applied[j], count):
            factor = _clear(table, linear, j, places[k], costs[k])
            for i in range(table.shape[1]):
                table[j, i] += factor * lines[np.uint64(k), i]
        applied[j] = count
        if turn >= len(columns):
            continue
        q, largest = -1, least
        for i in rows:
            if abs(table[j, i]) > largest and slack[i] >= m:
                q, largest = i, abs(table[j, i])
        if q >= 0:
            places[count], costs[count] = q, _pivot(table, linear, tight, slack, j, q, lines[count])
            count += 1


@vector_kernel
def _update(table: Floats, edges: Floats, lines: Floats, turn: int) -> float:
    """Finish an exchange and price every edge in one pass. Returns the length of the slopes."""
    for k in range(len(table)):
        j = k if turn % 2 else len(table) - 1 - k  # Begin with what is still in the cache.
        factor, rate, length = edges[_RATE, j], 0.0, 0.0
        for i in range(table.shape[1]):
            entry = table[j, i] + factor * lines[_CORNER, i]
            table[j, i] = entry
            rate += entry * lines[SLOPE, i]
            length += entry * entry
        edges[_RATE, j], edges[_LENGTH, j] = edges[_LINEAR, j] + rate, 1.0 + length
    total = 0.0
    for i in range(table.shape[1]):
        total += lines[SLOPE, i] * lines[SLOPE, i]
    return math.sqrt(total)


@bare_kernel
def _choose_step(
    table: Floats, tight: Ints, edges: Floats, lines: Floats, hinges: Floats, rounding: float
) -> tuple[int, float, float]:
    """The hinge to release (-1 if none), which way, and how far. `lines` gets the distance at which
    each slack hinge reaches its corner."""
    corners, times, gains = lines[_CORNER], lines[_TIME], lines[_GAIN]
    while True:
        p, steepest = -1, rounding * rounding
        for j in range(len(table)):
            rate = edges[_RATE, j]
            fall = max(-rate - hinges[HI, tight[j]], rate + hinges[LO, tight[j]], 0.0)
            if fall * fall > steepest * edges[_LENGTH, j]:
                p, steepest = j, fall * fall / edges[_LENGTH, j]
        if p < 0:
            return p, 0.0, 0.0
        sign, edge = -math.copysign(1.0, edges[_RATE, p]), table[p]
        for i in range(len(edge)):
            speed, lo, hi = sign * edge[i], lines[LO, i], lines[HI, i]
            gains[i] = speed * ((hi if speed > 0.0 else lo) - lines[SLOPE, i])
        for i in range(len(edge)):
            time = max(-sign * lines[VALUE, i] / edge[i], 0.0)
            corners[i] = time if gains[i] > 0.0 else math.inf
        count = np.uint64(0)
        for i in range(len(edge)):
            gain = gains[i]
            times[count], gains[count] = corners[i], gain
            count += np.uint64(gain > 0.0)
        # Asking for a little less stops at the near end of a flat stretch.
        needed = (math.sqrt(steepest) - 0.5 * rounding) * math.sqrt(edges[_LENGTH, p])
        time = weighted_select(times[:count], gains[:count], needed)
        if time < math.inf:
            return p, sign, time
        edges[_LENGTH, p] = math.inf


@bare_kernel
def _descend(
    table: Floats, tight: Ints, slack: Ints, edges: Floats, lines: Floats, hinges: Floats, most: int
) -> int:
    values, slopes, corners = lines[VALUE], lines[SLOPE], lines[_CORNER]
    for j in range(len(table)):
        edges[_RATE, j] = 0.0
    for i in range(len(corners)):
        corners[i] = 0.0
    for step in range(most):
        rounding = ROUNDING * _update(table, edges, lines, step)
        p, sign, time = _choose_step(table, tight, edges, lines, hinges, rounding)
        if p < 0:
            return step
        q, edge = -1, table[p]
        for i in range(len(values)):
            values[i] += time * sign * edge[i]
        for i in range(len(values)):
            lo, hi, slope = lines[LO, i], lines[HI, i], slopes[i]
            slopes[i] = (hi if slope == lo else lo) if corners[i] < time else slope
        for i in range(len(values)):
            if corners[i] == time and (q < 0 or abs(edge[i]) > abs(edge[q])):
                q = i
        lines[LO, q], lines[HI, q] = hinges[LO, tight[p]], hinges[HI, tight[p]]
        values[q], slopes[q] = time * sign, lines[np.uint64(sign > 0.0), q]
        cost = _pivot(table, edges[_LINEAR], tight, slack, p, q, corners)
        for j in range(len(table)):
            edges[_RATE, j] = _clear(table, edges[_LINEAR], j, q, cost)
    _update(table, edges, lines, most)
    return most
