"""The least check loss over a convex set, by HiGHS or through CVXPY."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from qtrend._core.arrays import EPSILON, Floats
from qtrend._core.errors import ConvergenceError
from qtrend._core.extras import needs
from qtrend._core.losses import snap
from qtrend._core.tolerance import RELATIVE_GAP, Tolerance, local_scale, sum_hinge_gaps

_EMPTY = "no fit satisfies all the constraints, so the set is empty; loosen or drop some"
_REMEDY = "rescale y and the set to numbers near 1, and prefer norms to sums of squares"
_TIGHT: Any = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_FAR = 1e14
"""In units of the noise. HiGHS takes numbers much beyond this for infinite."""

Stating = Callable[[Any], Any]


@dataclass(frozen=True)
class Polyhedron:
    """``low <= matrix @ theta <= high``"""

    matrix: Any
    low: Floats
    high: Floats

    def clip(self, theta: Floats, centre: float) -> Floats:
        """Put each value exactly on a limit of its own that it misses only by rounding."""
        rows = np.flatnonzero(np.diff(self.matrix.indptr) == 1)
        entries = self.matrix.indptr[rows]
        ends = np.sort(np.array([self.low[rows], self.high[rows]]) / self.matrix.data[entries], 0)
        places = self.matrix.indices[entries]
        for sign, end in zip((-1.0, 1.0), ends, strict=True):
            is_met = sign * (end - theta[places]) <= 8.0 * EPSILON * (
                abs(centre) + abs(theta[places])
            )
            theta[places[is_met]] = end[is_met]
        return theta

    def half_spaces(self) -> tuple[Any, Floats]:
        """The same as ``matrix @ theta <= limits``, with finite limits and rows of like size."""
        matrix, limits = sparse.vstack([-self.matrix, self.matrix]), np.r_[-self.low, self.high]
        sizes = abs(matrix) @ np.ones(matrix.shape[1])
        if (limits[sizes == 0.0] < 0.0).any() or (limits == -np.inf).any():
            raise ValueError(_EMPTY)
        kept = np.flatnonzero((limits < np.inf) & (sizes > 0.0))
        # Powers of 2, so that a constant still cancels exactly in a difference.
        factors = np.ldexp(1.0, -np.frexp(sizes[kept])[1])
        matrix = sparse.csr_array(sparse.csr_array(matrix)[kept].multiply(factors[:, None]))
        return matrix, limits[kept] * factors


class ConvexProgram:
    """The solvers have absolute tolerances, so they are given y in units of its noise.

    Each of the `functions` turns a CVXPY expression in the shape of y into constraints.
    """

    def __init__(
        self, y: Floats, weight: Floats, polyhedron: Polyhedron, functions: Sequence[Stating]
    ) -> None:
        self._shape, self._polyhedron, self._functions = y.shape, polyhedron, functions
        y, weight = y.ravel(), weight.ravel()
        seen, self._unit = y[weight > 0.0], float(np.median(weight[weight > 0.0]))
        self._centre = float(np.sort(seen)[len(seen) // 2])
        self._y, self._weight = np.where(weight > 0.0, y, self._centre), weight / self._unit
        self._matrix, self._limits = polyhedron.half_spaces()
        self._room = self._limits - self._matrix @ np.full(len(y), self._centre)
        sites = np.arange(len(seen))
        noise = local_scale(sites.astype(np.float64), sites, seen, 1) if np.ptp(seen) else 0.0
        # Where the constraints push the fit far from the data, that distance sets the scale.
        self._scale = max(noise, -1e-3 * float(self._room.min(initial=0.0))) or 1.0

    def solve(self, tau: float) -> tuple[Floats, float]:
        """The flattened fit and its duality gap, or NaN for one that CVXPY found.

        Outliers are first drawn in, which changes nothing unless the fit comes near them.
        """
        distances = np.abs(self._y - self._centre)
        usual = max(float(np.quantile(distances, 0.75, method="lower")), self._scale)
        for attempt, reach in enumerate((1e3 * usual, _FAR * self._scale)):
            y = np.clip(self._y, self._centre - reach, self._centre + reach)
            found = self._by_cvxpy(y, tau) if self._functions else self._by_highs(y, tau)
            if found is None and attempt == 0:
                raise ValueError(_EMPTY)
            if found is None:
                break
            if (np.sign(self._y - y) * (found[0] - self._centre) < reach / 2.0).all():
                return self._polyhedron.clip(found[0], self._centre), found[1]
        raise ConvergenceError(
            "the fit follows a value of y so far from the rest that the solver cannot resolve "
            "both; leave that value out"
        )

    def _by_highs(self, y: Floats, tau: float) -> tuple[Floats, float] | None:
        """On the dual, which is the faster form for HiGHS."""
        n, m = len(y), len(self._limits)
        lo, hi = (tau - 1.0) * self._weight, tau * self._weight
        result: Any = linprog(
            np.minimum(np.r_[self._centre - y, self._room] / self._scale, 1e3 * _FAR),
            A_eq=sparse.hstack([-sparse.identity(n), self._matrix.T], format="csc"),
            b_eq=np.zeros(n),
            bounds=np.c_[np.r_[lo, np.zeros(m)], np.r_[hi, np.full(m, np.inf)]],
            options=_TIGHT,
        )
        if result.status in (2, 3):  # The dual holds 0, so either means that it is unbounded.
            return None
        if not result.success:
            raise ConvergenceError(f"HiGHS found no optimum ({result.message}); {_REMEDY}")
        theta = self._centre + self._scale * result.eqlin.marginals
        return theta, self._unit * self._certify(y, tau, theta, np.maximum(result.x[n:], 0.0))

    def _certify(self, y: Floats, tau: float, theta: Floats, forces: Floats) -> float:
        weight, sites = self._weight, np.arange(len(y))
        tolerance = Tolerance.of(sites, y, float(weight.sum()), theta, self._scale)
        snap(sites, y, weight, theta, tolerance.noise + 16.0 * EPSILON * np.abs(theta))
        residuals, slack = y - theta, self._limits - self._matrix @ theta
        rounding = 16.0 * EPSILON * (abs(self._matrix) @ np.abs(theta)) + tolerance.noise
        slack[np.abs(slack) <= rounding] = 0.0
        pulls = self._matrix.T @ forces
        dual = np.clip(pulls, (tau - 1.0) * weight, tau * weight)
        slopes = weight * (tau - (residuals < 0.0))
        gap = tolerance.gap(
            sum_hinge_gaps(residuals, dual, weight, tau - 1.0, tau) + float(forces @ np.abs(slack)),
            float(np.abs(pulls - dual).sum()) / tolerance.weight,
            float((slopes * residuals).sum()),
        )
        outside = abs(slack.min(initial=0.0))
        if not (gap <= tolerance.allowance and outside <= RELATIVE_GAP * tolerance.scale):
            raise ConvergenceError(
                f"HiGHS's answer could not be certified: its duality gap is "
                f"{gap / tolerance.allowance:.3g} of what is allowed, and it lies {outside:.3g} "
                "outside the set. Constraints on high differences are better posed to trend_filter."
            )
        return gap

    def _by_cvxpy(self, y: Floats, tau: float) -> tuple[Floats, float] | None:
        with needs("cvxpy", "A function as a constraint"):
            cp = import_module("cvxpy")
        offsets = cp.Variable(len(y))
        theta = cp.reshape(self._centre + offsets, self._shape, order="C")
        constraints = [self._matrix @ offsets <= self._room] if len(self._room) else []
        for stated in (function(theta) for function in self._functions):
            constraints += stated if isinstance(stated, list | tuple) else [stated]
        if not all(isinstance(each, cp.Constraint) and each.is_dcp() for each in constraints):
            raise ValueError(
                "a function in constraints returned what is not a convex CVXPY constraint; return "
                "a list of those, such as [cvxpy.norm(theta) <= 1]"
            )
        loss = self._weight @ (cp.pos(y - self._centre - offsets) + (1.0 - tau) * offsets)
        problem = cp.Problem(cp.Minimize(loss), constraints)
        if problem.is_mixed_integer():
            raise ValueError("constraints use integer variables; give a convex set")
        is_linear = problem.is_lp()
        options = {"scipy_options": {"method": "highs", **_TIGHT}} if is_linear else {}
        data, chain, way_back = problem.get_problem_data(
            cp.SCIPY if is_linear else cp.CLARABEL, solver_opts={"use_quad_obj": False}
        )
        # Dividing the constants of a cone program divides its solution, whatever the constraints.
        for constants in ("b", "h", "lower_bounds", "upper_bounds"):
            if data.get(constants) is not None:
                data[constants] = data[constants] / self._scale
        try:
            found = chain.solve_via_data(problem, data, solver_opts=options)
            problem.unpack_results(found, chain, way_back)
        except cp.SolverError as error:
            raise ConvergenceError(f"CVXPY found no optimum ({error}); {_REMEDY}") from error
        if problem.status == cp.INFEASIBLE:
            return None
        if problem.status != cp.OPTIMAL:
            raise ConvergenceError(f"CVXPY ended as {problem.status!r}; {_REMEDY}")
        return self._centre + self._scale * offsets.value, math.nan
