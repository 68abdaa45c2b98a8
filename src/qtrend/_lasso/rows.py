"""The rows of a regression, in an order of their own."""

from typing import Any

import numpy as np

from qtrend._core.arrays import Ints
from qtrend._core.axis import NumberAxis
from qtrend._core.columns import LARGEST, refuse, require_index
from qtrend._core.matrix import Matrix, is_sparse, read_matrix
from qtrend._core.series import Positions, Series, read_series
from qtrend._lasso.solvers.design import Design, SparseDesign, row_hashes


def read_regression(
    X: Any, y: Any, weights: Any, intercept: Any
) -> tuple[Matrix, Series, Ints, Design]:
    """The rows of the series are in the order of a hash of X, which has no meaning and owes nothing
    to the caller's. Equal rows are merged. The third result is the row of X for each."""
    if not isinstance(intercept, bool | np.bool_):
        raise ValueError(f"intercept is {intercept!r}; give True or False")
    matrix = read_matrix(X)
    count = matrix.values.shape[0]
    if np.ndim(y) == 1 and len(y) != count:
        raise ValueError(f"X has {count} rows but y has {len(y)}; give one row for each value of y")
    require_index(matrix.container.index, y=y, weights=weights)
    keys = (row_hashes(matrix.values) >> np.uint64(2)).view(np.float64)  # All finite.
    series = read_series(y, Positions(None, NumberAxis(), keys, False), weights)
    assert series.merged_into is not None
    chosen = np.empty(len(series.rows.y) + 1, np.int64)  # Rows left out go to the last place.
    chosen[series.merged_into] = np.arange(count)
    chosen = chosen[:-1]
    design = (SparseDesign if is_sparse(X) else Design)(matrix.values, chosen, bool(intercept))
    is_sound = (design.deviation <= 2.0 * LARGEST) & (np.abs(design.centre) <= LARGEST)
    if not is_sound.all():
        column, matrix = int(is_sound.argmin()), read_matrix(X)
        values = matrix.column(column).astype(np.float64)
        remedy = f"give numbers within ±{LARGEST:g}, or leave the row out with a weight of 0"
        is_bad = ~(np.abs(values) <= LARGEST) & (series.merged_into >= 0)
        refuse(matrix.label(column), values, is_bad, remedy)
    return matrix, series, chosen, design
