"""What every trend solver is given, and what it returns, in the caller's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.losses import check_loss, excess_loss
from qtrend._core.problem import Company, Rows, Solution
from qtrend._core.tolerance import local_scale
from qtrend._trend.pieces import Pieces
from qtrend._trend.solvers.polyline import Polylines
from qtrend._trend.solvers.scaled import Scaled
from qtrend._trend.solvers.spline import Spline, interpolate, local_rounding


@dataclass(frozen=True, kw_only=True)
class Trend(Solution):
    x: Floats
    values: Floats
    """The curve at the sites `x`."""
    spline: Spline
    least_rounding: float = 0.0
    """The rounding in `values` where they are small."""
    scale: float
    """That of the noise."""
    warm_start: object = None
    """Only the solver that left it can use it."""

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces.of(self.spline, self.x).pinned(self.x, self.values, self.scale)

    def rounding(self) -> Floats:
        """At each site, or one for all."""
        return local_rounding(self.spline, self.values, self.least_rounding, self.scale)

    def certified(self, gap: float, allowance: float, steps: int) -> Self:
        return replace(self, gap=gap, allowance=allowance, steps=steps)


@dataclass(frozen=True)
class Task:
    """Curves for rising `taus` that do not cross. Where there is a bound, lam is a first guess."""

    taus: Sequence[float]
    lams: Sequence[float]
    bounds: Sequence[float | None]
    starts: Sequence[Trend] = ()
    """A solution nearby: for several levels, their separate optima."""
    approximate: bool = False
    """Whether a fit that is only near the optimum, and has no certificate, will do."""

    @property
    def is_plain(self) -> bool:
        return len(self.taus) == 1 and self.bounds[0] is None


class TrendData:
    """Rows at the sorted distinct positions `x`.

    `signs` gives the sign required of the first (monotone) and second (convex) divided differences.
    """

    def __init__(self, x: Floats, rows: Rows, order: int, signs: dict[int, int]) -> None:
        self.x, self._rows, self.order = x, rows, order
        self.signs = {level: sign for level, sign in signs.items() if level < len(x)}
        self.expected: dict[tuple[float, float, bool], tuple[Any, Company]] = {}
        """By tau, lam and whether it is approximate: each solve that waits for a lane."""

    @property
    def rows(self) -> Rows:
        return self._rows

    @cached_property
    def scaled(self) -> Scaled:
        return Scaled(self.x, self.rows, max(self.order, 2), self.local_scale)

    @cached_property
    def polylines(self) -> Polylines:
        return Polylines(self.scaled.chain)

    @cached_property
    def local_scale(self) -> float:
        return local_scale(self.x, self.rows.site, self.rows.y, self.order)

    @cached_property
    def weight(self) -> float:
        return float(self.rows.weight.sum())

    @property
    def is_stepwise(self) -> bool:
        """Whether dynamic programming serves every lam."""
        return (self.order == 1 or len(self.x) <= self.order) and 2 not in self.signs

    def largest_lam(self, curves: int) -> float:
        """A lam that leaves no knots, even with the forces that constraints pass along."""
        span = float(self.x[-1] - self.x[0])
        return 1e2 * curves * self.weight * span ** (self.order - 1)

    def by_row(self, values: Floats) -> Floats:
        return values if len(values) == len(self.rows.y) else values[self.rows.site]

    def trend_of(
        self,
        tau: float,
        lam: float,
        values: Floats,
        spline: Spline | None = None,
        least_rounding: float = 0.0,
    ) -> Trend:
        spline = spline or interpolate(self.x, values, self.order, least_rounding)
        return Trend(
            tau=tau,
            lam=lam,
            loss=check_loss(self.rows.y, self.rows.weight, tau, self.by_row(values)),
            roughness=math.factorial(self.order - 1) * float(np.abs(spline.jumps).sum()),
            freedom=min(len(spline.starts) + self.order - 1, len(self.x)),
            x=self.x,
            values=values,
            spline=spline,
            least_rounding=least_rounding,
            scale=self.local_scale,
        )

    def nudged(self, trend: Trend, values: Floats) -> Trend:
        """`trend` with values that differ by its rounding, and a gap that covers the change."""
        y, weight, new = self.rows.y, self.rows.weight, self.by_row(values)
        rise = max(excess_loss(y, weight, trend.tau, new, self.by_row(trend.values)), 0.0)
        return replace(
            trend,
            values=values,
            loss=check_loss(y, weight, trend.tau, new),
            gap=trend.gap + rise,
            allowance=trend.allowance + rise,
        )
