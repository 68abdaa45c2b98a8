"""Cross-validation folds. A series holds out whole blocks, so that correlated noise cannot leak."""

import math
from collections.abc import Sequence

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.problem import Rows
from qtrend._select.noise import weight_unit

_FOLDS = 5
_ENOUGH_ROWS = 100_000
"""Long data use only as many folds as it takes to fit this many rows, which bounds the cost."""
_VARIED = 3
"""With this many values of y at a position, its own quantile is no longer just one row."""

Folds = Sequence[tuple[Floats, Floats]]
"""The rows' weights in training and in testing, for each fold."""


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


def interleaved_folds(rows: Rows) -> Folds:
    """Rows dealt out in the order of their positions, and at random within each.

    Equal rows were merged. Where y takes several values at a position, they are separate
    observations that happen to tie, and each draws a fold. Elsewhere they stay together, so that no
    row is tested against its own copy.
    """
    rng, count = np.random.default_rng(0), len(rows.y)
    order = np.argsort(rows.site + rng.random(count) / 2.0)
    fold = np.empty(count, np.int64)
    fold[order] = np.arange(count) % _FOLDS
    fold[order[[0, -1]]] = -1  # As in `block_folds`.
    tested = np.arange(min(math.ceil(_ENOUGH_ROWS / count), _FOLDS))
    unit, is_whole = weight_unit(rows.weight)
    if not (is_whole and rows.weight.min() == unit):
        return _split(rows, fold, tested)
    tests = rows.weight * (fold == tested[:, None])
    tied = (rows.weight > unit) & (np.bincount(rows.site)[rows.site] >= _VARIED) & (fold >= 0)
    drawn = rng.multinomial((rows.weight[tied] / unit).astype(int), [1.0 / _FOLDS] * _FOLDS)
    tests[:, tied] = unit * drawn.T[tested]
    return [(rows.weight - test, test) for test in tests]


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
