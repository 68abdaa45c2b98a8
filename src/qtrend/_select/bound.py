"""From a bound on roughness to its multiplier, for any convex penalised problem.

The optimal value is concave and piecewise linear in lam, with the roughness as its slope. Two
solutions on either side of the bound mix into one that spends it exactly, and the dual of either
bounds the mixture's gap. That gap is 0 once one of them is solved where their tangents meet.
"""

import math
from dataclasses import replace

from qtrend._core import progress
from qtrend._core.errors import ConvergenceError
from qtrend._core.losses import excess_loss
from qtrend._core.problem import AnySolution, Problem

_MAX_SOLVES = 200
_NARROW = 1.05
"""Once the two lams are within this ratio, the search stops overshooting on purpose."""
_CLOSE = 1e-14
"""A multiplier is known no better than this, however much roughness hangs on it."""


def solve_with_bound(problem: Problem[AnySolution], tau: float, bound: float) -> AnySolution:
    """The least loss with roughness at most `bound`."""
    if direct := problem.solve_bounded(tau, bound):
        return direct
    rows = problem.rows
    least, most = problem.lam_range(tau)
    if bound == 0.0:
        return problem.solve(tau, 2.0 * most)
    rough: AnySolution | None = None
    smooth: AnySolution | None = None
    latest: AnySolution | None = None
    lam, steps = min(max(problem.guess_lam(tau, bound), least), most), 0
    for _ in range(_MAX_SOLVES):
        progress.report(progress.FITTING)
        short_cut = problem.solve_between(lam, rough, smooth) if rough and smooth else None
        earlier, latest = latest, short_cut or problem.solve(tau, lam, latest)
        steps += latest.steps
        if latest.roughness == bound or (lam == 0.0 and latest.roughness < bound):
            return latest
        is_new = all(end is None or end.roughness != latest.roughness for end in (rough, smooth))
        rough, smooth = (latest, smooth) if latest.roughness > bound else (rough, latest)
        is_narrow = rough is not None and smooth is not None and smooth.lam < _NARROW * rough.lam
        lam = _follow_power_law(earlier, latest, bound, 0.0 if is_narrow else 0.015)
        if rough is None or smooth is None:
            lam = lam if lam >= least else 0.0
            continue
        fall = rough.roughness - smooth.roughness
        rise = excess_loss(rows.y, rows.weight, tau, problem.fitted(smooth), problem.fitted(rough))
        share, corner = (bound - smooth.roughness) / fall, max(rise / fall, 0.0)
        excess, end = min(
            ((1.0 - share) * fall * max(corner - rough.lam, 0.0), rough),
            (share * fall * max(smooth.lam - corner, 0.0), smooth),
            key=lambda each: each[0] + each[1].gap,
        )
        allowance = min(rough.allowance, smooth.allowance)
        if excess <= 0.5 * allowance + _CLOSE * fall * corner:
            mixed = problem.mix(smooth, rough, share)
            return replace(
                mixed, lam=end.lam, gap=excess + end.gap, solver=latest.solver, steps=steps
            )
        if not (is_new and rough.lam < lam < smooth.lam):
            lam = corner
    raise ConvergenceError(
        f"no lam was found for bound={bound:g} in {_MAX_SOLVES} fits. Give lam instead of bound."
    )


def _follow_power_law(
    earlier: AnySolution | None, latest: AnySolution, bound: float, beyond: float
) -> float:
    """The lam at which roughness meets the bound, if it is a power of lam.

    Going up to a share `beyond` too far makes a narrow bracket sooner.
    """
    if latest.roughness == 0.0 or latest.lam == 0.0:
        return latest.lam / 4.0
    power = 0.7
    if earlier is not None and earlier.roughness > 0.0 and 0.0 < earlier.lam != latest.lam:
        power = math.log(earlier.roughness / latest.roughness) / math.log(latest.lam / earlier.lam)
    step = math.log(latest.roughness / bound) / max(power, 1e-100)
    step += math.copysign(min(abs(step) + 0.1 * beyond, beyond), step)
    return latest.lam * math.exp(min(max(step, -2.0), 2.0))
