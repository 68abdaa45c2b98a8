"""Order 2 by the simplex method, with every pivot local.

A vertex is a polyline with as many *anchors*, rows that it passes through, as *nodes*: its knots
and ends. Taken in order, each anchor lies between its node's neighbours, and ties the node to the
neighbour on its side. A pivot frees one node, by releasing its anchor or by making a new knot, and
moves it with the few nodes tied to it until the objective stops falling. There it meets a row,
which becomes an anchor, or straightens a knot, which is dropped.

The dual is a loaded beam: each row pulls with a `force` at one of its limits, an anchor with
whatever balances its node, and the bending `moment` is the dual of a knot. The vertex is optimal
when every anchor's force is within its limits and no moment exceeds lam.
"""

from typing import Any

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import bare_kernel, inlined, signed, vector_inlined
from qtrend._trend.solvers import line_search
from qtrend._trend.solvers.line_search import OWNER, ROW, TIME, Loads, Search

Nodes = Any
"""An array of NODE, linked in order of x between two sentinels at infinity."""

_PLACE = "x", "value", "move", "anchor_x", "anchor_force", "moment"
# The segment after a node: one over its length, how far it has moved, the sum and the leverage of
# its rows' forces, its pull on each end, and that on the left with its anchors.
_SEGMENT = "inverse", "travel", "total", "lever", "on_left", "on_right", "shear"
# `row` is the first at the node's x. `spare` chains the unused nodes from HEAD; TAIL's counts them.
_LINKS = "row", "anchor", "before", "after", "spare", "stale"
NODE = np.dtype([(f, np.float64) for f in _PLACE + _SEGMENT] + [(f, np.uint32) for f in _LINKS])
HEAD, TAIL = 0, 1
OPTIMAL, UNFINISHED, BROKEN = range(3)


@vector_inlined
def _add_up(nodes: Nodes, j: int, rows: Loads) -> None:
    x, force, origin, total, lever = rows[0], rows[3], nodes[j].x, 0.0, 0.0
    for i in range(np.uint64(nodes[j].row), np.uint64(nodes[nodes[j].after].row)):
        total += force[i]
        lever += force[i] * (x[i] - origin)
    nodes[j].total, nodes[j].lever = total, lever


@inlined
def _set_force(nodes: Nodes, j: int, row: int, value: float, rows: Loads) -> None:
    """Of a row on the segment after node `j`."""
    change, rows[3][row] = value - rows[3][row], value
    nodes[j].total += change
    nodes[j].lever += change * (rows[0][row] - nodes[j].x)


@inlined
def _weigh(nodes: Nodes, j: int) -> None:
    """Share the forces on the segment after node `j` between its two ends."""
    left, right = nodes[j], nodes[nodes[j].after]
    left.inverse, left.stale = 1.0 / (right.x - left.x), 1
    left.on_right = (left.lever + (right.moment - left.moment)) * left.inverse
    left.on_left = left.total - left.on_right


@inlined
def _pull(nodes: Nodes, j: int) -> float:
    return float(nodes[j].on_left + nodes[nodes[j].before].on_right)


@inlined
def _drag(nodes: Nodes, j: int, leader: int) -> float:
    """Turn a segment about the anchor of node `j`; returns that node's part in the net pull."""
    node = nodes[j]
    node.move = nodes[leader].move * ((node.anchor_x - node.x) / (node.anchor_x - nodes[leader].x))
    return float(node.move * _pull(nodes, j))


@inlined
def _follow(nodes: Nodes, free: int) -> tuple[int, int, float]:
    """Set `move` for a unit rise of a node. Returns the nearest that stay, and the net pull."""
    nodes[free].move, pull = 1.0, _pull(nodes, free)
    first, last, tied = nodes[free].before, nodes[free].after, free
    while nodes[last].anchor_x < nodes[last].x:
        pull += _drag(nodes, last, tied)
        tied, last = last, nodes[last].after
    tied = free
    while nodes[first].anchor_x > nodes[first].x:
        pull += _drag(nodes, first, tied)
        tied, first = first, nodes[first].before
    nodes[first].move = nodes[last].move = 0.0
    return first, last, pull


@inlined
def _balance(nodes: Nodes, j: int) -> None:
    pull, node = _follow(nodes, j)[2], nodes[j]
    if node.anchor_x != node.x:
        other = nodes[node.after if node.anchor_x > node.x else node.before]
        rise = (other.x - node.anchor_x) + other.move * (node.anchor_x - node.x)
        pull *= (other.x - node.x) / rise
    node.anchor_force = -pull


@inlined
def _worst_moment(nodes: Nodes, j: int, rows: Loads, limit: float) -> tuple[int, float]:
    """The row after node `j` whose moment is furthest over `limit`, or 0, and that moment."""
    (x, _, _, force, _), left, right = rows, nodes[j], nodes[nodes[j].after]
    left.shear = left.on_left
    if right.anchor < right.row:
        _balance(nodes, left.after)
        force[right.anchor] = right.anchor_force
        left.shear += right.anchor_force * (right.x - right.anchor_x) * left.inverse
    if left.anchor >= left.row:
        force[left.anchor] = left.anchor_force
        left.shear += left.anchor_force * (right.x - left.anchor_x) * left.inverse
    moment, shear, previous, row, worst, most = left.moment, -left.shear, left.x, 0, 0.0, limit
    for i in range(np.uint64(left.row), np.uint64(right.row)):
        moment += shear * (x[i] - previous)
        shear, previous = shear + force[i], x[i]
        if abs(moment) > most:
            row, worst, most = signed(i), moment, abs(moment)
    force[left.anchor] = force[right.anchor] = 0.0
    return row, worst


@inlined
def _disturb(nodes: Nodes, first: int, last: int) -> None:
    """A change in force between two nodes passes on to the nodes that they are tied to."""
    low, high = first, last
    nodes[high].stale = 1
    while nodes[low].anchor_x < nodes[low].x:
        low = nodes[low].before
        nodes[low].stale = 1
    while nodes[high].anchor_x > nodes[high].x:
        high = nodes[high].after
        nodes[high].stale = 1


@inlined
def _insert(nodes: Nodes, j: int, row: int, moment: float, rows: Loads) -> int:
    """Add a knot after node `j`. Returns the node that is left without an anchor."""
    left, right = nodes[j], nodes[nodes[j].after]
    free = new = nodes[HEAD].spare
    node = nodes[new]
    if new == nodes[TAIL].spare:
        node.spare = nodes[TAIL].spare = new + 1
    nodes[HEAD].spare = node.spare
    node.x, node.row, node.moment, node.before, node.after = (
        rows[0][row],
        row,
        moment,
        j,
        left.after,
    )
    node.value = left.value + (right.value - left.value) * left.inverse * (node.x - left.x)
    if left.anchor_x >= node.x:
        node.anchor, node.anchor_x, free = left.anchor, left.anchor_x, j
    elif right.anchor_x <= node.x:
        node.anchor, node.anchor_x, free = right.anchor, right.anchor_x, left.after
    left.after = right.before = new
    node.travel = left.travel
    line_search.forget(rows, row, row)
    for part in signed(j), signed(new):
        _add_up(nodes, part, rows)
        _weigh(nodes, part)
    _disturb(nodes, j, node.after)
    return int(free)


@inlined
def _remove(nodes: Nodes, j: int, rows: Loads) -> None:
    gone, left = nodes[j], nodes[nodes[j].before]
    left.total += gone.total
    left.lever += gone.lever + gone.total * (gone.x - left.x)
    left.after, nodes[gone.after].before = gone.after, gone.before
    gone.spare, nodes[HEAD].spare = nodes[HEAD].spare, j
    line_search.forget(rows, gone.row, nodes[gone.after].row)


@inlined
def _slopes(nodes: Nodes, j: int, sign: float) -> tuple[float, float]:
    """The slope of the segment after node `j`, and how fast the move changes it."""
    left, right = nodes[j], nodes[nodes[j].after]
    return (right.value - left.value) * left.inverse, sign * (right.move - left.move) * left.inverse


@inlined
def _top_speed(nodes: Nodes, j: int) -> float:
    return float(max(abs(nodes[j].move), abs(nodes[nodes[j].after].move)))


@inlined
def _search(nodes: Nodes, first: int, last: int, pull: float, rows: Loads, heap: Floats) -> Search:
    """Gather the breakpoints up to the lowest point along the move."""
    sign, search = np.sign(pull), line_search.begin(abs(pull))
    nodes[nodes[last].after].move = nodes[nodes[first].before].move = 0.0
    j, stiffness = first, 0.0
    while True:
        node, other = nodes[j], nodes[nodes[j].after]
        after, before = _slopes(nodes, j, sign), _slopes(nodes, node.before, sign)
        bend = after[1] - before[1]
        point = max((before[0] - after[0]) / bend, 0.0), -2.0 * bend * node.moment, float(j), -1.0
        search = line_search.offer(heap, search, point)
        if j == last:
            break
        j = node.after
        stiffness += (other.row - node.row) * (node.move * (node.move + other.move) + other.move**2)
    search = line_search.look_ahead(search, abs(pull), stiffness)
    while search[2] < search[3]:
        j = nodes[HEAD].after if first == HEAD else first
        while j != last:
            node, (slope, tilt) = nodes[j], _slopes(nodes, j, sign)
            segment = node.x, node.value, slope, sign * node.move, tilt
            span = signed(j), signed(node.row), signed(nodes[node.after].row)
            progress = node.travel, _top_speed(nodes, j)
            search = line_search.scan(rows, span, segment, progress, heap, search)
            j = node.after
        search = line_search.look_further(heap, search)
    return search


@inlined
def _pivot(nodes: Nodes, free: int, tau: float, rows: Loads, heap: Floats, anchors: Ints) -> bool:
    (x, _, weight, force, _), (first, last, pull) = rows, _follow(nodes, free)
    count, surplus, _, _ = _search(nodes, first, last, pull, rows, heap)
    if count == 0 or not surplus >= 0.0:  # No pull at all, or no end to the fall.
        return False
    step, low, high = heap[0, TIME], first, last
    for k in range(count):
        j, row = int(heap[k, OWNER]), int(heap[k, ROW])
        if row >= 0:
            passed = weight[row] * (tau - (force[row] > 0.0))
            _set_force(nodes, j, row, passed if k > 0 else 0.0, rows)
            continue
        nodes[j].moment *= -1.0
        low = nodes[first].before if j == first else low
        high = nodes[last].after if j == last else high
    j, held = low, 0
    while True:
        nodes[j].value += step * np.sign(pull) * nodes[j].move
        anchors[held] = nodes[j].anchor
        held += j != free and j > TAIL
        if j == high:
            break
        nodes[j].travel += step * _top_speed(nodes, j)
        j = nodes[j].after
    met = int(heap[0, ROW])
    if met >= 0:
        while held > 0 and anchors[held - 1] > met:
            anchors[held], held = anchors[held - 1], held - 1
        anchors[held] = met
    else:
        _remove(nodes, int(heap[0, OWNER]), rows)
    j, held = nodes[HEAD].after if low == HEAD else low, 0
    while j != TAIL:
        nodes[j].anchor, nodes[j].anchor_x, held = anchors[held], x[anchors[held]], held + 1
        if j == high:
            break
        _weigh(nodes, j)
        j = nodes[j].after
    _disturb(nodes, low, high)
    return True


@inlined
def _free_a_node(nodes: Nodes, j: int, tau: float, lam: float, slack: float, rows: Loads) -> int:
    """If the dual fails at node `j` or on its segment, open the way down; otherwise return HEAD."""
    node = nodes[j]
    _balance(nodes, j)
    mass = rows[2][node.anchor]
    if abs(node.anchor_force - (tau - 0.5) * mass) > 0.5 * mass + slack * max(mass, 1.0):
        holder = j if node.anchor >= node.row else node.before
        _set_force(nodes, holder, node.anchor, mass * (tau - (node.anchor_force < 0.0)), rows)
        _weigh(nodes, holder)
        return j
    if node.after == TAIL:
        return HEAD
    row, moment = _worst_moment(nodes, j, rows, lam + slack * max(lam, 1e-3))
    return _insert(nodes, j, row, np.sign(moment) * lam, rows) if row > 0 else HEAD


@bare_kernel
def descend(
    nodes: Nodes,
    tau: float,
    lam: float,
    slack: float,
    passes: int,
    rows: Loads,
    heap: Floats,
    anchors: Ints,
) -> tuple[int, int]:
    """Pass along the polyline, making at most one pivot at each node, until none is needed.

    Settling each stretch before the next would take many times the pivots. Returns the state and
    the number of passes.
    """
    j = nodes[HEAD].after
    while j != TAIL:
        _add_up(nodes, j, rows)
        _weigh(nodes, j)
        j = nodes[j].after
    for taken in range(1, passes + 1):
        j, state = nodes[HEAD].after, OPTIMAL
        while j != TAIL:
            if nodes[j].stale:
                nodes[j].stale = 0
                free = _free_a_node(nodes, j, tau, lam, slack, rows)
                if free != HEAD:
                    if not _pivot(nodes, free, tau, rows, heap, anchors):
                        return BROKEN, taken
                    state = UNFINISHED
            j = nodes[j].after
        if state == OPTIMAL:
            return OPTIMAL, taken
    return UNFINISHED, passes
