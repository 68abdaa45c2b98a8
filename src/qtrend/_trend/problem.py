"""Trend filtering as a `Problem`."""

import math
from dataclasses import replace

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.problem import Rows
from qtrend._trend.solvers.choice import solve_task
from qtrend._trend.solvers.scaled import usual_step
from qtrend._trend.task import Task, Trend, TrendData


class ChainProblem(TrendData):
    @property
    def lam_step(self) -> float:
        return 2.0**self.order

    @property
    def knot_worth(self) -> float:
        """Order 1 draws one change as a staircase, whose steps are not all free."""
        return 0.8 if self.order == 1 else 1.0

    @property
    def resolves_quickly(self) -> bool:
        """Whether a search over lam is the fastest way to a bound."""
        return self.is_stepwise or (self.order == 2 and not self.signs)

    def lam_range(self, tau: float) -> tuple[float, float]:
        if len(self.x) == 1:
            return self.weight, self.weight
        r, span, side = self.order, float(self.x[-1] - self.x[0]), min(tau, 1.0 - tau)
        lowest = side * self.weight / len(self.x) * (usual_step(self.x) / 2.0) ** (r - 1) / 2.0
        # The dual's moments cancel below degree r, so only the part of a hinge function that no
        # such polynomial fits counts, and that is at most this.
        return lowest, 2.0 * side * self.weight * (span / 2.0) ** (r - 1) / math.factorial(r - 1)

    def solve(
        self, tau: float, lam: float, start: Trend | None = None, screen: bool = False
    ) -> Trend:
        (trend,) = solve_task(self, Task([tau], [lam], [None], [start] if start else (), screen))
        exact = (
            2.0 * min(tau, 1.0 - tau) * self.weight * (1e-8 * trend.scale + trend.least_rounding)
        )
        if trend.least_rounding and lam < math.inf and trend.loss + lam * trend.roughness <= exact:
            # If y is one polynomial, one piece fits it best; more would follow its last digit.
            (flat,) = solve_task(self, Task([tau], [math.inf], [None]))
            if flat.loss <= exact:
                return replace(flat, lam=lam, gap=flat.loss)
        return trend

    def fitted(self, solution: Trend) -> Floats:
        values = solution.values if solution.x is self.x else solution.pieces(self.x)
        return self.by_row(values)

    def reweight(self, weight: Floats) -> "ChainProblem":
        kept = weight > 0.0
        sites, site = np.unique(self.rows.site[kept], return_inverse=True)
        rows = Rows(self.rows.y[kept], weight[kept], site)
        return ChainProblem(self.x[sites], rows, self.order, self.signs)

    def with_y(self, y: Floats) -> "ChainProblem":
        return ChainProblem(self.x, replace(self.rows, y=y), self.order, self.signs)

    def mix(self, first: Trend, second: Trend, share: float) -> Trend:
        values = first.values + share * (second.values - first.values)
        spline = first.spline.towards(second.spline, share, self.x).trimmed()
        least = max(first.least_rounding, second.least_rounding)
        return self.trend_of(first.tau, 0.0, values, spline, least)

    def guess_lam(self, bound: float) -> float:
        """The lam at which the knots that noise alone would cause use up `bound`."""
        r, sites = self.order, len(self.x)
        lever = usual_step(self.x) ** (r - 1)
        jumps = sites * 2.0 * self.local_scale / lever
        spacing = min((jumps / bound) ** (1.0 / (r + 0.5)), sites) if bound else sites
        return float(spacing ** (r - 0.5) / 10.0 ** (r - 1) * lever * self.weight / sites)
