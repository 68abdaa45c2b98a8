"""The distinct values of one covariate, and the rows of all of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qtrend._additive.terms import Curve, Spec, phases
from qtrend._core.arrays import EPSILON, Floats, Ints, sum_by
from qtrend._core.compiled import inlined
from qtrend._core.problem import Rows
from qtrend._core.tolerance import Tolerance, local_scale
from qtrend._trend.pieces import values_along

Indices = NDArray[np.integer[Any]]
"""Of whatever width. Short unsigned ones keep the rows small, and need no test for a sign."""

_BLUR = 8.0 * EPSILON
"""Positions come from a few roundings, so phases this close, relative to them, are one."""
_LEAST_SCALE, _ON_THE_FIT = 1e-3, 1e-12
"""Of the spread of y. If the fit passes through most rows, that spread is the only scale."""


@dataclass(frozen=True)
class Sites:
    """Every term is a spline on these: a line has no knots, and categories are free steps.

    Jump k lies at site k for order 2, and between sites k and k+1 for orders 1 and 3.
    """

    spec: Spec
    x: Floats
    of_row: Ints
    blur: float

    @classmethod
    def of(cls, spec: Spec, positions: Floats) -> "Sites":
        if not spec.period:
            return cls(spec, *np.unique(positions, return_inverse=True), 0.0)
        blur = _BLUR * max(float(np.abs(positions).max()), spec.period)
        x, of_row = np.unique(phases(positions, spec.period, blur), return_inverse=True)
        is_new = np.diff(x, prepend=-np.inf) > 2.0 * blur
        return cls(spec, x[is_new], (np.cumsum(is_new) - 1)[of_row], blur)

    @cached_property
    def period(self) -> float:
        return float(self.spec.period or 0.0)

    @cached_property
    def order(self) -> int:
        order = {"smooth": self.spec.order, "linear": 2, "categorical": 1}[self.spec.kind]
        return order if self.period else min(order, len(self.x))

    @cached_property
    def at_rows(self) -> Floats:
        return self.x[self.of_row]

    @cached_property
    def span(self) -> float:
        return self.period or float(self.x[-1] - self.x[0]) or 1.0

    @cached_property
    def least_step(self) -> float:
        return float(np.diff(self.x).min(initial=self.span))

    @property
    def fewest_knots(self) -> Ints:
        """A circle must be cut somewhere, even if nothing jumps there."""
        return np.zeros(1 if self.period else 0, np.int64)

    def values(self, curve: Curve) -> Floats:
        """`curve.raw` at the sites."""
        x, edges, derivatives = self.x, curve.pieces.edges, curve.pieces.derivatives
        if self.period or x[0] < curve.low or x[-1] > curve.high:
            return curve.raw(x)
        return values_along(x, edges, np.ascontiguousarray(derivatives))

    def grid(self, count: int) -> Ints:
        """At most `count` jumps, with equally many sites between them."""
        first, end = self.jump_range
        knots = first + (2 * np.arange(count) + 1) * (end - first) // (2 * count)
        return np.unique(knots[knots < end])

    @cached_property
    def jump_range(self) -> tuple[int, int]:
        """The first jump, and one past the last."""
        count, order = len(self.x), self.order
        return (0, count) if self.period else (order // 2, count - (order + 1) // 2)


@dataclass(frozen=True)
class Design:
    """Merged rows, and the site of each in every term."""

    sites: list[Sites]
    rows: Rows

    @cached_property
    def weight(self) -> float:
        return float(self.rows.weight.sum())

    @cached_property
    def base(self) -> float:
        """A middle value of y. Terms are fitted to the rest, so a large offset costs nothing."""
        middle = len(self.rows.y) // 2
        return float(np.partition(self.rows.y, middle)[middle])

    @cached_property
    def centred(self) -> Floats:
        return self.rows.y - self.base

    @cached_property
    def _row_numbers(self) -> Ints:
        return np.arange(len(self.rows.y))

    @cached_property
    def spread(self) -> float:
        """A positive scale of y that needs no fit."""
        numbers = self._row_numbers
        return local_scale(numbers.astype(np.float64), numbers, self.rows.y, 1)

    def tolerance(self, fitted: Floats) -> Tolerance:
        """For `fitted` values of the centred y."""
        found = Tolerance.of(self._row_numbers, self.centred, self.weight, fitted, 0.0)
        share = _LEAST_SCALE if found.scale > _ON_THE_FIT * self.spread else 1.0
        return replace(found, scale=max(found.scale, share * self.spread))

    def by_site(self, term: int, values: Floats) -> Floats:
        sites = self.sites[term]
        return sum_by(sites.of_row, values, len(sites.x))


@inlined
def position(x: Floats, period: float, step: float, k: int) -> float:
    """Site k, continued round the circle, or else by `step`s beyond the ends."""
    count = len(x)
    if 0 <= k < count:
        return x[k]  # type: ignore[no-any-return]
    if period > 0.0:
        return x[k % count] + period * (k // count)  # type: ignore[no-any-return]
    return x[0] + step * k if k < 0 else x[-1] + step * (k - count + 1)  # type: ignore[no-any-return]
