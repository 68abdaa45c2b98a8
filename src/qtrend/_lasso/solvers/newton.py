"""Newton steps for a tall regression, whose loss is nearly smooth. They only get close."""

import math

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import vector_kernel
from qtrend._lasso.solvers.regression import Regression

_ROWS_PER_COLUMN, _FEW_ROWS = 15, 300
_SWEEPS = 200
_LEAST_CURVATURE = 0.05
"""Columns are standardised, so much less means that the sample missed a sparse one's rows."""


def newton_step(
    program: Regression,
    residuals: Floats,
    columns: Ints,
    coef: Floats,
    prices: Floats,
    products: Floats,
) -> Floats:
    """The change in the coefficients. The last three arguments follow `columns`."""
    # The curvature comes from the rows nearest the plane, as in a kernel density. Of very many
    # rows, it takes as many as cost a part of one pass, and then needs fewer steps.
    leverage, total, step = program.leverage(columns), len(residuals), np.zeros(len(columns))
    count = max(_ROWS_PER_COLUMN * len(columns) + _FEW_ROWS, total // (4 * len(columns) + 16))
    count = min(count, total // 2)
    stride = count // _FEW_ROWS + 1
    reach = np.partition(np.abs(residuals[::stride]) / leverage[::stride], count // stride)
    reach = reach[count // stride]
    near = (np.abs(residuals) < reach * leverage).nonzero()[0]
    if len(near) == 0:
        return step
    density = program.weight[near] / leverage[near]
    roots = np.sqrt(density / density.sum())
    if program.design.is_mostly_zeros:
        part = program.design.part(program.rows[near], columns)
        part.data *= np.repeat(roots, np.diff(part.indptr))
        gram = (part @ part.T).toarray(order="C")
    else:
        block = program.design.block(program.rows[near], columns)
        gram = _gram(np.multiply(block, roots, out=block))
    np.fill_diagonal(gram, np.maximum(gram.diagonal(), _LEAST_CURVATURE) + 1e-9)
    unit = 2.0 * reach / density.sum()
    _minimise_quadratic(gram, unit * products, unit * prices, coef, step)
    return step


def take_step(
    program: Regression,
    tau: float,
    residuals: Floats,
    columns: Ints,
    coef: Floats,
    prices: Floats,
    step: Floats,
) -> tuple[Floats, Floats]:
    """New residuals and coefficients, after the power of 2 times `step` that costs least."""
    moves = program.times(columns, step)

    def cost(length: float) -> float:
        loss = _added_loss(residuals, program.weight, tau, moves, length)
        return loss + float((prices * (np.abs(coef + length * step) - np.abs(coef))).sum())

    length, least = 1.0, cost(1.0)
    for factor in (0.5, 2.0):
        while 1e-9 < length < 1e9 and (trial := cost(factor * length)) < least:
            length, least = factor * length, trial
    if not least < 0.0:
        return residuals, coef
    moves *= -length
    return np.add(moves, residuals, out=moves), coef + length * step


@vector_kernel
def _added_loss(
    residuals: Floats, weight: Floats, tau: float, moves: Floats, length: float
) -> float:
    """In a form where an outlier's size cancels exactly."""
    total = 0.0
    for i in range(len(residuals)):
        move, residual = length * moves[i], residuals[i]
        before, after = min(residual, 0.0), max(residual, 0.0)
        total += weight[i] * (max(move - after, before) - tau * move)
    return total


@vector_kernel
def _gram(block: Floats) -> Floats:
    gram = np.empty((len(block), len(block)))
    for j in range(len(block)):
        for k in range(j + 1):
            total = 0.0
            for i in range(block.shape[1]):
                total += block[j, i] * block[k, i]
            gram[j, k] = gram[k, j] = total
    return gram


@vector_kernel
def _minimise_quadratic(
    gram: Floats, pulls: Floats, prices: Floats, coef: Floats, step: Floats
) -> None:
    """Coordinate descent on ½·stepᵀ·gram·step - pullsᵀ·step + pricesᵀ|coef + step|."""
    progress = 0.0
    for _ in range(_SWEEPS):
        gain = 0.0
        for j in range(len(step)):
            free = coef[j] + step[j] + pulls[j] / gram[j, j]
            wanted = math.copysign(max(abs(free) - prices[j] / gram[j, j], 0.0), free) - coef[j]
            change, step[j] = wanted - step[j], wanted
            gain += change * change * gram[j, j]
            if change != 0.0:
                for k in range(len(step)):
                    pulls[k] -= change * gram[j, k]
        progress += gain
        if gain <= 1e-6 * progress:
            break
