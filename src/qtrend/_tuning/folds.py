"""Cross-validation folds that hold out whole blocks, so that correlated noise cannot leak."""

import math

import numpy as np

from qtrend._arrays import Floats
from qtrend._problems.protocol import Rows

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
    held_out = [fold[rows.site] == each for each in np.unique(fold[1:-1])]
    return [(rows.weight * ~held, rows.weight * held) for held in held_out]
