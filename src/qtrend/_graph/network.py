"""The edges of a lattice or a graph, and what follows from them alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qtrend._core.arcs import Arcs, graph_arcs, lattice_arcs
from qtrend._core.arrays import Floats


@dataclass(frozen=True)
class Network:
    arcs: Arcs
    degree: float
    """The largest sum of edge weights at a node, without those that are infinite."""
    usual_degree: float
    """The mean of those sums that are not 0."""
    cheapest: float
    """The least edge weight."""
    reach: float = math.inf
    """A lam of this many times the largest weight of a node leaves the fit flat."""
    is_tied: bool = False
    """Whether some edges have infinite weight, so that their ends share one value."""

    @classmethod
    def lattice(cls, shape: Sequence[int], prices: Sequence[float]) -> "Network":
        """`prices` are the edge weights along each axis, and 0 along an axis without edges."""
        axes = [(side, p) for side, p in zip(shape, prices, strict=True) if side > 1 and p > 0.0]
        axes = axes or [(1, 1.0)]
        # Evening out the supplies along one axis after another needs a quarter of this.
        reach = max(side / price for side, price in axes)
        degree = sum(2.0 * price for _, price in axes)
        cheapest = min(price for _, price in axes)
        return cls(lattice_arcs(shape, prices), degree, degree, cheapest, reach)

    @classmethod
    def graph(cls, adjacency: Any) -> "Network":
        """From a symmetric CSR matrix of positive edge weights, with sorted indices."""
        finite = adjacency.copy()
        finite.data[is_tie := np.isinf(finite.data)] = 0.0
        degree, usual = largest_and_usual(finite.sum(axis=1))
        cheapest = max(float(adjacency.data.min(initial=degree)), 1e-100 * degree)
        return cls(graph_arcs(adjacency), degree, usual, cheapest, is_tied=bool(is_tie.any()))


def largest_and_usual(sizes: Floats) -> tuple[float, float]:
    """The greatest and the mean of those that are not 0, or else 1."""
    sizes = sizes[sizes > 0.0]
    return (float(sizes.max()), float(sizes.mean())) if len(sizes) else (1.0, 1.0)
