"""Bounds on roughness inside the interior-point method, as a border of low rank.

A bound Σ share·|e| ≤ B over some hinges makes their limits ±share·lam depend on a new unknown, the
multiplier lam. Writing |e| as ABOVE + BELOW turns the bound into an equation. A spare hinge with
e = 0, whose two parts may grow together, takes up what is not spent and keeps lam positive.
"""

import numpy as np

from qtrend._core import interior_point as ip
from qtrend._core.arrays import EPSILON, Flags, Floats, Ints, sum_by
from qtrend._core.compiled import kernel


class Bounds:
    """A `Border` with one bound for each set of `rows`, whose last is its spare."""

    def __init__(
        self, rows: list[Ints], shares: list[Floats], bounds: Floats, lams: Floats
    ) -> None:
        self._rows, self._shares = np.concatenate(rows), np.concatenate(shares)
        self._owners = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
        self._members = self._rows, self._owners, self._shares
        self._spares = [each[-1] for each in rows]
        self._bounds, self.lams = bounds, lams

    def factor(self, iterate: Floats, system: ip.System) -> None:
        self._tilt, self._diagonal = _linearise(iterate, *self._members, len(self._bounds))
        self._invert(self._respond(system, self._tilt, iterate.shape[1]) + np.diag(self._diagonal))

    def solve(self, iterate: Floats, system: ip.System) -> None:
        force = iterate[ip.FORCE]
        given, self._change = force.copy(), np.zeros(len(self._bounds))
        # The system alone is nearly singular along the bounds, so the first pass cancels two large
        # steps. The second starts from the right lam, and its rounding is that of the small step.
        for _ in range(2):
            _push(force, given, *self._members, self._tilt, self._change)
            system.solve(force)
            allowed = self._bounds + self._diagonal * self._change
            overspent = _overspent(iterate, *self._members, self._tilt, allowed)
            self._change += self._correct(system, force, overspent)
        _widen(iterate, *self._members, self._change)

    def advance(self, step: float) -> None:
        self.lams += step * self._change

    def settle(self, system: ip.System, residual: Floats, force: Floats, closing: Flags) -> None:
        """Amend the step just solved into `force`, so that it spends each binding bound exactly."""
        steps = system.steps.copy()
        signs = np.where(closing, 0.0, np.sign(residual))[self._rows]
        overspent = self._totals(signs * (residual - force)[self._rows]) - self._bounds
        schur = self._respond(system, signs, len(force))
        slack = np.flatnonzero(~closing[self._spares])
        schur[slack], schur[:, slack], overspent[slack] = 0.0, 0.0, 0.0
        schur[slack, slack] = 1.0
        self._invert(schur)
        system.steps[:] = steps
        self._correct(system, force, overspent)

    def _totals(self, values: Floats) -> Floats:
        return sum_by(self._owners, self._shares * values, len(self._bounds))

    def _respond(self, system: ip.System, tilt: Floats, hinges: int) -> Floats:
        """Solve for the effect of a unit rise in each lam; return that on each bound's spending."""
        count = len(self._bounds)
        self._responses, self._steps = (
            np.zeros((count, hinges)),
            np.empty((count, system.steps.size)),
        )
        self._responses[self._owners, self._rows] = tilt * self._shares
        schur = np.empty((count, count))
        for bound, response in enumerate(self._responses):
            system.solve(response)
            self._steps[bound] = system.steps.ravel()
            schur[:, bound] = self._totals(tilt * response[self._rows])
        return schur

    def _invert(self, schur: Floats) -> None:
        size = np.sqrt(np.abs(schur.diagonal())) + 1e-150
        sizes = size[:, None] * size
        self._inverse = np.linalg.inv(schur / sizes + EPSILON * np.eye(len(size))) / sizes

    def _correct(self, system: ip.System, force: Floats, overspent: Floats) -> Floats:
        """Add the responses that cancel `overspent` to the latest step; return their sizes."""
        change: Floats = self._inverse @ overspent
        for total, parts in (force, self._responses), (system.steps.ravel(), self._steps):
            _add_combination(total, change, parts)
        return change


@kernel
def _linearise(
    iterate: Floats, rows: Ints, owners: Ints, shares: Floats, count: int
) -> tuple[Floats, Floats]:
    """How far each hinge's dual follows its limit, and each bound's own stiffness."""
    tilt, diagonal = np.empty(len(rows)), np.zeros(count)
    for k, i in enumerate(rows):
        above = iterate[ip.ABOVE, i] / iterate[ip.HI_SLACK, i]
        below = iterate[ip.BELOW, i] / iterate[ip.LO_SLACK, i]
        tilt[k] = (above - below) * iterate[ip.WEIGHT, i]
        # This form has no cancellation at a knot, where one of the two rates is huge.
        diagonal[owners[k]] += 4.0 * above * below * iterate[ip.WEIGHT, i] * shares[k] ** 2
    return tilt, diagonal


@kernel
def _push(
    force: Floats,
    given: Floats,
    rows: Ints,
    owners: Ints,
    shares: Floats,
    tilt: Floats,
    change: Floats,
) -> None:
    for i in range(len(force)):
        force[i] = given[i]
    for k, i in enumerate(rows):
        force[i] += tilt[k] * shares[k] * change[owners[k]]


@kernel
def _overspent(
    iterate: Floats, rows: Ints, owners: Ints, shares: Floats, tilt: Floats, allowed: Floats
) -> Floats:
    """What each bound would spend after the step in FORCE, over what is `allowed`."""
    spent = np.zeros(len(allowed))
    for k, i in enumerate(rows):
        above, below = iterate[ip.D_ABOVE, i], iterate[ip.D_BELOW, i]
        moved = iterate[ip.RESIDUAL, i] - iterate[ip.FORCE, i] - (above - below)
        spent[owners[k]] += shares[k] * (above + below + tilt[k] * moved)
    for bound in range(len(allowed)):
        spent[bound] -= allowed[bound]
    return spent


@kernel
def _widen(iterate: Floats, rows: Ints, owners: Ints, shares: Floats, change: Floats) -> None:
    for k, i in enumerate(rows):
        widening = iterate[ip.D_LIMIT, i] = shares[k] * change[owners[k]]
        iterate[ip.D_ABOVE, i] -= widening * iterate[ip.ABOVE, i] / iterate[ip.HI_SLACK, i]
        iterate[ip.D_BELOW, i] -= widening * iterate[ip.BELOW, i] / iterate[ip.LO_SLACK, i]


@kernel
def _add_combination(total: Floats, factors: Floats, parts: Floats) -> None:
    for k, factor in enumerate(factors):
        for i in range(len(total)):
            total[i] += factor * parts[k, i]
