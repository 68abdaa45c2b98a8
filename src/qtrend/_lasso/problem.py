"""L1-penalised quantile regression, in the caller's units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.errors import ConvergenceError
from qtrend._core.losses import check_loss
from qtrend._core.problem import Problem, Rows, Solution
from qtrend._lasso.solvers.design import Design
from qtrend._lasso.solvers.regression import Regression, Vertex, snap
from qtrend._lasso.solvers.sifting import Sifting

_MANY_ROWS, _DITHER = 3000, 0.1
"""Under this many rows, a round holds most of them anyway. The dither is in scales of the noise."""
_BOUND_GAP = 1e-9
"""The search for a bound stops within a plane's allowance, so that is also held to this share of
the loss. At an outer level, the loss is small beside the residuals."""


@dataclass(frozen=True, kw_only=True)
class Plane(Solution):
    columns: Ints
    coef: Floats
    """On these `columns` of the design, in its units, for y less the problem's level."""
    used: Ints
    used_coef: Floats
    """The columns of X that are in use, and their coefficients in the caller's units."""
    vertex: Vertex | None = None
    """To start another solve from."""
    dithered: Vertex | None = None
    """The same for the dithered problem, if that was solved first."""
    program: Regression | None = None
    """The one that this is the optimum of."""


class _Measured(TypedDict):
    roughness: float
    freedom: int
    columns: Ints
    coef: Floats
    used: Ints
    used_coef: Floats


class LinearProblem(Problem[Plane]):
    """A `Problem` on the rows `chosen` of a design. Its roughness is Σ costs·|coef|."""

    lam_step = 1.5
    knot_worth = 1.0
    noise_steps = 0  # The range ends where the first column comes in, noise or not.

    def __init__(
        self, design: Design, chosen: Ints, rows: Rows, costs: Floats, level: float | None = None
    ) -> None:
        self.design, self.chosen, self._rows = design, chosen, rows
        self.costs = costs
        if level is None:
            first = rows.y[:255].copy()
            first.sort()
            level = float(first[len(first) // 2]) if design.has_intercept else 0.0
        self._level = level
        self._program = Regression(design, chosen, rows.y - level, rows.weight)
        self._flat_starts: dict[float, tuple[Vertex, tuple[Floats, Floats]]] = {}
        self._unit_prices = np.zeros(design.width)
        np.divide(costs, design.scale, out=self._unit_prices[: design.count])

    @property
    def rows(self) -> Rows:
        return self._rows

    @cached_property
    def local_scale(self) -> float:
        return self._program.misfit(np.zeros(0, np.int64), np.zeros(0)).tolerance.scale or 1.0

    @cached_property
    def _dithered(self) -> Regression | None:
        """For a long y with many ties."""
        program = self._program
        sample = program.y[:: len(program.y) // 255 + 1]
        if len(np.unique(sample)) > 0.8 * len(sample):
            return None
        y = program.y + _DITHER * self.local_scale * program.jitter
        return Regression(self.design, self.chosen, y, program.weight)

    def _flat_start(self, tau: float) -> tuple[Vertex, tuple[Floats, Floats]]:
        if tau not in self._flat_starts:
            self._flat_starts[tau] = self._program.flat_start(tau)
        return self._flat_starts[tau]

    def lam_range(self, tau: float) -> tuple[float, float]:
        highest = self.largest_lam(tau) or 1.0
        deviations = (self.design.deviation / self.costs)[self.design.deviation > 0.0]
        noise = math.sqrt(np.square(self.rows.weight).sum()) * deviations.min(initial=math.inf)
        return 1e-3 * min(highest, float(noise)), highest

    def largest_lam(self, tau: float) -> float:
        """From here up every coefficient is 0. If y is tied at its quantile, less may do."""
        count = self.design.count
        lams = np.abs(self._flat_start(tau)[1][1][:count] / self._unit_prices[:count])
        return float(lams[lams.argmax()])

    def guess_lam(self, tau: float, bound: float) -> float:
        return self.largest_lam(tau) / 2.0

    def solve(
        self, tau: float, lam: float, start: Plane | None = None, approximate: bool = False
    ) -> Plane:
        if start and start.program is self._program and (start.tau, start.lam) == (tau, lam):
            return start
        largest = self.largest_lam(tau)
        prices = min(lam, largest) * self._unit_prices
        is_warm = start is not None and start.roughness > 0.0 and lam < largest
        vertex, near, steps = start.vertex if start is not None and is_warm else None, None, 0
        if lam < largest and len(self.chosen) >= _MANY_ROWS and self._dithered is not None:
            # Tied rows hide the others from a round's choice of those near the plane. A small
            # dither parts them, and its vertex is nearly always optimal without it too.
            near = start.dithered if start is not None and is_warm else None
            untied = Sifting(self._dithered, tau, prices)
            found = untied.solve(near) if near else untied.solve(*self._dithered.flat_start(tau))
            near, steps = found.vertex, found.steps
            vertex = self._program.shifted(near, -_DITHER * self.local_scale)
        sifting = Sifting(self._program, tau, prices)
        outcome = sifting.solve(vertex) if vertex else sifting.solve(*self._flat_start(tau))
        if not outcome.is_optimal:
            raise ConvergenceError(
                f"no fit could be certified: the duality gap stopped at {outcome.gap:.3g}, above "
                f"the {outcome.allowance:.3g} allowed. Double precision runs out when columns of X "
                "are almost, but not exactly, combinations of others. Try a larger lam."
            )
        vertex = outcome.vertex
        rounding = self._program.total_weight * self._program.rounding(vertex.coef)
        return Plane(
            **self._measured(vertex.columns, vertex.coef),
            tau=tau,
            lam=lam,
            loss=outcome.loss,
            gap=outcome.gap,
            allowance=min(outcome.allowance, max(_BOUND_GAP * outcome.loss, rounding, outcome.gap)),
            solver="simplex",
            steps=steps + outcome.steps,
            vertex=vertex,
            dithered=near,
            program=self._program,
        )

    def fitted(self, solution: Plane) -> Floats:
        values = self._program.times(solution.columns, solution.coef)
        return self._snapped(solution, values, self.rows.y)

    def at_every_row(self, solution: Plane, y: Floats) -> Floats:
        """The values at all rows of X, for which the caller gave `y`."""
        return self._snapped(solution, self.design.times(solution.columns, solution.coef), y)

    def _snapped(self, solution: Plane, values: Floats, y: Floats) -> Floats:
        """Exactly y on the rows that the plane passes through."""
        snap(y, self._level, self._program.rounding(solution.coef), values)
        return values

    def coefficients(self, solution: Plane) -> tuple[Ints, Floats, float]:
        """The columns of X in use, their coefficients, and the intercept."""
        design, columns, coef = self.design, solution.used, solution.used_coef
        has_constant = len(solution.columns) and solution.columns[-1] == design.count
        constant = float(solution.coef[-1]) if has_constant else 0.0
        offset = math.fsum((coef * design.centre[columns]).tolist())
        return columns, coef, self._level + (constant - offset)

    def reweight(self, weight: Floats) -> "LinearProblem":
        kept = weight.nonzero()[0]
        rows = replace(
            self.rows, y=self.rows.y[kept], weight=weight[kept], site=np.arange(len(kept))
        )
        return LinearProblem(self.design, self.chosen[kept], rows, self.costs, self._level)

    def with_y(self, y: Floats) -> "LinearProblem":
        rows = replace(self.rows, y=y)
        return LinearProblem(self.design, self.chosen, rows, self.costs, self._level)

    def mix(self, first: Plane, second: Plane, share: float) -> Plane:
        columns, place = np.unique(np.r_[first.columns, second.columns], return_inverse=True)
        coef = sum_by(place, np.r_[(1.0 - share) * first.coef, share * second.coef])
        program = self._program
        loss = check_loss(program.y, program.weight, first.tau, program.times(columns, coef))
        return Plane(**self._measured(columns, coef), tau=first.tau, lam=0.0, loss=loss)

    def _measured(self, columns: Ints, coef: Floats) -> _Measured:
        kept = coef[: columns.searchsorted(self.design.count)].nonzero()[0]
        places = columns[kept]
        used = coef[kept] / self.design.scale[places]
        return {
            "roughness": math.fsum(map(abs, (used * self.costs[places]).tolist())),
            "freedom": max(len(used) + self.design.has_intercept, 1),
            "columns": columns,
            "coef": coef,
            "used": places,
            "used_coef": used,
        }
