"""The formulas of Madrid Padilla and Chatterjee, "Risk Bounds for Quantile Trend Filtering".

A rate bounds `huber_error` up to a constant that the paper leaves open, and so does a lam: they say
how things scale with n. On a chain, `variation` is the paper's V: `total_variation` with
x = (1..n)/n. Each lam is in the units that `trend_filter` takes without x.
"""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core.arrays import Floats

__all__ = [
    "Width",
    "constrained_fast_rate",
    "constrained_slow_rate",
    "fast_lam",
    "l1_width",
    "lasso_rate",
    "lattice_rate",
    "penalised_fast_rate",
    "penalised_slow_rate",
    "slow_lam",
    "variation_width",
]

Seed = np.random.Generator | int | None


def slow_lam(n: int, *, order: int) -> float:
    """The lam of Theorem 3, for any curve of bounded variation.

    >>> round(slow_lam(1000, order=1), 2)
    19.04
    """
    _require_chain(n, order)
    return math.pow(n, order - 1) * math.pow(n * math.log(n), 1 / (2 * order + 1))


def fast_lam(n: int, *, order: int, knots: int, variation: float) -> float:
    """The lam of Theorem 4, for a curve of order 1 to 4 with a few well spaced `knots`."""
    _require_chain(n, order)
    _require_count("order", order, 1, 4)
    _require_count("knots", knots, 1, n - order)
    _require_amounts(variation=variation)
    if variation == 0.0:
        raise ValueError("variation is 0, but a curve with knots has some; give its true variation")
    pieces = knots + 1
    logs = math.log(n) * math.log(pieces) * math.log(n / pieces)
    return max(
        math.pow(n, order - 1) * pieces * logs / variation,
        math.pow(n / pieces, order - 0.5) * math.sqrt(math.log(n)),
    )


def constrained_slow_rate(n: int, *, order: int, variation: float = 1.0) -> float:
    """Theorem 1: the bound `variation` is at least the true one.

    >>> round(constrained_slow_rate(1000, order=1), 6)
    0.01
    """
    _require_chain(n, order)
    _require_amounts(variation=variation)
    excess = max(1.0, variation / math.pow(n, order - 1))
    powers = math.pow(n, -2 * order) * variation**2 * excess ** (2 * order - 1)
    return math.pow(powers, 1 / (2 * order + 1))


def constrained_fast_rate(n: int, *, order: int, knots: int, variation: float = 1.0) -> float:
    """Theorem 2: the truth has a few well spaced `knots`, and the bound is its `variation`."""
    _require_chain(n, order)
    _require_count("knots", knots, 0, n - order)
    _require_amounts(variation=variation)
    share = (knots + 1) / n
    return max(1.0, variation / math.pow(n, order - 1)) * share * math.log(math.e / share)


def penalised_slow_rate(n: int, *, order: int) -> float:
    """Theorem 3: lam is a large enough multiple of `slow_lam`."""
    return constrained_slow_rate(n, order=order) * math.pow(math.log(n), 1 / (2 * order + 1))


def penalised_fast_rate(n: int, *, knots: int) -> float:
    """Theorem 4: lam is a large enough multiple of `fast_lam`."""
    rate = constrained_fast_rate(n, order=1, knots=knots)
    _require_count("knots", knots, 1)
    return rate * math.log(n) * math.log(knots + 1)


def lattice_rate(n: int, *, dimensions: int, variation: float = 1.0) -> float:
    """Theorem 5: `denoise` on n cells in all, with spacing 1/side and the bound `variation`."""
    _require_count("n", n, 2)
    _require_count("dimensions", dimensions, 2)
    _require_amounts(variation=variation)
    return variation * math.log(n) ** (2 if dimensions == 2 else 1) / math.pow(n, 1 / dimensions)


def lasso_rate(
    n: int, *, columns: int, bound: float = 1.0, column_norm: float | None = None
) -> float:
    """Theorem 6: `lasso` under `bound`. The longest column's norm is √n unless given."""
    _require_count("n", n, 1)
    _require_count("columns", columns, 2)
    column_norm = math.sqrt(n) if column_norm is None else column_norm
    _require_amounts(bound=bound, column_norm=column_norm)
    return bound * math.sqrt(math.log(columns)) * column_norm / n


class Width(NamedTuple):
    """A Monte Carlo estimate of E sup Σξᵢvᵢ over a set of v, for random signs ξ."""

    value: float
    standard_error: float


def variation_width(
    n: int, *, order: int, variation: float = 1.0, draws: int = 1000, rng: Seed = None
) -> Width:
    """The Rademacher width of the curves on n points with at most this `variation`.

    Polynomials of degree below `order` have no variation and would make the width infinite, so the
    curves are those orthogonal to them.

    >>> variation_width(2, order=1, draws=10_000, rng=0).value  # doctest: +ELLIPSIS
    0.5...
    """
    _require_chain(n, order)
    _require_amounts(variation=variation)
    polynomials, _ = np.linalg.qr(np.vander(np.linspace(-1.0, 1.0, n), order))

    def supremum(signs: Floats) -> float:
        sums = signs - polynomials @ (signs @ polynomials)
        for _ in range(order):  # The best curve spends all its variation on one knot.
            sums = np.cumsum(sums) / n
        return variation * n * float(np.abs(sums).max())

    return _average(supremum, n, draws, rng)


def l1_width(X: ArrayLike, *, bound: float = 1.0, draws: int = 1000, rng: Seed = None) -> Width:
    """The Rademacher width of the vectors Xβ with ‖β‖₁ ≤ `bound`.

    >>> l1_width(np.eye(3), bound=2.0)
    Width(value=2.0, standard_error=0.0)
    """
    matrix = np.asarray(X, dtype=np.float64)
    if matrix.ndim != 2 or matrix.size == 0 or not np.isfinite(matrix).all():
        raise ValueError(f"X has shape {matrix.shape}; give a matrix of finite numbers only")
    _require_amounts(bound=bound)
    return _average(lambda signs: bound * np.abs(signs @ matrix).max(), len(matrix), draws, rng)


def _average(supremum: Callable[[Floats], float], n: int, draws: int, rng: Seed) -> Width:
    _require_count("draws", draws, 2)
    generator = np.random.default_rng(rng)
    values = [supremum(2.0 * generator.integers(2, size=n) - 1.0) for _ in range(draws)]
    return Width(float(np.mean(values)), float(np.std(values, ddof=1)) / math.sqrt(draws))


def _require_chain(n: int, order: int) -> None:
    _require_count("order", order, 1)
    _require_count("n", n, order + 1)


def _require_count(name: str, value: object, least: int, most: float = math.inf) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limit = "" if most == math.inf else f" to {most}"
        raise ValueError(f"{name} is {value!r}; give an integer from {least}{limit}")


def _require_amounts(**amounts: object) -> None:
    for name, value in amounts.items():
        if not isinstance(value, Real) or not 0.0 <= float(value) < math.inf:
            raise ValueError(f"{name} is {value!r}; give a finite number that is 0 or more")
