"""Problems that wait to be solved, so that the first to be needed takes others with it.

A lone problem runs through the same instructions as one in company, so its answer is the same.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from qtrend._core import lanes
from qtrend._core.arrays import Floats
from qtrend._core.compiled import size
from qtrend._trend.solvers.certificate import Candidate, certify
from qtrend._trend.solvers.lanes import ends, iteration, recursion
from qtrend._trend.solvers.lanes.fold import Fold, pack, unpack
from qtrend._trend.solvers.program import Program
from qtrend._trend.solvers.rounds import Outcome
from qtrend._trend.solvers.spline import Spline

ABREAST = lanes.WIDTH // 2
"""How many problems share a solve."""


@dataclass(eq=False)
class Entry:
    """One curve with no constraint."""

    program: Program
    lams: Floats
    approximate: bool
    """Whether the curve will do without the dual that certifies it."""
    found: Candidate | None = None

    def solve(self, company: Iterable["Entry"]) -> Candidate:
        """With the first few of `company` that still wait, and can share its instructions."""
        if self.found is None:
            others = (each for each in company if each is not self and self._can_take(each))
            group = [self, *islice(others, ABREAST - 1)]
            for each, found in zip(group, _solve_abreast(group), strict=True):
                each.found = found
        assert self.found is not None
        return self.found

    def certified(self, company: Iterable["Entry"]) -> Outcome:
        """The caller must compare the gap with its allowance."""
        pair = self.solve(company)
        report = certify(self.program, pair, np.ones(1), True)
        return Outcome(pair, report, report.gap, pair.steps)

    def _can_take(self, other: "Entry") -> bool:
        """x may differ, but not the number of rows at each site."""
        mine, theirs = self.program.chain, other.program.chain
        if other.found or other.program.order != self.program.order or theirs.sites != mine.sites:
            return False
        return len(theirs.y) == len(mine.y) == mine.sites or np.array_equal(mine.site, theirs.site)


def _solve_abreast(group: list[Entry]) -> list[Candidate]:
    first, r = group[0].program.chain, group[0].program.order
    order, fold = size(r), Fold.of(first, r)
    places, length = fold.rows.shape[1], first.sites - fold.crease
    hinges, given, stages, solved, states, settings = lanes.empty(
        (places + length, iteration.D_BELOW + 1),
        (places + length, 2),
        (length, recursion.stage_fields(r)),
        (length, 2 * r),
        (length, 2 * r),
        (iteration.DUAL_STEP + 1,),
    )
    prepared = [_prepare(entry, fold) for entry in group]
    # Spare lanes repeat the last problem, since any that fill with tiny numbers slow the rest.
    for pair in range(ABREAST):
        chain, start, lam, values, nodes = prepared[min(pair, len(group) - 1)]
        pack(order, fold.sites, fold.rows, chain, start, lam, (hinges, given, stages, nodes), pair)
        settings[:, 2 * pair] = settings[:, 2 * pair + 1] = values

    layout, problem = (order, fold.first_rows, hinges, stages), (hinges, given, settings, places)
    ends.centre(*problem, False)  # The rough start gives way to the nearest spline.
    ends.least_squares(*layout, solved)
    ends.centre(*problem, True)
    iteration.minimise(*layout, settings)
    ends.close(*problem)  # The states were not carried, so they come from two more solves.
    ends.least_squares(*layout, states)
    ends.polish(*problem, ends.REFINE)
    ends.least_squares(*layout, solved)
    states += solved
    ends.polish(*problem, ends.BALANCE)
    if not all(entry.approximate for entry in group):
        ends.least_squares(*layout, solved)
        ends.polish(*problem, ends.MOMENTS)
        ends.least_squares(*layout, solved)

    found, labels, room = [], np.arange(len(first.y)), first.sites - r + 1
    for pair, (entry, (*_, nodes)) in enumerate(zip(group, prepared, strict=True)):
        duals, starts = np.empty(len(labels)), np.empty(room, np.int64)
        pieces, answer = np.empty((room, 2 * r + 2)), (hinges, given, states, solved)
        count = unpack(order, fold.crease, fold.rows, nodes, answer, pair, duals, starts, pieces)
        pieces, outcome = pieces[:count], settings[:, 2 * pair].tolist()
        spline = Spline(starts[:count].copy(), pieces[:, :r].copy(), pieces[:, 2 * r].copy())
        dual = [pieces[:, r : 2 * r].copy()], [pieces[:, -1].copy()], [labels], [duals]
        mu, steps = outcome[iteration.MU], int(outcome[iteration.STEPS])
        found.append(Candidate([spline], entry.lams, *dual, mu, steps))
    return found


def _prepare(entry: Entry, fold: Fold) -> tuple[Any, Floats, float, Floats, Floats]:
    """What `pack` needs of one problem, with the settings of its lanes."""
    program, lam = entry.program, float(entry.lams[0])
    chain, tau, length = program.chain, program.taus[0], program.length(program.taus[0], lam)
    start = program.running_quantile(tau, length)
    scale, most = chain.misses(start)
    # About `length` neighbouring jumps stand in for each other, and with a full share of the
    # barrier each they would cost a quarter more iterations.
    share, mu = length**-0.5, 0.1 * max(scale * length**0.5, most / 2.0)
    settings = np.array([tau, share, length ** (2 * program.order - 1), mu, scale, 0.0, 0.0])
    nodes = np.concatenate([np.empty(fold.sites.size), chain.x])
    return (chain.x, chain.site, chain.y, chain.weight), start, lam, settings, nodes
