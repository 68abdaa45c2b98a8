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
from qtrend._trend.changes.polynomials import fit_curve, fit_nodes, tangents
from qtrend._trend.changes.sharpness import FIRM, are_breaks
from qtrend._trend.solvers.steps import fit_steps

_CLOSE = 2.6
"""The lam, per min(τ, 1-τ), of steps that follow any excursion of six rows, and none of five."""
_OUTER, _BLOCK = 0.3, 32
"""Nearer the median, spread moves a level little. A line through this many rows is steady."""
_MISSED = 2.0
"""With more inflation than this, what such lines leave is a curve and not noise."""
_SWINGS, _RUN = 6.0, 8
"""Three times up and down is a cycle, and this many segments span at least one turn of it."""
_STEADY = 50
"""Rows. Segments this long cannot soak up a walk, and pass it off as independent noise."""
_UNDOING = 0.9
"""Of the steps of a sawtooth. Steps of either sign seldom have this share of one."""
_SHORT, _LONG = 12, 100
"""Rows: so few that most such blocks hold no step, and so many that a slope hides none."""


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
    steps = _level_segments(Context(x, rest, tau, context.rounding, strictness))
    evidence, cuts, lengths = steps.evidence(), steps.edges[1:-1], np.diff(steps.edges)
    after = known.searchsorted(cuts)
    apart = np.minimum(known[after] - cuts, cuts - known[after - 1])
    is_new = are_breaks(steps, strictness * evidence) & (
        4 * apart > np.minimum(lengths[:-1], lengths[1:])
    )
    return cuts[is_new], evidence[is_new]


def _edges(context: Context, sites: Ints) -> Ints:
    return np.concatenate([[0], context.rows.site.searchsorted(sites), [len(context.x)]])


def _pruned(context: Context, order: int, sites: Ints) -> Segments:
    return Segments(context, order, _edges(context, sites)).pruned()


def _level_segments(context: Context) -> Segments:
    return _pruned(context, 1, np.flatnonzero(np.diff(_close_steps(context.rows, context.tau))) + 1)


def _segments(context: Context, order: int, sites: Ints) -> Segments:
    """The level, parallel or sloping segments that are more than noise, from candidate `sites`."""
    best = _pruned(context, 1, sites)
    if order == 1 or best.leaves_nothing_to(order):
        return best
    parallel = _parallel_segments(best)
    if _is_staircase(parallel) and parallel.is_better_than(best):
        best = parallel
        if best.leaves_nothing_to(order):
            return best
    if _follows_closely(best):
        sites = context.rows.site[best.edges[1:-1]]
    # Segments so short that their polynomials pass through every row would show no noise.
    sites = sites[np.unique(sites // (2 * order + 1), return_index=True)[1]]
    sloping = _pruned(context, order, sites)
    # Sloping segments can take a flight of steps for a ramp, so they must earn their place.
    if not sloping.is_better_than(best):
        return best
    if _is_cycle(sloping):
        return _pruned(context, order, context.rows.site[sloping.edges[_RUN:-1:_RUN]])
    return sloping


def _follows_closely(found: Segments) -> bool:
    """Whether many long segments leave only noise. Their cuts then serve any other search."""
    lengths = np.diff(found.edges)
    return len(lengths) > _RUN and np.median(lengths) > _LONG and found.leaves_independent_noise


def _parallel_segments(level: Segments) -> Segments:
    """Steps on one slope. Lines with slopes of their own keep a quarter of the evidence."""
    context = level.context
    if _follows_closely(level):
        found = level
    else:
        blocks = np.union1d(context.x.searchsorted(context.x[::_SHORT]), level.edges[-1:])
        context = context.tilted(_usual_slope(context, blocks))
        # The steps within blocks pull that slope their way, so measure it again between them.
        jumps = np.abs(np.diff(_close_steps(context.rows, context.tau)))
        blocks = _edges(context, np.flatnonzero(jumps > context.jitter) + 1)
        found = _level_segments(context.tilted(_usual_slope(context, blocks)))
    for _ in range(2):  # Cuts soak up some of the slope that is left.
        context = found.context.tilted(_usual_slope(found.context, found.edges))
        found = Segments(context, 1, found.edges).pruned()
    return found


def _usual_slope(context: Context, edges: Ints) -> float:
    """The weighted median of the slopes between the two halves of each segment."""
    x, halves = context.x, np.column_stack([edges[:-1], (edges[:-1] + edges[1:]) // 2, edges[1:]])
    halves = halves[x[halves[:, 1]] > x[halves[:, 0]]]
    if len(halves) == 0:
        return 0.0
    rises = np.diff(context.rows.y[fit_nodes(context.sample(1), halves)[..., 0]]).ravel()
    runs = np.diff(x[halves[:, :-1]] + x[halves[:, 1:] - 1]).ravel() / 2.0
    weights = runs * np.sqrt(halves[:, 2] - halves[:, 0])
    return float(np.quantile(rises / runs, 0.5, weights=weights, method="inverted_cdf"))


def _is_staircase(parallel: Segments) -> bool:
    """Whether enough steps show one slope, leave only noise, and are not the teeth of a saw."""
    steps = np.diff(parallel.curve[parallel.edges[:-1]])
    if len(steps) < _RUN // 2 or not parallel.leaves_independent_noise:
        return False
    return len(steps) <= _RUN or bool(np.mean(steps * parallel.context.tilt < 0.0) <= _UNDOING)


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
