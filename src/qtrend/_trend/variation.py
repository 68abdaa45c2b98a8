"""The measure of roughness on a chain."""

import math

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core.options import read_order
from qtrend._core.series import read_series


def total_variation(theta: ArrayLike, *, x: ArrayLike | None = None, order: int = 1) -> float:
    """The total variation of derivative order-1 of `theta`, as `trend_filter` prices it.

    It is Σ|g[j+1] - g[j]|, where g[j] is (order-1)! times the divided difference of `theta` over
    `order` neighbouring x. Without x, that is the 1-norm of the differences of that order.

    Differencing magnifies rounding, so for a fit of a high order on a long series, its own
    `roughness` is more accurate.

    Parameters
    ----------
    theta
        The curve. Missing values are left out, and rows at one x must agree.
    x
        Positions or times, in any order. With x = (1..n)/n this is eq. (1) of the paper.

    Examples
    --------
    >>> total_variation([0, 1, 2, 1, 0], order=2)
    2.0
    """
    order, series = read_order(order), read_series(theta, x, None, name="theta")
    sites, values = series.x, series.rows.y
    if len(values) > len(sites):
        shared = sites[series.rows.site[np.flatnonzero(np.diff(series.rows.site) == 0)[:1]]]
        raise ValueError(
            f"theta has different values at x = {series.axis.labels(shared)[0]}; "
            "give one value for each x"
        )
    for level in range(1, min(order, len(sites))):
        values = np.diff(values) / (sites[level:] - sites[:-level])
    return math.factorial(order - 1) * float(np.abs(np.diff(values)).sum())
