"""Kernels that find the optimal flow of order 1 on a graph, by splitting it along minimum cuts.

A node supplies tau times its weight while the level is under its y, and tau - 1 times it above.
A region is set to the level at which its supplies sum to 0. If they can all be routed through its
edges, the region is flat. If not, the edges that block them are a minimum cut: the fit is higher on
one side than on the other, so those edges stay full, and each part goes on with the flow it has.

Amounts are integers, so that "full" is exact and no fit depends on the order of the work.
"""

from typing import NamedTuple

import numpy as np

from qtrend._core.arcs import Arcs, Nodes, degree, follow
from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, bare_kernel, inlined, signed


class Flow(NamedTuple):
    y: Floats
    level: Floats
    """Where a node's region stands, or NaN if it is adrift."""
    mass: Ints
    """How much a node's supply falls as the level passes its y."""
    spare: Ints
    """How much of that fall is still to come."""
    excess: Ints
    """A node's supply, less what flows out of it."""
    room: Ints
    """What each arc can still carry; negated to close an edge between two regions."""
    mark: Nodes
    nodes: Nodes
    """Each region is a span of this array."""
    queue: Nodes
    """A region works in its own span of this. While it waits, its first entry is where it ends."""


# Any smaller mark is a node's distance from where its load is going.
UNSEEN, UPPER, _LOWER = 2**32 - 1, 2**32 - 2, 2**32 - 3
_GATHERED = 3
"""Taken from UPPER or _LOWER once a node has joined its new region."""


@inlined
def _available(flow: Flow, node: int, sign: int) -> int:
    return int(flow.spare[node] if sign > 0 else flow.mass[node] - flow.spare[node])


@inlined
def _take(flow: Flow, node: int, amount: int) -> None:
    flow.spare[node] -= amount
    flow.excess[node] -= amount


@inlined
def _is_flat(flow: Flow, start: int, stop: int) -> bool:
    while start < stop and flow.excess[flow.nodes[at(start)]] == 0:
        start += 1
    return start == stop


@bare_kernel
def balance(flow: Flow, start: int, stop: int) -> bool:
    """Move a region's level until its excess sums to 0, by a weighted quickselect over y.

    Returns whether there is excess to route. There is none in a region that is flat and done. A
    region that a wrong guess has cut off may be adrift: no level balances it, so it waits.
    """
    y, queue, total = flow.y, flow.queue, 0
    for i in range(start, stop):
        total += flow.excess[flow.nodes[at(i)]]
    if total == 0:
        return not _is_flat(flow, start, stop)
    sign = 1 if total > 0 else -1
    low = high = start
    wanted, seed, within_reach = abs(total), at(stop - start), 0
    for i in range(start, stop):
        node = flow.nodes[at(i)]
        queue[at(high)] = node
        high += _available(flow, node, sign) > 0
        within_reach += _available(flow, node, sign)
    pivot, is_adrift = np.nan, wanted > within_reach
    if is_adrift:
        queue[at(start)], wanted = stop, 0
    while wanted > 0:
        seed = seed * at(6364136223846793005) + at(1442695040888963407)
        pivot = sign * y[queue[at(low) + ((seed >> at(32)) * at(high - low) >> at(32))]]
        middle, passed, tied = low, 0, 0
        for i in range(low, high):
            node = queue[at(i)]
            key, amount = sign * y[node], _available(flow, node, sign)
            queue[at(i)] = queue[at(middle)]
            queue[at(middle)] = node
            middle += key < pivot
            passed += amount * (key < pivot)
            tied += amount * (key == pivot)
        if passed >= wanted:
            high = middle
            continue
        for i in range(low, middle):
            _take(flow, queue[at(i)], sign * _available(flow, queue[at(i)], sign))
        wanted -= passed
        # Nodes at the level itself absorb their own excess, so that little has to flow.
        for i in range(middle, high if wanted < tied else middle):
            node = queue[at(i)]
            amount = min(max(sign * flow.excess[node], 0), _available(flow, node, sign), wanted)
            amount *= sign * y[node] == pivot
            _take(flow, node, sign * amount)
            wanted, tied = wanted - amount, tied - amount
        # They share what is left, evenly spread.
        share, owed, low = wanted / tied, 0.0, middle
        for i in range(middle, high):
            node = queue[at(i)]
            if sign * y[node] == pivot:
                amount = _available(flow, node, sign)
                tied -= amount
                owed += share * amount
                if owed > 0.0 or wanted > tied:
                    amount = min(amount, wanted)
                    _take(flow, node, sign * amount)
                    wanted, owed = wanted - amount, owed - amount
                queue[at(i)] = queue[at(low)]
                low += 1
    for i in range(start, stop):
        flow.level[flow.nodes[at(i)]] = sign * pivot
    return not is_adrift


@inlined
def _push(arcs: Arcs, flow: Flow, node: int, k: int, sign: int) -> bool:
    """Move what fits along arc k, if it leads nearer. Returns whether that newly loads its end."""
    arc, head, back = follow(arcs, node, k)
    if sign < 0:
        arc, back = back, arc
    if not ((flow.room[arc] > 0) & (flow.mark[head] < flow.mark[node])):
        return False
    amount, before = min(sign * flow.excess[node], flow.room[arc]), sign * flow.excess[head]
    flow.room[arc] -= amount
    flow.room[back] += amount
    flow.excess[node] -= sign * amount
    flow.excess[head] += sign * amount
    return bool(before <= 0 < before + amount)


@inlined
def _detour(arcs: Arcs, flow: Flow, start: int, stop: int, sign: int) -> None:
    """Let stranded loads feel their way on, by push and relabel, for less than a search costs."""
    queue, mark, size, waiting = flow.queue, flow.mark, stop - start, 0
    for i in range(start, stop):
        node = queue[at(start + waiting)] = queue[at(i)]
        waiting += sign * flow.excess[node] > 0
    turn, budget = 0, 3 * size // 2
    while turn < waiting and budget > 0:
        node, nearest = queue[at(start + turn)], _LOWER
        turn, budget = turn + 1, budget - degree(arcs, node)
        for k in range(degree(arcs, node)):
            arc, head, back = follow(arcs, node, k)
            is_full = flow.room[arc if sign > 0 else back] <= 0
            nearest = min(nearest, signed(mark[head]) + is_full * UNSEEN)
        if nearest == _LOWER:
            continue
        mark[node] = nearest + 1
        for k in range(degree(arcs, node)):
            if _push(arcs, flow, node, k, sign) and waiting < size:
                queue[at(start + waiting)] = follow(arcs, node, k)[1]
                waiting += 1
        if flow.excess[node] != 0 and waiting < size:
            queue[at(start + waiting)] = node
            waiting += 1


@inlined
def _wave(arcs: Arcs, flow: Flow, start: int, stop: int, sign: int) -> int:
    """Search outward from every shortfall, then sweep the excess inward; or the reverse."""
    nodes, queue, mark, excess, room = flow.nodes, flow.queue, flow.mark, flow.excess, flow.room
    end = start
    for i in range(start, stop):
        node = nodes[at(i)]
        is_target = sign * excess[node] < 0
        queue[at(end)] = node
        mark[node] = 0 if is_target else UNSEEN
        end += is_target
    targets, i = end, start
    while i < end < stop:
        node = queue[at(i)]
        i += 1
        distance = signed(mark[node])
        for k in range(degree(arcs, node)):
            arc, head, back = follow(arcs, node, k)
            is_new = (room[back if sign > 0 else arc] > 0) & (mark[head] == UNSEEN)
            # A branch would be guessed wrong half the time, so the node rewrites itself instead.
            written = head if is_new else at(node)
            mark[written], queue[at(end if is_new else i - 1)] = distance + is_new, written
            end += is_new
    for i in range(end - 1, targets - 1, -1):
        node = queue[at(i)]
        if excess[node] != 0:
            for k in range(degree(arcs, node)):
                _push(arcs, flow, node, k, sign)
    if 8 * (end - start) > 7 * (stop - start):  # Little was decided, so more waves will follow.
        _detour(arcs, flow, start, end, sign)
    if end < stop:
        kept, side = start, UPPER if sign > 0 else _LOWER
        for i in range(start, stop):
            node = nodes[at(i)]
            is_reached = mark[node] != UNSEEN
            mark[node] = mark[node] if is_reached else side
            nodes[at(i)] = nodes[at(kept)]
            nodes[at(kept)] = node
            kept += is_reached
    return end


@bare_kernel
def push_and_pull(arcs: Arcs, flow: Flow, start: int, stop: int) -> int:
    """Push each excess towards the nearest shortfall, then pull each shortfall towards an excess.

    Amounts merge as they go, so few sweeps are needed. A node that can reach no shortfall lies
    above the cut, and one that no excess reaches below. Returns the end of the undecided span.
    """
    return _wave(arcs, flow, start, _wave(arcs, flow, start, stop, 1), -1)


@bare_kernel
def split(arcs: Arcs, flow: Flow, start: int, stop: int) -> None:
    """Close the edges of a region's cut, and make each connected part a region."""
    nodes, queue, mark, room = flow.nodes, flow.queue, flow.mark, flow.room
    for i in range(start, stop):
        queue[at(i)] = nodes[at(i)]
    end = start
    for seed in range(start, stop):
        node = queue[at(seed)]
        side = mark[node]
        if side < _LOWER:
            continue
        first = i = end
        mark[node], nodes[at(end)] = side - _GATHERED, node
        end += 1
        while i < end:
            node = nodes[at(i)]
            i += 1
            for k in range(degree(arcs, node)):
                arc, head, back = follow(arcs, node, k)
                if room[arc] + room[back] > 0:
                    if mark[head] == side:
                        mark[head], nodes[at(end)] = side - _GATHERED, head
                        end += 1
                    elif mark[head] != side - _GATHERED:
                        room[arc], room[back] = -room[arc], -room[back]
        mark[nodes[at(first)]] = end  # No neighbour will ask again.
    while start < stop:
        queue[at(start)] = mark[nodes[at(start)]]
        start = signed(queue[at(start)])


@bare_kernel
def finish(arcs: Arcs, flow: Flow, start: int, stop: int) -> None:
    """Split the regions in a span until all are flat. Going depth first keeps them in the cache."""
    while start < stop:
        end = undecided = signed(flow.queue[at(start)])
        if not balance(flow, start, end):
            start = end
            continue
        while undecided > start:
            undecided = push_and_pull(arcs, flow, start, undecided)
        if _is_flat(flow, start, end):
            start = end
        else:
            split(arcs, flow, start, end)


@bare_kernel
def batch_end(queue: Nodes, start: int, stop: int, size: int) -> int:
    """The end of the region at `start`, or of as many regions as have at most `size` nodes."""
    end = signed(queue[start])
    while end < stop and queue[end] - start <= size:
        end = signed(queue[end])
    return int(end)
