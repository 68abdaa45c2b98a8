"""Products with a design matrix as if its columns were standardised, without copying a dense one.

Sums over rows run in the order asked for, and each entry of a result is summed term by term. So
neither the caller's row order, nor the layout in memory, nor a thread count changes a bit.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qtrend._arrays import Floats, Ints
from qtrend._solvers.compiled import bare_kernel, inlined

Hashes = NDArray[np.uint64]


class Design:
    """Column j is (X[:, j] - centre[j]) / scale[j]. With an intercept, a column of ones follows.

    X is a read-only array. `rows` are those in use, which set the centres and scales; the scale of
    a column that holds a NaN or overflows is not finite.
    """

    def __init__(self, X: Any, rows: Ints, has_intercept: bool) -> None:
        self.X, self.has_intercept, self.count = X, has_intercept, int(X.shape[1])
        self.width = self.count + has_intercept
        self.centre = self._centre(rows) if has_intercept else np.zeros(self.count)
        self.spread = np.sqrt(self._column_sums(rows, np.full(len(rows), 1.0 / len(rows)), True))
        # Powers of 2, so that scaling rounds nothing.
        self.scale = np.ldexp(1.0, np.frexp(self.spread / np.sqrt(2.0))[1])

    def times(self, columns: Ints, coef: Floats) -> Floats:
        """The combination of the rising `columns`, at every row of X."""
        real = columns[: columns.searchsorted(self.count)]
        total = self._row_sums(real, coef[: len(real)] / self.scale[real], False)
        return total if len(real) == len(columns) else np.add(total, coef[-1], out=total)

    def transposed(self, rows: Ints, values: Floats) -> Floats:
        """The product of every column with `values` on `rows`."""
        sums = np.empty(self.width)
        np.divide(self._column_sums(rows, values, False), self.scale, out=sums[: self.count])
        sums[self.count :] = values.sum()
        return sums

    def leverage(self) -> Floats:
        """The length of every row."""
        return np.sqrt(1.0 + self._row_sums(np.arange(self.count), self.scale**-2.0, True))

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """A new array, with one line for each of the rising `columns`."""
        real = columns[: columns.searchsorted(self.count)]
        block = np.empty((len(columns), len(rows)))
        self._gather(rows, real, block)
        block[len(real) :] = 1.0
        return block

    def part(self, rows: Ints, columns: Ints) -> Any:
        """As `block` without the intercept, but sparse if X is."""
        return self.block(rows, columns)

    def _centre(self, rows: Ints) -> Floats:
        """A median of three: enough to remove an offset, and exact for a constant column."""
        a, b, c = self._three_rows(rows[np.arange(1, 4) * len(rows) // 4]).astype(np.float64)
        centre: Floats = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        return centre

    def _three_rows(self, rows: Ints) -> Any:
        return self.X[rows]

    def _row_sums(self, columns: Ints, factors: Floats, squared: bool) -> Floats:
        sums, tile = np.zeros(len(self.X)), 8 if _is_by_rows(self.X) else 2048
        _row_sums(self.X, self.centre, columns, factors, squared, tile, sums)
        return sums

    def _column_sums(self, rows: Ints, factors: Floats, squared: bool) -> Floats:
        sums, tile = np.zeros(self.count), 2048 if _is_by_rows(self.X) else 8
        _column_sums(self.X, self.centre, rows, factors, squared, tile, sums)
        return sums

    def _gather(self, rows: Ints, columns: Ints, block: Floats) -> None:
        tile = 16 if _is_by_rows(self.X) else len(rows)
        _gather(self.X, self.centre, self.scale, rows, columns, tile, block)


class SparseDesign(Design):
    """X is a float64 CSR array in canonical form, which this takes over and changes."""

    def part(self, rows: Ints, columns: Ints) -> Any:
        is_short = len(rows) * self.count < len(columns) * self.X.shape[0]
        chosen = self.X[rows][:, columns] if is_short else self.X[:, columns][rows]
        chosen.data /= self.scale[columns][chosen.indices]
        return chosen.T

    def _centre(self, rows: Ints) -> Floats:
        """Only a column that is stored in full can be shifted, and only such has an offset."""
        is_full = np.bincount(self.X.indices, minlength=self.count) == self.X.shape[0]
        centre = np.where(is_full, super()._centre(rows), 0.0)
        if centre.any():
            with np.errstate(invalid="ignore"):
                self.X.data -= centre[self.X.indices]
        return centre

    def _three_rows(self, rows: Ints) -> Any:
        return self.X[rows].toarray()

    def _row_sums(self, columns: Ints, factors: Floats, squared: bool) -> Floats:
        every = np.zeros(self.count)
        every[columns] = factors
        with np.errstate(over="ignore"):  # In a row that is left out.
            sums: Floats = (self.X.power(2) if squared else self.X) @ every
        return sums

    def _column_sums(self, rows: Ints, factors: Floats, squared: bool) -> Floats:
        X, sums = self.X, np.zeros(self.count)
        _sparse_column_sums(X.indptr, X.indices, X.data, rows, factors, squared, sums)
        return sums

    def _gather(self, rows: Ints, columns: Ints, block: Floats) -> None:
        block[: len(columns)] = self.part(rows, columns).toarray()


def row_hashes(X: Any) -> Hashes:
    """Equal rows have equal hashes, however they are stored."""
    hashes = np.zeros(X.shape[0], np.uint64)
    if isinstance(X, np.ndarray):
        _hash_rows(X, 1 if _is_by_rows(X) else 2048, hashes)
    else:
        _hash_sparse_rows(X.indptr, X.indices, X.data, hashes)
    return hashes


def _is_by_rows(X: Any) -> bool:
    return bool(abs(X.strides[0]) >= abs(X.strides[1]))


@bare_kernel
def _row_sums(
    X: Any, centre: Floats, columns: Ints, factors: Floats, squared: bool, tile: int, sums: Floats
) -> None:
    for first in range(0, len(sums), tile):
        part = sums[first : first + tile]
        for k in range(len(columns)):
            j = np.uint64(columns[k])
            shift, factor = centre[j], factors[k]
            for i in range(len(part)):
                entry = X[np.uint64(first + i), j] - shift
                part[i] += factor * (entry * entry if squared else entry)


@bare_kernel
def _column_sums(
    X: Any, centre: Floats, rows: Ints, factors: Floats, squared: bool, tile: int, sums: Floats
) -> None:
    for first in range(0, len(sums), tile):
        part, shifts = sums[first : first + tile], centre[first : first + tile]
        for k in range(len(rows)):
            i, factor = np.uint64(rows[k]), factors[k]
            for j in range(len(part)):
                entry = X[i, np.uint64(first + j)] - shifts[j]
                part[j] += factor * (entry * entry if squared else entry)


@bare_kernel
def _gather(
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
def _sparse_column_sums(
    starts: Any,
    columns: Any,
    data: Floats,
    rows: Ints,
    factors: Floats,
    squared: bool,
    sums: Floats,
) -> None:
    for k in range(len(rows)):
        for at in range(starts[rows[k]], starts[rows[k] + 1]):
            sums[columns[at]] += factors[k] * (data[at] * data[at] if squared else data[at])


@inlined
def _hash(entry: Any, column: int) -> np.uint64:
    """SplitMix64's mixing of an entry's bits with its column; 0 for a zero."""
    bits = np.float64(entry * 1.0).view(np.uint64) + np.uint64(column) * np.uint64(
        0x9E3779B97F4A7C15
    )
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31)) if entry != 0 else np.uint64(0)


@bare_kernel
def _hash_rows(X: Any, tile: int, hashes: Hashes) -> None:
    for first in range(0, len(hashes), tile):
        part = hashes[first : first + tile]
        for j in range(X.shape[1]):
            for i in range(len(part)):
                part[i] += _hash(X[np.uint64(first + i), j], j)


@bare_kernel
def _hash_sparse_rows(starts: Any, columns: Any, data: Floats, hashes: Hashes) -> None:
    for i in range(len(hashes)):
        for at in range(starts[i], starts[i + 1]):
            hashes[i] += _hash(data[at], columns[at])
