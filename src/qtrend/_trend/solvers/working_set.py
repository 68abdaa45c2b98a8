"""What the next reduced program holds: candidate knots, lone rows, where to look closely."""

import math

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints, sum_by
from qtrend._core.tolerance import Tolerance
from qtrend._trend.solvers.certificate import Candidate, Certificate, jump_box, measure
from qtrend._trend.solvers.grouping import choose_knots
from qtrend._trend.solvers.program import Program
from qtrend._trend.solvers.spline import Spline

# The whole program is solved at once under this many rows or this length, or over this share of
# candidate knots.
_FEW_ROWS, _SHORT_LENGTH, _CROWDED = 2000, 5.5, 0.25
# The spacing of the first candidates and the longest stage, in units of the curve's length.
_GRID, _LONGEST = 2.0, 8.0
# How near its limit a dual must be for its knot to stay a candidate, in and out of focus.
_MARGIN, _COLD_MARGIN = 0.2, 0.001
_VIOLATION = 1e-12


class WorkingSet:
    """Lists run over the program's curves, except `values` and `alone`, over its families."""

    def __init__(self, program: Program, lams: Floats, start: list[Spline] | None) -> None:
        """Begin with an even grid of knots, around the curves of `start` or a running quantile."""
        chain = program.chain
        self._program, self.lams, self.lengths = program, lams, program.lengths(lams)
        self._places = chain.sites - program.order + 1
        self._pinned = [np.zeros(self._places, np.bool_) for _ in lams]
        self._focus: tuple[Ints, Flags] | None = None
        self.alone = [np.zeros(len(family.site), np.bool_) for family in program.families]
        self.starts = [self._grid(curve) for curve in range(len(lams))]
        self.is_whole = False
        # Many levels cost too much whole to be judged by a grid. `resume` counts their knots.
        if not (program.is_layered and start):
            self._take_all_if_crowded()
        if start is None:
            curves = list(map(program.running_quantile, program.taus, self.lengths))
            flat = Spline(np.zeros(1, np.int64), np.zeros((1, program.order)), np.zeros(1))
            start = [flat] * len(lams)
        else:
            curves = [spline.differences(chain.x, chain.sites) for spline in start]
            knots = [spline.trimmed().starts for spline in start]
            self.starts = [np.union1d(*each) for each in zip(self.starts, knots, strict=True)]
        self._carry_jumps(start)
        self.values = [measure(program, family, start, curves) for family in program.families]
        tolerance = Tolerance.of(chain.site, chain.y, chain.sites, curves[0], 1.0)
        self.scale, self.noise = tolerance.scale, tolerance.noise
        self.row_gap = 0.0
        if self.is_whole:  # With no rough round ahead, allow for the peaks that the start misses.
            self.row_gap = len(chain.y) * chain.misses(curves[0])[1]

    def resume(self, separate: list[Spline]) -> None:
        """Keep to the candidates of curves that are optimal but for where they cross."""
        if self.is_whole:
            return
        self.starts = [spline.starts for spline in separate]
        self._take_all_if_crowded()
        self._carry_jumps(separate)
        measured = zip(self._program.families, self.values, strict=True)
        self._focus_on(separate, [np.flatnonzero(gap < 0) for each, gap in measured if each.is_gap])

    def reach(self, curve: int) -> float:
        """The usual size of the dual of a jump."""
        program = self._program
        unpriced = 0.3 * self.lengths[curve] ** (program.order - 0.5) * abs(program.jump_sign)
        return float(max(program.jump_limits(self.lams)[curve], unpriced))

    def in_focus(self, sites: Ints) -> Flags:
        if self._focus is None:
            return np.ones(len(sites), np.bool_)
        knots, troubled = self._focus
        return troubled[knots.searchsorted(sites)]

    def refine(self, pair: Candidate, report: Certificate, exact_rounds: int) -> None:
        """Rebuild around the latest solution. From the first exact one, what it missed stays in."""
        program, exact = self._program, exact_rounds > 0
        previous, self.lams, self.lengths = self.lengths, pair.lams, program.lengths(pair.lams)
        self.values, self.scale, self.noise = report.values, report.scale, report.noise
        self.row_gap = report.row_gap
        if self.is_whole:
            return self._carry_jumps(pair.splines)
        boxes = [jump_box(limit, program.jump_sign) for limit in program.jump_limits(self.lams)]
        if exact:
            trouble = []
            for family, alone, offenders in zip(
                program.families, self.alone, report.offenders, strict=True
            ):
                alone |= offenders
                trouble.append(family.site[offenders])
            for curve, (duals, (lo, hi)) in enumerate(zip(report.knot_duals, boxes, strict=True)):
                leeway = 10.0 * _VIOLATION * self.reach(curve)
                trouble.append(np.flatnonzero((duals < lo - leeway) | (duals > hi + leeway)))
            self._focus_on(pair.splines, trouble)
        for curve, spline in enumerate(pair.splines):
            reach, length = self.reach(curve), self.lengths[curve]
            margins = np.where(self.in_focus(spline.starts), _MARGIN, _COLD_MARGIN) * reach
            if exact_rounds > 3:
                margins[:] = np.inf
            self.starts[curve] = choose_knots(
                spline.starts,
                spline.jumps,
                report.knot_duals[curve],
                *boxes[curve],
                margins,
                _VIOLATION * reach,
                int(min(_LONGEST * length, self._places / (2 * program.order))),
                self._pinned[curve],
                exact,
            )
            if length < 0.6 * previous[curve]:  # A bound has needed a much smaller lam.
                self.starts[curve] = np.union1d(self.starts[curve], self._grid(curve))
        # Where ties leave the dual undetermined, mending it in one place can break it in another.
        patience = 4.0 * math.log10(self._places) - 4.0 + 3.0 * math.log2(len(self.lams))
        self._take_all_if_crowded(exact_rounds > patience)
        return self._carry_jumps(pair.splines)

    def _take_all_if_crowded(self, is_stuck: bool = False) -> None:
        """With this many knots, solving the whole program once beats solving several parts."""
        few_rows = len(self._program.chain.y) * len(self.lams) < _FEW_ROWS
        room = _CROWDED * self._places * len(self.starts)
        if few_rows or is_stuck or sum(map(len, self.starts)) > room:
            self.is_whole = True
            self.starts = [np.arange(self._places)] * len(self.starts)
            for alone in self.alone:
                alone[:] = True

    def _grid(self, curve: int) -> Ints:
        length = self.lengths[curve]
        return np.arange(0, self._places, int(_GRID * length) if length >= _SHORT_LENGTH else 1)

    def _carry_jumps(self, splines: list[Spline]) -> None:
        """Give each old jump to the nearest candidate at or before it."""
        self.jumps = [
            sum_by(starts.searchsorted(old.starts, "right") - 1, old.jumps, len(starts))
            for starts, old in zip(self.starts, splines, strict=True)
        ]

    def _focus_on(self, splines: list[Spline], trouble: list[Ints]) -> None:
        """A change dies out within a few knots, so the rest of the chain can be held coarsely."""
        knots = np.sort(np.concatenate([each.starts[each.jumps != 0.0] for each in splines]))
        hits = np.bincount(knots.searchsorted(np.concatenate(trouble)), minlength=len(knots) + 1)
        radius = len(splines) * max(self._program.order // 2, 1)
        self._focus = knots, np.convolve(hits, np.ones(2 * radius + 1))[radius:-radius] > 0
