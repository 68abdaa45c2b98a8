"""Where a series changes: its clear breaks, however small, and its large moves, however ragged.

Both come from the rows alone, so that neither depends on the `lam` of a fit.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import EPSILON, Flags, Floats, Ints
from qtrend._core.problem import Rows
from qtrend._select.noise import dithered, resolution
from qtrend._trend.changes.merging import Context, Segments
from qtrend._trend.changes.models import best_segments, close_steps, level_segments
from qtrend._trend.changes.movement import large_moves
from qtrend._trend.changes.polynomials import fit_curve, tangents
from qtrend._trend.changes.sharpness import FIRM, are_breaks

_OUTER, _BLOCK = 0.3, 32
"""Nearer the median, spread moves a level little. A line through this many rows is steady."""
_MISSED = 2.0
"""With more inflation than this, what such lines leave is a curve and not noise."""
_STEADY = 50
"""Rows. Segments this long cannot soak up a walk, and pass it off as independent noise."""


class Changes(NamedTuple):
    sites: Ints
    """At which new segments begin."""
    sides: Floats
    """For each: the level before and after, then the slope before and after."""
    evidence: Floats


def find_changes(x: Floats, rows: Rows, tau: float, order: int, strictness: float) -> Changes:
    if len(x) == 1:
        return Changes(rows.site[:0], np.empty((0, 4)), np.empty(0))
    levels = close_steps(rows, tau)
    low, centre, high = np.quantile(levels, [0.01, 0.5, 0.99])
    rounding = max(1e-9 * (high - low) + 256.0 * EPSILON * max(-low, high), 1e-200)
    # Exact steps between whole numbers are not rounded noise.
    step = resolution(rows.y) if np.mean(rows.y != levels[rows.site]) > 0.1 else 0.0
    untied = Rows(dithered(rows.y - centre, max(step, rounding)), rows.weight, rows.site)
    exponent = -math.frexp(x[-1] - x[0])[1]
    context = Context(np.ldexp(x, exponent)[rows.site], untied, tau, rounding, strictness)

    found = best_segments(context, order, np.flatnonzero(np.diff(levels)) + 1)
    evidence = found.evidence()
    is_clear = are_breaks(found, strictness * evidence)
    given = found.edges[np.r_[True, is_clear, True]]
    widenings, firmness = _changes_in_spread(found, given, strictness)
    given = np.union1d(given, widenings)
    unclear = evidence[~is_clear]
    is_moving = len(unclear) > 0 and (found.leaves_independent_noise or unclear.max() > FIRM)
    is_orderly = found.leaves_independent_noise and np.median(np.diff(found.edges)) > _STEADY
    edges, gains = large_moves(context.sample(order), given, strictness, is_moving, is_orderly)
    gains[edges.searchsorted(widenings) - 1] = firmness

    def described(segments: Segments, is_chosen: Flags, evidence: Floats) -> Changes:
        chosen, tilt = np.flatnonzero(is_chosen), segments.context.tilt
        cuts, exact = (
            segments.edges[chosen + 1],
            segments.sample._replace(y=rows.y - tilt * context.x),
        )
        both = [
            tangents(exact, segments.nodes[chosen + k], near)
            + tilt * np.column_stack([context.x[near], np.ones(len(near))])
            for k, near in enumerate([cuts - 1, cuts])
        ]
        sides = np.ldexp(np.stack(both, -1).reshape(-1, 4), [0, 0, exponent, exponent])
        return Changes(rows.site[cuts], sides, evidence[chosen])

    breaks = described(found, is_clear, evidence)
    if not gains.any():
        return breaks
    moves = described(Segments(context, order, edges), gains > 0.0, gains)
    rising = np.argsort(np.append(breaks.sites, moves.sites))
    return Changes(*(np.concatenate(both)[rising] for both in zip(breaks, moves, strict=True)))


def _changes_in_spread(found: Segments, known: Ints, strictness: float) -> tuple[Ints, Floats]:
    """The rows, apart from those `known`, where an outer level steps away from the median.

    On a trend, few rows cannot tell such a step from a bend. All the rows show the trend.
    """
    context, none = found.context, (known[:0], np.empty(0))
    x, rows, tau = context.x, context.rows, context.tau
    if min(tau, 1.0 - tau) > _OUTER:
        return none
    blocks = np.union1d(x.searchsorted(x[:-_BLOCK:_BLOCK]), found.edges)
    median = fit_curve(context.sample(2)._replace(tau=0.5), blocks)
    if context.noise.inflation(median) > _MISSED:
        return none
    rest = replace(rows, y=rows.y - median)
    steps = level_segments(Context(x, rest, tau, context.rounding, strictness))
    evidence, cuts, lengths = steps.evidence(), steps.edges[1:-1], np.diff(steps.edges)
    after = known.searchsorted(cuts)
    apart = np.minimum(known[after] - cuts, cuts - known[after - 1])
    is_new = are_breaks(steps, strictness * evidence) & (
        4 * apart > np.minimum(lengths[:-1], lengths[1:])
    )
    return cuts[is_new], evidence[is_new]
