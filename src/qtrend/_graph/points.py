"""Scattered rows as a graph of nearest neighbours."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from qtrend._core.arrays import Floats, Ints
from qtrend._core.columns import LARGEST, refuse
from qtrend._core.matrix import Matrix, is_sparse
from qtrend._core.parallel import thread_count
from qtrend._core.problem import Rows
from qtrend._graph.edges import MAX_EDGES, join


def coordinates(matrix: Matrix, is_needed: Any = True) -> Floats:
    """A dense copy. Only a row that is not needed may have missing values."""
    values = np.array(matrix.values.toarray() if is_sparse(matrix.values) else matrix.values, float)
    for column, each in enumerate(values.T):
        remedy = f"give numbers within ±{LARGEST:g}, or drop the row"
        refuse(matrix.label(column), each, ~(np.abs(each) <= LARGEST) & is_needed, remedy)
    return values


def number_points(points: Floats) -> Ints:
    """Equal rows get one number, and the numbers owe nothing to the order of the rows."""
    order = np.lexsort(points.T[::-1])
    is_new = (points[order[1:]] != points[order[:-1]]).any(axis=1)
    numbers = np.zeros(len(points), np.int64)
    numbers[order[1:]] = is_new.cumsum()
    return numbers


@dataclass(frozen=True)
class Neighbourhood:
    """The distinct points that have data."""

    tree: KDTree
    k: int

    @classmethod
    def of(cls, points: Floats, k: Any) -> "Neighbourhood":
        if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
            raise ValueError(f"k is {k!r}; give a whole number of neighbours, from 1")
        if len(points) * min(int(k), len(points)) > MAX_EDGES:
            raise ValueError(
                f"k is {k} for {len(points):,} points, which passes the limit of {MAX_EDGES:,} "
                "edges; give a smaller k or fewer rows"
            )
        return cls(KDTree(points), int(k))

    def adjacency(self, rows: Rows) -> sparse.csr_array:
        """A node for each row. The first at a point has its edges, and the rest are tied to it."""
        is_first = np.diff(rows.site, prepend=-1) > 0
        first, others = np.flatnonzero(is_first), np.flatnonzero(~is_first)
        nearest = first[self._nearest(self.tree.data, self.k + 1)[1]]  # Each is its own nearest.
        tails = np.concatenate([np.repeat(first, nearest.shape[1]), others])
        heads = np.concatenate([nearest.ravel(), first[rows.site[others]]])
        weights = np.concatenate([np.ones(nearest.size), np.full(len(others), np.inf)])
        return join(np.column_stack([tails, heads]), weights, len(rows.y))

    def predict(self, levels: Floats, points: Floats) -> Floats:
        """The median level of each point's k nearest, or the level of a point that has one."""
        distances, nearest = self._nearest(points, self.k)
        is_known = distances[:, 0] == 0.0
        nearest[is_known] = nearest[is_known, :1]
        return np.asarray(np.median(levels[nearest], axis=1))

    def _nearest(self, points: Floats, count: int) -> tuple[Any, Any]:
        ranks = np.arange(1, min(count, self.tree.n) + 1)
        return self.tree.query(points, ranks, workers=thread_count() if len(points) > 5000 else 1)
