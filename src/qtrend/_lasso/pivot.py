"""The default lam, from the pivot of Belloni and Chernozhukov (2011), with no model of the noise.

At the true plane each row pulls with τ or τ-1, by a coin toss that depends on nothing. Simulating
the tosses shows how hard noise alone pulls on the columns, and so how many a lam would let in.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from qtrend._core import progress
from qtrend._core.arrays import Floats
from qtrend._lasso.problem import LinearProblem, Plane
from qtrend._lasso.solvers.design import SparseDesign
from qtrend._select.noise import Noise, dithered, resolution, weight_unit
from qtrend._select.solve import Choice

_DRAWS, _LEVEL = 256, 0.9
"""The first column must beat the strongest pull of noise in nine draws out of ten."""
_FALSE_PER_TRUE, _MOST_FALSE_SHARE, _MOST_FALSE = 0.7, 0.15, 200
"""Fewer false columns than this shrink the true ones by more than they save. `rules` in
benchmarks/lasso.py measures both."""
_STRIDE, _LOOK_AHEAD = 0.87, 0.65
"""Three or four further fits look for a fall in the loss that would pass BIC's price."""
_CROWD = 25
"""So many new columns that do not pay are noise, and further fits would only cost more."""
_BLOCK_ENTRIES = 2**21
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 1000, 40
"""Enough to find a typical column's length to a few per cent."""


def choose_default(problem: LinearProblem, tau: float) -> Choice[Plane]:
    """Start where noise lets in no column. The more real ones appear, the more it may let in."""
    lam, pulls = _noise_pulls(problem, tau)
    plane, false = problem.solve(tau, lam), 1.0 - _LEVEL
    step = resolution(problem.rows.y, most_spikes=0.0)
    noise = Noise(
        replace(problem.rows, y=dithered(problem.rows.y, step)) if step else problem.rows, step
    )
    count = int(np.count_nonzero(problem.design.deviation))

    def admitting(false: float, plane: Plane) -> float:
        """The lam at which noise alone pulls in this many columns beside the plane's."""
        rank = int(_DRAWS * min(false, _MOST_FALSE_SHARE * count))
        return _three_digits(pulls[min(rank, len(pulls) - 1)] * _unexplained(problem, plane))

    def used(plane: Plane) -> int:
        return len(plane.used)

    while used(plane):
        true = max(used(plane) - false, 1.0)
        wanted = _FALSE_PER_TRUE * true * count / max(count - true, 1.0)
        if (lower := admitting(wanted, plane)) >= 0.99 * lam:
            break
        lam, false, plane = lower, _FALSE_PER_TRUE * true, problem.solve(tau, lower, plane)

    # Correlated columns can hide each other, and then show only by a fall in the loss.
    best, ahead, price = plane, plane, math.log(max(noise.count, 2.0))
    (scale,) = noise.scales(problem.fitted(plane), plane.freedom, [tau])
    while scale and used(best) and ahead.lam > _LOOK_AHEAD * best.lam and used(ahead) < count:
        ahead = problem.solve(tau, _three_digits(_STRIDE * ahead.lam), ahead)
        fall = 2.0 * (best.loss - ahead.loss) / (scale * noise.unit)
        best = ahead if fall > price * max(ahead.freedom - best.freedom, 1) else best
        if len(ahead.columns) > best.freedom + _CROWD:  # With ties, some stay at 0.
            break
    return Choice([best.lam], None, [best])


def _unexplained(problem: LinearProblem, plane: Plane) -> float:
    """The share of a typical other column's length that those in use leave.

    They take up the noise's pull along themselves, so the others feel only this much of it.
    """
    design, weight = problem.design, problem.rows.weight
    others = np.setdiff1d(design.deviation.nonzero()[0], plane.used)
    others = others[:: len(others) // _SAMPLE_COLUMNS + 1].copy()
    rows = np.arange(0, len(weight), len(weight) // (_SAMPLE_ROWS + 10 * len(plane.used)) + 1)
    used, rest = (design.block(problem.chosen[rows], each) for each in (plane.used, others))
    for block in used, rest:
        block -= np.average(block, 1, weight[rows], keepdims=True) * design.has_intercept
        block *= np.sqrt(weight[rows])
    products, lengths = used @ rest.T, np.square(rest).sum(axis=1)
    gram = used @ used.T
    np.fill_diagonal(gram, (1.0 + 1e-9) * gram.diagonal() + 1e-300)  # The sample may be singular.
    explained = (np.linalg.solve(gram, products) * products).sum(axis=0)
    left = 1.0 - explained[lengths > 0.0] / lengths[lengths > 0.0]
    # Unrelated columns would explain this share by chance.
    chance = min(len(used) / used.shape[1], 0.5)
    return math.sqrt(np.clip(np.median(left) / (1.0 - chance), 0.05, 1.0)) if len(left) else 1.0


def _three_digits(value: float) -> float:
    """That is more than the simulation knows, and fewer than BLAS's threads can change."""
    return float(f"{value:.3g}")


def _noise_pulls(problem: LinearProblem, tau: float) -> tuple[float, Floats]:
    """The lam that noise exceeds one time in ten, and the strongest pulls of all draws, falling."""
    design, chosen, weight = problem.design, problem.chosen, problem.rows.weight
    unit, is_counted = weight_unit(weight)
    # With less than one row beyond the quantile, the loss only shrinks with tau, and so must lam.
    rarest = min(unit / float(weight.sum()), 0.5)
    shrink = min(tau / rarest, (1.0 - tau) / rarest, 1.0)
    tau = min(max(tau, rarest), 1.0 - rarest)
    scale = design.scale / problem.costs * (design.deviation > 0.0) * unit * shrink
    # The intercept takes up each column's mean.
    means = design.transposed(chosen, weight / weight.sum())[: design.count] * design.has_intercept
    largest, strongest = np.zeros(_DRAWS), np.zeros(0)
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
        strongest = np.append(strongest, pulls)
        if (surplus := len(strongest) - _MOST_FALSE * _DRAWS) > 0:
            strongest = np.partition(strongest, surplus)[surplus:]
    return _three_digits(np.sort(largest)[int(_LEVEL * _DRAWS)]), np.sort(strongest)[::-1]


def _toss(coins: tuple[Generator, Generator], weight: Floats, is_counted: bool, tau: float) -> Any:
    """The pull of each row in each draw. A row that counts several times tosses as many coins.

    Each kind of toss has its own generator, so that the size of a block does not matter.
    """
    bits = coins[0].bit_generator.random_raw((len(weight), _DRAWS // 2)).view(np.uint32)
    heads = (bits <= int(tau * (2**32 - 1))).astype(np.float32)
    if is_counted:
        repeated = (weight > 1.0).nonzero()[0]
        counts = weight[repeated, None]
        heads[repeated] = (
            coins[1].binomial(counts.astype(np.int64), tau, (len(counts), _DRAWS)) / counts
        )
    heads -= np.float32(tau)
    heads *= weight.astype(np.float32)[:, None]
    return heads
