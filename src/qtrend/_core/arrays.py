"""The array types that pass between layers."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)


def sum_by(groups: Ints, values: Floats, count: int = 0) -> Floats:
    """The total of `values` in each of at least `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)
