"""A graph's edges, from pairs of nodes or from a sparse adjacency matrix."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from qtrend._core.arrays import Floats, Ints
from qtrend._core.columns import as_floats, checked_weights, refuse
from qtrend._core.lattice import Cells, read_cells
from qtrend._core.matrix import is_sparse

MAX_NODES = 2**24
MAX_EDGES = 2**26
_HEAVIEST = 1e20


def read_nodes(y: Any, weights: Any) -> Cells:
    cells = read_cells(y, weights, most=MAX_NODES)
    if cells.y.ndim != 1:
        raise ValueError(f"y has shape {cells.y.shape}; give one column, of shape (n,)")
    return cells


def read_edges(edges: Any, edge_weights: Any, nodes: int) -> sparse.csr_array:
    """The symmetric adjacency. An edge counts once, whichever way and however often it is given."""
    if is_sparse(edges):
        if edges.shape != (nodes, nodes):
            raise ValueError(
                f"edges has shape {edges.shape} but y has {nodes} values; give a square adjacency "
                "matrix with a row for each"
            )
        if edge_weights is not None:
            raise ValueError("a matrix of edges holds their weights; leave edge_weights out")
        _require_few(edges.nnz)
        entries = sparse.coo_array(edges, copy=True)
        entries.sum_duplicates()
        pairs = np.column_stack([entries.row, entries.col]).astype(np.int64)
        name, weights = "the weight in edges", as_floats("edges", entries.data)
    else:
        name, pairs = "edge_weights", _read_pairs(edges, nodes)
        weights = np.ones(len(pairs)) if edge_weights is None else as_floats(name, edge_weights)
        if len(weights) != len(pairs):
            raise ValueError(
                f"edge_weights has {len(weights)} values for {len(pairs)} edges; give one for each"
            )
    return join(pairs, checked_weights(weights, name, _HEAVIEST), nodes)


def join(pairs: Ints, weights: Floats, nodes: int) -> sparse.csr_array:
    """The symmetric adjacency of these pairs, without loops and repeats."""
    low, high = np.minimum(*pairs.T), np.maximum(*pairs.T)
    kept = np.flatnonzero((low < high) & (weights > 0.0))
    kept = kept[np.argsort((low * nodes + high)[kept])]
    low, high, weights = low[kept], high[kept], weights[kept]
    is_new = (np.diff(low, prepend=-1) != 0) | (np.diff(high, prepend=-1) != 0)
    again = np.flatnonzero(~is_new)
    for k in again[~np.isclose(weights[again], weights[again - 1], rtol=1e-6, atol=0.0)][:1]:
        raise ValueError(
            f"the edge between nodes {low[k]} and {high[k]} has the weights {weights[k - 1]:g} and "
            f"{weights[k]:g}; edges have no direction, so give each one weight"
        )
    weights = np.maximum.reduceat(weights, np.flatnonzero(is_new))
    upper = sparse.csr_array((weights, (low[is_new], high[is_new])), shape=(nodes, nodes))
    return sparse.csr_array(upper + upper.T).sorted_indices()


def _read_pairs(edges: Any, nodes: int) -> Ints:
    wanted = f"give pairs of positions in y, from 0 to {nodes - 1}, or a SciPy sparse matrix"
    try:
        pairs = np.asarray(edges if hasattr(edges, "__array__") else list(edges))
    except (TypeError, ValueError) as error:
        raise ValueError(f"edges cannot be used ({error}); {wanted}") from None
    if pairs.size == 0:
        return np.empty((0, 2), np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"edges has shape {pairs.shape}, not (edges, 2); {wanted}")
    _require_few(len(pairs))
    ends = as_floats("edges", pairs.ravel()).reshape(-1, 2)
    is_node = (ends >= 0.0) & (ends < nodes) & (ends == np.floor(ends))
    refuse("edges", pairs, ~(is_node[:, 0] & is_node[:, 1]), wanted)
    return ends.astype(np.int64)


def _require_few(edges: int) -> None:
    if edges > MAX_EDGES:
        raise ValueError(f"there are {edges:,} edges, and the limit is {MAX_EDGES:,}; give fewer")


def canonical_order(adjacency: sparse.csr_array, y: Floats, weights: Floats) -> Ints:
    """An order of the nodes that depends on the graph and its data, not on how they were numbered.

    Nodes are told apart by their data, and then by their neighbours', for as long as that helps.
    Neighbours are then brought close together.
    """
    links = adjacency.copy()
    links.data = _scramble(adjacency.data)
    colour = _scramble(_scramble(np.where(weights > 0.0, y, 0.0)) + _ranks(weights))
    distinct = 0
    for _ in range(32):
        before, distinct = distinct, len(np.unique(colour))
        if distinct in (before, len(y)):
            break
        colour = _scramble(colour + links @ colour)
    order = np.argsort(colour, kind="stable")
    return order[reverse_cuthill_mckee(renumber(adjacency, order), symmetric_mode=True)]


def renumber(adjacency: sparse.csr_array, order: Ints) -> sparse.csr_array:
    return adjacency[order][:, order].sorted_indices()


def _ranks(values: Any) -> Any:
    return np.unique(values, return_inverse=True)[1].astype(np.uint64)


def _scramble(values: Any) -> Any:
    """Random integers, equal where the values are, and unchanged by a change of units."""
    ranks = _ranks(values)
    return np.random.default_rng(0).integers(2**64, size=len(ranks), dtype=np.uint64)[ranks]
