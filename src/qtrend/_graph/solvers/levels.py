"""Order 1 on a graph: share out the cuts, then read the fit from the optimal flow."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from qtrend._core import progress
from qtrend._core.arcs import Arcs, Nodes, degree, follow, price
from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, bare_kernel, signed
from qtrend._core.parallel import in_threads
from qtrend._graph.solvers import cuts, repairs
from qtrend._graph.solvers.cuts import Flow
from qtrend._graph.solvers.guess import guess_fit

_BITS = 60
"""The weights sum to at most 2**_BITS units, which leaves an edge's two arcs room in an int64."""
_BATCH = 2**14
"""Regions of up to this many nodes in all are finished in one call."""
_VISITS = 2**22
"""A larger region reports back after its sweeps have visited this many nodes."""
_PATIENCE = 4
"""A guess is given up once its repairs have covered the nodes this many times."""


class Routed(NamedTuple):
    """An edge carries `unit` times half the difference between its two arcs' `room`."""

    room: Ints
    unit: float
    weight: float
    """The total weight that was in play."""
    rounds: int


class _Task(NamedTuple):
    start: int
    stop: int
    undecided: int | None = None


def fit_levels(
    arcs: Arcs,
    y: Floats,
    rising: Ints,
    weight: Floats,
    tau: float,
    lam: float,
    pull: float,
    stage: str,
) -> tuple[Floats, Routed]:
    """The level of each node, NaN where no data reach it, and the flow that proves it optimal.

    `rising` sorts y, and `pull` is the most that a node's edges can carry. Of several minimisers
    this is the midpoint of the lowest and the highest, so fits at one lam rise with tau.
    """
    # A slope beyond the pull holds its node on y however steep it is, so it need use up no digits.
    capped = np.minimum(weight, 4.0 * pull)
    total = float(capped.sum())
    unit = max(math.ldexp(1.0, math.frexp(total)[1] - _BITS), math.ulp(0.0))
    guess = guess_fit(arcs, y, rising, capped, tau, pull, stage)
    del capped
    flow = _empty_flow(arcs, y)
    _fill(arcs, flow, weight, tau, lam, 2.0 * pull, unit)
    if guess is None:
        rounds = _settle(arcs, flow, [_Task(0, arcs.nodes)], stage)
    else:
        repairs.adopt(arcs, flow, guess)
        del guess
        rounds = _settle_and_repair(arcs, flow, stage)
    np.abs(flow.room, out=flow.room)

    def extreme(sign: int) -> Floats:
        levels = flow.level if sign > 0 else np.empty(arcs.nodes)
        levels.fill(np.nan)
        _flood(arcs, flow, rising, sign, levels, flow.queue if sign > 0 else flow.nodes)
        return levels

    lowest, highest = (in_threads if arcs.nodes > _BATCH else map)(extreme, (1, -1))
    lowest += highest
    lowest *= 0.5
    return lowest, Routed(flow.room, unit, total, rounds)


def _empty_flow(arcs: Arcs, y: Floats) -> Flow:
    count = arcs.nodes
    mass, spare, excess = (np.empty(count, np.int64) for _ in range(3))
    room = np.empty(max(len(arcs.is_inside), len(arcs.head)), np.int64)
    mark, queue = np.zeros(count, np.uint32), np.full(count, count, np.uint32)
    level, nodes = np.full(count, -np.inf), np.arange(count, dtype=np.uint32)
    return Flow(y, level, mass, spare, excess, room, mark, nodes, queue)


def _settle_and_repair(arcs: Arcs, flow: Flow, stage: str) -> int:
    """Solve the regions of a guess, then again those that it should not have parted."""
    is_opened = np.zeros(len(flow.room), np.bool_)
    rounds, stop, budget = 0, arcs.nodes, _PATIENCE * arcs.nodes
    while stop:
        tasks = _split(arcs, flow, 0, stop)
        repairs.align(flow, stop)
        rounds += _settle(arcs, flow, tasks, stage)
        if budget < 0:
            is_opened |= arcs.is_inside
        stop = repairs.reopen(arcs, flow, is_opened, stop)
        budget -= stop + 100  # The calls alone cost as much as this many nodes.
    return rounds


def _settle(arcs: Arcs, flow: Flow, tasks: list[_Task], stage: str) -> int:
    """Split regions until all are flat, and count the rounds that it took."""
    rounds = 0
    while tasks:
        rounds += 1
        progress.report(stage)
        tasks.sort(key=lambda task: task.start - task.stop)
        tasks = [new for more in in_threads(partial(_work, arcs, flow), tasks) for new in more]
    return rounds


def _work(arcs: Arcs, flow: Flow, task: _Task) -> list[_Task]:
    """Do a short piece of work, so that Ctrl-C is heard, and return what is left."""
    start, stop, undecided = task
    if stop - start <= _BATCH:
        cuts.finish(arcs, flow, start, stop)
        return []
    if undecided is None:
        flow.nodes[start:stop].sort()  # Searches then pass through memory in order.
        if not cuts.balance(flow, start, stop):
            return []
        if stop - start > 4 * _BATCH:
            _route_locally(arcs, flow, start, stop)
        undecided = stop
    visits = 0
    while undecided > start:
        if visits > _VISITS:
            return [_Task(start, stop, undecided)]
        visits += undecided - start
        undecided = cuts.push_and_pull(arcs, flow, start, undecided)
    return _split(arcs, flow, start, stop)


def _split(arcs: Arcs, flow: Flow, start: int, stop: int) -> list[_Task]:
    cuts.split(arcs, flow, start, stop)
    tasks = []
    while start < stop:
        tasks.append(_Task(start, cuts.batch_end(flow.queue, start, stop, _BATCH)))
        start = tasks[-1].stop
    return tasks


def _route_locally(arcs: Arcs, flow: Flow, start: int, stop: int) -> None:
    """Route what can be routed within runs of nodes that fit the cache, and decide nothing."""
    flow.mark[flow.nodes[start:stop]] = cuts.UPPER  # A sweep enters no node that is decided.
    for first in range(start, stop, _BATCH):
        undecided = min(first + _BATCH, stop)
        while undecided > first:
            undecided = cuts.push_and_pull(arcs, flow, first, undecided)


@bare_kernel
def _fill(
    arcs: Arcs, flow: Flow, weight: Floats, tau: float, lam: float, steepest: float, unit: float
) -> None:
    """No flow yet, and a level under every y. Nothing positive is rounded to 0."""
    for node in range(arcs.nodes):
        up = signed(np.ceil(min(weight[node] * tau, steepest) / unit))
        down = signed(np.ceil(min(weight[node] * (1.0 - tau), steepest) / unit))
        flow.excess[node], flow.mass[node], flow.spare[node] = up, up + down, up + down
        for k in range(degree(arcs, node)):
            arc = follow(arcs, node, k)[0]
            flow.room[arc] = signed(np.ceil(min(lam * price(arcs, arc, k) / unit, 2.0**_BITS)))


@bare_kernel
def _flood(arcs: Arcs, flow: Flow, rising: Ints, sign: int, levels: Floats, queue: Nodes) -> None:
    """The lowest minimiser (`sign` 1) or the highest (-1), from complementary slackness.

    A node whose supply has begun to fall is at or above its y, and an arc with room left leads to a
    node at least as high. So each node takes the highest such y that reaches it.
    """
    for rank in range(arcs.nodes):
        seed = at(rising[at(arcs.nodes - 1 - rank if sign > 0 else rank)])
        is_held = flow.spare[seed] != (flow.mass[seed] if sign > 0 else 0)
        if not (is_held & np.isnan(levels[seed])):
            continue
        level = levels[seed] = flow.y[seed]
        queue[0], i, end = seed, 0, 1
        while i < end:
            node = queue[at(i)]
            i += 1
            for k in range(degree(arcs, node)):
                arc, head, back = follow(arcs, node, k)
                is_new = (flow.room[arc if sign > 0 else back] > 0) & np.isnan(levels[head])
                written = head if is_new else at(node)  # No branch, as in the search for a cut.
                levels[written], queue[at(end if is_new else i - 1)] = level, written
                end += is_new
