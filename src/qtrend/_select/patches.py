"""Order 1 at a lam between two that are solved, by solving only where their fits differ.

Price each edge out of those patches as if it kept its slope. That can only lower the objective, and
splits it in two. The rest has one minimiser at both ends, and so in between too. If the patches'
own minimiser does keep the slopes, the two together are optimal, and the gaps add.
"""

from collections.abc import Callable

import numpy as np

from qtrend._core.arcs import Arcs, degree, follow, price
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._core.problem import Solution

_FEWEST_NODES, _LARGEST_SHARE = 10_000, 0.65
"""With fewer nodes, or a larger share of them in the patches, a whole solve is as quick."""


def solve_patches(
    arcs: Arcs,
    rough: Floats,
    smooth: Floats,
    solve: Callable[[Ints, Flags], tuple[Floats, Solution]],
) -> tuple[Floats, Solution] | None:
    """All the values, and the patches' own solution; or None where this would not pay.

    `solve` is given the nodes in play and which are free, and must hold the others at `rough`.
    """
    is_free = np.abs(rough - smooth) > 0.0
    most = _LARGEST_SHARE * arcs.nodes * (arcs.nodes >= _FEWEST_NODES)
    while 0 < np.count_nonzero(is_free) <= most:
        if len(nodes := enclose(arcs, rough, smooth, is_free)) > most:
            break
        values = rough.copy()
        values[nodes], solution = solve(nodes, is_free)
        if not mark_flipped(arcs, nodes, rough, values, is_free):
            return values, solution
        most /= 2.0
    return None


@kernel
def enclose(arcs: Arcs, first: Floats, second: Floats, is_free: Flags) -> Ints:
    """Add nodes to `is_free` until each edge out of it slopes the same way in both fits.

    Returns the free nodes and their rim, the nodes at the far ends of those edges.
    """
    queue, is_rim, end = np.empty(arcs.nodes, np.int64), np.zeros(arcs.nodes, np.bool_), 0
    for node in range(arcs.nodes):
        queue[at(end)] = node
        end += is_free[node]
    while end > 0:
        end -= 1
        node = queue[at(end)]
        for k in range(degree(arcs, node)):
            arc, head, _ = follow(arcs, node, k)
            if is_free[head] or price(arcs, arc, k) == 0.0:
                continue
            if np.sign(first[node] - first[head]) * np.sign(second[node] - second[head]) > 0.0:
                is_rim[head] = True
            else:
                is_free[head], queue[at(end)] = True, head
                end += 1
    return np.flatnonzero(is_rim | is_free)


@kernel
def mark_flipped(arcs: Arcs, nodes: Ints, old: Floats, new: Floats, is_free: Flags) -> int:
    """Free the nodes of the rim whose edges did not keep their slopes, and count them."""
    flipped = 0
    for node in nodes:
        for k in range(degree(arcs, node)):
            arc, head, _ = follow(arcs, node, k)
            if is_free[node] or price(arcs, arc, k) == 0.0 or new[head] == old[head]:
                continue
            if np.sign(new[node] - new[head]) != np.sign(old[node] - old[head]):
                is_free[node] = True
                flipped += 1
    return flipped


@kernel
def list_arcs(arcs: Arcs, nodes: Ints, is_free: Flags) -> tuple[Floats, Ints, Ints]:
    """The CSR adjacency of `nodes`, with only the edges that have a free end."""
    number, most = np.empty(arcs.nodes, np.uint32), 0
    for place, node in enumerate(nodes):
        number[node] = place
        most += degree(arcs, node)
    prices, heads, first = (
        np.empty(most),
        np.empty(most, np.int64),
        np.zeros(len(nodes) + 1, np.int64),
    )
    end = 0
    for place, node in enumerate(nodes):
        for k in range(degree(arcs, node)):
            arc, head, _ = follow(arcs, node, k)
            if price(arcs, arc, k) > 0.0 and (is_free[node] or is_free[head]):
                prices[end], heads[end] = price(arcs, arc, k), number[head]
                end += 1
        first[place + 1] = end
    return prices[:end], heads[:end], first
