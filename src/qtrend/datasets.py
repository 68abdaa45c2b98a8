"""Simulated data with known quantiles."""

from typing import Any

import numpy as np
from scipy import stats

from qtrend._arrays import Floats

__all__ = ["scenario"]


def scenario(
    number: int, n: int, *, tau: float = 0.5, rng: np.random.Generator | int | None = None
) -> tuple[Floats, Floats]:
    """Draw one of the six scenarios of Madrid Padilla and Chatterjee.

    Parameters
    ----------
    number
        1, 2, 3: a step signal (1, 0, 1 in thirds) with normal, Cauchy and widening t(2) noise.
        4: a tent with t(3) noise. 5: a cosine with Cauchy noise. 6: t(2) noise whose scale has a
        kink at n/4.
    n
        The number of points.
    tau
        The level of the true quantiles returned.
    rng
        A NumPy generator or a seed.

    Returns
    -------
    The observations and their true `tau` quantiles.

    Examples
    --------
    >>> y, truth = scenario(1, 6, rng=0)
    >>> truth
    array([1., 1., 0., 0., 1., 1.])
    """
    if number not in range(1, 7):
        raise ValueError(f"number is {number!r}; choose a scenario from 1 to 6")
    if n < 1:
        raise ValueError(f"n is {n!r}; ask for at least 1 point")
    if not 0.0 < tau < 1.0:
        raise ValueError(f"tau is {tau!r}; give a level strictly between 0 and 1")
    index = np.arange(1, n + 1)
    t = index / n
    steps = ((index <= n // 3) | (index > n - n // 3)).astype(float)
    kinked = np.where(t <= 0.25, 0.25 * np.sqrt(t) + 1.375, 7.0 * np.sqrt(t) - 2.0) / 3.0
    scenarios: list[tuple[Floats, Floats | float, Any]] = [
        (steps, 1.0, stats.norm),
        (steps, 1.0, stats.cauchy),
        (steps, np.sqrt(t), stats.t(2)),
        (3.0 * np.minimum(t, 1.0 - t), 1.0, stats.t(3)),
        (np.cos(6.0 * np.pi * t), 1.0, stats.cauchy),
        (np.zeros(n), kinked, stats.t(2)),
    ]
    signal, scale, noise = scenarios[number - 1]
    draws = noise.rvs(size=n, random_state=np.random.default_rng(rng))
    return signal + scale * draws, signal + scale * noise.ppf(tau)
