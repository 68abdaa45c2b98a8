"""Passes over a matrix of any numeric type, in a version for each layout in memory.

Every version adds the same terms in the same order, so they agree to the bit.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import bare_kernel, inlined, kernel

Hashes = NDArray[np.uint64]

_TILE = 2048


def _prefetch_address(_typing_context: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        ir, pointer = cgutils.ir, cgutils.voidptr_t
        shape = ir.FunctionType(ir.VoidType(), [pointer, *[cgutils.int32_t] * 3])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        read_and_keep = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        builder.call(prefetch, [builder.inttoptr(arguments[0], pointer), *read_and_keep])

    return types.void(address), generate


_prefetch = cast(Callable[[int], None], intrinsic(_prefetch_address))


@inlined
def _term(entry: float, squared: bool) -> float:
    return entry * entry if squared else entry


@bare_kernel
def row_sums_by_rows(
    X: Any,
    centre: Floats,
    columns: Ints,
    factors: Floats,
    constant: float,
    squared: bool,
    sums: Floats,
) -> None:
    """Four rows at a time, since each sum waits for its last term."""
    last = len(sums) - 1
    for first in range(0, len(sums), 4):
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        sum_a = sum_b = sum_c = sum_d = constant
        for k in range(len(columns)):
            j, factor = np.uint64(columns[k]), factors[k]
            sum_a += factor * _term(X[np.uint64(a), j] - centre[j], squared)
            sum_b += factor * _term(X[np.uint64(b), j] - centre[j], squared)
            sum_c += factor * _term(X[np.uint64(c), j] - centre[j], squared)
            sum_d += factor * _term(X[np.uint64(d), j] - centre[j], squared)
        sums[a], sums[b], sums[c], sums[d] = sum_a, sum_b, sum_c, sum_d


@bare_kernel
def row_sums_by_columns(
    X: Any,
    centre: Floats,
    columns: Ints,
    factors: Floats,
    constant: float,
    squared: bool,
    sums: Floats,
) -> None:
    for first in range(0, len(sums), _TILE):
        part = sums[first : first + _TILE]
        for i in range(len(part)):
            part[i] = constant
        for k in range(len(columns)):
            j = np.uint64(columns[k])
            shift, factor = centre[j], factors[k]
            for i in range(len(part)):
                part[i] += factor * _term(X[np.uint64(first + i), j] - shift, squared)


@bare_kernel
def column_sums_by_rows(
    X: Any, centre: Floats, rows: Ints, factors: Floats, squared: bool, sums: Floats
) -> None:
    start, ahead = np.int64(X.ctypes.data), 1 + 512 // len(sums)
    for k in range(len(rows)):
        i, factor = np.uint64(rows[k]), factors[k]
        if k + ahead < len(rows):  # Short rows in a random order would each wait for memory.
            coming = start + rows[k + ahead] * X.strides[0]
            for j in range(0, min(len(sums), 256) + 7, 8):
                _prefetch(coming + min(j, len(sums) - 1) * X.strides[1])
        for j in range(len(sums)):
            sums[j] += factor * _term(X[i, j] - centre[j], squared)


@bare_kernel
def column_sums_by_columns(
    X: Any, centre: Floats, rows: Ints, factors: Floats, squared: bool, sums: Floats
) -> None:
    for j in range(len(sums)):
        total = 0.0
        for k in range(len(rows)):
            total += factors[k] * _term(X[np.uint64(rows[k]), j] - centre[j], squared)
        sums[j] = total


@bare_kernel
def gather(
    X: Any, centre: Floats, scale: Floats, rows: Ints, columns: Ints, tile: int, block: Floats
) -> None:
    for first in range(0, len(rows), tile):
        part = rows[first : first + tile]
        for k in range(len(columns)):
            j = np.uint64(columns[k])
            shift, factor = centre[j], 1.0 / scale[j]
            for i in range(len(part)):
                block[k, np.uint64(first + i)] = (X[np.uint64(part[i]), j] - shift) * factor


@bare_kernel
def sparse_column_sums(
    starts: Any,
    columns: Any,
    data: Floats,
    rows: Ints,
    factors: Floats,
    squared: bool,
    sums: Floats,
) -> None:
    for k in range(len(rows)):
        for at in range(np.uint64(starts[rows[k]]), np.uint64(starts[rows[k] + 1])):
            sums[np.uint64(columns[at])] += factors[k] * _term(data[at], squared)


@bare_kernel
def sparse_row_sums(
    starts: Any,
    columns: Any,
    data: Floats,
    factors: Floats,
    constant: float,
    squared: bool,
    sums: Floats,
) -> None:
    for i in range(len(sums)):
        total = constant
        for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += factors[np.uint64(columns[at])] * _term(data[at], squared)
        sums[i] = total


@kernel
def powers_of_two(deviations: Floats) -> Floats:
    """The nearest to each, so that scaling rounds nothing."""
    scales = np.empty(len(deviations))
    for j in range(len(scales)):
        scales[j] = math.ldexp(1.0, max(math.frexp(deviations[j] / math.sqrt(2.0))[1], -500))
    return scales


@kernel
def standardised(sums: Floats, scale: Floats, factors: Floats, width: int) -> Floats:
    """The columns' sums over their scales, followed by that of the intercept if there is room."""
    products, total = np.empty(width), 0.0
    for first in range(0, len(factors), 256):  # In blocks, for less rounding.
        part = 0.0
        for factor in factors[first : first + 256]:
            part += factor
        total += part
    products[-1] = total
    for j in range(len(sums)):
        products[j] = sums[j] / scale[j]
    return products


@inlined
def mixed(bits: Any, place: int) -> np.uint64:
    """SplitMix64's output at this place in the stream whose seed is `bits`."""
    state = np.uint64(bits) + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inlined
def _hash(entry: Any, column: int) -> np.uint64:
    return mixed(np.float64(entry * 1.0).view(np.uint64), column) if entry != 0 else np.uint64(0)


@bare_kernel
def hash_by_rows(X: Any, hashes: Hashes) -> None:
    for i in range(len(X)):
        total = np.uint64(0)
        for j in range(X.shape[1]):
            total += _hash(X[i, j], j)
        hashes[i] = total


@bare_kernel
def hash_by_columns(X: Any, hashes: Hashes) -> None:
    for j in range(X.shape[1]):
        for i in range(len(X)):
            hashes[i] += _hash(X[i, j], j)


@bare_kernel
def hash_sparse_rows(starts: Any, columns: Any, data: Floats, hashes: Hashes) -> None:
    for i in range(len(hashes)):
        for at in range(starts[i], starts[i + 1]):
            hashes[i] += _hash(data[at], columns[at])
