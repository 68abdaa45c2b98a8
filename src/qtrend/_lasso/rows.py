"""The rows of a regression, in an order of their own."""

from typing import Any

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.columns import LARGEST, refuse, require_index
from qtrend._core.compiled import bare_kernel
from qtrend._core.matrix import Matrix, read_matrix
from qtrend._core.problem import Rows
from qtrend._core.series import Positions, Series, read_series
from qtrend._lasso.solvers.design import Design, SparseDesign, row_hashes
from qtrend._lasso.solvers.products import Hashes


def read_regression(
    X: Any, y: Any, weights: Any, intercept: Any
) -> tuple[Matrix, Series, Rows, Ints, Design]:
    """The rows are in the order of a hash of X, which has no meaning and owes nothing to the
    caller's. Equal rows are merged. The fourth result is the row of X for each."""
    if not isinstance(intercept, bool | np.bool_):
        raise ValueError(f"intercept is {intercept!r}; give True or False")
    matrix = read_matrix(X)
    count = matrix.values.shape[0]
    if np.ndim(y) == 1 and len(y) != count:
        raise ValueError(f"X has {count} rows but y has {len(y)}; give one row for each value of y")
    require_index(matrix.container.index, y=y, weights=weights)
    series = read_series(y, Positions.read(None, count), weights)
    hashes = row_hashes(matrix.values)
    if series.merged_into is None:
        rows, chosen = _merged(hashes, series.rows)
    else:
        used = (series.merged_into >= 0).nonzero()[0]
        rows, chosen = _merged(hashes[used], series.rows)
        chosen = used[chosen]
    kind = Design if isinstance(matrix.values, np.ndarray) else SparseDesign
    design = kind(matrix.values, chosen, bool(intercept))
    sizes = np.maximum(0.5 * design.deviation, np.abs(design.centre))
    if not sizes[sizes.argmax()] <= LARGEST:
        column, matrix = int((sizes <= LARGEST).argmin()), read_matrix(X)
        values = matrix.column(column).astype(np.float64)
        remedy = f"give numbers within ±{LARGEST:g}, or leave the row out with a weight of 0"
        is_bad = ~(np.abs(values) <= LARGEST) & ~np.isnan(series.y) & (series.weights > 0.0)
        refuse(matrix.label(column), values, is_bad, remedy)
    return matrix, series, rows, chosen, design


def in_unit_free_order(
    design: Design, rows: Rows, chosen: Ints, deviations: Floats
) -> tuple[Rows, Ints]:
    """In an order that the columns' units and offsets do not change either."""
    keys = design.unit_free_key(chosen, rows.weight, deviations)[:, None]
    keys.flags.writeable = False  # Like X, so that one compiled kernel serves both.
    order = _order(row_hashes(keys), rows)[0]
    return Rows(rows.y[order], rows.weight[order], np.arange(len(order))), chosen[order]


def _merged(hashes: Hashes, rows: Rows) -> tuple[Rows, Ints]:
    order, may_repeat = _order(hashes, rows)
    y, weight = rows.y[order], rows.weight[order]
    if not may_repeat:
        return Rows(y, weight, rows.site), order
    hashes = hashes[order]
    is_new = np.append(True, hashes[1:] != hashes[:-1])
    first = (is_new | np.append(True, y[1:] != y[:-1])).nonzero()[0]
    return Rows(y[first], np.add.reduceat(weight, first), is_new[first].cumsum() - 1), order[first]


def _order(hashes: Hashes, rows: Rows) -> tuple[Ints, bool]:
    """By hash, then y, then weight; and whether any hashes may be equal."""
    order, is_close = _by_leading_bits(hashes)
    if not np.count_nonzero(is_close):
        return order, False
    places = (np.append(is_close, False) | np.append(False, is_close)).nonzero()[0]
    tied = order[places]
    y, weight = rows.y[tied], rows.weight[tied]
    tied = tied[np.lexsort((weight, y)) if np.ptp(weight) else y.argsort()]
    tied = tied[_by_leading_bits(hashes[tied])[0]]
    order[places] = tied[hashes[tied].argsort(kind="stable")]  # Quick, since nearly sorted.
    return order, True


def _by_leading_bits(hashes: Hashes) -> tuple[Ints, Flags]:
    """A stable order, and which neighbours in it tie. Each row's number replaces the last bits of
    its hash, since a plain sort is five times as fast as an argsort."""
    packed, is_close = np.empty(len(hashes), np.int64), np.empty(len(hashes) - 1, bool)
    mask = (1 << len(hashes).bit_length()) - 1
    _pack(hashes, mask, packed)
    packed.sort()
    _unpack(packed, mask, is_close)
    return packed, is_close


@bare_kernel
def _pack(hashes: Hashes, mask: int, packed: Ints) -> None:
    for i in range(len(hashes)):
        packed[i] = np.int64(hashes[i] >> np.uint64(1)) & ~mask | i


@bare_kernel
def _unpack(packed: Ints, mask: int, is_close: Flags) -> None:
    for i in range(len(is_close)):
        is_close[i] = packed[i] ^ packed[i + 1] <= mask
    for i in range(len(packed)):
        packed[i] &= mask
