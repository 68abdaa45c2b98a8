"""Solve a `Program` exactly through a sequence of much smaller ones."""

import math
from dataclasses import dataclass, replace

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Floats
from qtrend._trend.solvers.certificate import Candidate, Certificate, certify, jump_box
from qtrend._trend.solvers.program import Program
from qtrend._trend.solvers.reduced import Reduced
from qtrend._trend.solvers.spline import Spline
from qtrend._trend.solvers.working_set import WorkingSet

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
    report: Certificate
    gap: float
    steps: int

    @classmethod
    def of(
        cls, pair: Candidate, report: Certificate, bounds: dict[int, float], steps: int
    ) -> "Outcome":
        """Under a bound, the dual's value is the penalised one less lam · bound."""
        gap = report.gap
        for curve, bound in bounds.items():
            spare = bound - report.roughness[curve]
            is_overspent = spare < -_BOUND_ROUNDING * report.roughness[curve]
            gap += math.inf if is_overspent else float(pair.lams[curve] * abs(spare))
        return cls(pair, report, gap, steps)


def solve(
    program: Program,
    lams: Floats,
    bounds: dict[int, float],
    start: list[Spline] | None,
    approximate: bool,
) -> Outcome:
    """Minimise at `lams`, which are only first guesses for the curves that have `bounds`.

    `start` is a solution nearby: for several curves, their separate optima. To `approximate` is to
    stop once near enough to compare lams by. The caller must compare the gap with its allowance.
    """
    working, steps = WorkingSet(program, lams, start), 0
    rough: tuple[float, ...] = _ROUGH_TARGETS[: 1 if start is not None or approximate else 2]
    if start is not None and len(start) > 1:
        working.resume(start)
        rough = ()
    for target in rough:
        if working.is_whole:
            break
        pair = Reduced(program, working, bounds).solve_roughly(target)
        steps += pair.steps
        working.refine(pair, certify(program, pair, working.lengths, False), 0)

    # Among many levels, taking in one row of each group at a time would need too many rounds.
    best, whole_rounds, patient = None, 0, 0 if program.is_layered else 6
    for rounds in range(1, 1 + _MAX_ROUNDS):
        target = _EXACT_TARGETS[(rounds - 1) % len(_EXACT_TARGETS)]
        floor = target if approximate else _FLOOR
        pair = Reduced(program, working, bounds).solve_exactly(target, floor)
        report = certify(program, pair, working.lengths, every_offender=rounds > patient)
        outcome = Outcome.of(pair, report, bounds, steps := steps + pair.steps)
        if approximate and _is_near(program, pair, report):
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
        progress.report(progress.FITTING)
        working.refine(pair, report, rounds)
    assert best is not None
    return replace(best, steps=steps)


def _is_near(program: Program, pair: Candidate, report: Certificate) -> bool:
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
