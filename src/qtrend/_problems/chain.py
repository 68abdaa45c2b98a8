"""Trend filtering on a chain: which solver serves which case, in the caller's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from qtrend._arrays import Floats
from qtrend._errors import ConvergenceError
from qtrend._problems.pieces import Pieces
from qtrend._problems.protocol import Rows, Solution
from qtrend._problems.scaled import Scaled, usual_step
from qtrend._solvers.chain import rounds, windows
from qtrend._solvers.chain.polyline import Polylines, Vertex
from qtrend._solvers.chain.program import SMALLEST_LAM, Program
from qtrend._solvers.chain.spline import Spline, interpolate
from qtrend._solvers.chain.steps import audit_steps, fit_steps
from qtrend._solvers.losses import check_loss, snap
from qtrend._solvers.tolerance import Tolerance, local_scale


@dataclass(frozen=True, kw_only=True)
class Trend(Solution):
    x: Floats
    values: Floats
    """The curve at the sites `x`."""
    spline: Spline
    noise: float = 0.0
    """The rounding in `values`."""
    internal: Spline | None = None
    """The solver's own form, with its candidate knots, to start another solve from."""
    vertex: Vertex | None = None
    """The same for the simplex method."""

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces.of(self.spline, self.x)


class ChainProblem:
    """A `Problem` on the sorted distinct positions `x`.

    `signs` gives the sign required of the first (monotone) and second (convex) divided differences.
    """

    def __init__(self, x: Floats, rows: Rows, order: int, signs: dict[int, int]) -> None:
        self.x, self.rows, self.order = x, rows, order
        self.signs = {level: sign for level, sign in signs.items() if level < len(x)}
        self.lam_step = 2.0**order
        # Order 1 draws one change as a staircase, whose steps are not all free.
        self.knot_worth = 0.8 if order == 1 else 1.0

    @cached_property
    def _scaled(self) -> Scaled:
        return Scaled(self.x, self.rows, max(self.order, 2), self.local_scale)

    @cached_property
    def _polylines(self) -> Polylines:
        return Polylines(self._scaled.chain)

    @cached_property
    def local_scale(self) -> float:
        return local_scale(self.x, self.rows.site, self.rows.y, self.order)

    @cached_property
    def _weight(self) -> float:
        return float(self.rows.weight.sum())

    @property
    def has_direct_solver(self) -> bool:
        """Whether dynamic programming serves every lam."""
        return (self.order == 1 or len(self.x) <= self.order) and 2 not in self.signs

    @property
    def resolves_quickly(self) -> bool:
        """Whether a search over lam is the fastest way to a bound."""
        return self.has_direct_solver or (self.order == 2 and not self.signs)

    def lam_range(self, tau: float) -> tuple[float, float]:
        if len(self.x) == 1:
            return self._weight, self._weight
        r, span, side = self.order, float(self.x[-1] - self.x[0]), min(tau, 1.0 - tau)
        lowest = side * self._weight / len(self.x) * (usual_step(self.x) / 2.0) ** (r - 1) / 2.0
        # The dual's moments cancel below degree r, so only the part of a hinge function that no
        # such polynomial fits counts, and that is at most this.
        return lowest, 2.0 * side * self._weight * (span / 2.0) ** (r - 1) / math.factorial(r - 1)

    def largest_lam(self, curves: int) -> float:
        """A lam that leaves no knots, even with the forces that constraints pass along."""
        span = float(self.x[-1] - self.x[0])
        return 1e2 * curves * self._weight * span ** (self.order - 1)

    def solve(
        self, tau: float, lam: float, start: Trend | None = None, screen: bool = False
    ) -> Trend:
        if self.has_direct_solver or (lam == 0.0 and 2 not in self.signs):
            return self._solve_steps(tau, lam, screen)
        starts = None if start is None else [start]
        (trend,) = self.solve_splines(
            [tau], [lam], [math.nan], starts, "screen" if screen else "exact"
        )
        exact = 2.0 * min(tau, 1.0 - tau) * trend.allowance
        if lam < math.inf and trend.loss + lam * trend.roughness <= exact:
            # If y is one polynomial, one piece fits it best; more would follow its last digit.
            (flat,) = self.solve_splines([tau], [math.inf], [math.nan])
            if flat.loss <= exact:
                return replace(flat, lam=lam, gap=flat.loss)
        return trend

    def fitted(self, solution: Trend) -> Floats:
        values = solution.values if solution.x is self.x else solution.pieces(self.x)
        return self._by_row(values)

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
        return self.trend_of(first.tau, 0.0, values, spline, max(first.noise, second.noise))

    def with_values(self, solution: Trend, values: Floats) -> Trend:
        """The solution after a change no larger than its rounding."""
        loss = check_loss(self.rows.y, self.rows.weight, solution.tau, self._by_row(values))
        return replace(solution, values=values, loss=loss)

    def guess_lam(self, bound: float) -> float:
        """The lam at which the knots that noise alone would cause use up `bound`."""
        r, sites = self.order, len(self.x)
        lever = usual_step(self.x) ** (r - 1)
        jumps = sites * 2.0 * self.local_scale / lever
        spacing = min((jumps / bound) ** (1.0 / (r + 0.5)), sites) if bound else sites
        return float(spacing ** (r - 0.5) / 10.0 ** (r - 1) * lever * self._weight / sites)

    def solve_splines(
        self,
        taus: Sequence[float],
        lams: Sequence[float],
        bounds: Sequence[float],
        start: Sequence[Trend] | None = None,
        mode: Literal["exact", "screen", "uncross"] = "exact",
    ) -> list[Trend]:
        """Curves that do not cross, for rising `taus`. Where a bound is not NaN, lam is a guess."""
        scaled = self._scaled
        # Without a penalty the order plays no part, and the lowest that holds the shapes is best.
        unpriced = len(self.x) <= self.order or (not any(lams) and np.isnan(bounds).all())
        order = max(self.signs, default=1) if unpriced else self.order
        program = Program(scaled.chain, tuple(taus), order, self.signs)
        lam_unit, roughness_unit = scaled.lam_unit(order), scaled.roughness_unit(order)
        prices = np.minimum(lams, 0.0 if unpriced else self.largest_lam(len(taus))) / lam_unit
        prices = np.maximum(prices, SMALLEST_LAM)
        budgets = np.array(bounds) / roughness_unit * (math.nan if unpriced else 1.0)
        splines = [each.internal for each in start or () if each.internal is not None]
        usable = len(splines) == len(taus) and all(s.order == program.order for s in splines)
        outcome = vertex = None
        with np.errstate(all="ignore"):  # A breakdown shows in the gap.
            if len(taus) == 1 and not self.signs and math.isnan(budgets[0]):
                if order == 2:
                    near = start[0].vertex if start else None
                    vertex, outcome = self._polylines.solve(program, prices, near, mode == "screen")
                outcome = outcome or windows.solve(program, prices, mode == "screen")
            outcome = outcome or rounds.solve(
                program, prices, budgets, splines if usable else None, mode
            )
        pair, report = outcome.pair, outcome.report
        gap, allowance = (
            each * scaled.weight * scaled.scale for each in (outcome.gap, report.allowance)
        )
        if mode != "screen" or not np.isfinite(report.roughness).all():
            _require_optimal(gap, allowance)

        trends, noise = [], report.noise * scaled.scale
        for k, (tau, internal) in enumerate(zip(taus, pair.splines, strict=True)):
            values = report.values[k] * scaled.scale + scaled.centre
            snap(self.rows.site, self.rows.y, values, noise)
            if sign := self.signs.get(1):
                values = sign * np.maximum.accumulate(sign * values)
            lam = lams[k]
            if not math.isnan(bounds[k]):
                # A curve is bounded alone only where that binds.
                spare = budgets[k] - report.roughness[k]
                binds = len(taus) == 1 or spare <= max(1e-6 * budgets[k], pair.lams[k])
                lam = float(pair.lams[k] * lam_unit) if binds else 0.0
            spline = scaled.restore(internal.trimmed()) if program.order == self.order else None
            trend = self.trend_of(tau, lam, values, spline, noise)
            trends.append(
                replace(
                    trend,
                    gap=gap / len(taus),
                    allowance=allowance / len(taus),
                    internal=internal,
                    vertex=vertex,
                )
            )
        return trends

    def _solve_steps(self, tau: float, lam: float, screen: bool) -> Trend:
        rows, sign = self.rows, self.signs.get(1, 0)
        price = min(lam, 2.0 * self._weight) if self.order == 1 else 0.0
        problem = rows.site, rows.y, rows.weight, tau
        prices = math.inf if sign > 0 else price, math.inf if sign < 0 else price
        trend = self.trend_of(tau, lam, fit_steps(*problem, *prices))
        if screen:
            return trend
        tolerance = Tolerance.of(rows.site, rows.y, self._weight, trend.values, self.local_scale)
        reach = self._weight if sign else max(price, float(rows.weight.max()))
        infeasibility = audit_steps(*problem, *prices, trend.values) / reach
        gap = tolerance.gap(0.0, infeasibility, trend.loss + price * trend.roughness)
        _require_optimal(gap if infeasibility < 1e-6 else math.inf, tolerance.allowance)
        return replace(trend, gap=gap, allowance=tolerance.allowance)

    def trend_of(
        self,
        tau: float,
        lam: float,
        values: Floats,
        spline: Spline | None = None,
        noise: float = 0.0,
    ) -> Trend:
        spline = spline or interpolate(self.x, values, self.order, noise)
        return Trend(
            tau=tau,
            lam=lam,
            loss=check_loss(self.rows.y, self.rows.weight, tau, self._by_row(values)),
            roughness=math.factorial(self.order - 1) * float(np.abs(spline.jumps).sum()),
            freedom=min(len(spline.starts) + self.order - 1, len(self.x)),
            x=self.x,
            values=values,
            spline=spline,
            noise=noise,
        )

    def _by_row(self, values: Floats) -> Floats:
        return values if len(values) == len(self.rows.y) else values[self.rows.site]


def _require_optimal(gap: float, allowance: float) -> None:
    if not gap <= allowance:
        raise ConvergenceError(
            f"no fit could be certified: the duality gap stopped at {gap:.3g}, above the "
            f"{allowance:.3g} allowed. Double precision runs out when the fit passes through a "
            "huge outlier, or when the steps in x span many decades at a high order. Try a lower "
            "order, a larger lam, or fitting each side of a long gap in x on its own."
        )
