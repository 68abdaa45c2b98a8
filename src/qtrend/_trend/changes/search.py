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
from qtrend._trend.changes.movement import large_moves
from qtrend._trend.changes.polynomials import fit_curve, tangents
from qtrend._trend.solvers.steps import fit_steps

_CLOSE = 2.6
"""The lam, per min(τ, 1-τ), of steps that follow any excursion of six rows, and none of five."""
_SUDDEN = 3.0
"""In median second differences: five deviations of independent noise."""
_BEYOND_JOINTS = 3.0
"""Times 10 to the order. A smooth curve that gave one cut such evidence would have had more."""
_FIRM = 3.0
"""Short segments soak up correlation, so such noise often earns a cut up to this evidence."""
_CLEAR_BEND = 0.25
"""The lead over a smooth curve that placing a cut at its best seldom gives by itself."""
_OUTER, _BLOCK = 0.3, 32
"""Nearer the median, spread moves a level little. A line through this many rows is steady."""
_MISSED = 2.0
"""With more inflation than this, what such lines leave is a curve and not noise."""
_SWINGS, _RUN = 6.0, 8
"""Three times up and down is a cycle, and this many segments span at least one turn of it."""


class Changes(NamedTuple):
    sites: Ints
    """At which new segments begin."""
    sides: Floats
    """For each: the level before and after, then the slope before and after."""
    evidence: Floats


def find_changes(x: Floats, rows: Rows, tau: float, order: int, strictness: float) -> Changes:
    if len(x) == 1:
        return Changes(rows.site[:0], np.empty((0, 4)), np.empty(0))
    levels = _close_steps(rows, tau)
    low, centre, high = np.quantile(levels, [0.01, 0.5, 0.99])
    rounding = max(1e-9 * (high - low) + 256.0 * EPSILON * max(-low, high), 1e-200)
    # Exact steps between whole numbers are not rounded noise.
    step = resolution(rows.y) if np.mean(rows.y != levels[rows.site]) > 0.1 else 0.0
    untied = Rows(dithered(rows.y - centre, max(step, rounding)), rows.weight, rows.site)
    exponent = -math.frexp(x[-1] - x[0])[1]
    context = Context(np.ldexp(x, exponent)[rows.site], untied, tau, rounding, strictness)

    found = _segments(context, order, np.flatnonzero(np.diff(levels)) + 1)
    evidence = found.evidence()
    is_clear = _is_clear(found, strictness * evidence)
    given = found.edges[np.r_[True, is_clear, True]]
    widenings, firmness = _changes_in_spread(found, given, strictness)
    given = np.union1d(given, widenings)
    unclear = evidence[~is_clear]
    is_moving = len(unclear) > 0 and (found.leaves_independent_noise or unclear.max() > _FIRM)
    edges, gains = large_moves(context.sample(order), given, strictness, is_moving)
    gains[edges.searchsorted(widenings) - 1] = firmness

    def described(segments: Segments, is_chosen: Flags, evidence: Floats) -> Changes:
        chosen, exact = np.flatnonzero(is_chosen), segments.sample._replace(y=rows.y)
        cuts = segments.edges[chosen + 1]
        both = [tangents(exact, segments.nodes[chosen + k], cuts - 1 + k) for k in (0, 1)]
        sides = np.ldexp(np.stack(both, -1).reshape(-1, 4), [0, 0, exponent, exponent])
        return Changes(rows.site[cuts], sides, evidence[chosen])

    breaks = described(found, is_clear, evidence)
    if not gains.any():
        return breaks
    moves = described(Segments(context, order, edges), gains > 0.0, gains)
    rising = np.argsort(np.append(breaks.sites, moves.sites))
    return Changes(*(np.concatenate(both)[rising] for both in zip(breaks, moves, strict=True)))


def _close_steps(rows: Rows, tau: float) -> Floats:
    lam = _CLOSE * min(tau, 1.0 - tau) * float(rows.weight.mean())
    return fit_steps(rows.site, rows.y, rows.weight, tau, lam, lam)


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
    sites = np.flatnonzero(np.diff(_close_steps(rest, tau))) + 1
    steps = _segments(Context(x, rest, tau, context.rounding, strictness), 1, sites)
    evidence, cuts, lengths = steps.evidence(), steps.edges[1:-1], np.diff(steps.edges)
    after = known.searchsorted(cuts)
    apart = np.minimum(known[after] - cuts, cuts - known[after - 1])
    is_new = _is_clear(steps, strictness * evidence) & (
        4 * apart > np.minimum(lengths[:-1], lengths[1:])
    )
    return cuts[is_new], evidence[is_new]


def _segments(context: Context, order: int, sites: Ints) -> Segments:
    """The level or the sloping segments that are more than noise, from candidate `sites`."""

    def pruned(order: int, sites: Ints) -> Segments:
        edges = np.r_[0, context.rows.site.searchsorted(sites), len(context.x)]
        return Segments(context, order, edges).pruned()

    level = pruned(1, sites)
    if order == 1 or level.leaves_nothing_to(order):
        return level
    # Segments so short that their polynomials pass through every row would show no noise.
    sloping = pruned(order, sites[np.unique(sites // (2 * order + 1), return_index=True)[1]])
    # Sloping segments can take a flight of steps for a ramp, so they must earn their place.
    if not sloping.is_better_than(level):
        return level
    if _is_cycle(sloping):
        return pruned(order, context.rows.site[sloping.edges[_RUN:-1:_RUN]])
    return sloping


def _is_cycle(found: Segments) -> bool:
    """Whether the segments sweep the same range over and over. That is noise to longer ones."""
    edges, curve = found.edges, found.curve
    if len(edges) <= _RUN + 1:
        return False
    whole, runs = (
        curve - fit_curve(found.context.sample(2), each)
        for each in (edges[[0, -1]], np.append(edges[:-1:_RUN], edges[-1]))
    )
    travel = np.abs(whole[edges[1:] - 1] - whole[edges[:-1]]).sum()
    low, high = np.quantile(whole, [0.05, 0.95])
    return bool(travel > _SWINGS * (high - low) and runs.var() > whole.var() / 2.0)


def _is_clear(found: Segments, evidence: Floats) -> Flags:
    """For each cut, whether it is a break, and not one of the joints that any curve would need."""
    y, order, curve, cuts = found.sample.y, found.sample.order, found.curve, found.edges[1:-1]
    # Net of the slope on either side, the rows themselves leap where the polynomials do.
    near = np.clip(cuts + np.arange(-2, 2)[:, None], 0, len(y) - 1)
    leap, jump = (np.array([0.5, -1.5, 1.5, -0.5]) @ each[near] for each in (y, curve))
    size = np.minimum(leap * np.sign(jump), np.abs(jump))
    is_clear: Flags = size > _SUDDEN * np.maximum(found.context.bends[cuts], found.context.rounding)
    is_clear |= evidence > _BEYOND_JOINTS * 10.0**order
    if len(doubtful := np.flatnonzero(~is_clear)) == 0:
        return is_clear

    lead = found.leads(doubtful)
    # One cut says little, but the cuts of a series tend to be all breaks or all joints.
    lead += np.median(lead)
    if order > 1:  # Sloping segments that leave correlated residuals only approximate the series.
        is_clear[doubtful] = (lead > _CLEAR_BEND) & found.leaves_independent_noise
        return is_clear
    is_step = lead > 0.0
    if is_clear.any() and not found.leaves_independent_noise:
        # Beside far plainer steps, a faint and gradual one is a swing of the noise.
        is_step &= evidence[doubtful] > min(_FIRM, np.median(evidence[is_clear])) / 2.0
    is_clear[doubtful] = is_step
    return is_clear
