"""Newton steps for a tall regression, whose loss is nearly smooth. They only get close."""

import math

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import vector_kernel
from qtrend._core.losses import excess_loss
from qtrend._lasso.solvers.regression import Regression

_ROWS_PER_COLUMN, _FEW_ROWS = 15, 300
_SWEEPS = 200


def newton_step(
    program: Regression,
    tau: float,
    residuals: Floats,
    columns: Ints,
    coef: Floats,
    prices: Floats,
    products: Floats,
) -> tuple[Floats, Floats]:
    """New residuals and coefficients. The last three arguments follow `columns`."""
    # The curvature comes from the rows nearest the plane, as in a kernel density.
    leverage = program.leverage(columns)
    distances = np.abs(residuals) / leverage
    count = min(_ROWS_PER_COLUMN * len(columns) + _FEW_ROWS, len(distances) // 2)
    reach = np.partition(distances, count)[count]
    near = (distances < reach).nonzero()[0]
    if len(near) == 0:
        return residuals, coef
    density = program.weight[near] / leverage[near]
    block = program.design.block(program.rows[near], columns)
    block *= np.sqrt(density / density.sum())
    unit = 2.0 * reach / density.sum()
    step = np.zeros(len(columns))
    _minimise_quadratic(_gram(block), unit * products, unit * prices, coef, step)
    moves = program.times(columns, step)

    def cost(length: float) -> float:
        loss = excess_loss(residuals, program.weight, tau, length * moves, 0.0 * moves)
        return loss + float((prices * (np.abs(coef + length * step) - np.abs(coef))).sum())

    length, least = 1.0, cost(1.0)
    for factor in (0.5, 2.0):
        while 1e-9 < length < 1e9 and (trial := cost(factor * length)) < least:
            length, least = factor * length, trial
    return (residuals - length * moves, coef + length * step) if least < 0.0 else (residuals, coef)


@vector_kernel
def _gram(block: Floats) -> Floats:
    gram = np.empty((len(block), len(block)))
    for j in range(len(block)):
        for k in range(j + 1):
            total = 0.0
            for i in range(block.shape[1]):
                total += block[j, i] * block[k, i]
            gram[j, k] = gram[k, j] = total
        # Columns are standardised, so much less means that the sample missed a sparse one's rows.
        gram[j, j] = max(gram[j, j], 0.05) + 1e-9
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
