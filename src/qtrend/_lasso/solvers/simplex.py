"""A dense simplex method for a sum of hinges, with long steps along the steepest edge.

Each coefficient and each residual is a hinge, which costs max(lo·value, hi·value). At a vertex as
many hinges are tight (at zero) as there are coefficients, and the rest are slack. `table[j, i]` is
how fast slack hinge i moves when tight hinge j is released. A step releases one hinge, and passes
the corners of others for as long as the cost falls (Barrodale and Roberts).
"""

import math

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import bare_kernel, inlined, kernel, vector_kernel
from qtrend._core.weighted_select import weighted_select

_LANES, _BLOCK = 8, 32
_ENTRIES_PER_CALL = 100_000_000
_ROUNDING = 4e-15
_SINGULAR = 1e-14


class Tableau:
    """Hinges 0 … m-1 are the coefficients of the m lines of `block`, and its rows follow them.

    The cost also falls by `pull` for each unit of a coefficient.
    """

    def __init__(self, block: Floats, lo: Floats, hi: Floats, pull: Floats) -> None:
        m, n = self._shape = block.shape
        padded = -(-n // _LANES) * _LANES
        # Lines that start on a cache line are updated about twice as fast.
        memory = np.zeros(m * padded + _LANES)
        start = -memory.ctypes.data // 8 % _LANES
        self._table = memory[start : start + m * padded].reshape(m, padded)
        np.negative(block, out=self._table[:, :n])
        self._boxes = np.zeros((2, m + padded))
        self._boxes[0, : m + n], self._boxes[1, : m + n] = lo, hi
        self._tight, self._slack = np.arange(m), np.arange(m, m + padded)
        # For tight hinges: the linear cost, the whole rate of cost, and the squared edge length.
        self._edges = np.zeros((3, m))
        np.negative(pull, out=self._edges[0])
        # For slack hinges: the value, the slope of the cost, and three lines of scratch.
        self._lines = np.zeros((5, padded))
        self._state = self._table, self._tight, self._slack, self._edges, self._lines

    def start_near(self, is_swapped: Flags, values: Floats) -> None:
        """From the hinges' `values`, go to a vertex where flagged rows are tight in place of the
        flagged coefficients."""
        m = self._shape[0]
        columns = is_swapped[:m].nonzero()[0]
        for first in range(0, len(columns), _BLOCK):
            some = columns[first : first + _BLOCK]
            _install(self._table, self._edges[0], self._tight, self._slack, is_swapped, some)
        real = self._slack[: self._shape[1]]
        self._lines[0, : len(real)] = values[real]
        self._lines[0] -= np.einsum("ji,j", self._table, values[self._tight])
        self._lines[1] = np.where(self._lines[0] > 0.0, *self._boxes[::-1, self._slack])

    def descend(self, most: int) -> int:
        """Take at most about `most` steps, and count them. Edges with no end are not taken."""
        steps, batch = 0, min(_ENTRIES_PER_CALL // self._table.size + 1, most)
        while steps < most:
            taken = _descend(*self._state, self._boxes, batch)
            steps += taken
            if taken < batch:
                break
            progress.report(progress.FITTING)
        return steps

    def vertex(self) -> tuple[Ints, Ints, Floats, Floats]:
        """The slack coefficients and the tight rows, rising; the inverse of the block on them,
        with a line for each row; and the slope of every slack hinge."""
        m, n = self._shape
        by_slack, by_tight = self._slack.argsort(), self._tight.argsort()
        count = np.count_nonzero(self._slack < m)
        columns, rows = by_slack[:count], by_tight[m - count :]
        slopes = np.zeros(self._boxes.shape[1])
        slopes[self._slack] = self._lines[1]
        inverse = -self._table[rows[:, None], columns]
        return self._slack[columns], self._tight[rows] - m, inverse, slopes[: m + n]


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
    table: Floats, linear: Floats, tight: Ints, slack: Ints, is_swapped: Flags, columns: Ints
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
        q, largest = -1, _SINGULAR
        for i in range(len(is_swapped) - m):
            if abs(table[j, i]) > largest and slack[i] >= m and is_swapped[slack[i]]:
                q, largest = i, abs(table[j, i])
        if q >= 0:
            places[count], costs[count] = q, _pivot(table, linear, tight, slack, j, q, lines[count])
            count += 1


@vector_kernel
def _update(table: Floats, edges: Floats, lines: Floats, turn: int) -> float:
    """Finish an exchange and price every edge in one pass. Returns the length of the slopes."""
    for k in range(len(table)):
        j = k if turn % 2 else len(table) - 1 - k  # Begin with what is still in the cache.
        factor, rate, length = edges[1, j], 0.0, 0.0
        for i in range(table.shape[1]):
            entry = table[j, i] + factor * lines[2, i]
            table[j, i] = entry
            rate += entry * lines[1, i]
            length += entry * entry
        edges[1, j], edges[2, j] = edges[0, j] + rate, 1.0 + length
    total = 0.0
    for i in range(table.shape[1]):
        total += lines[1, i] * lines[1, i]
    return math.sqrt(total)


@bare_kernel
def _choose_step(
    table: Floats,
    tight: Ints,
    slack: Ints,
    edges: Floats,
    lines: Floats,
    boxes: Floats,
    rounding: float,
) -> tuple[int, float, float]:
    """The hinge to release (-1 if none), which way, and how far. `lines[2]` gets the distance at
    which each slack hinge reaches its corner."""
    values, slopes, corners, times, gains = lines[0], lines[1], lines[2], lines[3], lines[4]
    while True:
        p, steepest = -1, rounding * rounding
        for j in range(len(table)):
            fall = max(-edges[1, j] - boxes[1, tight[j]], edges[1, j] + boxes[0, tight[j]], 0.0)
            if fall * fall > steepest * edges[2, j]:
                p, steepest = j, fall * fall / edges[2, j]
        if p < 0:
            return p, 0.0, 0.0
        sign = 1.0 if -edges[1, p] > boxes[1, tight[p]] else -1.0
        count = np.uint64(0)
        for i in range(len(values)):
            speed, hinge = sign * table[p, i], np.uint64(slack[i])
            gain = speed * (boxes[np.uint64(speed > 0.0), hinge] - slopes[i])
            time = max(-values[i] / speed, 0.0)
            corners[i] = time if gain > 0.0 else math.inf
            times[count], gains[count] = time, gain
            count += np.uint64(gain > 0.0)
        # Asking for a little less stops at the near end of a flat stretch.
        needed = (math.sqrt(steepest) - 0.5 * rounding) * math.sqrt(edges[2, p])
        time = weighted_select(times[:count], gains[:count], needed)
        if time < math.inf:
            return p, sign, time
        edges[2, p] = math.inf


@bare_kernel
def _descend(
    table: Floats, tight: Ints, slack: Ints, edges: Floats, lines: Floats, boxes: Floats, most: int
) -> int:
    values, slopes, corners = lines[0], lines[1], lines[2]
    for j in range(len(table)):
        edges[1, j] = 0.0
    for i in range(len(corners)):
        corners[i] = 0.0
    for step in range(most):
        rounding = _ROUNDING * _update(table, edges, lines, step)
        p, sign, time = _choose_step(table, tight, slack, edges, lines, boxes, rounding)
        if p < 0:
            return step
        q = -1
        for i in range(len(values)):
            values[i] += time * sign * table[p, i]
        for i in range(len(values)):
            if corners[i] < time:
                slopes[i] = boxes[np.uint64(sign * table[p, i] > 0.0), slack[i]]
            elif corners[i] == time and (q < 0 or abs(table[p, i]) > abs(table[p, q])):
                q = i
        values[q], slopes[q] = time * sign, boxes[np.uint64(sign > 0.0), tight[p]]
        cost = _pivot(table, edges[0], tight, slack, p, q, lines[2])
        for j in range(len(table)):
            edges[1, j] = _clear(table, edges[0], j, q, cost)
    _update(table, edges, lines, most)
    return most
