"""Bounds on roughness inside the interior-point method, as a border of low rank.

A bound Σ share·|e| ≤ B over some hinges makes their limits ±share·lam depend on a new unknown, the
multiplier lam. Writing |e| as ABOVE + BELOW turns the bound into an equation. A spare hinge with
e = 0, whose two parts may grow together, takes up what is not spent and keeps lam positive.
"""

import numpy as np

from qtrend._arrays import EPSILON, Flags, Floats, Ints, sum_by
from qtrend._solvers import interior_point as ip


class Budgets:
    """A `Border` with one bound for each set of `rows`, whose last is its spare."""

    def __init__(
        self, rows: list[Ints], shares: list[Floats], bounds: Floats, lams: Floats
    ) -> None:
        self._rows, self._shares = np.concatenate(rows), np.concatenate(shares)
        self._owners = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
        self._spares = [each[-1] for each in rows]
        self._bounds, self.lams = bounds, lams

    def _totals(self, values: Floats) -> Floats:
        return sum_by(self._owners, self._shares * values, len(self._bounds))

    def factor(self, iterate: Floats, system: ip.System) -> None:
        mine = iterate[: ip.WEIGHT + 1, self._rows]
        self._above_rate = mine[ip.ABOVE] / mine[ip.HI_SLACK]
        self._below_rate = mine[ip.BELOW] / mine[ip.LO_SLACK]
        self._tilt = (self._above_rate - self._below_rate) * mine[ip.WEIGHT]
        # This form of the diagonal has no cancellation at a knot, where one rate is huge.
        diagonal = 4.0 * self._above_rate * self._below_rate * mine[ip.WEIGHT] * self._shares
        self._respond(system, self._tilt, iterate.shape[1])
        self._diagonal = self._totals(diagonal)
        self._schur += np.diag(self._diagonal)

    def solve(self, iterate: Floats, system: ip.System) -> None:
        rows, force = self._rows, iterate[ip.FORCE]
        above, below = iterate[ip.D_ABOVE, rows], iterate[ip.D_BELOW, rows]
        free = iterate[ip.RESIDUAL, rows] - (above - below)
        planned = self._totals(above + below + self._tilt * free) - self._bounds
        given, self._change = force.copy(), np.zeros(len(planned))
        # The system alone is nearly singular along the bounds, so the first pass cancels two large
        # steps. The second starts from the right lam, and its rounding is that of the small step.
        for _ in range(2):
            force[:] = given
            force[rows] += self._tilt * self._shares * self._change[self._owners]
            system.solve(force)
            overspent = planned - self._totals(self._tilt * force[rows])
            self._change += self._correct(system, force, overspent - self._diagonal * self._change)
        widening = self._shares * self._change[self._owners]
        iterate[ip.D_LIMIT, rows] = widening
        iterate[ip.D_ABOVE, rows] = above - self._above_rate * widening
        iterate[ip.D_BELOW, rows] = below - self._below_rate * widening

    def settle(self, system: ip.System, residual: Floats, force: Floats, closing: Flags) -> None:
        """Amend the step just solved into `force`, so that it spends each binding bound exactly."""
        steps = system.steps.copy()
        signs = np.where(closing, 0.0, np.sign(residual))[self._rows]
        overspent = self._totals(signs * (residual - force)[self._rows]) - self._bounds
        self._respond(system, signs, len(force))
        slack = np.flatnonzero(~closing[self._spares])
        self._schur[slack], self._schur[:, slack], overspent[slack] = 0.0, 0.0, 0.0
        self._schur[slack, slack] = 1.0
        system.steps[:] = steps
        self._correct(system, force, overspent)

    def _respond(self, system: ip.System, tilt: Floats, hinges: int) -> None:
        """Solve for the effect of a unit rise in each lam."""
        count = len(self._bounds)
        self._responses, self._steps = (
            np.zeros((count, hinges)),
            np.empty((count, system.steps.size)),
        )
        self._responses[self._owners, self._rows] = tilt * self._shares
        self._schur = np.empty((count, count))
        for bound, response in enumerate(self._responses):
            system.solve(response)
            self._steps[bound] = system.steps.ravel()
            self._schur[:, bound] = self._totals(tilt * response[self._rows])

    def _correct(self, system: ip.System, force: Floats, overspent: Floats) -> Floats:
        """Add the responses that cancel `overspent` to the latest step; return their sizes."""
        size = np.sqrt(np.abs(self._schur.diagonal())) + 1e-150
        balanced = self._schur / np.outer(size, size) + EPSILON * np.eye(len(size))
        change: Floats = np.linalg.solve(balanced, overspent / size) / size
        force += change @ self._responses
        system.steps += (change @ self._steps).reshape(system.steps.shape)
        return change

    def advance(self, step: float) -> None:
        self.lams += step * self._change
