"""Quantile regression on one polynomial, for the many short stretches that change points need.

An optimal polynomial passes through `order` of the rows, its nodes. Each step frees one node and
moves along the polynomial that is 0 at the others; the best move is a weighted quantile. That ends
at the optimum unless further rows lie on the polynomial too, which a dither in y rules out.
"""

import numpy as np

from qtrend._arrays import Floats, Ints
from qtrend._solvers.compiled import kernel

_MOST_STEPS = 200


@kernel
def through(x: Floats, y: Floats, nodes: Ints, start: int, stop: int) -> Floats:
    """The polynomial through the rows `nodes`, at the rows from `start` to `stop`."""
    newton = np.empty(len(nodes))
    for k in range(len(nodes)):
        newton[k] = y[nodes[k]]
        for j in range(k):
            newton[k] = (newton[k] - newton[j]) / (x[nodes[k]] - x[nodes[j]])
    values, along = np.zeros(stop - start), x[start:stop]
    for k in range(len(nodes) - 1, -1, -1):
        node, coefficient = x[nodes[k]], newton[k]
        for i in range(len(values)):
            values[i] = values[i] * (along[i] - node) + coefficient
    return values


@kernel
def _select(keys: Floats, masses: Floats, rows: Ints, count: int, wanted: float) -> int:
    """The one of the first `count` `rows` with the least key that has `wanted` mass up to it."""
    low, high = 0, count
    while True:
        middle = (low + high) // 2
        pivot, rows[middle] = rows[middle], rows[high - 1]
        key, split, below = keys[pivot], low, 0.0
        for i in range(low, high - 1):  # Without a branch, which noise would mispredict.
            row = rows[np.uint64(i)]
            is_below = keys[np.uint64(row)] < key
            rows[np.uint64(i)], rows[np.uint64(split)] = rows[np.uint64(split)], row
            split += is_below
            below += is_below * masses[np.uint64(row)]
        if below >= wanted and split > low:
            high = split
        elif below + masses[pivot] >= wanted or split == high - 1:
            return int(pivot)
        else:
            low, high, wanted = split, high - 1, wanted - below - masses[pivot]


@kernel
def best_nodes(
    x: Floats, y: Floats, weight: Floats, tau: float, order: int, start: int, stop: int
) -> Ints:
    """The nodes of the best polynomial for these rows; fewer if they have fewer distinct x."""
    count, along, heights = stop - start, x[start:stop], y[start:stop]
    keys, masses, rows = np.empty(count), np.empty(count), np.empty(count, np.int64)
    nodes, known, settled = np.empty(order, np.int64), 0, 0
    for step in range(_MOST_STEPS):
        free = step % order
        curve, usable, wanted = through(x, y, nodes[:known], start, stop), 0, 0.0
        for i in range(count):
            lever = 1.0
            for k in range(known):
                if k != free:
                    lever *= along[i] - x[nodes[k]]
            if lever != 0.0:
                keys[i], masses[i] = (heights[i] - curve[i]) / lever, weight[start + i] * abs(lever)
                wanted += masses[i] * (tau if lever > 0.0 else 1.0 - tau)
                rows[usable] = i
                usable += 1
        if usable == 0:
            break
        node = start + _select(keys, masses, rows, usable, wanted)
        settled = settled + 1 if free < known and node == nodes[free] else 1
        nodes[free], known = node, max(known, free + 1)
        if settled == order:
            break
    return nodes[:known]
