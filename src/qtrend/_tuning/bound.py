"""From a bound on roughness to its multiplier, for any convex penalised problem.

The optimal value is concave and piecewise linear in lam, with the roughness as its slope. Once
the tangents at a bracket's ends meet on the curve, both end solutions are optimal there, and the
mixture of them that spends the bound exactly is the constrained optimum.
"""

import math
from dataclasses import replace

from qtrend import _progress
from qtrend._errors import ConvergenceError
from qtrend._problems.protocol import AnySolution, Problem
from qtrend._solvers.losses import excess_loss

_MAX_SOLVES = 200
_NARROW = 1.15
"""A bracket within this factor has few corners left, so the tangents finish it quickly."""


def solve_with_bound(
    problem: Problem[AnySolution], tau: float, bound: float, guess: float
) -> AnySolution:
    """The least loss with roughness at most `bound`. `guess` is a first lam to try."""
    rows = problem.rows
    least, most = problem.lam_range(tau)

    def excess(first: AnySolution, second: AnySolution) -> float:
        return excess_loss(rows.y, rows.weight, tau, problem.fitted(first), problem.fitted(second))

    if bound == 0.0:
        return problem.solve(tau, 2.0 * most)
    rough: AnySolution | None = None
    smooth: AnySolution | None = None
    latest: AnySolution | None = None
    lam, at_corner = min(max(guess, least), most), False
    for _ in range(_MAX_SOLVES):
        _progress.report(_progress.FITTING)
        earlier, latest = latest, problem.solve(tau, lam, latest, screen=not at_corner and lam > 0)
        if lam == 0.0 and latest.roughness <= bound:
            return latest
        if at_corner and rough is not None and smooth is not None:
            share = (rough.roughness - bound) / (rough.roughness - smooth.roughness)
            gain = excess(rough, latest) + lam * (rough.roughness - latest.roughness)
            if (
                gain <= 1e-13 * lam * rough.roughness + latest.gap
                or not rough.lam < lam < smooth.lam
            ):
                mixed = problem.mix(rough, smooth, share)
                gap = excess(mixed, latest) + lam * (bound - latest.roughness) + latest.gap
                return replace(mixed, lam=lam, gap=max(gap, 0.0))
        if latest.roughness > bound:
            rough = latest
        else:
            smooth = latest
        lam, at_corner = _follow_power_law(earlier, latest, bound), False
        if rough is None:
            lam = lam if lam >= least else 0.0
        elif smooth is not None:
            inside = rough.lam * 1.02 < lam < smooth.lam / 1.02
            at_corner = smooth.lam < _NARROW * rough.lam or not inside
            if at_corner:
                lam = max(excess(smooth, rough) / (rough.roughness - smooth.roughness), 0.0)
    raise ConvergenceError(
        f"no lam was found for bound={bound:g} in {_MAX_SOLVES} fits. Give lam instead of bound."
    )


def _follow_power_law(earlier: AnySolution | None, latest: AnySolution, bound: float) -> float:
    """The next lam, if roughness is a power of lam; it overshoots a little, to make a bracket."""
    if latest.roughness == 0.0 or latest.lam == 0.0:
        return latest.lam / 4.0
    power = 1.5
    if earlier is not None and earlier.roughness > 0.0 and 0.0 < earlier.lam != latest.lam:
        power = math.log(earlier.roughness / latest.roughness) / math.log(latest.lam / earlier.lam)
    step = math.log(latest.roughness / bound) / max(power, 1e-3)
    step += 0.03 if latest.roughness > bound else -0.03
    return latest.lam * math.exp(min(max(step, -2.5), 2.5))
