"""A long, rough curve, solved window by window.

The effect of a window's ends dies out within a few knots, so overlapping windows agree in the
middle of their overlap, in the curve and in its dual, and can be joined there. Each fits the cache
and takes its own number of iterations. The certificate then checks the joined whole.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qtrend._core import progress
from qtrend._core.arrays import Floats
from qtrend._core.parallel import in_threads, thread_count
from qtrend._trend.solvers import rounds
from qtrend._trend.solvers.certificate import Candidate, certify
from qtrend._trend.solvers.lanes.company import ABREAST, Entry
from qtrend._trend.solvers.program import Chain, Program
from qtrend._trend.solvers.spline import Spline

_OVERLAP, _LEAST_OVERLAP = 70.0, 600
"""In lengths of the curve for each order, and in sites."""
_WIDTH = 12
"""In overlaps."""
FEWEST_SITES = 2 * _WIDTH * _LEAST_OVERLAP
_AGREEMENT = 1e-9


def solve(program: Program, lams: Floats, approximate: bool) -> rounds.Outcome | None:
    """One curve without constraints, or None if it is too smooth or its windows disagree."""
    chain, lengths, steps = program.chain, program.lengths(lams), 0
    spans = _spans(program, float(lams[0]))
    if not spans:
        return None
    duals = np.empty(len(chain.y))
    parts: list[list[NDArray[Any]]] = []
    before, end = None, 0
    for first, window, latest in _solve_each(program, lams, spans, approximate):
        seam = 0 if before is None else _seam(before, latest, end - first, approximate)
        if seam is None:
            return None
        pair, row = latest.pair, chain.site.searchsorted(first + seam)
        starts, (spline,) = pair.splines[0].starts + first, pair.splines
        columns = starts, spline.states, spline.jumps, pair.costates[0], pair.jump_duals[0]
        if parts:
            kept = parts[-1][0].searchsorted(first + seam)
            parts[-1] = [column[:kept] for column in parts[-1]]
        parts.append([column[spline.starts.searchsorted(seam) :] for column in columns])
        mine = pair.group_duals[0][pair.labels[0][window.site.searchsorted(seam) :]]
        duals[row : row + len(mine)] = mine
        before, end, steps = latest, first + window.sites, steps + latest.steps
    starts, states, jumps, costates, jump_duals = map(np.concatenate, zip(*parts, strict=True))
    whole = Candidate(
        [Spline(starts, states, jumps)],
        lams,
        [costates],
        [jump_duals],
        [np.arange(len(duals))],
        [duals],
        0.0,
    )
    outcome = rounds.Outcome.of(whole, certify(program, whole, lengths, False), {}, steps)
    return outcome if approximate or outcome.gap <= outcome.report.allowance else None


def _spans(program: Program, lam: float) -> list[tuple[int, int]]:
    """Each window's first site and end. They are equally long, so that they can share lanes."""
    chain, length = program.chain, program.length(program.taus[0], lam)
    overlap = max(int(_OVERLAP * program.order * length), _LEAST_OVERLAP)
    count = chain.sites // (_WIDTH * overlap)
    if count < 2:
        return []
    count += -count % ABREAST
    width = overlap + math.ceil((chain.sites - overlap) / count)
    firsts = (k * (chain.sites - width) // (count - 1) for k in range(count))
    return [(first, first + width) for first in firsts]


def _solve_each(
    program: Program, lams: Floats, spans: list[tuple[int, int]], approximate: bool
) -> Iterator[tuple[int, Chain, rounds.Outcome]]:
    """On all cores, a few at a time, so that only the joined parts stay in memory."""

    def solve_some(some: list[tuple[int, int]]) -> list[tuple[int, Chain, rounds.Outcome]]:
        progress.report(progress.FITTING)
        windows = [replace(program, chain=program.chain.window(*span)) for span in some]
        company = [Entry(each, lams, False) for each in windows]
        firsts = [first for first, _ in some]
        outcomes = [solve_one(entry, company) for entry in company]
        return list(zip(firsts, (each.chain for each in windows), outcomes, strict=True))

    def solve_one(entry: Entry, company: list[Entry]) -> rounds.Outcome:
        if entry.program.suits_lanes(float(lams[0]), ABREAST):
            outcome = entry.certified(company)
            if outcome.gap <= outcome.report.allowance:
                return outcome
        return rounds.solve(entry.program, lams, {}, None, approximate)

    groups = [spans[first : first + ABREAST] for first in range(0, len(spans), ABREAST)]
    batch = 2 * thread_count()
    for first in range(0, len(groups), batch):
        for solved in in_threads(solve_some, groups[first : first + batch]):
            yield from solved


def _seam(
    left: rounds.Outcome, right: rounds.Outcome, overlap: int, approximate: bool
) -> int | None:
    """The start of a piece of `right` at which the two agree best. Ties can leave none."""
    order, shift = right.pair.splines[0].order, len(left.report.values[0]) - overlap
    shared = slice(overlap - order)
    curves = left.report.values[0][shift:][shared] - right.report.values[0][shared]
    duals = left.report.knot_duals[0][shift:][shared] - right.report.knot_duals[0][shared]
    misfit = np.abs(curves) / right.report.scale + np.abs(duals) / max(right.pair.lams[0], 1.0)
    misfit = np.convolve(misfit, np.ones(2 * order + 1), "same")
    starts = right.pair.splines[0].starts
    starts = starts[(starts > overlap // 8) & (starts < overlap - overlap // 8)]
    if len(starts) == 0 or not (approximate or misfit[starts].min() <= _AGREEMENT):
        return None
    return int(starts[misfit[starts].argmin()])
