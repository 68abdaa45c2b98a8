"""Mehrotra's method, as in `interior_point`, on a whole trend problem in each pair of lanes.

An iteration is four sweeps of the recursion, with the work on the hinges done in its waits. The
hinges are the rows, then a jump at each site. They have two finite limits and stay primal
feasible, so a residual is ABOVE - BELOW. A lane that has finished takes steps of length 0.
"""

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import Size, at, bare_kernel, inlined, stack_square
from qtrend._core.interior_point import centring
from qtrend._core.lanes import LaneArray, Lanes, any_lane, as_lanes, partner, where, zeros
from qtrend._trend.solvers.lanes import recursion

# The fields of a hinge. After a predictor, D_ABOVE and D_BELOW hold the share of the upper and of
# the lower slack that it takes.
ABOVE, BELOW, DUAL, HI_SLACK, LO_SLACK, WEIGHT, D_DUAL, D_ABOVE, D_BELOW = range(9)
# The fields of a lane's settings. A row has a share of 1 in the barrier, and a jump has SHARE.
# EVEN is for `ends.polish`. SCALE is that of the residuals.
TAU, SHARE, EVEN, MU, SCALE, STEPS, DUAL_STEP = range(7)

_TARGET, _FLOOR = 1e-10, 1e-13
"""Of mu over the scale: where to stop, and how far to go while a knot is in doubt."""
_MAX_ITERATIONS = 100
_DAMPING = 0.995

_centring = inlined(centring)


@inlined
def _advance(hinges: LaneArray, i: int, primal: Lanes, dual: Lanes) -> tuple[Lanes, Lanes]:
    """Take a step. Returns the predictor's weight and force."""
    above = hinges[i, ABOVE] + primal * hinges[i, D_ABOVE]
    below = hinges[i, BELOW] + primal * hinges[i, D_BELOW]
    change = dual * hinges[i, D_DUAL]
    pull = hinges[i, DUAL] + change
    hi_slack, lo_slack = hinges[i, HI_SLACK] - change, hinges[i, LO_SLACK] + change
    weight = hi_slack * lo_slack / (above * lo_slack + below * hi_slack)
    hinges[i, ABOVE], hinges[i, BELOW], hinges[i, DUAL] = above, below, pull
    hinges[i, HI_SLACK], hinges[i, LO_SLACK], hinges[i, WEIGHT] = hi_slack, lo_slack, weight
    return weight, pull + weight * (above - below)


@inlined
def _predict(hinges: LaneArray, i: int, move: Lanes, sums: LaneArray) -> Lanes:
    """Keep the share of each slack that the predictor takes. Returns the size that it leaves."""
    above, below = hinges[i, ABOVE], hinges[i, BELOW]
    hi_slack, lo_slack = hinges[i, HI_SLACK], hinges[i, LO_SLACK]
    share = hinges[i, WEIGHT] / (hi_slack * lo_slack) * (above - below - move)
    hi_rate, lo_rate = share * lo_slack, -share * hi_slack
    upper, lower = above * hi_slack, below * lo_slack
    hinges[i, D_ABOVE], hinges[i, D_BELOW] = hi_rate, lo_rate
    sums[0, 0] += upper + lower
    sums[0, 1] += upper * hi_rate + lower * lo_rate
    sums[0, 2] += upper * hi_rate * hi_rate + lower * lo_rate * lo_rate
    sums[1, 0] = max(sums[1, 0], max(hi_rate, lo_rate))
    sums[1, 1] = min(sums[1, 1], min(hi_rate, lo_rate))
    return above * hi_rate + below * lo_rate


@inlined
def _aim(hinges: LaneArray, i: int, mu: Lanes, trust: Lanes) -> Lanes:
    """Aim at `mu`, less the predictor's second-order error. Returns the corrector's force."""
    above, below = hinges[i, ABOVE], hinges[i, BELOW]
    hi_slack, lo_slack = hinges[i, HI_SLACK], hinges[i, LO_SLACK]
    hi_rate, lo_rate = hinges[i, D_ABOVE], hinges[i, D_BELOW]
    share = mu / (hi_slack * lo_slack)
    d_above = share * lo_slack + above * (trust * hi_rate * (hi_rate - 1.0) - 1.0)
    d_below = share * hi_slack + below * (trust * lo_rate * (lo_rate - 1.0) - 1.0)
    hinges[i, D_ABOVE], hinges[i, D_BELOW] = d_above, d_below
    return hinges[i, DUAL] + hinges[i, WEIGHT] * (d_below - d_above)


@inlined
def _correct(hinges: LaneArray, i: int, move: Lanes, rates: LaneArray) -> None:
    """Complete the step, and keep the highest rates at which it uses up a variable."""
    above, below = hinges[i, ABOVE], hinges[i, BELOW]
    hi_slack, lo_slack = hinges[i, HI_SLACK], hinges[i, LO_SLACK]
    change = hinges[i, WEIGHT] * (hinges[i, D_BELOW] - hinges[i, D_ABOVE] - move)
    share = change / (hi_slack * lo_slack)
    hi_rate, lo_rate = share * lo_slack, -share * hi_slack
    d_above, d_below = hinges[i, D_ABOVE] + above * hi_rate, hinges[i, D_BELOW] + below * lo_rate
    hinges[i, D_DUAL], hinges[i, D_ABOVE], hinges[i, D_BELOW] = change, d_above, d_below
    rates[0, 0] = min(rates[0, 0], min(d_above * below, d_below * above) / (above * below))
    rates[0, 1] = max(rates[0, 1], max(hi_rate, lo_rate))


@inlined
def _longest(rate: Lanes, share: float) -> Lanes:
    """The step, up to 1, that uses up this `share` of a variable which falls at `rate`."""
    return share / max(max(rate, partner(rate)), share)


@bare_kernel
def minimise(
    order: Size, first_rows: Ints | None, iterate: Floats, factors: Floats, goals: Floats
) -> None:
    """Until mu reaches its target with no knot in doubt, or its floor. Ends on a predictor."""
    hinges, stages, settings = as_lanes(iterate), as_lanes(factors), as_lanes(goals)
    sites, zero = at(len(stages)), zeros()
    jumps, last = at(len(hinges)) - sites, sites - at(1)
    primal = dual = zero
    is_running = zero + 1.0
    for iteration in range(_MAX_ITERATIONS + 1):
        triangle, state = stack_square(order, stages), stack_square(order, stages)
        recursion.empty_cost(order, triangle)
        for back in range(sites):
            site, rows = last - back, zero
            for i in recursion.rows_at(first_rows, site):
                weight, force = _advance(hinges, i, primal, dual)
                rows += weight
                state[0, 0] += force
            weight, force = _advance(hinges, jumps + site, primal, dual)
            recursion.factor_back(order, stages, site, triangle, rows, weight)
            recursion.pull_back(order, stages, site, state, weight, force)
            recursion.shear_back(order, stages, site, state)

        recursion.join(order, triangle)
        recursion.first_state(order, triangle, state)
        sums, cap = stack_square((0, 0, 0), stages), 2.0 * settings[SCALE]
        doubt = spread = zero
        for site in range(sites):
            j = jumps + site
            jump = recursion.push_on(order, stages, site, state, hinges[j, WEIGHT])
            whole = hinges[j, ABOVE] + hinges[j, BELOW]
            doubt = max(doubt, 0.45 * whole - abs(_predict(hinges, j, jump, sums) - 0.5 * whole))
            for i in recursion.rows_at(first_rows, site):
                mass = hinges[i, HI_SLACK] + hinges[i, LO_SLACK]
                spread += mass * min(hinges[i, ABOVE] + hinges[i, BELOW], cap)
                _predict(hinges, i, state[0, 0], sums)

        for k in range(3):
            sums[0, k] += partner(sums[0, k])
        doubt, spread = doubt + partner(doubt), (spread + partner(spread)) / (2.0 * sites)
        mu = sums[0, 0] / (4.0 * (jumps + sites * settings[SHARE]))
        primal, dual = _longest(1.0 - sums[1, 1], 1.0), _longest(sums[1, 0], 1.0)
        settings[MU], settings[DUAL_STEP] = mu, dual
        # This clipped mean settles near the median, as `Tolerance` has it, with no sorting.
        settings[SCALE] = where(is_running, max(spread, 1.0), settings[SCALE])
        target = settings[SCALE] * where(doubt, _FLOOR, _TARGET)
        is_running *= mu > target
        if iteration == _MAX_ITERATIONS or not any_lane(is_running):
            return
        settings[STEPS] += is_running
        both = primal * dual
        curved = ((primal - dual + both) * sums[0, 1] - both * sums[0, 2]) / sums[0, 0]
        aim, trust = _centring(mu, abs(1.0 - primal + curved), both, target)
        jump_aim = aim * settings[SHARE]

        state = stack_square(order, stages)
        for back in range(sites):
            site = last - back
            for i in recursion.rows_at(first_rows, site):
                state[0, 0] += _aim(hinges, i, aim, trust)
            force = _aim(hinges, jumps + site, jump_aim, trust)
            recursion.pull_back(order, stages, site, state, hinges[jumps + site, WEIGHT], force)
            recursion.shear_back(order, stages, site, state)

        recursion.first_state(order, triangle, state)
        rates = stack_square((0, 0), stages)
        for site in range(sites):
            jump = recursion.push_on(order, stages, site, state, hinges[jumps + site, WEIGHT])
            _correct(hinges, jumps + site, jump, rates)
            for i in recursion.rows_at(first_rows, site):
                _correct(hinges, i, state[0, 0], rates)
        primal = is_running * _longest(-rates[0, 0], _DAMPING)
        dual = is_running * _longest(rates[0, 1], _DAMPING)
