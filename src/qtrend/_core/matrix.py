"""The caller's design matrix, copied only if it must be."""

import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from qtrend._core.columns import Container, as_floats, is_pandas


@dataclass(frozen=True)
class Matrix:
    values: Any
    """A read-only array of a type that kernels take, or a float64 CSR array of our own."""
    names: list[Any] | None
    container: Container

    def label(self, column: int) -> str:
        return f"column {column if self.names is None else self.names[column]!r} of X"

    def column(self, column: int) -> Any:
        part = self.values[:, [column]]
        return (part.toarray() if is_sparse(part) else part)[:, 0]


def is_sparse(X: Any) -> bool:
    """Without importing SciPy to find out."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def read_matrix(X: Any) -> Matrix:
    names = _names(X)
    if names is not None and len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"X has more than one column named {repeated!r}; rename or drop one")
    values = _sparse_values(X) if is_sparse(X) else _dense_values(X, names)
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(f"X has shape {values.shape}; give rows and columns, of shape (n, p)")
    index = X.index if is_pandas(X, "DataFrame", "Series") else None
    return Matrix(values, names, Container(index))


def read_matching(X: Any, names: list[Any] | None, count: int) -> Matrix:
    """New rows for a fit on `count` columns. Where both have names, those pick the columns."""
    given = _names(X)
    if names is not None and given is not None and given != names:
        known = set(given)
        if absent := [name for name in names if name not in known]:
            raise ValueError(f"X has no column {absent[0]!r}; give the columns that were fitted")
        X = X[names] if is_pandas(X, "DataFrame") else X.select(names)
    matrix = read_matrix(X)
    if matrix.values.shape[1] != count:
        raise ValueError(f"X has shape {np.shape(X)}; give rows of shape (m, {count}), as fitted")
    return matrix


def _names(X: Any) -> list[Any] | None:
    if is_pandas(X, "DataFrame"):
        return list(X.columns.tolist())
    names = getattr(X, "column_names", None) or getattr(X, "columns", None)  # Arrow, polars
    return None if names is None else list(names)


def _sparse_values(X: Any) -> Any:
    from scipy.sparse import csr_array

    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers (its type is {X.dtype}); convert it first")
    values = csr_array(
        X if X.ndim == 2 else X.reshape(-1, 1), dtype=np.float64, copy=X.format == "csr"
    )
    values.sum_duplicates()
    return values


def _dense_values(X: Any, names: list[Any] | None) -> Any:
    try:
        if hasattr(X, "schema") and hasattr(X, "dtypes"):  # Polars would turn dates into numbers.
            values = np.asarray(X) if all(each.is_numeric() for each in X.dtypes) else None
        elif is_pandas(X, "DataFrame") and len(kinds := set(X.dtypes.tolist())) > 1:
            is_numeric = all(each.kind in "biuf" for each in kinds)
            values = X.to_numpy(np.float64, na_value=np.nan) if is_numeric else None
        else:
            values = np.asanyarray(X)
    except (TypeError, ValueError) as error:
        if names is None:
            raise ValueError(f"X is not a table of numbers ({error}); give shape (n, p)") from None
        values = None
    if values is None or (names and values.dtype.kind not in "biuf"):
        values = np.empty((len(X), len(names or ())), order="F")
        for column, name in enumerate(names or ()):
            values[:, column] = as_floats(f"column {name!r} of X", X[name])
    is_usable = values.dtype.char in "?bBhHiIlLqQfd" and values.dtype.isnative
    if np.ma.is_masked(values) or not is_usable:
        values = as_floats("X", values.ravel()).reshape(values.shape)
    values = np.asarray(values[:, None] if values.ndim == 1 else values).view()
    values.flags.writeable = False
    return values
