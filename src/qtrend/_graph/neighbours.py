"""The quantile fused lasso on a graph of nearest neighbours."""

from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core.columns import require_same_rows
from qtrend._core.matrix import read_matrix
from qtrend._core.request import Penalty, Request, Rule, SeveralTaus, Taus
from qtrend._core.series import read_series
from qtrend._graph.choosing import solve_surfaces
from qtrend._graph.edges import read_nodes
from qtrend._graph.neighbour_fit import NeighbourFit, NeighbourFits, Scatter
from qtrend._graph.network import Network
from qtrend._graph.points import Neighbourhood, coordinates, number_points
from qtrend._graph.problem import GraphProblem


@overload
def denoise_neighbours(
    X: Any, y: ArrayLike, *, k: int = ..., tau: float = ..., **options: Unpack[Penalty]
) -> NeighbourFit: ...
@overload
def denoise_neighbours(
    X: Any, y: ArrayLike, *, k: int = ..., tau: SeveralTaus, **options: Unpack[Penalty]
) -> NeighbourFits: ...
def denoise_neighbours(
    X: Any,
    y: ArrayLike,
    *,
    k: int = 5,
    tau: Taus = 0.5,
    lam: ArrayLike | Rule = "auto",
    bound: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> NeighbourFit | NeighbourFits:
    """Fit a piecewise constant quantile of y over scattered points, exactly.

    This is `denoise_graph` of order 1 on the graph that joins each distinct row of X to its `k`
    nearest. Distance is Euclidean and X is used as given, so put its columns on one scale first.

    Parameters
    ----------
    X
        The points, of shape (n, p) or (n,): an array or a table. Equal rows share a fitted value.
    y
        The observations. A missing one is left out of the graph, and predicted.
    k
        How many neighbours each point is joined to, and predictions are made from.
    tau
        The quantile level, strictly between 0 and 1, or a sequence of them. Fits that share a
        `lam`, given or chosen, never cross, and nor do their predictions.
    lam
        The price of roughness, or one for each tau; larger is smoother. Or a rule that chooses it:
        ``"auto"``, ``"bic"`` or ``"cv"``.
    bound
        The most roughness allowed, or one for each tau, in place of `lam`.
    weights
        One per row. A weight of 2 counts the row twice, and 0 leaves it out.

    Returns
    -------
    A `NeighbourFit`, or `NeighbourFits` if `tau` is a sequence.

    Raises
    ------
    ValueError
        For input that has no meaning, or is too large.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [5, 5], [5, 6], [6, 5]]
    >>> fit = denoise_neighbours(X, [1, 1, 70, 4, 4, 4], k=2, lam=0.4)
    >>> fit.predict([[1, 1], [7, 7]])
    array([1., 4.])
    """
    request, matrix = Request.read(tau, lam, bound), read_matrix(X)
    cells = read_nodes(y, weights)
    require_same_rows(
        "X",
        matrix.container.wrap(np.zeros(count := matrix.values.shape[0])),
        count,
        y,
        len(cells.y),
    )
    points = coordinates(matrix, cells.weights > 0.0)
    series = read_series(cells.y, number_points(points), cells.weights)
    rows = series.rows
    node_of_row = np.arange(len(points)) if series.merged_into is None else series.merged_into
    distinct, is_used = np.empty((len(series.x), points.shape[1])), node_of_row >= 0
    distinct[rows.site[node_of_row[is_used]]] = points[is_used]
    neighbourhood = Neighbourhood.of(distinct, k)

    problem = GraphProblem(Network.graph(neighbourhood.adjacency(rows)), rows.y, rows.weight)
    surfaces, selection = solve_surfaces(request, problem)
    node_of_point = rows.site.searchsorted(np.arange(len(distinct)))
    scatter = Scatter(cells, points, matrix.names, neighbourhood, node_of_row, node_of_point)
    fits = [
        NeighbourFit(scatter, surfaces[m], request.bound(m), selection) for m in request.members
    ]
    return NeighbourFits(fits) if request.is_collection else fits[0]
