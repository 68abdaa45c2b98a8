"""Simulated data with known quantiles."""

import numpy as np
from scipy.special import ndtri, stdtrit  # scipy.stats would take a second to import.

from qtrend._core.arrays import Floats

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
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"n is {n!r}; ask for a whole number of points, at least 1")
    if not 0.0 < tau < 1.0:
        raise ValueError(f"tau is {tau!r}; give a level strictly between 0 and 1")
    index = np.arange(1, n + 1)
    t = index / n
    steps = ((index <= n // 3) | (index > n - n // 3)).astype(float)
    kinked = np.where(t <= 0.25, 0.25 * np.sqrt(t) + 1.375, 7.0 * np.sqrt(t) - 2.0) / 3.0
    # The signal, the noise's scale, and the degrees of freedom of its t distribution.
    scenarios: list[tuple[Floats, Floats | float, float]] = [
        (steps, 1.0, np.inf),
        (steps, 1.0, 1.0),
        (steps, np.sqrt(t), 2.0),
        (3.0 * np.minimum(t, 1.0 - t), 1.0, 3.0),
        (np.cos(6.0 * np.pi * t), 1.0, 1.0),
        (np.zeros(n), kinked, 2.0),
    ]
    signal, scale, freedom = scenarios[number - 1]
    generator = np.random.default_rng(rng)
    if freedom == np.inf:
        draws, quantile = generator.standard_normal(n), float(ndtri(tau))
    elif freedom == 1.0:
        draws, quantile = np.tan(np.pi * (generator.random(n) - 0.5)), np.tan(np.pi * (tau - 0.5))
    else:
        draws, quantile = generator.standard_t(freedom, n), float(stdtrit(freedom, tau))
    return signal + scale * draws, signal + scale * quantile
