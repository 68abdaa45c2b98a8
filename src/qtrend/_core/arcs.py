"""A graph as the kernels walk it. A lattice's neighbours are computed, not stored."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qtrend._core.arrays import Flags, Floats
from qtrend._core.compiled import at, inlined, signed

Nodes = NDArray[np.uint32]


class Arcs(NamedTuple):
    """Each edge as two arcs, grouped by the node that they leave."""

    nodes: int
    steps: tuple[int, ...]
    """On a lattice, what each of a node's arcs adds to its number. On any other graph, (0,)."""
    price: Floats
    """The edge weight of each step on a lattice, and otherwise of each arc."""
    is_inside: Flags
    """On a lattice, false for the arcs that pass a border. They wrap around, and have no price."""
    first: Nodes
    head: Nodes
    reverse: Nodes
    """Off a lattice: where each node's arcs begin, where each arc leads, and the arc back."""


def lattice_arcs(shape: Sequence[int], prices: Sequence[float]) -> Arcs:
    """`prices` are the edge weights along each axis, and 0 along an axis without edges."""
    nodes = math.prod(shape)
    axes = [axis for axis, side in enumerate(shape) if side > 1 and prices[axis] > 0.0]
    width = 2 * max(len(axes), 2)  # A line borrows the compiled code of a plane.
    steps, price, is_inside = [0] * width, np.zeros(width), np.zeros((nodes, width), np.bool_)
    for k, axis in enumerate(axes):
        stride = math.prod(shape[axis + 1 :])
        steps[2 * k : 2 * k + 2], price[2 * k : 2 * k + 2] = (stride, -stride), prices[axis]
        lines = is_inside.reshape(-1, shape[axis], stride, width)
        lines[:, :-1, :, 2 * k] = lines[:, 1:, :, 2 * k + 1] = True
    unused = np.empty(0, np.uint32)
    return Arcs(nodes, tuple(steps), price, is_inside.ravel(), unused, unused, unused)


def graph_arcs(adjacency: Any) -> Arcs:
    """From a symmetric CSR matrix of edge weights, with sorted indices."""
    numbered = adjacency.copy()
    numbered.data = np.arange(adjacency.nnz)
    links = adjacency.indptr, adjacency.indices, numbered.tocsc().data
    first, head, reverse = (each.astype(np.uint32) for each in links)
    return Arcs(len(first) - 1, (0,), adjacency.data, np.empty(0, np.bool_), first, head, reverse)


@inlined
def degree(arcs: Arcs, node: int) -> int:
    if len(arcs.steps) > 1:
        return len(arcs.steps)
    return int(signed(arcs.first[at(node + 1)]) - signed(arcs.first[at(node)]))


@inlined
def follow(arcs: Arcs, node: int, k: int) -> tuple[int, int, int]:
    """Arc k of `node`, the node that it leads to, and the arc back."""
    width = len(arcs.steps)
    if width == 1:
        arc = at(arcs.first[at(node)] + k)
        return arc, at(arcs.head[arc]), at(arcs.reverse[arc])
    head = signed(node) + arcs.steps[k]
    if k & 1:
        head += arcs.nodes if head < 0 else 0
    else:
        head -= arcs.nodes if head >= arcs.nodes else 0
    return at(signed(node) * width + k), at(head), at(head * width + (k ^ 1))


@inlined
def price(arcs: Arcs, arc: int, k: int) -> float:
    if len(arcs.steps) == 1:
        return float(arcs.price[arc])
    return float(arcs.price[at(k)] * arcs.is_inside[arc])
