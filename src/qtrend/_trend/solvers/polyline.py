"""One curve of order 2: from a first vertex, through the simplex method, to a primal-dual pair."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import EPSILON, Floats, Ints
from qtrend._core.compiled import inlined, kernel, signed
from qtrend._trend.solvers import line_search
from qtrend._trend.solvers import polyline_pivots as pivots
from qtrend._trend.solvers.certificate import Candidate, certify
from qtrend._trend.solvers.grouping import block_quantiles
from qtrend._trend.solvers.line_search import Loads
from qtrend._trend.solvers.polyline_pivots import HEAD, TAIL, Nodes
from qtrend._trend.solvers.program import Chain, Program
from qtrend._trend.solvers.rounds import Outcome
from qtrend._trend.solvers.spline import Spline

_PASSES = 48
_RESTARTS = 4
"""A node that has visited a huge outlier keeps its rounding, until it is drawn afresh."""
_SLACKS = [1e-12 * 2.0**k for k in range(10)]
"""The violation of the dual that is ignored. It widens, so that rounding cannot cause a cycle."""
# A curve longer than this starts from a fit to every seventh site, unless lam has hardly changed.
_LONG, _STRIDE, _NEAR = 30.0, 7, 2.5


@dataclass(frozen=True)
class Vertex:
    """The first row at each node, and its anchor. It can start a solve at any tau and lam."""

    rows: Ints
    anchors: Ints
    lam: float = math.nan
    passes: int = 0
    spline: Spline | None = None
    """Once solved, so that the interior-point method can start from it too."""


class Polylines:
    def __init__(self, chain: Chain) -> None:
        self._chain, self._is_repeated = chain, chain.sites < len(chain.y)
        self._x = chain.x[chain.site] if self._is_repeated else chain.x[: chain.sites]
        self._untied = np.empty_like(chain.y)
        _break_ties(chain.y, self._untied)

    def solve(
        self, program: Program, lams: Floats, start: Vertex | None
    ) -> tuple[Vertex, Outcome] | tuple[None, None]:
        """None if rounding or slow progress stops it short."""
        chain, length = self._chain, float(program.lengths(lams)[0])
        for _ in range(_RESTARTS):
            found = self.descend(program.taus[0], float(lams[0]), length, start)
            if found is None:
                break
            start, costates, jump_duals, duals = found
            spline = self.spline_of(start)
            labels = np.arange(len(duals)) if self._is_repeated else chain.site
            pair = Candidate([spline], lams, [costates], [jump_duals], [labels], [duals], 0.0)
            report = certify(program, pair, np.ones(1), True)
            if report.gap <= report.allowance:
                outcome = Outcome(pair, report, report.gap, start.passes)
                return Vertex(start.rows, start.anchors, start.lam, start.passes, spline), outcome
        return None, None

    def spline_of(self, vertex: Vertex) -> Spline:
        pieces = _pieces(vertex.rows, vertex.anchors, self._x, self._chain.y)
        return Spline(self._chain.site[vertex.rows[:-1]], *pieces)

    def descend(
        self, tau: float, lam: float, length: float, start: Vertex | None
    ) -> tuple[Vertex, Floats, Floats, Floats] | None:
        """The optimal vertex, each piece's costate and jump dual, and each row's dual."""
        if length > _LONG and (start is None or not 1.0 / _NEAR < lam / start.lam < _NEAR):
            start = self._coarse_vertex(tau, lam, length)
        start = start or self._first_vertex(tau, length)
        chain, (force, clearance, heap) = self._chain, line_search.scratch(len(self._x))
        nodes, held = np.empty(chain.sites + 3, pivots.NODE), np.empty(chain.sites + 2, np.int64)
        rows = self._x, self._untied, chain.weight, force, clearance
        _link(nodes, start.rows, start.anchors, tau, lam, rows)
        passes = 0
        for slack in _SLACKS:
            state, taken = pivots.descend(nodes, tau, lam, slack, _PASSES, rows, heap, held)
            passes += taken
            if state == pivots.OPTIMAL or (state == pivots.BROKEN and slack > _SLACKS[-3]):
                break
            if state == pivots.BROKEN:  # Rounding may have passed a flat direction for a way down.
                _link(nodes, start.rows, start.anchors, tau, lam, rows)
            progress.report(progress.FITTING)
        if state != pivots.OPTIMAL:
            return None
        knots, anchors, costates, jump_duals = _unlink(nodes, rows)
        return Vertex(knots, anchors, lam, passes), costates, jump_duals, force

    @cached_property
    def _coarse(self) -> tuple[Ints, "Polylines"]:
        chain, every = self._chain, slice(None, None, _STRIDE)
        kept = np.arange(0, chain.sites, _STRIDE)
        if self._is_repeated:
            kept = np.flatnonzero(chain.site % _STRIDE == 0)
        rows = chain.site[kept] // _STRIDE, chain.y[kept], chain.weight[kept]
        return kept, Polylines(Chain(chain.x[every].copy(), *rows, chain.step * _STRIDE))

    def _coarse_vertex(self, tau: float, lam: float, length: float) -> Vertex | None:
        kept, coarse = self._coarse
        found = coarse.descend(tau, lam / _STRIDE, length / _STRIDE, None)
        return found and self._vertex(kept[found[0].rows], kept[found[0].anchors])

    def _first_vertex(self, tau: float, length: float) -> Vertex:
        """Through a rough quantile of each block of sites."""
        chain = self._chain
        width = min(max(int(2.0 * length), 3), chain.sites // 2)
        blocks = np.arange(0, chain.sites - width + 1, width)
        anchors = block_quantiles(chain.site, chain.y, blocks, tau)
        return self._vertex(anchors, anchors)

    def _vertex(self, nodes: Ints, anchors: Ints) -> Vertex:
        """With nodes at the sites of these rows, but the outer two moved to the ends."""
        sites = self._chain.site[nodes]
        sites[0], sites[-1] = 0, self._chain.sites - 1
        return Vertex(self._chain.site.searchsorted(sites) if self._is_repeated else sites, anchors)


@kernel
def _break_ties(y: Floats, untied: Floats) -> None:
    """Three rows in line would stall the pivots. The final curve is drawn through the true rows."""
    for i in range(len(y)):
        mixed = np.uint32(i)
        for _ in range(3):
            mixed = np.uint32((mixed ^ (mixed >> np.uint32(15))) * np.uint32(0x2C1B3C6D))
        untied[i] = y[i] + (1e-9 + 1e-12 * abs(y[i])) * (mixed / 2.0**32 - 0.5)


@inlined
def _extend(x: float, near: tuple[float, float], far: tuple[float, float]) -> float:
    return near[1] + (near[1] - far[1]) * ((x - near[0]) / (near[0] - far[0]))


@kernel
def _heights(knots: Ints, anchors: Ints, x: Floats, y: Floats) -> Floats:
    """The value at each node of the polyline through the anchors."""
    values = np.empty(len(knots))
    for j in range(len(knots)):
        here, anchor = x[knots[j]], (x[anchors[j]], y[anchors[j]])
        values[j] = anchor[1]
        if anchor[0] < here:
            # The node before is settled, unless its anchor shares this segment and serves instead.
            known = max(x[knots[j - 1]], x[anchors[j - 1]])
            values[j] = _extend(here, anchor, (known, values[j - 1]))
    for j in range(len(knots) - 2, -1, -1):
        if x[anchors[j]] > x[knots[j]]:
            shared = x[anchors[j + 1]] < x[knots[j + 1]]
            far = (
                (x[anchors[j + 1]], y[anchors[j + 1]])
                if shared
                else (x[knots[j + 1]], values[j + 1])
            )
            values[j] = _extend(x[knots[j]], (x[anchors[j]], y[anchors[j]]), far)
    return values


@kernel
def _link(nodes: Nodes, knots: Ints, anchors: Ints, tau: float, lam: float, rows: Loads) -> None:
    x, y, weight, force, _ = rows
    values, end = _heights(knots, anchors, x, y), len(knots) + 2
    for j in range(end):
        node = nodes[j]
        node.travel = node.value = node.move = node.moment = node.inverse = node.on_left = (
            node.on_right
        ) = 0.0
        node.before, node.after = j - 1 if j > 2 else HEAD, j + 1 if j + 1 < end else TAIL
        if j > TAIL:
            node.row, node.anchor, node.value = knots[j - 2], anchors[j - 2], values[j - 2]
            node.x, node.anchor_x = x[node.row], x[node.anchor]
    head, tail = nodes[HEAD], nodes[TAIL]
    head.x, head.anchor_x, head.row, head.after, head.spare = -np.inf, -np.inf, 0, 2, end
    tail.x, tail.anchor_x, tail.row, tail.before, tail.spare = np.inf, np.inf, len(x), end - 1, end
    tail.after, earlier = TAIL, 0.0
    for j in range(2, end):
        origin, value, other = nodes[j].x, nodes[j].value, nodes[nodes[j].after]
        slope = (other.value - value) / (other.x - origin)
        if 2 < j < end - 1:
            nodes[j].moment = lam if slope > earlier else -lam
        earlier = slope
        for i in range(np.uint64(nodes[j].row), np.uint64(other.row)):
            force[i] = weight[i] * (tau - (y[i] < value + slope * (x[i] - origin)))
    for anchor in anchors:
        force[anchor] = 0.0


@kernel
def _unlink(nodes: Nodes, rows: Loads) -> tuple[Ints, Ints, Floats, Floats]:
    """The vertex, and each piece's costate and jump dual. The forces become duals per weight."""
    _, _, weight, force, _ = rows
    room = signed(nodes[TAIL].spare)
    knots, anchors = np.empty(room, np.int64), np.empty(room, np.int64)
    costates, duals = np.empty((room, 2)), np.empty(room)
    count, j = 0, nodes[HEAD].after
    while j != TAIL:
        node = nodes[j]
        knots[count], anchors[count], force[node.anchor] = node.row, node.anchor, node.anchor_force
        costates[count, 0], costates[count, 1], duals[count] = node.shear, 0.0, -node.moment
        count, j = count + 1, node.after
    for i in range(len(force)):
        force[i] /= weight[i]
    return knots[:count], anchors[:count], costates[: count - 1], duals[: count - 1]


@kernel
def _pieces(knots: Ints, anchors: Ints, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The states and jumps. A node that only the broken ties had bent is left straight."""
    values, count = _heights(knots, anchors, x, y), len(knots) - 1
    states, jumps = np.empty((count, 2)), np.empty(count)
    first = 0
    for j in range(1, count + 1):
        left, here = (x[knots[first]], values[first]), (x[knots[j]], values[j])
        if j < count:
            right = x[knots[j + 1]], values[j + 1]
            rounding = 1e-12 + 32.0 * EPSILON * (abs(left[1]) + abs(right[1]))
            if abs(here[1] - _extend(here[0], left, right)) <= rounding:
                continue
        slope = (here[1] - left[1]) / (here[0] - left[0])
        for k in range(first, j):
            states[k, 0], states[k, 1] = left[1] + slope * (x[knots[k]] - left[0]), slope
            jumps[k] = 0.0
        jumps[first] = slope - states[first - 1, 1] if first > 0 else 0.0
        first = j
    return states, jumps
