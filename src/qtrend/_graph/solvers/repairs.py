"""Kernels that start the cuts from a guess, and repair it where it was wrong.

An edge down a clear step of the guess is taken to be full, and closed. The regions left are small,
and each is solved exactly. If every closed edge then runs downhill, the flow is optimal. Any other
is opened, and the regions at its ends are solved again as one. An edge that has been inside such a
region is opened whenever either end is solved again, so each repair leaves fewer edges in doubt.
"""

import numpy as np

from qtrend._core.arcs import Arcs, degree, follow
from qtrend._core.arrays import Flags
from qtrend._core.compiled import at, bare_kernel, inlined, signed
from qtrend._graph.solvers.cuts import UNSEEN, Flow
from qtrend._graph.solvers.guess import Guess

_CLEAR_STEP = 0.0015
"""In rank. Half or twice this costs about a tenth more, in repairs or in larger regions."""
_SMALL_REGION = 32
"""A larger one adrift opens to every neighbour in its way, as one at a time takes many repairs."""


@bare_kernel
def adopt(arcs: Arcs, flow: Flow, guess: Guess) -> None:
    """Give an empty flow the levels and flows of the guess, and leave every node to be split."""
    rank, seen = guess.rank, len(guess.rising)
    for node in range(arcs.nodes):
        place = min(max(signed((rank[node] - 1.0) * seen), 0), seen - 1)
        flow.level[node], flow.mark[node] = flow.y[guess.rising[place]], UNSEEN
        for axis in range(len(arcs.steps) // 2):
            arc, head, back = follow(arcs, node, 2 * axis)
            limit, share = flow.room[arc], guess.share[axis, node]
            is_full = abs(share) >= 1.0
            amount = signed(share) * limit if is_full else signed(share * float(limit))
            is_clear = share * (rank[node] - rank[head]) > _CLEAR_STEP
            sign = -1 if is_full & is_clear else 1
            flow.room[arc], flow.room[back] = sign * (limit - amount), sign * (limit + amount)
            flow.excess[node] -= amount
            flow.excess[head] += amount


@bare_kernel
def align(flow: Flow, stop: int) -> None:
    """Bring each region to the level of one of its nodes. Nodes at it stay as even as they can."""
    start = 0
    while start < stop:
        end = signed(flow.queue[at(start)])
        node = flow.nodes[at((start + end) // 2)]
        level = flow.y[node] if np.isnan(flow.level[node]) else flow.level[node]
        for i in range(start, end):
            node = flow.nodes[at(i)]
            y, mass, even = flow.y[node], flow.mass[node], flow.spare[node] - flow.excess[node]
            spare = min(max(even, mass * (y > level)), mass * (y >= level))
            flow.level[node], flow.spare[node], flow.excess[node] = level, spare, spare - even
        start = end


@inlined
def _moor(arcs: Arcs, flow: Flow, is_opened: Flags, start: int, stop: int) -> int:
    """Open the edge to the first neighbour that a region adrift would meet. Returns its start."""
    total = 0
    for i in range(start, stop):
        total += flow.excess[flow.nodes[at(i)]]
    sign, nearest, found = (1 if total > 0 else -1), np.inf, (at(0), at(0), at(0))
    for i in range(start, stop):
        node = flow.nodes[at(i)]
        for k in range(degree(arcs, node)):
            arc, head, back = follow(arcs, node, k)
            height = sign * flow.level[head]
            if flow.room[arc if sign > 0 else back] < 0 and not height > nearest:
                found = at(node), arc, back
                if stop - start > _SMALL_REGION:
                    is_opened[arc] = is_opened[back] = True
                elif height < nearest:
                    nearest = height
    is_opened[found[1]] = is_opened[found[2]] = True
    return int(signed(found[0]))


@inlined
def _enlist(flow: Flow, node: int, end: int) -> int:
    if flow.mark[node] == UNSEEN:
        return end
    flow.mark[node], flow.queue[at(end)] = UNSEEN, node
    return end + 1


@bare_kernel
def reopen(arcs: Arcs, flow: Flow, is_opened: Flags, stop: int) -> int:
    """Check the first `stop` nodes, replace them by those to be solved again, and count these."""
    nodes, level, room = flow.nodes, flow.level, flow.room
    i = end = 0
    while i < stop:
        node = nodes[at(i)]
        if np.isnan(level[node]):
            start, i = i, signed(flow.queue[at(i)])
            end = _enlist(flow, _moor(arcs, flow, is_opened, start, i), end)
            continue
        i += 1
        for k in range(degree(arcs, node)):
            arc, head, back = follow(arcs, node, k)
            rise = level[head] - level[node]
            if ((room[back] < 0) & (rise > 0.0)) | ((room[arc] < 0) & (rise < 0.0)):
                is_opened[arc] = is_opened[back] = True
                end = _enlist(flow, node, end)
    i = 0
    while i < end:
        node = nodes[at(i)] = flow.queue[at(i)]
        i += 1
        for k in range(degree(arcs, node)):
            arc, head, back = follow(arcs, node, k)
            if is_opened[arc] | (room[arc] + room[back] > 0):
                is_opened[arc] = is_opened[back] = True
                room[arc], room[back] = abs(room[arc]), abs(room[back])
                end = _enlist(flow, head, end)
    return end
