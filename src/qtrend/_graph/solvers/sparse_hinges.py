"""Check loss plus the 1-norm of sparse differences, by the interior-point method."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from qtrend._core.arrays import Floats, Ints
from qtrend._core.interior_point import InteriorPoint


class _NormalSystem:
    """A has a row for each observed node, then the differences. Quick, but it squares them."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self._matrix, self._transposed = matrix, matrix.T.tocsr()
        self.values, self.steps = np.zeros(matrix.shape[1]), np.zeros(matrix.shape[1])

    def factor(self, weights: Floats) -> None:
        self._weights = weights.copy()
        normal = self._transposed @ (self._matrix * weights[:, None]).tocsr()
        self._factors = splu(
            normal.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
        )

    def solve(self, force: Floats) -> None:
        self.steps = self._factors.solve(self._transposed @ force)
        change = self._matrix @ self.steps
        correction = self._factors.solve(self._transposed @ (force - self._weights * change))
        self.steps += correction
        force[:] = change + self._matrix @ correction

    def advance(self, step: float) -> None:
        self.values += step * self.steps


class _AugmentedSystem(_NormalSystem):
    """Keeps each row's pull as an unknown, which is slower and loses half as many digits."""

    def factor(self, weights: Floats) -> None:
        self._weights = weights.copy()
        blocks: Any = [[None, self._transposed], [self._matrix, sparse.diags(-1.0 / weights)]]
        self._whole: Any = sparse.bmat(blocks, format="csc")
        self._factors = splu(self._whole)

    def solve(self, force: Floats) -> None:
        nodes = len(self.values)
        right = np.concatenate([np.zeros(nodes), force / self._weights])
        unknowns = self._factors.solve(right)
        unknowns += self._factors.solve(right - self._whole @ unknowns)
        self.steps = unknowns[:nodes]
        is_stiff = self._weights > 1.0
        force[:] = np.where(
            is_stiff, (force + unknowns[nodes:]) / self._weights, self._matrix @ self.steps
        )


def approach(
    differences: sparse.csr_array, observed: Ints, y: Floats, limits: Floats, target: float
) -> Iterator[tuple[Floats, Floats, int]]:
    """Ever closer values and duals of the differences, and the steps so far, until one will do.

    `limits` are the slopes of each observation's hinge, and then of each difference's.
    """
    nodes = differences.shape[1]
    picks = sparse.eye(nodes, format="csr")[observed]
    matrix = sparse.csr_array(sparse.vstack([picks, differences]))
    residual = np.concatenate([y, np.zeros(differences.shape[0])])
    width = float(np.median(limits[1, : len(y)] - limits[0, : len(y)]))
    mu = width * max(float(np.quantile(np.abs(y), 0.9)), 1.0)
    for kind in (_NormalSystem, _AugmentedSystem):
        system = kind(matrix)
        point = InteriorPoint(system, residual, limits, np.zeros(len(residual)), mu)
        try:
            for closer in (1.0, 1e-2):
                point.minimise(closer * target / len(residual))
                yield system.values.copy(), -point.duals()[len(y) :], point.steps
        except RuntimeError:  # The factors are singular.
            continue
