"""Quantile trend filtering on a graph."""

from dataclasses import replace
from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core.options import read_order
from qtrend._core.request import Penalty, Request, Rule, SeveralTaus, Taus
from qtrend._graph.choosing import solve_surfaces
from qtrend._graph.differences import Differences
from qtrend._graph.edges import canonical_order, read_edges, read_nodes, renumber
from qtrend._graph.graph_fit import GraphFit, GraphFits
from qtrend._graph.network import Network
from qtrend._graph.problem import GraphProblem
from qtrend._graph.trend_problem import GraphTrendProblem


class _Options(Penalty, total=False):
    order: int
    edge_weights: ArrayLike | None


@overload
def denoise_graph(
    y: ArrayLike, *, edges: Any, tau: float = ..., **options: Unpack[_Options]
) -> GraphFit: ...
@overload
def denoise_graph(
    y: ArrayLike, *, edges: Any, tau: SeveralTaus, **options: Unpack[_Options]
) -> GraphFits: ...
def denoise_graph(
    y: ArrayLike,
    *,
    edges: Any,
    tau: Taus = 0.5,
    order: int = 1,
    lam: ArrayLike | Rule = "auto",
    bound: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    edge_weights: ArrayLike | None = None,
) -> GraphFit | GraphFits:
    """Fit a quantile that varies little along the edges of a graph, exactly.

    Minimises ``loss + lam * roughness``, or the loss subject to ``roughness <= bound``. The loss is
    the weighted sum of ``max(tau * e, (tau - 1) * e)`` over the residuals e. At order 1 the
    roughness is the sum over edges of the edge's weight times the absolute difference of its ends.

    Parameters
    ----------
    y
        One value for each node. A missing one is filled in, unless its component has no data.
    edges
        Pairs of positions in y, of shape (m, 2), or a SciPy sparse adjacency matrix of edge
        weights. An edge has no direction, and counts once however often it is given.
    tau
        The quantile level, strictly between 0 and 1, or a sequence of them. Each is fitted alone.
        At order 1, fits that share a `lam`, given or chosen, never cross.
    order
        1 is piecewise constant. With L the weighted Laplacian, the roughness at order 2 is the
        1-norm of Lθ, at order 3 the order-1 roughness of Lθ, at order 4 the 1-norm of L²θ, up to 6.
    lam
        The price of roughness, or one for each tau; larger is smoother. Or a rule that chooses it:
        ``"auto"``, ``"bic"`` or ``"cv"``.
    bound
        The most roughness allowed, or one for each tau, in place of `lam`.
    weights
        One for each node. A weight of 0 marks a node as missing.
    edge_weights
        One for each pair in `edges`. A weight of 0 leaves the edge out.

    Returns
    -------
    A `GraphFit`, or `GraphFits` if `tau` is a sequence.

    Raises
    ------
    ValueError
        For input that has no meaning, or is too large.
    ConvergenceError
        If double precision cannot certify the optimum.

    Examples
    --------
    >>> two_triangles = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)]
    >>> denoise_graph([1, 70, 1, 4, 4, float("nan")], edges=two_triangles, lam=0.4).fitted
    array([1., 1., 1., 4., 4., 4.])
    """
    request, order = Request.read(tau, lam, bound), read_order(order)
    cells = read_nodes(y, weights)
    adjacency = read_edges(edges, edge_weights, len(cells.y))

    # A given lam at order 1 has the same answer however the nodes are numbered.
    nodes, links = np.arange(len(cells.y)), adjacency
    if order > 1 or request.levels[0].lam is None:
        nodes = canonical_order(adjacency, cells.y, cells.weights)
        links = renumber(adjacency, nodes)
    data = Network.graph(links), cells.y[nodes], cells.weights[nodes]
    problem = (
        GraphProblem(*data) if order == 1 else GraphTrendProblem(*data, Differences(links, order))
    )
    surfaces, selection = solve_surfaces(request, problem)

    fits, back = [], nodes.argsort()
    for k in request.members:
        surface = replace(surfaces[k], values=surfaces[k].values[back])
        fits.append(GraphFit(cells, surface, request.bound(k), selection, adjacency, order))
    return GraphFits(fits) if request.is_collection else fits[0]
