"""Rows cut into segments, each with its own quantile polynomial, and the evidence for each cut.

Segment k is the rows from `edges[k]` up to `edges[k + 1]`.
"""

from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import kernel
from qtrend._trend.changes.polynomials import Sample, best_nodes, refit, through

_GROUP, _GROUP_EVIDENCE = 5, 0.6
"""Well under 1, since a cut that is a little off its change shows only part of the evidence."""


class Yardstick(NamedTuple):
    """Turns a row's fall in loss into evidence, of which a change needs 1."""

    usual: Floats
    """The usual loss near each row."""
    table: Floats
    """An observation's evidence, at even steps of fall / (fall + usual) from 0 to 1."""
    unit: float
    """The weight of one observation."""
    inflation: float
    """How many observations of a long segment are worth one independent one."""


@kernel
def _fall(y: float, tau: float, better: float, worse: float) -> float:
    """In one row's loss, with no cancellation from an outlier."""
    y = min(max(y, min(better, worse)), max(better, worse))
    return (y - worse) * (tau - (y < worse)) - (y - better) * (tau - (y < better))


@kernel
def weigh(
    sample: Sample, yardstick: Yardstick, edges: Ints, curve: Floats, simpler: Floats
) -> float:
    """For the segments within `edges`, whose polynomials are in `curve`, against fewer."""
    table, total, lightest = yardstick.table, 0.0, np.inf
    for k in range(len(edges) - 1):
        weight = 0.0
        for i in range(edges[k], edges[k + 1]):
            row = np.uint64(i)
            fall = _fall(sample.y[row], sample.tau, curve[row], simpler[row])
            place = (len(table) - 1) * (1.0 - 1.0 / (1.0 + abs(fall) / yardstick.usual[row]))
            cell = min(int(place), len(table) - 2) if place > 0.0 else 0
            size = table[cell] + (place - cell) * (table[cell + 1] - table[cell])
            total += sample.weight[row] * np.copysign(size, fall)
            weight += sample.weight[row]
        lightest = min(lightest, weight)
    # However correlated, the observations of a short segment are worth one.
    count, inflation = max(lightest / yardstick.unit, 1.0), yardstick.inflation
    return float(total / yardstick.unit * (count + inflation - 1.0) / (count * inflation))


@kernel
def weigh_cuts(
    sample: Sample, yardstick: Yardstick, edges: Ints, curve: Floats, cuts: Ints, scratch: Floats
) -> Floats:
    """The evidence for each of `edges[cuts]`, against one polynomial for both its segments."""
    evidence = np.empty(len(cuts))
    for j in range(len(cuts)):
        pair = edges[cuts[j] - 1 : cuts[j] + 2]
        refit(sample, pair[:1], pair[2:], scratch)
        evidence[j] = weigh(sample, yardstick, pair, curve, scratch)
    return evidence


@kernel
def thin(sample: Sample, yardstick: Yardstick, edges: Ints, curve: Floats, scratch: Floats) -> Ints:
    """The edges once each group of segments whose cuts together lack evidence is one."""
    is_kept = np.ones(len(edges), np.bool_)
    for k in range(0, len(edges) - _GROUP, _GROUP):
        group = edges[k : k + _GROUP + 1]
        refit(sample, group[:1], group[_GROUP:], scratch)
        if weigh(sample, yardstick, group, curve, scratch) < _GROUP_EVIDENCE:
            is_kept[k + 1 : k + _GROUP] = False
            for i in range(group[0], group[-1]):
                curve[i] = scratch[i]
    return edges[is_kept]


@kernel
def _best_cut(sample: Sample, left: Ints, right: Ints, start: int, stop: int, best: int) -> int:
    """The row at which the polynomial through the nodes `left` best gives way to the other."""
    before, after = through(sample, left, start, stop), through(sample, right, start, stop)
    most, total = -np.inf, 0.0
    for i in range(start, stop - 1):
        fall = _fall(sample.y[i], sample.tau, before[i - start], after[i - start])
        total += sample.weight[i] * fall
        if total > most and sample.x[i + 1] > sample.x[i]:
            best, most = i + 1, total
    return best


@kernel
def move_cuts(sample: Sample, edges: Ints, curve: Floats) -> Ints:
    """The edges with each cut where it fits best. `curve` follows them."""
    moved, left = edges.copy(), best_nodes(sample, edges[0], edges[1])
    for k in range(1, len(edges) - 1):
        right = best_nodes(sample, edges[k], edges[k + 1])
        moved[k] = _best_cut(sample, left, right, moved[k - 1], edges[k + 1], edges[k])
        left = right if moved[k] == edges[k] else best_nodes(sample, moved[k], edges[k + 1])
    is_moved = moved != edges
    stale = is_moved[:-1] | is_moved[1:]
    refit(sample, moved[:-1][stale], moved[1:][stale], curve)
    return moved


@kernel
def absorb(
    sample: Sample, yardstick: Yardstick, edges: Ints, curve: Floats, scratch: Floats
) -> Ints:
    """The edges once each segment that its neighbours can share out, such as a ramp, is gone."""
    kept, fewer, last = edges.copy(), np.empty(3, np.int64), 2
    for k in range(3, len(edges)):
        last += 1
        kept[last] = edges[k]
        three = kept[last - 3 : last + 1]
        fewer[0], fewer[2] = three[0], three[3]
        left, right = best_nodes(sample, three[0], three[1]), best_nodes(sample, three[2], three[3])
        fewer[1] = _best_cut(sample, left, right, three[0], three[3], three[1])
        refit(sample, fewer[:-1], fewer[1:], scratch)
        if weigh(sample, yardstick, three, curve, scratch) < 1.0:
            for i in range(three[0], three[3]):
                curve[i] = scratch[i]
            three[1], three[2] = fewer[1], fewer[2]
            last -= 1
    return kept[: last + 1]


@kernel
def leads(sample: Sample, yardstick: Yardstick, edges: Ints, cuts: Ints) -> Floats:
    """The evidence for each of `edges[cuts]`, against one curve with no fewer parameters."""
    smooth = Sample(sample.x, sample.y, sample.weight, sample.tau, 3 * sample.order)
    lead, near = np.empty(len(cuts)), np.empty(3, np.int64)
    broken, whole = np.empty(len(sample.y)), np.empty(len(sample.y))
    for j in range(len(cuts)):
        k = cuts[j] - 1
        # Over a far longer side, no polynomial could turn in time.
        cut = edges[k + 1]
        reach = 3 * min(cut - edges[k], edges[k + 2] - cut)
        near[0], near[1], near[2] = max(edges[k], cut - reach), cut, min(edges[k + 2], cut + reach)
        refit(sample, near[:2], near[1:], broken)
        refit(smooth, near[:1], near[2:], whole)
        lead[j] = weigh(sample, yardstick, near, broken, whole)
    return lead
