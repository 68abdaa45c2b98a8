"""Before and after the iteration: a first point on the central path, and the step to a vertex."""

import math

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import Size, at, bare_kernel, inlined, stack_square
from qtrend._core.lanes import Lanes, as_lanes, where, zeros
from qtrend._trend.solvers.lanes import recursion
from qtrend._trend.solvers.lanes.iteration import (
    ABOVE,
    BELOW,
    D_ABOVE,
    D_BELOW,
    D_DUAL,
    DUAL,
    DUAL_STEP,
    EVEN,
    HI_SLACK,
    LO_SLACK,
    MU,
    SCALE,
    SHARE,
    TAU,
    WEIGHT,
)
from qtrend._trend.solvers.state_system import RIGID

TARGET, MASS = range(2)
"""What is given of a hinge. A row's mass is its weight, and a jump's its price."""
# Other uses of a hinge's fields. FORCE is a right-hand side, and then AΔθ. VALUE is Aθ.
FORCE, VALUE = D_DUAL, ABOVE
_AIM, _IS_CLOSED, _ROOM, _IS_FREE = D_ABOVE, D_BELOW, HI_SLACK, LO_SLACK


@bare_kernel
def least_squares(
    order: Size, first_rows: Ints | None, iterate: Floats, factors: Floats, pieces: Floats
) -> None:
    """Solve with the hinges' WEIGHT and FORCE. Each site's piece gets its state and costate."""
    hinges, stages, out = as_lanes(iterate), as_lanes(factors), as_lanes(pieces)
    sites, r = at(len(stages)), len(order)
    jumps, last = at(len(hinges)) - sites, sites - at(1)
    triangle, state = stack_square(order, stages), stack_square(order, stages)
    recursion.empty_cost(order, triangle)
    for back in range(sites):
        site, rows = last - back, zeros()
        for i in recursion.rows_at(first_rows, site):
            rows += hinges[i, WEIGHT]
            state[0, 0] += hinges[i, FORCE]
        weight, force = hinges[jumps + site, WEIGHT], hinges[jumps + site, FORCE]
        recursion.factor_back(order, stages, site, triangle, rows, weight)
        recursion.pull_back(order, stages, site, state, weight, force)
        for k in range(r):
            out[site, r + k] = state[0, k]
        recursion.shear_back(order, stages, site, state)
    recursion.join(order, triangle)
    recursion.first_state(order, triangle, state)
    for site in range(sites):
        j = jumps + site
        hinges[j, FORCE] = recursion.push_on(order, stages, site, state, hinges[j, WEIGHT])
        for i in recursion.rows_at(first_rows, site):
            hinges[i, FORCE] = state[0, 0]
        for k in range(r):
            out[site, k] = state[0, k]


@inlined
def _limits(mass: Lanes, tau: Lanes, is_row: bool) -> tuple[Lanes, Lanes]:
    return (mass * (tau - 1.0), mass * tau) if is_row else (-mass, mass)


@bare_kernel
def centre(iterate: Floats, problem: Floats, goals: Floats, rows: int, is_spline: bool) -> None:
    """Put each hinge on the central path for the value in its FORCE.

    Unless those values are a spline's, only set up the least squares for the nearest that is.
    """
    hinges, given, settings = as_lanes(iterate), as_lanes(problem), as_lanes(goals)
    for i in range(at(len(hinges))):
        target, (lo, hi) = given[i, TARGET], _limits(given[i, MASS], settings[TAU], i < rows)
        mu = settings[MU] if i < rows else settings[MU] * settings[SHARE]
        residual, room = target - hinges[i, FORCE], hi - lo
        pull = min(abs(residual) * room / mu, 1e150)
        near = 2.0 * room / (pull + 2.0 + math.sqrt(pull * pull + 4.0))
        is_above, far = residual > 0.0, room - near
        if not is_spline:
            hinges[i, WEIGHT] = near * near * far * far / (mu * (near * near + far * far))
            hinges[i, FORCE] *= hinges[i, WEIGHT]
            continue
        hinges[i, DUAL] = where(is_above, hi - near, lo + near)
        hinges[i, HI_SLACK] = where(is_above, near, far)
        hinges[i, LO_SLACK] = where(is_above, far, near)
        hinges[i, ABOVE] = mu / far + max(residual, 0.0)
        hinges[i, BELOW] = mu / far - min(residual, 0.0)
        hinges[i, D_DUAL] = hinges[i, D_ABOVE] = hinges[i, D_BELOW] = zeros()


@bare_kernel
def close(iterate: Floats, problem: Floats, goals: Floats, rows: int) -> None:
    """Take the last predictor's dual step, and aim the hinges that it would close at their corners.

    The rest are held where they are, with enough weight that rounding cannot slide the curve
    along a direction that nothing pins. A far outlier's place is all rounding, and gets less.
    """
    hinges, given, settings = as_lanes(iterate), as_lanes(problem), as_lanes(goals)
    for i in range(at(len(hinges))):
        target, (lo, hi) = given[i, TARGET], _limits(given[i, MASS], settings[TAU], i < rows)
        above, below, hi_rate = hinges[i, ABOVE], hinges[i, BELOW], hinges[i, D_ABOVE]
        whole, left = above + below, above * hi_rate + below * hinges[i, D_BELOW]
        # A large hinge that shrinks is one whose lam is too small to have been resolved.
        is_small = whole < 1e-3 * settings[SCALE]
        closes = is_small * (left < 0.2 * whole)
        change = settings[DUAL_STEP] * hi_rate * hinges[i, HI_SLACK]
        hi_slack, lo_slack = hinges[i, HI_SLACK] - change, hinges[i, LO_SLACK] + change
        dual = where(hi_slack < 1e-3 * hi, hi - hi_slack, hinges[i, DUAL] + change)
        hinges[i, DUAL] = where(lo_slack < -1e-3 * lo, lo + lo_slack, dual)
        hinges[i, _ROOM] = max(min(hi_slack, lo_slack), 1e-6 * (hi - lo))
        hinges[i, _IS_FREE] = is_small * (left < 0.5 * whole)
        if i < rows:
            least = given[i, MASS] * where(closes, 1e10, 1.0 / (1.0 + 1e-12 * whole * whole))
        else:
            least = closes * RIGID
        weight = hinges[i, WEIGHT] = max(hinges[i, WEIGHT], least)
        aim = hinges[i, _AIM] = where(closes, target, target - (above - below))
        hinges[i, FORCE], hinges[i, _IS_CLOSED] = weight * aim, closes


REFINE, BALANCE, MOMENTS = range(3)


@bare_kernel
def polish(iterate: Floats, problem: Floats, goals: Floats, rows: int, turn: int) -> None:
    """Take in the last least squares, and set up those of this `turn`.

    REFINE solves again for what rounding left of the aims. BALANCE moves the duals that are inside
    their box to restore Aᵀa = 0. MOMENTS gives the jumps the EVEN weight, whose gains damp the
    costates' drift over the dual's own length scale.
    """
    hinges, given, settings = as_lanes(iterate), as_lanes(problem), as_lanes(goals)
    for i in range(at(len(hinges))):
        weight, found = hinges[i, WEIGHT], hinges[i, FORCE]
        if turn == REFINE:
            hinges[i, VALUE], hinges[i, FORCE] = found, weight * (hinges[i, _AIM] - found)
            continue
        if turn == BALANCE:
            hinges[i, VALUE] = where(hinges[i, _IS_CLOSED], 0.0, hinges[i, VALUE] + found)
            hinges[i, WEIGHT] = hinges[i, _ROOM] * hinges[i, _ROOM]
        else:
            hinges[i, DUAL] -= hinges[i, _IS_FREE] * weight * found
            hinges[i, WEIGHT] = given[i, MASS] if i < rows else settings[EVEN]
        hinges[i, FORCE] = hinges[i, DUAL]
