"""The duality gap of a trend fit, from the data and a primal-dual pair alone.

Nothing here trusts the solver. The gap is summed hinge by hinge, as max(lo·e, hi·e) - a·e, so no
large numbers cancel and an outlier of any size contributes nothing. It bounds the distance from
the optimum only if the dual is feasible, which is checked by sweeping the dual's moments (the
costate) along the whole chain. A single sweep would amplify rounding by n^order, so it restarts at
each piece from a claimed costate, and the mismatch there counts as infeasibility.
"""

import math
from dataclasses import dataclass

import numpy as np

from qtrend._core.arrays import EPSILON, Flags, Floats, Ints
from qtrend._core.compiled import Size, inlined, kernel, size, stack_square
from qtrend._core.tolerance import Tolerance, hinge_gap
from qtrend._trend.solvers.program import Family, Program
from qtrend._trend.solvers.spline import Spline, local_rounding

_GROSS = 1e-6
"""A relative error that no rounding explains."""
_USUAL_SIDE = 0.1


@dataclass(frozen=True)
class Candidate:
    """A primal-dual pair. Lists run over curves, except those for groups, over families."""

    splines: list[Spline]
    lams: Floats
    costates: list[Floats]
    jump_duals: list[Floats]
    labels: list[Ints]
    group_duals: list[Floats]
    """A row's dual is its weight times its group's entry."""
    mu: float
    """The gap that the solver left in each hinge."""
    steps: int = 0


@dataclass(frozen=True)
class Certificate:
    values: list[Floats]
    """What each family's hinges measure, by site. The first of these are the curves."""
    knot_duals: list[Floats]
    """For each curve, the dual of a jump at every site."""
    offenders: list[Flags]
    """For each family, the row of each group that the group's dual suits worst."""
    noise: float
    """The least rounding error in the curves."""
    rounding: list[Floats]
    """For each curve, that at each site, or one for all."""
    scale: float
    roughness: Floats
    row_gap: float
    gap: float
    allowance: float
    """The largest gap that counts as optimal."""
    excused: float = 0.0
    """What each hinge's own rounding explains. It may dwarf the gap, so it is kept apart."""


def measure(
    program: Program, family: Family, splines: list[Spline], curves: list[Floats]
) -> Floats:
    """What the hinges of `family` measure at each site."""
    if family.level:
        return splines[family.curve].differences(program.chain.x, len(family.site), family.level)
    if family.is_gap:
        return curves[family.curve] - curves[family.curve - 1]
    return curves[family.curve]


def _read(program: Program, splines: list[Spline]) -> tuple[list[Floats], list[Floats], Tolerance]:
    chain, count = program.chain, len(splines)
    curves = [spline.differences(chain.x, chain.sites) for spline in splines]
    tolerances = [Tolerance.of(chain.site, chain.y, chain.sites, curve, 1.0) for curve in curves]
    # At an extreme tau, a curve far outside the data costs little and must not widen its own limit.
    scale = min(sum(each.scale for each in tolerances) / count, max(chain.y_range, 1.0))
    noise = max(each.noise for each in tolerances) * 2.0 ** (program.order - 1) + 1e-13 * scale
    pairs = zip(splines, curves, strict=True)
    rounding = [local_rounding(spline, curve, noise, scale) for spline, curve in pairs]
    return curves, rounding, Tolerance(scale, noise, count * chain.sites)


def certify(
    program: Program, pair: Candidate, lengths: Floats, every_offender: bool
) -> Certificate:
    """Check `pair`. A divided difference of level m is resolved to 1/length^m of the curve."""
    chain, order, count = program.chain, size(program.order), len(program.taus)
    curves, rounding, total = _read(program, pair.splines)
    scale, noise = total.scale, total.noise

    forces = np.zeros((count, 1 + max(family.level for family in program.families), chain.sites))
    values, offenders, roughness = [], [], np.zeros(count)
    row_gap = objective = excused = 0.0
    violated = False
    for family, labels, duals in zip(program.families, pair.labels, pair.group_duals, strict=True):
        lo, hi = family.limits(pair.lams)
        leeway = rounding[family.curve] + 1e-11 * scale * abs(family.open_side)
        leeway = leeway + rounding[family.curve - 1] if family.is_gap else leeway
        values.append(measure(program, family, pair.splines, curves))
        offenders.append(np.zeros(len(labels), np.bool_))
        force = np.zeros(chain.sites) if family.is_gap else forces[family.curve, family.level]
        gap, explained, cost, violation = _certify_rows(
            family.site,
            family.target,
            family.weight,
            values[-1],
            labels,
            duals,
            lo,
            hi,
            leeway / lengths[family.curve] ** family.level,
            30.0 * pair.mu,
            every_offender,
            force,
            offenders[-1],
        )
        if family.is_gap:
            forces[family.curve, 0] += force
            forces[family.curve - 1, 0] -= force
        if family.is_penalty:
            roughness[family.curve] = np.abs(values[-1]) @ family.weight
        row_gap += gap
        excused += explained
        objective += cost
        violated |= violation

    knot_duals, infeasibility, other_gap = [], 0.0, 0.0
    for curve, limit in enumerate(program.jump_limits(pair.lams)):
        spline = pair.splines[curve]
        lo, hi = jump_box(limit, program.jump_sign)
        duals = np.minimum(np.maximum(pair.jump_duals[curve], lo), hi)
        knot_duals.append(np.zeros(chain.sites - program.order + 1))
        swept = _sweep(
            order,
            size(forces.shape[1]),
            chain.x,
            forces[curve],
            spline.starts,
            pair.costates[curve],
            duals,
            knot_duals[-1],
        )
        worst, breaks, explained = _infeasibility(
            order,
            chain.x,
            chain.weight_before,
            spline.starts,
            spline.states,
            spline.jumps,
            swept,
            knot_duals[-1],
            lo,
            hi,
            limit,
        )
        variation = np.abs(spline.jumps)
        if program.order == program.penalty_order:
            roughness[curve] = variation.sum()
        violated |= program.jump_sign != 0 and bool((program.jump_sign * spline.jumps < 0).any())
        jump_gaps = limit * variation + duals * spline.jumps
        within = np.minimum(jump_gaps, 4.0 * EPSILON * limit * variation)
        other_gap += float((jump_gaps - within).sum()) + breaks
        excused += explained + float(within.sum())
        objective += limit * roughness[curve]
        # At an extreme tau, a row's dual has little room on one side to absorb anything.
        side = min(program.taus[curve], 1.0 - program.taus[curve])
        infeasibility = max(infeasibility, worst * max(_USUAL_SIDE / side, 1.0))

    # A runaway curve has rounding to match, which must not excuse it: a constant would do better.
    constant = chain.y_range * chain.sites * sum(min(tau, 1.0 - tau) for tau in program.taus)
    violated |= infeasibility > _GROSS or objective > constant + _GROSS * chain.sites * (
        1.0 + chain.y_range
    )
    gap = math.inf if violated else total.gap(row_gap + other_gap, infeasibility, objective)
    allowance = total.allowance
    return Certificate(
        values,
        knot_duals,
        offenders,
        noise,
        rounding,
        scale,
        roughness,
        row_gap,
        gap,
        allowance,
        excused,
    )


def jump_box(limit: float, sign: int) -> tuple[float, float]:
    """The limits on the dual of a jump that costs `limit` and must have `sign`."""
    return -math.inf if sign < 0 else -limit, math.inf if sign > 0 else limit


@kernel
def _certify_rows(
    site: Ints,
    target: Floats,
    weight: Floats,
    values: Floats,
    labels: Ints,
    group_duals: Floats,
    lo: float,
    hi: float,
    rounding: Floats,
    slop: float,
    every_offender: bool,
    force: Floats,
    offenders: Flags,
) -> tuple[float, float, float, bool]:
    """Add the duals to `force`.

    Returns the gap beyond each row's own rounding and that within it, the cost, and whether a
    hard constraint fails.
    """
    groups = 0 if every_offender else len(group_duals)
    worst, worst_row = np.empty(groups), np.empty(groups, np.int64)
    for index in range(groups):
        worst[index] = worst_row[index] = 0
    # A hard constraint is priced like a data row, only so that the gap shows its progress.
    is_hard = hi - lo == np.inf
    soft_lo, soft_hi = (max(lo, -1.0), min(hi, 1.0)) if is_hard else (lo, hi)
    gap = explained = cost = 0.0
    violated = False
    for i in range(len(site)):
        here, group = np.uint64(site[i]), np.uint64(labels[i])
        residual, dual = target[i] - values[here], min(max(group_duals[group], lo), hi)
        force[here] += weight[i] * dual
        excess = hinge_gap(residual, dual, soft_lo, soft_hi)
        cost += weight[i] * max(soft_hi * residual, soft_lo * residual)
        noise = rounding[min(here, np.uint64(len(rounding) - 1))]
        within = min(excess, noise * (soft_hi - soft_lo))
        gap += weight[i] * (excess - within)
        explained += weight[i] * within
        fails = is_hard and abs(residual) > noise and (residual > 0.0) == (hi > 0.0)
        if fails or weight[i] * (excess - noise * (soft_hi - soft_lo)) > slop:
            violated |= fails
            offenders[i] = every_offender
            if not every_offender and abs(residual) > worst[group]:
                worst[group], worst_row[group] = abs(residual), i
    for index in range(len(worst)):
        offenders[worst_row[index]] |= worst[index] > 0.0
    return gap, explained, cost, violated


@kernel
def _sweep(
    order: Size,
    levels: Size,
    x: Floats,
    forces: Floats,
    starts: Ints,
    costates: Floats,
    jump_duals: Floats,
    knot_duals: Floats,
) -> Floats:
    """Fill `knot_duals` by cumulative sums; return each piece's mismatch with its costate."""
    r = len(order)
    moments, mismatch = stack_square(order)[0], np.empty((len(starts), r))
    end = forces.shape[1]
    for piece in range(len(starts) - 1, -1, -1):
        for site in range(end - 1, starts[piece] - 1, -1):
            here = np.uint64(site)
            for k in range(r - 1, 0, -1):
                moments[k] += (x[np.uint64(site + k)] - x[here]) * moments[k - 1]
            for level in range(len(levels)):
                moments[level] += forces[level, here]
            if site < len(knot_duals):
                knot_duals[here] = -moments[r - 1]
        end = starts[piece]
        knot_duals[end] = jump_duals[piece] if piece > 0 else 0.0
        for k in range(r):
            claimed = -knot_duals[end] if k == r - 1 or piece == 0 else costates[piece, k]
            mismatch[piece, k] = abs(moments[k] - claimed)
            moments[k] = claimed
    return mismatch


@inlined
def _leverage(r: int, x: Floats, weight_before: Floats, start: int) -> float:
    """The change in a jump's dual that the data rows under it could absorb."""
    least = np.inf
    for i in range(start - 1, start + r):
        product = (weight_before[i + 1] - weight_before[i]) / (x[start + r - 1] - x[start - 1])
        for j in range(start - 1, start + r):
            product *= 1.0 if j == i else abs(x[j] - x[i])
        least = min(least, product)
    return least


@kernel
def _infeasibility(
    order: Size,
    x: Floats,
    weight_before: Floats,
    starts: Ints,
    states: Floats,
    jumps: Floats,
    mismatch: Floats,
    knot_duals: Floats,
    lo: float,
    hi: float,
    limit: float,
) -> tuple[float, float, float]:
    """The dual's relative infeasibility, and the cost of the breaks between the pieces.

    That cost is split: beyond the rounding of the pieces, and within it.
    """
    r, sites = len(order), len(weight_before) - 1
    reach = min(limit, weight_before[sites] * (x[sites - 1] - x[0]) ** (r - 1))
    for dual in knot_duals:
        reach = max(reach, abs(dual))
    worst = breaks = explained = 0.0
    for site in range(1, len(knot_duals)):
        excess = max(knot_duals[site] - hi, lo - knot_duals[site])
        if excess > worst * reach:
            worst = max(worst, excess / max(reach, _leverage(r, x, weight_before, site)))

    state, bulk = stack_square(order)[0], stack_square(order)[0]
    for piece in range(len(starts)):
        start = starts[piece]
        # A mismatch is absorbed by the rows in a window whose leverage is that of the dual.
        radius = r
        while True:
            first, last = max(start - radius, 0), min(start + radius, sites - 1)
            weight, span = weight_before[last + 1] - weight_before[first], x[last] - x[first]
            if weight * span ** (r - 1) >= reach or last - first == sites - 1:
                break
            radius *= 2
        for k in range(r):
            worst = max(worst, mismatch[piece, k] / (weight * span**k))
        if piece == 0:
            continue
        for k in range(r):
            state[k] = states[piece - 1, k]
            bulk[k] = abs(state[k])
        for sweep in range(r - 1):
            for k in range(r - 2, sweep - 1, -1):
                step = x[start + sweep] - x[starts[piece - 1] + k - sweep]
                state[k] += step * state[k + 1]
                bulk[k] += abs(step) * bulk[k + 1]
        state[r - 1] += jumps[piece]
        for k in range(r):
            price = min(weight * span**k, reach / span ** (r - 1 - k)) if r > 1 else reach
            tear = abs(states[piece, k] - state[k])
            within = min(tear, 16.0 * EPSILON * (bulk[k] + abs(states[piece, k])))
            breaks += price * (tear - within)
            explained += price * within
    return worst, breaks, explained
