"""Order 1 at a lam between two that are solved, by solving only where their fits differ.

Price each edge out of those patches as if it kept its slope. That can only lower the objective, and
splits it in two. The rest has one minimiser at both ends, and so in between too. If the patches'
own minimiser does keep the slopes, the two together are optimal, and the gaps add.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from qtrend._core.arcs import lattice_arcs
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.problem import Rows
from qtrend._graph.network import Network
from qtrend._graph.problem import GraphProblem
from qtrend._select.patches import enclose, list_arcs, mark_flipped
from qtrend._trend.problem import ChainProblem

_FEWEST_NODES = 10_000
_LARGEST_SHARE = 0.65


def solve_between(problem: Any, lam: float, rough: Any, smooth: Any) -> Any:
    """None for a problem of another kind, or where a whole solve would be as quick."""
    part: Any
    measure: Callable[[float, float, Floats], Any]
    if len(problem.rows.y) < _FEWEST_NODES:
        return None
    if type(problem) is GraphProblem:
        arcs, degree = problem.network.arcs, problem.network.degree
        part, measure = _graph_part, problem.surface_of
    elif isinstance(problem, ChainProblem) and problem.order == 1 and not problem.signs:
        arcs, degree = lattice_arcs(problem.x.shape, [1.0]), 2.0
        part, measure = _chain_part, problem.trend_of
    else:
        return None
    tau, is_free = rough.tau, np.abs(rough.values - smooth.values) > 0.0
    most, pin = _LARGEST_SHARE * arcs.nodes, 2.0 * lam * degree / min(tau, 1.0 - tau)
    while 0 < np.count_nonzero(is_free) <= most:
        nodes = enclose(arcs, rough.values, smooth.values, is_free)
        if len(nodes) > most:
            break
        solution = part(problem, nodes, is_free, rough.values, pin).solve(tau, lam)
        values = rough.values.copy()
        values[nodes] = solution.values
        if not mark_flipped(arcs, nodes, rough.values, values, is_free):
            gap = solution.gap + max(rough.gap, smooth.gap)
            return replace(measure(tau, lam, values), gap=gap, allowance=rough.allowance)
        most /= 2.0
    return None


def _graph_part(
    problem: GraphProblem, nodes: Ints, is_free: Flags, values: Floats, pin: float
) -> GraphProblem:
    """The problem on `nodes`, where a weight of `pin` holds those not free at their `values`."""
    from scipy import sparse

    arcs = list_arcs(problem.network.arcs, nodes, is_free)
    network = Network.graph(sparse.csr_array(arcs, (len(nodes), len(nodes))).sorted_indices())
    y = np.where(is_free[nodes], problem.y[nodes], values[nodes])
    return GraphProblem(network, y, np.where(is_free[nodes], problem.weight[nodes], pin))


def _chain_part(
    problem: ChainProblem, sites: Ints, is_free: Flags, values: Floats, pin: float
) -> ChainProblem:
    rows, kept, place = problem.rows, sites, np.arange(len(sites))
    if len(rows.y) > len(problem.x):
        kept = np.flatnonzero(np.isin(rows.site, sites, kind="table"))
        place = sites.searchsorted(rows.site[kept])
    site = sites[place]
    y = np.where(is_free[site], rows.y[kept], values[site])
    weight = np.where(is_free[site], rows.weight[kept], pin)
    return ChainProblem(problem.x[sites], Rows(y, weight, place), 1, {})
