"""Standard errors of plain quantile regression, by the sandwich of Hendricks and Koenker (1992).

The planes at two levels beside tau give the noise's density at each row, so its spread may vary.
"""

import numpy as np

from qtrend._core.arrays import EPSILON, Floats
from qtrend._core.inference import hall_sheather, sandwich_errors
from qtrend._lasso.problem import LinearProblem
from qtrend._select.noise import weight_unit

_BLOCK_ENTRIES = 2**21


def standard_errors(problem: LinearProblem, tau: float) -> tuple[Floats, float]:
    """Of the intercept, if any, and then of each column; and the degrees of freedom left."""
    design, (unit, is_counted) = problem.design, weight_unit(problem.rows.weight)
    weight = problem.rows.weight / unit
    if (spare := float(weight.sum()) - design.width) < 1.0:
        raise ValueError(
            f"there are {weight.sum():.0f} rows for {design.width} coefficients, so no standard "
            "errors; fit fewer columns"
        )
    width = hall_sheather(float(weight.sum()), tau)
    low, high = (problem.fitted(problem.solve(tau + way * width, 0.0)) for way in (-1, 1))
    if not (is_apart := high - low > np.sqrt(EPSILON) * problem.local_scale).any():
        raise ValueError(
            f"y is tied at its {tau:g} quantile, where the noise has no density and the "
            "coefficients no standard errors; for counts, add uniform noise of one step first"
        )
    density = np.divide(2.0 * width, high - low, out=np.zeros(len(low)), where=is_apart)

    columns, height = np.arange(design.width), max(_BLOCK_ENTRIES // design.width, 1)
    curvature, variance = np.zeros((2, design.width, design.width))
    for top in range(0, len(weight), height):
        rows = slice(top, top + height)
        block = design.block(problem.chosen[rows], columns)
        curvature += (block * (weight[rows] * density[rows])) @ block.T
        variance += (block * weight[rows] ** (1 if is_counted else 2)) @ block.T
    in_callers_units = np.eye(design.count, design.width) / design.scale[:, None]
    if design.has_intercept:
        intercept = np.append(-design.centre / design.scale, 1.0)
        in_callers_units = np.vstack([intercept, in_callers_units])
    return sandwich_errors(curvature, tau * (1.0 - tau) * variance, in_callers_units), spare
