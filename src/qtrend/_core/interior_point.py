"""Mehrotra's predictor-corrector method for any sum of hinges.

Minimises Σ max(lo·e, hi·e) over θ, with e = b - Aθ. The dual is lo ≤ a ≤ hi with Aᵀa = 0.
An estimator supplies only the weighted least-squares solve, as a `System`.
"""

import math
from typing import Protocol

import numpy as np

from qtrend._core.arrays import Flags, Floats
from qtrend._core.compiled import kernel, larger, vector_kernel

# The fields of an iterate, one value per hinge. The residual splits into ABOVE - BELOW, which are
# complementary to the dual's distances from its upper and lower limit. Both distances are
# carried: recomputing one from the limit would lose it beside a large outlier. SHARE is the
# hinge's weight in the barrier.
RESIDUAL, ABOVE, BELOW, DUAL, HI_SLACK, LO_SLACK, SHARE = range(7)
# Work space. FORCE is the right-hand side, then AΔθ; D_ABOVE and D_BELOW hold complementarity
# targets, then steps; D_LIMIT widens both limits where they are variables (see `Bounds`).
WEIGHT, FORCE, D_DUAL, D_ABOVE, D_BELOW, D_LIMIT = range(7, 13)

_OPEN_SLACK = 1e40
"""Stands for the infinite side of a hard constraint, relative to the multiplier's usual size."""
_MAX_ITERATIONS = 200
_DAMPING = 0.99


class System(Protocol):
    """The matrix A, and the current θ."""

    steps: Floats
    """The latest Δθ, in the system's own coordinates."""

    def factor(self, weights: Floats) -> None:
        """Prepare to solve with AᵀWA."""

    def solve(self, force: Floats) -> None:
        """Find Δθ with AᵀWA Δθ = Aᵀforce, and overwrite `force` with AΔθ."""

    def advance(self, step: float) -> None:
        """Add `step` times the latest Δθ to θ."""


class Border(Protocol):
    """A few more equations and unknowns, eliminated around the solves of a `System`."""

    def factor(self, iterate: Floats, system: System) -> None: ...

    def solve(self, iterate: Floats, system: System) -> None: ...

    def advance(self, step: float) -> None: ...


def centring(mu: float, left: float, reach: float, target: float) -> tuple[float, float]:
    """The corrector's mu, and its trust in the predictor's second-order term.

    The predictor has `left` this share of mu, with steps whose product is `reach`. After a blocked
    one, that term is too large to be believed.
    """
    left = min(left, 1.0)
    return max(mu * left * left * left, 0.3 * target), min(1.0, 1.5 * math.sqrt(reach))


class InteriorPoint:
    """An iterate that starts on the central path at `mu`, each hinge for its own `residual`.

    Aᵀa = 0 is left for the iteration to reach. `open_side` is 1 where the upper limit is really
    infinite and -1 where the lower is; the limit given then only sizes the first multiplier.
    """

    def __init__(
        self,
        system: System,
        residual: Floats,
        limits: Floats,
        open_side: Floats,
        mu: float,
        border: Border | None = None,
    ) -> None:
        self._system, self._border, self._limits = system, border, limits
        self.iterate = np.zeros((D_LIMIT + 1, len(residual)))
        _centre(self.iterate, residual, limits[0], limits[1], open_side, mu)
        self.mu = _advance(self.iterate, 0.0, 0.0)
        self._first_mu, self._infeasible, self.steps = mu, 1.0, 0

    def minimise(self, target: float) -> None:
        """Iterate until the mean complementarity `mu` reaches `target`, or no longer can."""
        iterate, system, border = self.iterate, self._system, self._border
        _advance(iterate, 0.0, 0.0)
        for _ in range(_MAX_ITERATIONS):
            primal, dual, predicted = self._predict()
            reach = min(primal, 1.0) * min(dual, 1.0)
            _aim(iterate, *centring(self.mu, predicted / self.mu, reach, target))
            primal, dual, predicted = self._solve()
            if not math.isfinite(predicted):
                return
            primal, dual = min(1.0, _DAMPING * primal), min(1.0, _DAMPING * dual)
            system.advance(primal)
            self.steps += 1
            if border is not None:
                border.advance(dual)
            self.mu = _advance(iterate, primal, dual)
            self._infeasible *= 1.0 - min(primal, dual)
            if self.mu <= target and self._infeasible <= self.mu / self._first_mu * 1e2:
                return

    def shrinkage(self) -> Floats:
        """The share of its size that each hinge would lose in a step to the optimum.

        Near the optimum this tends to 1 for the hinges that close and to 0 for the rest, whatever
        their units (Tapia's indicator). A fixed threshold on the size finds many false knots.
        """
        iterate = self.iterate
        _advance(iterate, 0.0, 0.0)
        self._dual_step = min(self._predict()[1], 1.0)
        lost: Floats = -(iterate[D_ABOVE] + iterate[D_BELOW]) / (iterate[ABOVE] + iterate[BELOW])
        return lost

    def duals(self) -> Floats:
        """The dual, read from its slack beside a limit, so that an outlier's is right on it."""
        return _read_duals(self.iterate, self._limits[0], self._limits[1])

    def final_duals(self, free: Flags) -> Floats:
        """The dual at the end of the step that `shrinkage` looked along. No iteration may follow.

        The `free` duals, those that end inside their box, are then moved to restore Aᵀa = 0. Where
        the minimiser is not unique, the last and worst conditioned iterations disturb it.
        """
        iterate, (lo, hi) = self.iterate, self._limits
        if self._border is None:  # A slack bound's lam would land on 0, where no solve can start.
            _advance(iterate, 0.0, self._dual_step)
        room = np.minimum(iterate[HI_SLACK], iterate[LO_SLACK])
        weights, duals = np.maximum(room, 1e-6 * (hi - lo)) ** 2, self.duals()
        drift = duals.copy()
        self._system.factor(weights)
        self._system.solve(drift)
        duals -= free * weights * drift
        return duals

    def _predict(self) -> tuple[float, float, float]:
        self._system.factor(self.iterate[WEIGHT])
        if self._border is not None:
            self._border.factor(self.iterate, self._system)
        return self._solve()

    def _solve(self) -> tuple[float, float, float]:
        if self._border is None:
            self._system.solve(self.iterate[FORCE])
        else:
            self._border.solve(self.iterate, self._system)
        return _direction(self.iterate)


@kernel
def _centre(
    iterate: Floats, residual: Floats, lo: Floats, hi: Floats, open_side: Floats, mu: float
) -> None:
    for i in range(len(residual)):
        width = hi[i] - lo[i]
        pull = min(abs(residual[i]) * width / mu, 1e150)
        if residual[i] * open_side[i] > 0.0:  # A violated constraint has no central point.
            pull = 0.0
        near = 2.0 * width / (pull + 2.0 + math.sqrt(pull * pull + 4.0))
        upper = residual[i] > 0.0
        hi_slack, lo_slack = (near, width - near) if upper else (width - near, near)
        iterate[DUAL, i] = hi[i] - near if upper else lo[i] + near
        if open_side[i] > 0:
            hi_slack = _OPEN_SLACK * width
        elif open_side[i] < 0:
            lo_slack = _OPEN_SLACK * width
        iterate[RESIDUAL, i], iterate[SHARE, i] = residual[i], 1.0
        iterate[HI_SLACK, i], iterate[LO_SLACK, i] = hi_slack, lo_slack
        iterate[ABOVE, i], iterate[BELOW, i] = mu / hi_slack, mu / lo_slack


@kernel
def _read_duals(iterate: Floats, lo: Floats, hi: Floats) -> Floats:
    duals = np.empty(len(lo))
    for i in range(len(lo)):
        dual = iterate[DUAL, i]
        at_hi, at_lo = hi[i] - iterate[HI_SLACK, i], lo[i] + iterate[LO_SLACK, i]
        dual = at_hi if abs(at_hi - dual) < 1e-12 * abs(dual) and dual > 0.5 * hi[i] else dual
        duals[i] = at_lo if abs(at_lo - dual) < 1e-12 * abs(dual) and dual < 0.5 * lo[i] else dual
    return duals


@vector_kernel
def _advance(iterate: Floats, primal: float, dual: float) -> float:
    """Take a step, set up the next predictor and return the mean complementarity."""
    count = iterate.shape[1]
    for i in range(count):
        iterate[RESIDUAL, i] -= primal * iterate[FORCE, i]
        iterate[ABOVE, i] += primal * iterate[D_ABOVE, i]
        iterate[BELOW, i] += primal * iterate[D_BELOW, i]
    for i in range(count):
        change, widening = dual * iterate[D_DUAL, i], dual * iterate[D_LIMIT, i]
        iterate[DUAL, i] += change
        iterate[HI_SLACK, i] += widening - change
        iterate[LO_SLACK, i] += widening + change
    total = 0.0
    for i in range(count):
        above, below = iterate[ABOVE, i], iterate[BELOW, i]
        hi_slack, lo_slack = iterate[HI_SLACK, i], iterate[LO_SLACK, i]
        total += above * hi_slack + below * lo_slack
        weight = hi_slack * lo_slack / (above * lo_slack + below * hi_slack)
        iterate[WEIGHT, i] = weight
        # The current dual is part of the force, so drift from Aᵀa = 0 corrects itself.
        iterate[FORCE, i] = iterate[DUAL, i] + weight * iterate[RESIDUAL, i]
    for i in range(count):
        iterate[D_ABOVE, i] = 0.0
        iterate[D_BELOW, i] = 0.0
    return total / (2.0 * len(iterate[DUAL]))


@vector_kernel
def _direction(iterate: Floats) -> tuple[float, float, float]:
    """Complete the Newton step from AΔθ.

    Returns the longest primal and dual steps, and the mean complementarity after them.
    """
    count = iterate.shape[1]
    primal_rate = dual_rate = 1e-3
    now = by_primal = by_dual = by_both = 0.0
    for i in range(count):
        above, below = iterate[ABOVE, i], iterate[BELOW, i]
        hi_slack, lo_slack = iterate[HI_SLACK, i], iterate[LO_SLACK, i]
        widening = iterate[D_LIMIT, i]
        above_target, below_target = iterate[D_ABOVE, i], iterate[D_BELOW, i]
        change = iterate[WEIGHT, i] * (
            (iterate[RESIDUAL, i] - iterate[FORCE, i]) - (above_target - below_target)
        )
        hi_rate, lo_rate = change / hi_slack, change / lo_slack
        d_above = above_target + above * (hi_rate - 1.0)
        d_below = below_target - below * (lo_rate + 1.0)
        d_hi, d_lo = widening - change, widening + change
        iterate[D_DUAL, i], iterate[D_ABOVE, i], iterate[D_BELOW, i] = change, d_above, d_below
        primal_rate = larger(primal_rate, larger(-d_above / above, -d_below / below))
        dual_rate = larger(dual_rate, larger(-d_hi / hi_slack, -d_lo / lo_slack))
        now += above * hi_slack + below * lo_slack
        by_primal += d_above * hi_slack + d_below * lo_slack
        by_dual += above * d_hi + below * d_lo
        by_both += d_above * d_hi + d_below * d_lo
    primal, dual = min(1.0, 1.0 / primal_rate), min(1.0, 1.0 / dual_rate)
    after = now + primal * by_primal + dual * (by_dual + primal * by_both)
    return 1.0 / primal_rate, 1.0 / dual_rate, abs(after) / (2 * count)


@vector_kernel
def _aim(iterate: Floats, mu: float, trust: float) -> None:
    """Set up the corrector: aim at `mu`, less the predictor's second-order error."""
    for i in range(iterate.shape[1]):
        change, widening = iterate[D_DUAL, i], iterate[D_LIMIT, i]
        above = (
            mu * iterate[SHARE, i] - trust * iterate[D_ABOVE, i] * (widening - change)
        ) / iterate[HI_SLACK, i]
        below = (
            mu * iterate[SHARE, i] - trust * iterate[D_BELOW, i] * (widening + change)
        ) / iterate[LO_SLACK, i]
        iterate[D_ABOVE, i], iterate[D_BELOW, i] = above, below
        iterate[FORCE, i] = iterate[DUAL, i] + iterate[WEIGHT, i] * (
            iterate[RESIDUAL, i] - (above - below)
        )
