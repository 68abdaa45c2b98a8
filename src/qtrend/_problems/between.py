"""Order 1 at a lam between two that are solved, by solving only where their fits differ.

Price each edge out of those patches as if it kept its slope. That can only lower the objective, and
splits it in two. The rest has one minimiser at both ends, and so in between too. If the patches'
own minimiser does keep the slopes, the two together are optimal, and the gaps add.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from qtrend._arrays import Flags, Floats, Ints
from qtrend._problems.chain import ChainProblem, Trend
from qtrend._problems.graph import GraphProblem, Surface
from qtrend._problems.network import Network
from qtrend._problems.protocol import Rows
from qtrend._solvers.arcs import Arcs, lattice_arcs
from qtrend._solvers.patches import enclose, list_arcs, mark_flipped

_FEWEST_NODES = 4000
_LARGEST_SHARE = 0.4

Part = Callable[[Ints, Flags], Surface | Trend]
"""Fits these nodes, holding those that are not free where they are."""


def graph_between(problem: GraphProblem, lam: float, rough: Surface, smooth: Surface) -> Surface | None:
    """None if a whole solve would be as quick."""
    arcs, tau = problem.network.arcs, rough.tau

    def part(nodes: Ints, is_free: Flags) -> Surface:
        adjacency = sparse.csr_array(list_arcs(arcs, nodes, is_free), (len(nodes), len(nodes)))
        pin = 2.0 * lam * problem.network.degree / min(tau, 1.0 - tau)
        y = np.where(is_free[nodes], problem.y[nodes], rough.values[nodes])
        weight = np.where(is_free[nodes], problem.weight[nodes], pin)
        return GraphProblem(Network.graph(adjacency.sorted_indices()), y, weight).solve(tau, lam)

    patched = _patch(arcs, rough, smooth, part)
    if patched is None:
        return None
    whole = problem.surface(tau, lam, patched[0])
    return replace(whole, gap=patched[1], allowance=rough.allowance)


def _patch(
    arcs: Arcs, rough: Surface | Trend, smooth: Surface | Trend, part: Part
) -> tuple[Floats, float] | None:
    """The values and their gap."""
    if arcs.nodes < _FEWEST_NODES:
        return None
    is_free = np.abs(rough.values - smooth.values) > 0.0
    while 0 < np.count_nonzero(is_free) <= _LARGEST_SHARE * arcs.nodes:
        nodes = enclose(arcs, rough.values, smooth.values, is_free)
        solution, values = part(nodes, is_free), rough.values.copy()
        values[nodes] = solution.values
        if not mark_flipped(arcs, nodes, rough.values, values, is_free):
            return values, solution.gap + max(rough.gap, smooth.gap)
    return None
