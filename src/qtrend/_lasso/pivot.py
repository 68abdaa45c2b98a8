"""The lam of Belloni and Chernozhukov (2011), which needs no fit and no model of the noise.

At the true plane each row pulls with τ or τ-1, by a coin toss that depends on nothing. Simulating
the tosses gives the largest pull on any column that is due to noise alone.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from qtrend._core import progress
from qtrend._core.arrays import Floats, Ints
from qtrend._lasso.solvers.design import Design, SparseDesign
from qtrend._select.noise import weight_unit

_DRAWS, _LEVEL = 256, 0.9
_BLOCK_ENTRIES = 2**21


def pivot_lam(design: Design, chosen: Ints, weight: Floats, tau: float) -> float:
    """The lam that noise alone exceeds one time in ten."""
    unit, is_counted = weight_unit(weight)
    # With less than one row beyond the quantile, the loss only shrinks with tau, and so must lam.
    rarest = min(unit / float(weight.sum()), 0.5)
    shrink = min(tau / rarest, (1.0 - tau) / rarest, 1.0)
    tau = min(max(tau, rarest), 1.0 - rarest)
    widest = float(design.scale[design.deviation.argmax()])
    scale = design.scale / widest * (design.deviation > 0.0)
    # The intercept takes up each column's mean.
    means = design.transposed(chosen, weight / weight.sum())[: design.count] * design.has_intercept
    largest = np.zeros(_DRAWS)
    width = min(design.count, _BLOCK_ENTRIES // _DRAWS)
    height = _BLOCK_ENTRIES // (
        _DRAWS if isinstance(design, SparseDesign) else max(width, 4 * _DRAWS)
    )
    for left in range(0, design.count, width):
        columns = np.arange(left, min(left + width, design.count))
        coins = np.random.default_rng(0), np.random.default_rng(1)
        pulls, totals = np.zeros((len(columns), _DRAWS)), 0.0
        for top in range(0, len(chosen), height):
            progress.report(progress.CHOOSING)
            rows = slice(top, top + height)
            tosses = _toss(coins, weight[rows] / unit, is_counted, tau)
            pulls += design.part(chosen[rows], columns).astype(np.float32) @ tosses
            totals += tosses.sum(axis=0)
        pulls -= means[columns, None] * totals
        np.abs(pulls, out=pulls)
        pulls *= scale[columns, None]
        largest = np.maximum(largest, pulls.max(axis=0))
    largest.sort()
    # Three digits are more than the simulation knows, and fewer than BLAS's threads can change.
    return float(f"{largest[int(_LEVEL * _DRAWS)]:.3g}") * unit * widest * shrink


def _toss(coins: tuple[Generator, Generator], weight: Floats, is_counted: bool, tau: float) -> Any:
    """The pull of each row in each draw. A row that counts several times tosses as many coins.

    Each kind of toss has its own generator, so that the size of a block does not matter.
    """
    heads = coins[0].random((len(weight), _DRAWS), np.float32)
    np.less(heads, tau, out=heads)
    if is_counted:
        repeated = (weight > 1.0).nonzero()[0]
        counts = weight[repeated, None]
        heads[repeated] = (
            coins[1].binomial(counts.astype(np.int64), tau, (len(counts), _DRAWS)) / counts
        )
    heads -= np.float32(tau)
    heads *= weight.astype(np.float32)[:, None]
    return heads
