"""The default lam on a lattice or a graph: the one that best predicts nodes left out."""

import numpy as np

from qtrend._arrays import Floats
from qtrend._problems.protocol import Rows

_FOLDS = 5


def scattered_folds(rows: Rows, count: int = _FOLDS) -> list[tuple[Floats, Floats]]:
    """Training and test weights, with the rows dealt into `count` folds at random."""
    if len(rows.y) < 2:
        raise ValueError("lam='cv' needs 2 values, and y has 1; give lam as a number")
    fold = np.random.default_rng(0).permutation(len(rows.y)) % count
    held_out = [fold == each for each in range(min(count, len(rows.y)))]
    return [(rows.weight * ~held, rows.weight * held) for held in held_out]
