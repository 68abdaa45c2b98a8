"""Cross-validation folds. A series holds out whole blocks, so that correlated noise cannot leak."""

import math

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.problem import Rows

_FOLDS = 5


def block_folds(x: Floats, rows: Rows, length: float | None) -> list[tuple[Floats, Floats]]:
    """Training and test weights. Blocks span `length` in x, or about √sites sites by default."""
    if len(x) < 3:
        raise ValueError(
            f"lam='cv' needs 3 distinct x, and there are {len(x)}; give lam as a number"
        )
    if length is None:
        block = np.arange(len(x)) // math.isqrt(len(x))
    else:
        block = np.unique((x - x[0]) // length, return_inverse=True)[1]
    fold = block % _FOLDS
    fold[[0, -1]] = -1  # Both ends are always trained on, so that no score is an extrapolation.
    return _split(rows, fold[rows.site], np.unique(fold[1:-1]))


def row_folds(rows: Rows) -> list[tuple[Floats, Floats]]:
    """Training and test weights, for rows whose order means nothing."""
    if len(rows.y) < 2:
        raise ValueError("lam='cv' needs 2 distinct rows, and there is 1; give lam as a number")
    fold = np.arange(len(rows.y)) % _FOLDS
    return _split(rows, fold, np.unique(fold))


def scattered_folds(rows: Rows, count: int, most: int) -> list[tuple[Floats, Floats]]:
    """Training and test weights for `most` folds, of `count` that the rows are dealt into."""
    if len(rows.y) < 2:
        raise ValueError("lam='cv' needs 2 values, and y has 1; give lam as a number")
    fold = np.random.default_rng(0).permutation(len(rows.y)) % count
    return _split(rows, fold, np.arange(min(count, most, len(rows.y))))


def _split(rows: Rows, fold: Ints, tested: Ints) -> list[tuple[Floats, Floats]]:
    return [(rows.weight * (fold != each), rows.weight * (fold == each)) for each in tested]
