"""Order 2 by the simplex method, with every pivot local.

A vertex is a polyline with as many *anchors*, rows that it passes through, as *nodes*, its knots and
two ends. Taken in order, each anchor lies between its node's neighbours, and ties the node to the
neighbour on its side. A pivot frees one node, by releasing its anchor or by making a new knot, and
moves it with the few nodes tied to it until the objective stops falling. There it meets a row,
which becomes an anchor, or straightens a knot, which is dropped.

The dual is a loaded beam: each row pulls with a `force` at one of its limits, an anchor with
whatever balances its node, and the bending `moment` is the dual of a knot. The vertex is optimal
when every anchor's force is within its limits and no moment exceeds lam.
"""

from typing import Any

import numpy as np

from qtrend._arrays import Floats, Ints
from qtrend._solvers.compiled import bare_kernel, inlined, larger, vector_inlined

Nodes = Any
"""An array of NODE, linked in order of x between two sentinels at infinity."""
Rows = tuple[Floats, Floats, Floats, Floats]
"""x, y, weight and force. An anchor's force is kept in its node, and is 0 here."""

_PLACE = "x", "value", "move", "anchor_x", "anchor_force", "moment"
# The segment after a node: one over its length, its pull on each end, and that with its anchors.
_SEGMENT = "inverse", "on_left", "on_right", "shear"
# `row` is the first at the node's x. `spare` chains the unused nodes from HEAD; TAIL's counts them.
_LINKS = "row", "anchor", "before", "after", "spare", "stale"
NODE = np.dtype([(f, np.float64) for f in _PLACE + _SEGMENT] + [(f, np.uint32) for f in _LINKS])
HEAD, TAIL = 0, 1
OPTIMAL, UNFINISHED, BROKEN = range(3)

# A breakpoint of the line search: when it is reached, how much it slows the descent, and its row,
# or -1 less its node.
_TIME, _MASS, _ITEM = range(3)
_BLOCK = 64
_FIRST_REACH = 20.0


@vector_inlined
def _load(x: Floats, force: Floats, first: int, end: int) -> tuple[float, float]:
    total, lever, origin = 0.0, 0.0, x[first]
    for i in range(first, end):
        total += force[i]
        lever += force[i] * (x[i] - origin)
    return total, lever


@vector_inlined
def _any_passed(rows: Rows, first: int, end: int, origin: float, at: float, slope: float) -> bool:
    """Whether a line lies on the other side of any of these rows."""
    (x, y, _, force), worst = rows, 0.0
    for i in range(first, end):
        worst = larger(worst, force[i] * (at + slope * (x[i] - origin) - y[i]))
    return worst > 0.0


@inlined
def _weigh(nodes: Nodes, j: int, rows: Rows) -> None:
    """Share the forces on the segment after node `j` between its two ends."""
    left, right = nodes[j], nodes[nodes[j].after]
    left.inverse, left.stale = 1.0 / (right.x - left.x), 1
    total, lever = _load(rows[0], rows[3], np.uint64(left.row), np.uint64(right.row))
    left.on_right = (lever + (right.moment - left.moment)) * left.inverse
    left.on_left = total - left.on_right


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
def _worst_moment(nodes: Nodes, j: int, rows: Rows, limit: float) -> tuple[int, float]:
    """The row after node `j` whose moment is furthest over `limit`, or 0, and that moment."""
    (x, _, _, force), left, right = rows, nodes[j], nodes[nodes[j].after]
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
            row, worst, most = int(np.int64(i)), moment, abs(moment)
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
def _insert(nodes: Nodes, j: int, row: int, moment: float, rows: Rows) -> int:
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
    _weigh(nodes, j, rows)
    _weigh(nodes, new, rows)
    _disturb(nodes, j, node.after)
    return int(free)


@inlined
def _copy(heap: Floats, source: int, slot: int) -> None:
    for field in range(3):
        heap[np.uint64(slot), field] = heap[np.uint64(source), field]


@inlined
def _time(heap: Floats, slot: int) -> float:
    return float(heap[np.uint64(slot), _TIME])


@inlined
def _offer(
    heap: Floats, held: int, spare: float, point: tuple[float, float, float]
) -> tuple[int, float]:
    """Keep the earliest breakpoints that together stop the descent, with the latest on top.

    Returns how many there are, and their mass beyond what is needed.
    """
    slot, count, surplus = held, held + 1, spare + point[_MASS]
    while slot > 0 and _time(heap, (slot - 1) >> 1) < point[_TIME]:
        _copy(heap, (slot - 1) >> 1, slot)
        slot = (slot - 1) >> 1
    for field in range(3):
        heap[np.uint64(slot), field] = point[field]
    while surplus >= heap[0, _MASS] and count > 1:
        surplus, count, slot, child = surplus - heap[0, _MASS], count - 1, 0, 1
        while child < count:
            child += _time(heap, child + 1) > _time(heap, child)
            if _time(heap, child) <= _time(heap, count):
                break
            _copy(heap, child, slot)
            slot, child = child, 2 * child + 1
        _copy(heap, count, slot)
    return count, surplus


@inlined
def _slopes(nodes: Nodes, j: int, sign: float) -> tuple[float, float]:
    """The slope of the segment after node `j`, and how fast the move changes it."""
    left, right = nodes[j], nodes[nodes[j].after]
    return (right.value - left.value) * left.inverse, sign * (right.move - left.move) * left.inverse


@inlined
def _search(nodes: Nodes, first: int, last: int, pull: float, rows: Rows, heap: Floats) -> int:
    """Gather the breakpoints up to the lowest point along the move; 0 if there is none."""
    (x, y, weight, force), sign = rows, np.sign(pull)
    count, surplus, horizon = 0, -abs(pull) * (1.0 - 1e-9), 1e150
    nodes[nodes[last].after].move = nodes[nodes[first].before].move = 0.0
    j, stiffness = first, 0.0
    while True:
        node, other = nodes[j], nodes[nodes[j].after]
        if node.moment != 0.0:
            after, before = _slopes(nodes, j, sign), _slopes(nodes, node.before, sign)
            bend = after[1] - before[1]
            time, mass = max((before[0] - after[0]) / bend, 0.0), -2.0 * bend * node.moment
            if mass > 0.0 and time < horizon:
                count, surplus = _offer(heap, count, surplus, (time, mass, -1.0 - j))
                horizon = _time(heap, 0) if surplus >= 0.0 else horizon
        if j == last:
            break
        j = node.after
        stiffness += (other.row - node.row) * (node.move * (node.move + other.move) + other.move**2)
    # Looking first only as far as rows of the usual density would let it go spares the heap.
    begin, reach = -1.0, min(_FIRST_REACH * abs(pull) / stiffness, horizon)
    while True:
        j = nodes[HEAD].after if first == HEAD else first
        while j != last:
            (slope, tilt), end = _slopes(nodes, j, sign), nodes[nodes[j].after].row
            origin, value, move = nodes[j].x, nodes[j].value, sign * nodes[j].move
            for block in range(nodes[j].row, end, _BLOCK):
                low, high = np.uint64(block), np.uint64(min(block + _BLOCK, end))
                at, steep = value + reach * move, slope + reach * tilt
                if block + _BLOCK <= end and not _any_passed(rows, low, high, origin, at, steep):
                    continue
                for i in range(low, high):
                    offset = x[i] - origin
                    if force[i] * (at + steep * offset - y[i]) <= 0.0:
                        continue
                    speed = move + tilt * offset
                    time = max((y[i] - value - slope * offset) / speed, 0.0)
                    if force[i] * speed > 0.0 and begin <= time < reach:
                        point = time, weight[i] * abs(speed), float(i)
                        count, surplus = _offer(heap, count, surplus, point)
                        horizon = _time(heap, 0) if surplus >= 0.0 else horizon
                        reach = min(reach, horizon)
            j = nodes[j].after
        if not reach < horizon:
            return count if surplus >= 0.0 else 0
        begin, reach = reach, min(16.0 * reach, horizon) if begin < 0.0 else horizon


@inlined
def _pivot(nodes: Nodes, free: int, tau: float, rows: Rows, heap: Floats, anchors: Ints) -> bool:
    (x, _, weight, force), (first, last, pull) = rows, _follow(nodes, free)
    count = _search(nodes, first, last, pull, rows, heap)
    if count == 0:
        return False
    step, met, low, high = np.sign(pull) * _time(heap, 0), int(heap[0, _ITEM]), first, last
    for k in range(count):
        item = int(heap[k, _ITEM])
        if item >= 0:
            force[item] = weight[item] * (tau - (force[item] > 0.0))
            continue
        nodes[-1 - item].moment *= -1.0
        low = nodes[first].before if item == -1 - first else low
        high = nodes[last].after if item == -1 - last else high
    j, held = low, 0
    while True:
        nodes[j].value += step * nodes[j].move
        anchors[held] = nodes[j].anchor
        held += j != free and j > TAIL
        if j == high:
            break
        j = nodes[j].after
    if met >= 0:
        while held > 0 and anchors[held - 1] > met:
            anchors[held], held = anchors[held - 1], held - 1
        anchors[held], force[met] = met, 0.0
    else:
        gone = nodes[-1 - met]
        nodes[gone.before].after, nodes[gone.after].before = gone.after, gone.before
        gone.spare, nodes[HEAD].spare = nodes[HEAD].spare, -1 - met
    j, held = nodes[HEAD].after if low == HEAD else low, 0
    while j != TAIL:
        nodes[j].anchor, nodes[j].anchor_x, held = anchors[held], x[anchors[held]], held + 1
        if j == high:
            break
        _weigh(nodes, j, rows)
        j = nodes[j].after
    _disturb(nodes, low, high)
    return True


@inlined
def _free_a_node(nodes: Nodes, j: int, tau: float, lam: float, slack: float, rows: Rows) -> int:
    """If the dual fails at node `j` or on its segment, open the way down; otherwise return HEAD."""
    node, (_, _, weight, force) = nodes[j], rows
    _balance(nodes, j)
    mass = weight[node.anchor]
    if abs(node.anchor_force - (tau - 0.5) * mass) > 0.5 * mass + slack * max(mass, 1.0):
        force[node.anchor] = mass * (tau - (node.anchor_force < 0.0))
        _weigh(nodes, j if node.anchor >= node.row else node.before, rows)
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
    rows: Rows,
    heap: Floats,
    anchors: Ints,
) -> int:
    """Pass along the polyline, making at most one pivot at each node, until none is needed.

    Settling each stretch before the next would take many times the pivots.
    """
    j = nodes[HEAD].after
    while j != TAIL:
        _weigh(nodes, j, rows)
        j = nodes[j].after
    for _ in range(passes):
        j, state = nodes[HEAD].after, OPTIMAL
        while j != TAIL:
            if nodes[j].stale:
                nodes[j].stale = 0
                free = _free_a_node(nodes, j, tau, lam, slack, rows)
                if free != HEAD:
                    if not _pivot(nodes, free, tau, rows, heap, anchors):
                        return BROKEN
                    state = UNFINISHED
            j = nodes[j].after
        if state == OPTIMAL:
            return OPTIMAL
    return UNFINISHED
