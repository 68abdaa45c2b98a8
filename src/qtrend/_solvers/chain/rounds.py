"""Solve a `Program` exactly through a sequence of much smaller ones."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qtrend import _progress
from qtrend._arrays import Floats
from qtrend._solvers.chain.certificate import Audit, Candidate, audit, jump_box
from qtrend._solvers.chain.program import Program
from qtrend._solvers.chain.reduced import Reduced
from qtrend._solvers.chain.spline import Spline
from qtrend._solvers.chain.working_set import WorkingSet

# Mean complementarity over the residual scale. Too large a value misjudges which hinges close and
# too small a one drowns in rounding, so the exact rounds take turns. Below the floor is noise.
_ROUGH_TARGETS = (1e-2, 4e-4)
_EXACT_TARGETS = (1e-10, 1e-11, 1e-11, 1e-12, 1e-9)
_FLOOR = 1e-13
_MAX_ROUNDS = 40
_NEAR = 0.15
_BOUND_ROUNDING = 1e-9


@dataclass(frozen=True)
class Outcome:
    pair: Candidate
    report: Audit
    gap: float

    @classmethod
    def of(cls, pair: Candidate, report: Audit, bounds: Floats) -> "Outcome":
        """Under a bound, the dual's value is the penalised one less lam · bound."""
        spare = np.where(np.isnan(bounds), 0.0, bounds - report.roughness)
        overspent = (spare < -_BOUND_ROUNDING * report.roughness).any()
        gap = report.gap + float(pair.lams @ np.abs(spare))
        return cls(pair, report, math.inf if overspent else gap)


def solve(
    program: Program,
    lams: Floats,
    bounds: Floats,
    start: list[Spline] | None = None,
    mode: Literal["exact", "screen", "uncross"] = "exact",
) -> Outcome:
    """Minimise at `lams`, which are only first guesses where `bounds` is not NaN.

    `start` is a solution nearby. To "screen" is to stop once the solution is near enough to compare
    lams by. To "uncross" is to start from the optima of the separate curves. The caller must
    compare the gap with its allowance.
    """
    working = WorkingSet(program, lams, start)
    rough: tuple[float, ...] = _ROUGH_TARGETS[: 1 if start is not None or mode == "screen" else 2]
    if mode == "uncross" and start is not None:
        working.resume(start)
        rough = ()
    for target in rough:
        if working.is_whole:
            break
        pair = Reduced(program, working, bounds).solve_roughly(target)
        working.refine(pair, audit(program, pair, working.lengths, False), 0)

    best, whole_rounds = None, 0
    for rounds in range(1, 1 + _MAX_ROUNDS):
        target = _EXACT_TARGETS[(rounds - 1) % len(_EXACT_TARGETS)]
        floor = target if mode == "screen" else _FLOOR
        pair = Reduced(program, working, bounds).solve_exactly(target, floor)
        report = audit(program, pair, working.lengths, every_offender=rounds > 6)
        outcome = Outcome.of(pair, report, bounds)
        if mode == "screen" and _is_near(program, pair, report):
            return outcome
        # Aim well inside the allowance, but settle for it once rounding stops the progress.
        stalled = (
            best is not None and best.gap <= best.report.allowance and outcome.gap > 0.5 * best.gap
        )
        if best is None or not best.gap < outcome.gap:
            best = outcome
        whole_rounds += working.is_whole
        hopeless = whole_rounds == len(_EXACT_TARGETS) or not math.isfinite(report.row_gap)
        aim = report.allowance * (1.0 if working.is_whole else 0.03)
        if stalled or hopeless or outcome.gap <= aim:
            break
        _progress.report(_progress.FITTING)
        working.refine(pair, report, rounds)
    assert best is not None
    return best


def _is_near(program: Program, pair: Candidate, report: Audit) -> bool:
    """Whether the objective seems to be within a small part of what one knot gains on noise."""
    shortfall, knots = report.row_gap, program.order
    limits = program.jump_limits(pair.lams)
    for spline, duals, limit in zip(pair.splines, report.knot_duals, limits, strict=True):
        # To first order, a violation gains its size times the jumps that would move to it.
        lo, hi = jump_box(limit, program.jump_sign)
        most, least = (each.reduceat(duals, spline.starts) for each in (np.maximum, np.minimum))
        excess, sizes = np.maximum(np.maximum(most - hi, lo - least), 0.0), np.abs(spline.jumps)
        shortfall += float((excess * (sizes + np.append(sizes[1:], 0.0))).sum())
        knots += int(np.count_nonzero(sizes))
    return shortfall <= _NEAR * report.scale * knots
