"""Products with a design matrix as if its columns were standardised, without copying a dense one.

Sums over rows run in the order asked for, and each entry of a result is summed term by term. So
neither the caller's row order, nor the layout in memory, nor a thread count changes a bit.
"""

import copy
from typing import Any, Self

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._lasso.solvers import products

_MOSTLY_ZEROS = 0.1
"""Up to this share of entries, sparse steps are quicker than dense ones."""


class Design:
    """Column j is (X[:, j] - centre[j]) / scale[j]. With an intercept, a column of ones follows.

    X is a read-only array. `rows` are those in use, which set the centres and scales; the scale of
    a column that holds a NaN or overflows is not finite.
    """

    is_mostly_zeros = False

    def __init__(self, X: Any, rows: Ints, has_intercept: bool) -> None:
        self.X, self.has_intercept, self.count = X, has_intercept, int(X.shape[1])
        self.width = self.count + has_intercept
        self._is_by_rows = _is_by_rows(X)
        self.centre = self._centre(rows) if has_intercept else np.zeros(self.count)
        self.deviation = np.sqrt(
            self._column_sums(rows, np.zeros(len(rows)) + 1.0 / len(rows), True)
        )
        self.scale = products.powers_of_two(self.deviation)

    def only(self, rows: Ints) -> Self:
        """With a copy of these rows for X, and the same centres and scales."""
        design = copy.copy(self)
        design.X = self.X[rows]
        if isinstance(design.X, np.ndarray):
            design._is_by_rows = _is_by_rows(design.X)
            design.X.flags.writeable = False  # Or the kernels would be compiled again.
        return design

    def times(self, columns: Ints, coef: Floats) -> Floats:
        """The combination of the rising `columns`, at every row of X."""
        real = self._real(columns)
        constant = float(coef[-1]) if len(real) < len(columns) else 0.0
        return self._row_sums(real, coef[: len(real)] / self.scale[real], constant, False)

    def transposed(self, rows: Ints, values: Floats) -> Floats:
        """The product of every column with `values` on `rows`."""
        sums = self._column_sums(rows, values, False)
        return products.standardised(sums, self.scale, values, self.width)

    def standard_deviations(self, rows: Ints, weight: Floats) -> Floats:
        """Of the columns of X: about their means, or without an intercept about 0."""
        share = weight / weight.sum()
        means = self._column_sums(rows, share, False) * self.has_intercept
        return np.sqrt(np.maximum(self._column_sums(rows, share, True) - means**2, 0.0))

    def unit_free_key(self, rows: Ints, weight: Floats, deviations: Floats) -> Floats:
        """A number for each of `rows` that their columns' units and offsets do not change."""
        factors = np.random.default_rng(0).uniform(1.0, 2.0, self.count) / deviations
        keys = self._row_sums(np.arange(self.count), factors, 0.0, False)[rows]
        keys -= np.average(keys, weights=weight) * self.has_intercept
        return keys.round(6)

    def entries_per_row(self, columns: Ints) -> float:
        """How many are stored, on average, in these columns of X."""
        return float(len(self._real(columns)))

    def leverage(self, columns: Ints) -> Floats:
        """The length of every row on the rising `columns`."""
        real = self._real(columns)
        return np.sqrt(self._row_sums(real, self.scale[real] ** -2.0, 1.0, True))

    def block(self, rows: Ints, columns: Ints) -> Floats:
        """A new array, with one line for each of the rising `columns`."""
        real = self._real(columns)
        block = np.empty((len(columns), len(rows)))
        self._gather(rows, real, block)
        block[len(real) :] = 1.0
        return block

    def part(self, rows: Ints, columns: Ints) -> Any:
        """As `block`, but sparse if X is."""
        return self.block(rows, columns)

    def _real(self, columns: Ints) -> Ints:
        """The rising `columns` without the intercept."""
        return columns[:-1] if len(columns) and columns.item(-1) == self.count else columns

    def _centre(self, rows: Ints) -> Floats:
        """A median of three: enough to remove an offset, and exact for a constant column."""
        count = len(rows)
        three = self._three_rows(rows[count // 4 :: count // 4 or 1][:3])
        three.sort(axis=0)
        centre: Floats = three[len(three) // 2].astype(np.float64)
        return centre

    def _three_rows(self, rows: Ints) -> Any:
        return self.X[rows]

    def _row_sums(self, columns: Ints, factors: Floats, constant: float, squared: bool) -> Floats:
        sums = np.empty(len(self.X))
        kernel = products.row_sums_by_rows if self._is_by_rows else products.row_sums_by_columns
        kernel(self.X, self.centre, columns, factors, constant, squared, sums)
        return sums

    def _column_sums(self, rows: Ints, factors: Floats, squared: bool) -> Floats:
        sums = np.zeros(self.count)
        kernel = (
            products.column_sums_by_rows if self._is_by_rows else products.column_sums_by_columns
        )
        kernel(self.X, self.centre, rows, factors, squared, sums)
        return sums

    def _gather(self, rows: Ints, columns: Ints, block: Floats) -> None:
        tile = 16 if self._is_by_rows else len(rows) + 1
        products.gather(self.X, self.centre, self.scale, rows, columns, tile, block)


class SparseDesign(Design):
    """X is a float64 CSR array in canonical form, which this takes over and changes."""

    def __init__(self, X: Any, rows: Ints, has_intercept: bool) -> None:
        self._shares = np.bincount(X.indices, minlength=X.shape[1]) / X.shape[0]
        super().__init__(X, rows, has_intercept)
        self.is_mostly_zeros = bool(self._shares.mean() <= _MOSTLY_ZEROS)

    def entries_per_row(self, columns: Ints) -> float:
        return float(self._shares[self._real(columns)].sum())

    def part(self, rows: Ints, columns: Ints) -> Any:
        from scipy import sparse

        real = self._real(columns)
        is_short = 4 * len(rows) < self.X.shape[0]  # Otherwise picking rows first would copy X.
        chosen = self.X[rows][:, real] if is_short else self.X[:, real][rows]
        chosen.data /= self.scale[real][chosen.indices]
        if len(real) < len(columns):
            chosen = sparse.hstack([chosen, sparse.csr_array(np.ones((len(rows), 1)))], "csr")
        return chosen.T

    def _centre(self, rows: Ints) -> Floats:
        """Only a column that is stored in full can be shifted, and only such has an offset."""
        centre = np.where(self._shares == 1.0, super()._centre(rows), 0.0)
        if centre.any():
            with np.errstate(invalid="ignore"):
                self.X.data -= centre[self.X.indices]
        return centre

    def _three_rows(self, rows: Ints) -> Any:
        return self.X[rows].toarray()

    def _row_sums(self, columns: Ints, factors: Floats, constant: float, squared: bool) -> Floats:
        X, every, sums = self.X, np.zeros(self.count), np.empty(self.X.shape[0])
        every[columns] = factors
        products.sparse_row_sums(X.indptr, X.indices, X.data, every, constant, squared, sums)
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
    return not isinstance(X, np.ndarray) or abs(X.strides[0]) >= abs(X.strides[1])
