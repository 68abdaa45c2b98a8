"""The caller's description of a convex set."""

from typing import Any, cast

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

from qtrend._convex.solver import Polyhedron, Stating


def read_constraints(constraints: Any, count: int) -> tuple[Polyhedron, list[Stating]]:
    """The linear constraints on `count` values, stacked, and the functions that state others."""
    given = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    parts = [_linear(each, count) for each in given if not callable(each)]
    matrices, lows, highs = zip((sparse.csr_array((0, count)), [], []), *parts, strict=True)
    matrix = sparse.csr_array(sparse.vstack(matrices))
    matrix.eliminate_zeros()
    low, high = np.concatenate(lows), np.concatenate(highs)
    if not np.isfinite(matrix.data).all() or np.isnan(low).any() or np.isnan(high).any():
        raise ValueError(
            "constraints hold a NaN, or a matrix entry that is not finite; give numbers, and "
            "write an absent limit as -inf or inf"
        )
    return Polyhedron(matrix, low, high), [each for each in given if callable(each)]


def _linear(constraint: Any, count: int) -> tuple[Any, Any, Any]:
    matrix: Any
    if isinstance(constraint, Bounds):
        matrix = sparse.csr_array(sparse.identity(count))
    elif isinstance(constraint, LinearConstraint):
        matrix = sparse.csr_array(cast(Any, constraint.A)).astype(np.float64)
    else:
        raise ValueError(
            f"constraints hold a {type(constraint).__name__}; give SciPy's LinearConstraint or "
            "Bounds, or a function from theta to CVXPY constraints, such as "
            "lambda theta: [theta[1:] >= theta[:-1]]"
        )
    low, high = np.ravel(constraint.lb), np.ravel(constraint.ub)
    width = len(low) if isinstance(constraint, Bounds) and len(low) > 1 else matrix.shape[1]
    if width != count:
        raise ValueError(
            f"constraints hold a {type(constraint).__name__} on {width} values but y has {count}; "
            "give one for each value of y"
        )
    return matrix, np.broadcast_to(low, matrix.shape[0]), np.broadcast_to(high, matrix.shape[0])
