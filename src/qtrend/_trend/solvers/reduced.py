"""The small linear program that stands in for a `Program`: grouped rows and few candidate knots."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from qtrend._core import interior_point as ip
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import size
from qtrend._core.tolerance import Tolerance
from qtrend._trend.solvers.bounds import Bounds
from qtrend._trend.solvers.certificate import Candidate
from qtrend._trend.solvers.grouping import label_rows, subdivide
from qtrend._trend.solvers.program import SMALLEST_LAM, Family, Program
from qtrend._trend.solvers.riccati import SplineSystem, shear_steps
from qtrend._trend.solvers.spline import Spline, average_rows
from qtrend._trend.solvers.state_system import RIGID, StateSystem
from qtrend._trend.solvers.working_set import WorkingSet

# The fields of the table of hinges.
_TARGET, _VALUE, _WEIGHT, _LO, _HI, _OPEN_SIDE = range(6)
# Where the outermost shell begins, in units of the residual scale. The odd values keep quantised
# data off the shells' edges, where rounding would decide the grouping.
_FAR_ROW, _FAR_CONSTRAINT = 1.37, 0.137


@dataclass(frozen=True)
class _Groups:
    labels: Ints
    count: int
    kept: Ints | slice


@dataclass(frozen=True)
class _Block:
    first_sites: Ints
    basis: Floats
    hinges: Floats


class Reduced:
    """A relaxation in the rows and a restriction in the knots."""

    def __init__(self, program: Program, working: WorkingSet, bounds: dict[int, float]) -> None:
        self._program, self._working = program, working
        self._bounded = np.array(list(bounds), np.int64)
        self._groups: list[_Groups] = []
        self._system, hinges, self._places = self._assemble()
        self._weights = hinges[_WEIGHT].copy()
        self._levers = (hinges[_HI] - hinges[_LO]) / self._weights
        self._open_side = hinges[_OPEN_SIDE].copy()
        self._first_jump = hinges.shape[1] - sum(len(each) - 1 for each in working.starts)
        self._bounds = self._border(bounds) if len(self._bounded) else None
        length = float(working.lengths.mean())
        # A start much nearer the optimum than this blocks the first steps, and is slower.
        usual = working.scale * length**0.5
        if len(program.taus) > 1:  # Close levels leave each other less room.
            usual *= min(10.0 * max(b - a for a, b in pairwise(program.taus)), 1.0)
        mu = max(usual, working.row_gap / hinges.shape[1])
        self._method = ip.InteriorPoint(
            self._system,
            hinges[_TARGET] - hinges[_VALUE],
            hinges[_LO : _HI + 1].copy(),
            hinges[_OPEN_SIDE],
            mu,
            self._bounds,
        )
        # The latest curves need not be splines on the new knots; start from the nearest that are.
        iterate = self._method.iterate
        nearest = self._system.project(iterate[ip.WEIGHT], hinges[_VALUE])
        iterate[ip.RESIDUAL] = hinges[_TARGET] - nearest
        if len(program.families) > 1:
            # Where a constraint binds over a stretch, its multipliers are not unique. Sharing the
            # barrier by group size spreads them evenly, which keeps the jumps' dual in bounds.
            hard = np.flatnonzero(hinges[_OPEN_SIDE, : self._first_jump])
            iterate[ip.SHARE, hard] = np.minimum(hinges[_WEIGHT, hard] / length, 1.0)

    def _group(self, index: int, family: Family) -> _Block:
        program, working = self._program, self._working
        order, starts, values = program.order, working.starts, working.values[index]
        length, breaks = working.lengths[family.curve], starts[family.curve]
        if family.is_gap:
            breaks = np.union1d(breaks, starts[family.curve - 1])
        # Groups that spanned a whole stage would let its polynomial swing about their centres.
        breaks = subdivide(breaks, len(values), 3, 0.5 * length)
        lever = length**family.level
        far = working.scale / lever * (_FAR_CONSTRAINT if family.open_side else _FAR_ROW)
        labels = np.empty(len(family.site), np.int64)
        first_sites = label_rows(
            family.site,
            family.target,
            values,
            breaks,
            working.in_focus(breaks),
            working.alone[index],
            working.noise / lever,
            far,
            0 if family.open_side else 2 * order,
            labels,
        )

        def average(curve: int) -> Floats:
            return average_rows(
                size(order),
                size(family.level),
                program.chain.x,
                starts[curve],
                family.site,
                family.target,
                family.weight,
                values,
                labels,
                len(first_sites),
            )

        means = average(family.curve)
        basis = means[:, :order]
        if len(program.taus) > 1:
            below = -average(family.curve - 1)[:, :order] if family.is_gap else 0.0 * basis
            basis = np.hstack([basis, below])
        lo, hi = family.limits(working.lams)
        hinges = np.empty((_OPEN_SIDE + 1, len(means)))
        hinges[:_LO] = means[:, order:].T
        hinges[_LO] = hinges[_WEIGHT] * (lo if lo > -np.inf else -lever)
        hinges[_HI] = hinges[_WEIGHT] * (hi if hi < np.inf else lever)
        hinges[_OPEN_SIDE] = family.open_side
        kept: Ints | slice = slice(None)
        if family.open_side:  # A constraint that is far from binding is left out.
            wanted = hinges[_VALUE] * family.open_side < far
            wanted[labels[working.alone[index]]] = True
            kept = np.flatnonzero(wanted)
        self._groups.append(_Groups(labels, len(means), kept))
        return _Block(first_sites[kept], basis[kept], hinges[:, kept])

    def _spare(self, curve: int, width: int) -> _Block:
        """The hinge that takes up what a curve leaves of its bound."""
        lam, hinge = self._working.lams[curve], np.zeros((_OPEN_SIDE + 1, 1))
        hinge[_WEIGHT], hinge[_LO], hinge[_HI] = 1.0, -lam, lam
        return _Block(np.zeros(1, np.int64), np.zeros((1, width)), hinge)

    def _jump_hinges(self, curve: int) -> Floats:
        program, working = self._program, self._working
        limit, sign = program.jump_limits(working.lams)[curve], program.jump_sign
        reach = working.reach(curve)
        hinges = np.empty((_OPEN_SIDE + 1, len(working.starts[curve]) - 1))
        hinges[_TARGET], hinges[_VALUE] = 0.0, working.jumps[curve][1:]
        hinges[_WEIGHT], hinges[_OPEN_SIDE] = 1.0, sign
        hinges[_LO], hinges[_HI] = -reach if sign < 0 else -limit, reach if sign > 0 else limit
        return hinges

    def _assemble(self) -> tuple[StateSystem, Floats, list[Ints]]:
        """Sort the hinges by stage. Also returns where each block of them went."""
        program, starts = self._program, self._working.starts
        order, curves = program.order, len(starts)
        parts = [self._group(*each) for each in enumerate(program.families)]
        parts += [self._spare(int(curve), parts[0].basis.shape[1]) for curve in self._bounded]
        blocks = [part.hinges for part in parts] + [self._jump_hinges(k) for k in range(curves)]
        ends = list(accumulate((block.shape[1] for block in blocks), initial=0))
        rows, moved_to = ends[len(parts)], np.arange(ends[-1])
        hinges = np.concatenate(blocks, axis=1)
        basis = np.concatenate([part.basis for part in parts])
        shears = [shear_steps(size(order), program.chain.x, each) for each in starts]
        sites, knots, steps, owners = parts[0].first_sites, starts[0][1:], shears[0], None
        if len(parts) > 1:
            sites = np.concatenate([part.first_sites for part in parts])
            knots = np.concatenate([each[1:] for each in starts])
            by_site, by_knot = np.argsort(sites, kind="stable"), np.argsort(knots, kind="stable")
            sites, basis, knots = sites[by_site], basis[by_site], knots[by_knot]
            steps = np.vstack([shears[0][:1], np.vstack([each[1:] for each in shears])[by_knot]])
            sorting = np.concatenate([by_site, rows + by_knot])
            hinges = hinges.take(sorting, axis=1)
            moved_to[sorting] = np.arange(len(sorting))
            if curves > 1:
                members = [family.curve for family in program.families]
                members += [*self._bounded, *range(curves)]
                owners = np.repeat(members, np.diff(ends))[sorting]
        places = [moved_to[first:end] for first, end in pairwise(ends)]
        if program.is_layered and owners is not None:
            from qtrend._trend.solvers.layers import LayeredSystem  # SciPy is slow to import.

            x = program.chain.x[: program.chain.sites]
            return LayeredSystem(x, starts, basis, np.append(sites, knots), owners), hinges, places
        first_rows = np.concatenate([[0], sites.searchsorted(knots), [rows]])
        system = SplineSystem(order, np.ascontiguousarray(basis), first_rows, steps, owners)
        return system, hinges, places

    def _border(self, bounds: dict[int, float]) -> Bounds:
        families = self._program.families
        priced = [self._places[i] for i, family in enumerate(families) if family.is_penalty]
        priced = priced or self._places[-len(self._program.taus) :]
        spares = self._places[len(families) :]
        rows = [
            np.append(priced[k], spare) for k, spare in zip(self._bounded, spares, strict=False)
        ]
        shares = [self._weights[each] for each in rows]
        amounts = np.array(list(bounds.values()))
        return Bounds(rows, shares, amounts, self._working.lams[self._bounded])

    def solve_roughly(self, target: float) -> Candidate:
        """An interior point, with a mean gap of `target` times the residual scale."""
        self._method.minimise(target * self._working.scale)
        residual = self._method.iterate[ip.RESIDUAL]
        return self._candidate(self._system.states, residual, self._method.duals())

    def solve_exactly(self, target: float, floor: float) -> Candidate:
        """Iterate to `target`, or on to `floor` while a knot is in doubt; then go to the limit."""
        method, working = self._method, self._working
        while True:
            method.minimise(target * working.scale)
            shrinkage = method.shrinkage()
            if target <= floor or not (np.abs(shrinkage[self._first_jump :] - 0.5) < 0.45).any():
                break
            target = max(target * 1e-2, floor)
        # Nearly degenerate data can make a hinge look closed when the others leave it no room.
        # More proof is then asked for; a hinge left open only adds a faint knot.
        leeway = (working.noise + 1e-11 * working.scale) / np.where(
            self._open_side, self._levers, np.inf
        )
        weight = self._program.chain.sites * len(self._program.taus)
        tolerable = Tolerance(working.scale, working.noise, weight).allowance
        for sure in 0.8, 0.99, 0.9999, 1.0 - 1e-7, np.inf:
            closing = self._closing(shrinkage > sure)
            states, residual = self._close(closing)
            slack = np.where(
                residual > 0.0, method.iterate[ip.HI_SLACK], method.iterate[ip.LO_SLACK]
            )
            if (slack * np.maximum(np.abs(residual) - leeway, 0.0)).sum() <= 0.3 * tolerable:
                break
        return self._candidate(states, residual, method.final_duals(self._closing(shrinkage > 0.5)))

    def _closing(self, shrinking: Flags) -> Flags:
        iterate, working, jumps = self._method.iterate, self._working, slice(self._first_jump, None)
        # A large hinge that shrinks is one whose lam is too small to have been resolved.
        closing: Flags = shrinking & (iterate[ip.ABOVE] + iterate[ip.BELOW] < 1e-3 * working.scale)
        closing[jumps] |= self._open_side[jumps] * iterate[ip.RESIDUAL, jumps] > 0.0
        return closing

    def _close(self, closing: Flags) -> tuple[Floats, Floats]:
        """The states and residuals after a least-squares step puts hinges on their corners."""
        iterate, system, jumps = self._method.iterate, self._system, slice(self._first_jump, None)
        residual = iterate[ip.RESIDUAL]
        # The floor keeps rounding from sliding the curve along a direction that nothing pins.
        floor = self._weights * self._levers**2 * np.where(closing, 1e10, 1.0)
        weights = np.maximum(iterate[ip.WEIGHT], floor)
        weights[jumps] = np.where(closing[jumps], RIGID, iterate[ip.WEIGHT, jumps])
        force = weights * np.where(closing, residual, 0.0)
        system.factor(weights)
        system.solve(force)
        if self._bounds is not None:
            self._bounds.settle(system, residual, force, closing)
        residual = residual - force
        residual[jumps][closing[jumps]] = 0.0
        return system.states + system.steps, residual

    def _candidate(self, states: Floats, residual: Floats, duals: Floats) -> Candidate:
        program, working = self._program, self._working
        lams = working.lams.copy()
        if self._bounds is not None:
            lams[self._bounded] = np.maximum(self._bounds.lams, SMALLEST_LAM)
        # Even weights give gains that damp the costates' drift over the dual's own length scale.
        even = self._weights.copy()
        even[self._first_jump :] = working.lengths.mean() ** (2 * program.order - 1)
        self._system.factor(even)
        moments = self._system.costates(duals)
        duals /= self._weights
        group_duals = [np.zeros(groups.count) for groups in self._groups]
        for groups, place, shared in zip(self._groups, self._places, group_duals, strict=False):
            shared[groups.kept] = duals[place]
        splines, costates, jump_duals = [], [], []
        for curve, place in enumerate(self._places[-len(program.taus) :]):
            pieces = np.concatenate([[curve], place + (len(program.taus) - self._first_jump)])
            jumps = np.concatenate([[0.0], -residual[place]])
            splines.append(Spline(working.starts[curve], states[pieces], jumps))
            costates.append(moments[pieces])
            jump_duals.append(np.concatenate([[0.0], duals[place]]))
        labels = [groups.labels for groups in self._groups]
        mu, steps = self._method.mu, self._method.steps
        return Candidate(splines, lams, costates, jump_duals, labels, group_duals, mu, steps)
