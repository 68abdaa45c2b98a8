"""Standard errors of linear coefficients, and their table."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.options import read_number

if TYPE_CHECKING:
    import pandas as pd

_DEPENDENT = 1e-12
"""A direction with less than this share of the largest variance is taken to have none."""


def hall_sheather(count: float, tau: float) -> float:
    """How far to either side of `tau` to look for the noise's density, for 95% intervals."""
    normal = NormalDist()
    z = normal.inv_cdf(tau)
    width = (1.5 * (normal.inv_cdf(0.975) * normal.pdf(z)) ** 2 / (2.0 * z * z + 1.0) / count) ** (
        1.0 / 3.0
    )
    while width >= min(tau, 1.0 - tau):
        width /= 2.0
    return float(width)


def sandwich_errors(curvature: Floats, variance: Floats, combinations: Floats) -> Floats:
    """The standard error of each row of `combinations` times the coefficients.

    `curvature` is Σ density·xxᵀ, and `variance` is that of the loss's slope, τ(1-τ)·Σ xxᵀ. A
    combination that the data do not determine, as with duplicate columns, gets NaN.
    """
    inverse = np.linalg.pinv(curvature, _DEPENDENT, hermitian=True)
    effects = combinations @ inverse
    lost = np.abs(effects @ curvature - combinations).max(axis=1)
    errors = np.sqrt(np.maximum(((effects @ variance) * effects).sum(axis=1), 0.0))
    return np.where(lost <= 1e-4 * np.abs(combinations).max(axis=1), errors, np.nan)


def read_level(level: object) -> float:
    return read_number("level", level, "between 0 and 1, such as 0.95", lambda p: 0.0 < p < 1.0)


def coefficient_table(
    names: Sequence[Any], coef: Floats, errors: Floats, degrees_of_freedom: float, level: float
) -> "pd.DataFrame":
    """With Student's intervals at this `level`, and two-sided p-values."""
    import pandas as pd
    from scipy.special import stdtr, stdtrit

    level = read_level(level)
    reach = errors * stdtrit(degrees_of_freedom, (1.0 + level) / 2.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2.0 * stdtr(degrees_of_freedom, -np.abs(coef / errors))
    columns = {"coef": coef, "std_error": errors, "lower": coef - reach, "upper": coef + reach}
    return pd.DataFrame(columns | {"p_value": p_value}, pd.Index(names, name="term"))
