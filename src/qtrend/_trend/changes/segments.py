"""Rows cut into segments, each with its own quantile polynomial, and the evidence for each cut.

Segment k is the rows from `edges[k]` up to `edges[k + 1]`. An optimal polynomial passes through
`order` of its rows, the nodes. Each step of the search frees one node and moves along the
polynomial that is 0 at the others, and the best move is a weighted quantile. That ends at the
optimum unless further rows lie on the polynomial too, which a dither in y rules out.
"""

from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import kernel
from qtrend._core.weighted_select import weighted_select

_MOST_STEPS = 200


class Sample(NamedTuple):
    """Rows in the order of x."""

    x: Floats
    y: Floats
    weight: Floats
    tau: float
    order: int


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
def _through(sample: Sample, nodes: Ints, start: int, stop: int) -> Floats:
    """The polynomial through the rows `nodes`, at the rows from `start` to `stop`."""
    x, newton = sample.x, np.empty(len(nodes))
    for k in range(len(nodes)):
        newton[k] = sample.y[nodes[k]]
        for j in range(k):
            newton[k] = (newton[k] - newton[j]) / (x[nodes[k]] - x[nodes[j]])
    values, along = np.zeros(stop - start), x[start:stop]
    for k in range(len(nodes) - 1, -1, -1):
        node, coefficient = x[nodes[k]], newton[k]
        for i in range(len(values)):
            values[i] = values[i] * (along[i] - node) + coefficient
    return values


@kernel
def _nodes(sample: Sample, start: int, stop: int) -> Ints:
    """Of the best polynomial for these rows; fewer than `order` if they have fewer distinct x."""
    x, y, weight = sample.x[start:stop], sample.y[start:stop], sample.weight[start:stop]
    keys, masses, rows = np.empty(len(x)), np.empty(len(x)), np.empty(len(x), np.int64)
    spare = np.empty(len(x))
    nodes, known, settled = np.empty(sample.order, np.int64), 0, 0
    for step in range(_MOST_STEPS):
        free, usable, wanted = step % sample.order, 0, 0.0
        curve = _through(sample, nodes[:known], start, stop)
        for i in range(len(x)):
            lever = 1.0
            for k in range(known):
                if k != free:
                    lever *= x[i] - sample.x[nodes[k]]
            if lever != 0.0:
                keys[usable] = spare[usable] = (y[i] - curve[i]) / lever
                masses[usable] = weight[i] * abs(lever)
                wanted += masses[usable] * (sample.tau if lever > 0.0 else 1.0 - sample.tau)
                rows[usable] = i
                usable += 1
        if usable == 0:
            break
        key, place = weighted_select(spare[:usable], masses[:usable], wanted), 0
        while keys[place] != key and place < usable - 1:
            place += 1
        node = start + rows[place]
        settled = settled + 1 if free < known and node == nodes[free] else 1
        nodes[free], known = node, max(known, free + 1)
        if settled == sample.order:
            break
    return nodes[:known]


@kernel
def refit(sample: Sample, starts: Ints, stops: Ints, curve: Floats) -> None:
    """Write the best polynomial of each of these segments into `curve`."""
    for k in range(len(starts)):
        start, stop = starts[k], stops[k]
        values = _through(sample, _nodes(sample, start, stop), start, stop)
        for i in range(len(values)):
            curve[start + i] = values[i]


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
def _best_cut(sample: Sample, start: int, left_stop: int, right_start: int, stop: int) -> int:
    """The row at which the left segment's polynomial best gives way to the right one's."""
    left = _through(sample, _nodes(sample, start, left_stop), start, stop)
    right = _through(sample, _nodes(sample, right_start, stop), start, stop)
    best, most, total = left_stop, -np.inf, 0.0
    for i in range(start, stop - 1):
        fall = _fall(sample.y[i], sample.tau, left[i - start], right[i - start])
        total += sample.weight[i] * fall
        if total > most and sample.x[i + 1] > sample.x[i]:
            best, most = i + 1, total
    return best


@kernel
def move_cuts(sample: Sample, edges: Ints) -> Ints:
    moved = edges.copy()
    for k in range(1, len(edges) - 1):
        moved[k] = _best_cut(sample, moved[k - 1], edges[k], edges[k], edges[k + 1])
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
        fewer[1] = _best_cut(sample, three[0], three[1], three[2], three[3])
        refit(sample, fewer[:-1], fewer[1:], scratch)
        if weigh(sample, yardstick, three, curve, scratch) < 1.0:
            refit(sample, fewer[:-1], fewer[1:], curve)
            three[1], three[2] = fewer[1], fewer[2]
            last -= 1
    return kept[: last + 1]
