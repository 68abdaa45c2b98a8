"""Products with a design matrix as if its columns were standardised, without copying a dense one.

Sums over rows run in the order asked for, and each entry of a result is summed term by term. So
neither the caller's row order, nor the layout in memory, nor a thread count changes a bit.
"""

from typing import Any

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._lasso.solvers import products


class Design:
    """Column j is (X[:, j] - centre[j]) / scale[j]. With an intercept, a column of ones follows.

    X is a read-only array. `rows` are those in use, which set the centres and scales; the scale of
    a column that holds a NaN or overflows is not finite.
    """

    def __init__(self, X: Any, rows: Ints, has_intercept: bool) -> None:
        self.X, self.has_intercept, self.count = X, has_intercept, int(X.shape[1])
        self.width = self.count + has_intercept
        self.centre = self._centre(rows) if has_intercept else np.zeros(self.count)
        self.deviation = np.sqrt(self._column_sums(rows, np.full(len(rows), 1.0 / len(rows)), True))
        # Powers of 2, so that scaling rounds nothing.
        self.scale = np.ldexp(1.0, np.maximum(np.frexp(self.deviation / np.sqrt(2.0))[1], -500))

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

    def standard_deviations(self, rows: Ints, weight: Floats) -> Floats:
        """Of the columns of X: about their means, or without an intercept about 0."""
        share = weight / weight.sum()
        means = self._column_sums(rows, share, False) * self.has_intercept
        return np.sqrt(np.maximum(self._column_sums(rows, share, True) - means**2, 0.0))

    def unit_free_key(self, rows: Ints, weight: Floats, deviations: Floats) -> Floats:
        """A number for each of `rows` that their columns' units and offsets do not change."""
        factors = np.random.default_rng(0).uniform(1.0, 2.0, self.count) / deviations
        keys = self._row_sums(np.arange(self.count), factors, False)[rows]
        keys -= np.average(keys, weights=weight) * self.has_intercept
        return keys.round(6)

    def leverage(self, columns: Ints) -> Floats:
        """The length of every row on the rising `columns`."""
        real = columns[: columns.searchsorted(self.count)]
        return np.sqrt(1.0 + self._row_sums(real, self.scale[real] ** -2.0, True))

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
        sums = np.zeros(len(self.X))
        kernel = products.row_sums_by_rows if _is_by_rows(self.X) else products.row_sums_by_columns
        kernel(self.X, self.centre, columns, factors, squared, sums)
        return sums

    def _column_sums(self, rows: Ints, factors: Floats, squared: bool) -> Floats:
        sums = np.zeros(self.count)
        kernel = (
            products.column_sums_by_rows if _is_by_rows(self.X) else products.column_sums_by_columns
        )
        kernel(self.X, self.centre, rows, factors, squared, sums)
        return sums

    def _gather(self, rows: Ints, columns: Ints, block: Floats) -> None:
        tile = 16 if _is_by_rows(self.X) else len(rows)
        products.gather(self.X, self.centre, self.scale, rows, columns, tile, block)


class SparseDesign(Design):
    """X is a float64 CSR array in canonical form, which this takes over and changes."""

    def part(self, rows: Ints, columns: Ints) -> Any:
        is_short = 4 * len(rows) < self.X.shape[0]  # Otherwise picking rows first would copy X.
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
        products.sparse_column_sums(X.indptr, X.indices, X.data, rows, factors, squared, sums)
        return sums

    def _gather(self, rows: Ints, columns: Ints, block: Floats) -> None:
        block[: len(columns)] = self.part(rows, columns).toarray()


def row_hashes(X: Any) -> products.Hashes:
    """Equal rows have equal hashes, however they are stored."""
    hashes = np.zeros(X.shape[0], np.uint64)
    if isinstance(X, np.ndarray):
        (products.hash_by_rows if _is_by_rows(X) else products.hash_by_columns)(X, hashes)
    else:
        products.hash_sparse_rows(X.indptr, X.indices, X.data, hashes)
    return hashes


def _is_by_rows(X: Any) -> bool:
    return bool(abs(X.strides[0]) >= abs(X.strides[1]))
