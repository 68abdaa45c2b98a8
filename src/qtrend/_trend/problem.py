"""Trend filtering as a `Problem`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from qtrend._core.arcs import lattice_arcs
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.errors import ConvergenceError
from qtrend._core.problem import Company, Problem, Rows
from qtrend._core.series import usual_step
from qtrend._select.layout import Curve
from qtrend._select.noise import weight_unit
from qtrend._select.patches import solve_patches
from qtrend._trend.pieces import values_along
from qtrend._trend.solvers.choice import expect, solve_task
from qtrend._trend.solvers.spline import Spline
from qtrend._trend.task import Task, Trend, TrendData

_STRETCHES = 16
"""The density of the rows is compared between this many stretches of x."""
_MOST_UNEVEN = 2.0
"""Between the stretches. A thousand x drawn uniformly reach about 1.6."""
_REGULAR = 0.75
"""The share of equal steps that makes a clock: a fifth of its rows may be missing at random."""
_DENSEST = 1024.0
"""Nearly equal x, or huge counts, lower the range of lam by no more than this."""


class TrendProblem(TrendData, Curve, Problem[Trend]):
    @property
    def lam_step(self) -> float:
        return 2.0**self.order

    @property
    def knot_worth(self) -> float:
        """Order 1 draws one change as a staircase, whose steps are not all free."""
        return 0.8 if self.order == 1 else 1.0

    @property
    def has_shape(self) -> bool:
        return bool(self.signs)

    @cached_property
    def _steps(self) -> Floats:
        """The mean distance between sites, in stretches that hold equally many."""
        sites = len(self.x)
        stretches = min(max(math.isqrt(sites), min(sites - 1, 2)), _STRETCHES)
        edges = np.arange(stretches + 1) * (sites - 1) // stretches
        return np.diff(self.x[edges]) / np.diff(edges) if sites > 1 else np.ones(1)

    @cached_property
    def is_even(self) -> bool:
        """So is a regular clock with gaps."""
        if self._steps.max() <= _MOST_UNEVEN * self._steps.min():
            return True
        steps = np.diff(self.x)
        return bool(np.isclose(steps, np.median(steps), rtol=1e-3, atol=0.0).mean() >= _REGULAR)

    @cached_property
    def _least_lever(self) -> float:
        """The weight of one row times its lever, where the sites are densest."""
        rows, usual = self.rows, usual_step(self.x)
        step = usual if self.is_even else min(max(self._steps.min(), usual / _DENSEST), usual)
        weight = self.weight / len(rows.y)
        if len(rows.y) > len(self.x):  # Equal rows at one site were merged.
            weight = min(max(weight_unit(rows.weight)[0], weight / _DENSEST), weight)
        return float(weight * (step / 2.0) ** (self.order - 1))

    def upright(self) -> "TrendProblem":
        """The one in which y first moves upwards, by more than its rounding."""
        rows, middles, order = self.rows, self.rows.y, slice(None)
        if len(rows.y) > len(self.x):
            ends = np.cumsum(np.bincount(rows.site)) - 1
            starts = np.append(0, ends[:-1] + 1)
            middles = (rows.y[starts] + rows.y[ends]) / 2.0
            order = (starts + ends)[rows.site] - np.arange(len(rows.y))
        moves = middles - middles[0]
        if moves[np.argmax(np.abs(moves) > 1e-6 * self.local_scale)] >= 0.0:
            return self
        mirrored = Rows(-rows.y[order], rows.weight[order], rows.site)
        signs = {level: -sign for level, sign in self.signs.items()}
        return TrendProblem(self.x, mirrored, self.order, signs)

    def reflect(self, solution: Trend, tau: float) -> Trend:
        old, scaled = solution.spline, self.scaled
        spline = Spline(old.starts, 0.0 - old.states, 0.0 - old.jumps)
        # A joint fit starts from the spline in the solvers' units.
        units = scaled.scale / scaled.step ** np.arange(spline.order)
        centre = scaled.centre * (np.arange(spline.order) == 0)
        start = Spline(spline.starts, (spline.states - centre) / units, spline.jumps / units[-1])
        values = 0.0 - solution.values
        return replace(solution, tau=tau, values=values, spline=spline, warm_start=start)

    def lam_range(self, tau: float) -> tuple[float, float]:
        if len(self.x) == 1:
            return self.weight, self.weight
        r, span, side = self.order, float(self.x[-1] - self.x[0]), min(tau, 1.0 - tau)
        lowest = side * self._least_lever / 2.0
        # The dual's moments cancel below degree r, so only the part of a hinge function that no
        # such polynomial fits counts, and that is at most this.
        return lowest, 2.0 * side * self.weight * (span / 2.0) ** (r - 1) / math.factorial(r - 1)

    def solve(
        self, tau: float, lam: float, start: Trend | None = None, approximate: bool = False
    ) -> Trend:
        (trend,) = solve_task(
            self, Task([tau], [lam], [None], [start] if start else (), approximate)
        )
        exact = (
            2.0 * min(tau, 1.0 - tau) * self.weight * (1e-8 * trend.scale + trend.least_rounding)
        )
        if trend.least_rounding and lam < math.inf and trend.loss + lam * trend.roughness <= exact:
            # If y is one polynomial, one piece fits it best; more would follow its last digit.
            (flat,) = solve_task(self, Task([tau], [math.inf], [None]))
            if flat.loss <= exact:
                return replace(flat, lam=lam, gap=flat.loss)
        return trend

    def expect(self, tau: float, lam: float, company: Company, approximate: bool = False) -> None:
        if self.order > 2:
            expect(self, Task([tau], [lam], [None], (), approximate), company)

    def solve_bounded(self, tau: float, bound: float) -> Trend | None:
        if self.is_stepwise or (self.order == 2 and not self.signs):
            return None  # These solve again so quickly that the search wins.
        # The interior-point method finds the multiplier in one solve, but only if the bound binds.
        if (free := self.solve(tau, 0.0)).roughness <= bound:
            return free
        with suppress(ConvergenceError):  # The search is slower, but copes with extreme bounds.
            return self.solve_with_multipliers([tau], [bound])[0]
        return None

    def solve_with_multipliers(
        self,
        taus: Sequence[float],
        bounds: Sequence[float],
        start: Sequence[Trend] | None = None,
    ) -> list[Trend]:
        """Curves that do not cross and keep within `bounds`, with the multipliers as unknowns."""
        # A bound near 0 leaves its multiplier no upper limit, so it is posed as an infinite lam.
        most = self.largest_lam(len(taus))
        negligible = 1e-9 * self.local_scale * self.weight / most
        asked, bounds = bounds, [bound if bound > negligible else 0.0 for bound in bounds]
        lams = [self.guess_lam(0.5, bound) if bound else math.inf for bound in bounds]
        if start is not None:
            lams = [
                old.lam if b and old.lam else lam
                for old, b, lam in zip(start, bounds, lams, strict=True)
            ]
        trends = solve_task(self, Task(taus, lams, [b or None for b in bounds], start or ()))
        return [
            trend if bound else replace(trend, lam=most, gap=trend.gap + most * given)
            for trend, bound, given in zip(trends, bounds, asked, strict=True)
        ]

    def solve_between(self, lam: float, rough: Trend, smooth: Trend) -> Trend | None:
        if self.order > 1 or self.signs:
            return None
        tau, rows = rough.tau, self.rows

        def solve(sites: Ints, is_free: Flags) -> tuple[Floats, Trend]:
            kept, place = sites, np.arange(len(sites))
            if len(rows.y) > len(self.x):
                kept = np.flatnonzero(np.isin(rows.site, sites, kind="table"))
                place = sites.searchsorted(rows.site[kept])
            site, pin = sites[place], 4.0 * lam / min(tau, 1.0 - tau)
            y = np.where(is_free[site], rows.y[kept], rough.values[site])
            weight = np.where(is_free[site], rows.weight[kept], pin)
            part = TrendProblem(self.x[sites], Rows(y, weight, place), 1, {}).solve(tau, lam)
            return part.values, part

        found = solve_patches(lattice_arcs(self.x.shape, [1.0]), rough.values, smooth.values, solve)
        return found and self.trend_of(tau, lam, found[0]).joining(found[1], rough, smooth)

    def fitted(self, solution: Trend) -> Floats:
        if solution.x is self.x:
            return self.by_row(solution.values)
        if (spline := solution.spline).order == 2:
            return self.by_row(values_along(self.x, solution.x[spline.starts], spline.states))
        return self.by_row(solution.pieces(self.x))

    def reweight(self, weight: Floats) -> "TrendProblem":
        kept = weight > 0.0
        sites, site = np.unique(self.rows.site[kept], return_inverse=True)
        rows = Rows(self.rows.y[kept], weight[kept], site)
        return TrendProblem(self.x[sites], rows, self.order, self.signs)

    def with_y(self, y: Floats) -> "TrendProblem":
        return TrendProblem(self.x, replace(self.rows, y=y), self.order, self.signs)

    def with_order(self, order: int) -> "TrendProblem":
        return TrendProblem(self.x, self.rows, order, self.signs)

    def mix(self, first: Trend, second: Trend, share: float) -> Trend:
        values = first.values + share * (second.values - first.values)
        spline = first.spline.towards(second.spline, share, self.x).trimmed()
        least = max(first.least_rounding, second.least_rounding)
        return self.trend_of(first.tau, 0.0, values, spline, least)

    def guess_lam(self, tau: float, bound: float) -> float:
        """The lam at which the knots that noise alone would cause use up `bound`."""
        r, sites = self.order, len(self.x)
        lever = usual_step(self.x) ** (r - 1)
        jumps = sites * 2.0 * self.local_scale / lever
        spacing = min((jumps / bound) ** (1.0 / (r + 0.5)), sites) if bound else sites
        return float(spacing ** (r - 0.5) / 10.0 ** (r - 1) * lever * self.weight / sites)
