"""What a fit of order 1 on a graph is worth, found without the solver."""

import numpy as np

from qtrend._core.arcs import Arcs, Nodes, degree, follow, price
from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, bare_kernel, inlined, signed


@bare_kernel
def certify_flow(
    arcs: Arcs,
    y: Floats,
    weight: Floats,
    tau: float,
    lam: float,
    levels: Floats,
    room: Ints,
    unit: float,
) -> float:
    """How far a flow is from being a feasible dual with no gap for `levels`, in units of weight.

    No edge may carry more than lam times its price, and it must carry just that downhill. What
    leaves a node must be a slope of its loss there.
    """
    total = 0.0
    for node in range(arcs.nodes):
        level, outflow = levels[node], 0.0
        for k in range(degree(arcs, node)):
            arc, head, back = follow(arcs, node, k)
            carried, limit = 0.5 * unit * (room[back] - room[arc]), lam * price(arcs, arc, k)
            least = limit if level > levels[head] else -limit
            total += max(least - carried, 0.0)
            outflow += carried
        least = weight[node] * (tau - (y[node] <= level))
        most = weight[node] * (tau - (y[node] < level))
        total += max(least - outflow, outflow - most, 0.0)
    return total


def measure_levels(arcs: Arcs, levels: Floats) -> tuple[float, int]:
    """The total variation, and the number of connected flat regions."""
    return _measure(arcs, levels, np.arange(arcs.nodes, dtype=np.uint32))


@inlined
def _root(parent: Nodes, node: int) -> int:
    root = at(node)
    while parent[root] != root:
        parent[root] = parent[parent[root]]
        root = at(parent[root])
    return int(signed(root))


@bare_kernel
def _measure(arcs: Arcs, levels: Floats, parent: Nodes) -> tuple[float, int]:
    variation, regions = 0.0, arcs.nodes
    for node in range(arcs.nodes):
        for k in range(degree(arcs, node)):
            arc, head, _ = follow(arcs, node, k)
            if head >= node or price(arcs, arc, k) == 0.0:
                continue
            step = abs(levels[head] - levels[node])
            if step > 0.0:
                variation += price(arcs, arc, k) * step
                continue
            mine, theirs = _root(parent, node), _root(parent, head)
            parent[at(max(mine, theirs))] = min(mine, theirs)
            regions -= mine != theirs
    return variation, regions
