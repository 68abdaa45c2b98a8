"""The differences of order 2 and up on a graph (Wang, Sharpnack, Smola and Tibshirani, 2016)."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from qtrend._core.arrays import EPSILON, Floats, sum_by

MAX_NODES = 100_000
MAX_TERMS = 50_000_000
MAX_WIDTH = 4000


class Differences:
    """Order 2 is the weighted Laplacian L, order 3 its weighted steps along edges, 4 is L²…

    The nodes should be numbered so that neighbours are close.
    """

    def __init__(self, adjacency: sparse.csr_array, order: int) -> None:
        nodes, self.order = adjacency.shape[0], order
        if nodes > MAX_NODES:
            raise ValueError(
                f"the graph has {nodes:,} nodes, and the limit above order 1 is {MAX_NODES:,}; "
                "give order=1"
            )
        self._edges = edges = sparse.triu(adjacency, format="coo")
        components, labels = connected_components(adjacency, directed=False)
        self.component = labels.astype(np.int64)
        # The factors fill in across the graph's band, unless it is nearly a tree.
        width = min(int((edges.col - edges.row).max(initial=0)), edges.nnz - nodes + components)
        if width * order > MAX_WIDTH:
            raise ValueError(
                f"the graph is about {width:,} nodes across, and the limit at order {order} is "
                f"{MAX_WIDTH // order:,}; give a lower order"
            )
        self._laplacian: Any = sparse.diags(adjacency.sum(axis=1)).tocsr() - adjacency
        identity = sparse.csr_array(sparse.eye(nodes))
        matrix: Any = identity
        if order % 2:
            matrix = sparse.diags(edges.data) @ (identity[edges.row] - identity[edges.col])
        for _ in range(order // 2):
            _require_sparse(np.diff(self._laplacian.indptr)[matrix.tocsr().indices].sum(), order)
            matrix = matrix @ self._laplacian
        self.matrix: Any = sparse.csr_array(matrix)
        _require_sparse(np.square(np.diff(self.matrix.indptr), dtype=float).sum(), order)
        self._sizes = abs(self.matrix)
        self.pulls: Floats = np.asarray(self._sizes.sum(axis=0), np.float64)
        """The most that the roughness changes when one node moves by 1."""

    def of(self, values: Floats) -> Floats:
        """The differences, with 0 for those that are only the rounding of `values`."""
        values = np.nan_to_num(values)
        steps = self.matrix @ values
        return np.where(np.abs(steps) > 8.0 * EPSILON * (self._sizes @ np.abs(values)), steps, 0.0)

    def carry(self, slopes: Floats) -> Floats:
        """A dual u with Δᵀu = `slopes`, which must sum to 0 in each component."""
        for _ in range((self.order + 1) // 2):
            slopes = self._grounded.solve(slopes)
            slopes -= (sum_by(self.component, slopes) / np.bincount(self.component))[self.component]
        return slopes[self._edges.row] - slopes[self._edges.col] if self.order % 2 else slopes

    @cached_property
    def _grounded(self) -> Any:
        """Tying one node of each component to 0 makes the Laplacian invertible."""
        ties = np.zeros(len(self.component))
        ties[np.unique(self.component, return_index=True)[1]] = self._laplacian.max() or 1.0
        ties += EPSILON * self._laplacian.diagonal()  # An edge can be too light to register.
        return splu((self._laplacian + sparse.diags(ties)).tocsc(), "MMD_AT_PLUS_A")


def _require_sparse(terms: float, order: int) -> None:
    if terms > MAX_TERMS:
        raise ValueError(
            f"at order {order} this graph's equations have over {MAX_TERMS:,} terms, because its "
            "nodes have so many neighbours; give a lower order"
        )
