"""The unpenalised quantile polynomial of a segment of rows.

An optimal polynomial passes through `order` of its rows, the nodes. Each step of the search frees
one node and moves along the polynomial that is 0 at the others, and the best move is a weighted
quantile. That ends at the optimum unless further rows lie on the polynomial too, which a dither in
y rules out.
"""

from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import kernel, signed
from qtrend._core.weighted_select import weighted_select

_MOST_STEPS = 200
_MANY_ROWS, _LUMPS = 2000, 32
"""With this many rows on the thinner side of a polynomial, a sample of them saves time."""


class Sample(NamedTuple):
    """Rows in the order of x."""

    x: Floats
    y: Floats
    weight: Floats
    tau: float
    order: int


@kernel
def _newton(x: Floats, y: Floats, nodes: Ints) -> Floats:
    """The divided differences of the rows `nodes`."""
    newton = np.empty(len(nodes))
    for k in range(len(nodes)):
        newton[k] = y[nodes[k]]
        for j in range(k):
            newton[k] = (newton[k] - newton[j]) / (x[nodes[k]] - x[nodes[j]])
    return newton


@kernel
def through(sample: Sample, nodes: Ints, start: int, stop: int) -> Floats:
    """The polynomial through the rows `nodes`, at the rows from `start` to `stop`."""
    x, newton = sample.x, _newton(sample.x, sample.y, nodes)
    values, along = np.zeros(stop - start), x[start:stop]
    for k in range(len(nodes) - 1, -1, -1):
        node, coefficient = x[nodes[k]], newton[k]
        for i in range(len(values)):
            values[i] = values[i] * (along[i] - node) + coefficient
    return values


@kernel
def _descend(sample: Sample, start: int, stop: int) -> Ints:
    x, y, weight = sample.x[start:stop], sample.y[start:stop], sample.weight[start:stop]
    keys, masses, rows = np.empty(len(x)), np.empty(len(x)), np.empty(len(x), np.int64)
    spare = np.empty(len(x))
    nodes, known, settled = np.empty(sample.order, np.int64), 0, 0
    for step in range(_MOST_STEPS):
        free, usable, wanted = step % sample.order, 0, 0.0
        curve = through(sample, nodes[:known], start, stop)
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
def best_nodes(sample: Sample, start: int, stop: int) -> Ints:
    """Of the best polynomial for these rows; fewer than `order` if they have fewer distinct x.

    Among many rows, a sample gives a first polynomial, and only the rows near that are then
    searched (Portnoy and Koenker). The others are lumped together, and a few may change sides.
    """
    count, tau, order = stop - start, sample.tau, sample.order
    if order == 1 or count * min(tau, 1.0 - tau) < _MANY_ROWS:
        return _descend(sample, start, stop)
    x, y, weight = sample.x[start:stop], sample.y[start:stop], sample.weight[start:stop]
    stride = int(np.cbrt(count) / 2.0)
    few = Sample(x[::stride].copy(), y[::stride].copy(), weight[::stride].copy(), tau, order)
    first = through(sample, start + stride * _descend(few, signed(0), len(few.x)), start, stop)
    sizes = np.abs(few.y - first[::stride])
    # The band holds three standard errors' worth of rows on either side.
    share = min(6.0 * order * np.sqrt(tau * (1.0 - tau) / len(sizes)), 1.0)
    band = weighted_select(sizes, np.ones(len(sizes)), share * len(sizes))

    size = count + 2 * _LUMPS
    near, rows = (
        Sample(np.empty(size), np.empty(size), np.empty(size), tau, order),
        np.empty(size, np.int64),
    )
    kept = signed(0)
    for lump in range(_LUMPS):
        sums = np.zeros((2, 3))
        for i in range(count * lump // _LUMPS, count * (lump + 1) // _LUMPS):
            if abs(y[i] - first[i]) <= band:
                near.x[kept], near.y[kept], near.weight[kept], rows[kept] = x[i], y[i], weight[i], i
                kept += 1
            else:
                side = 1 if y[i] > first[i] else 0
                sums[side, 0] += weight[i]
                sums[side, 1] += weight[i] * x[i]
                sums[side, 2] += weight[i] * y[i]
        for side in range(2):
            if (mass := sums[side, 0]) > 0.0:
                near.x[kept], near.y[kept] = sums[side, 1] / mass, sums[side, 2] / mass
                near.weight[kept], rows[kept] = mass, -1
                kept += 1

    nodes = rows[_descend(near, signed(0), kept)]
    if nodes.min() >= 0:
        last, crossed = through(sample, start + nodes, start, stop), 0
        for i in range(count):
            crossed += (abs(y[i] - first[i]) > band) & ((y[i] > first[i]) != (y[i] > last[i]))
        if crossed**2 <= count * tau * (1.0 - tau):  # Chance moves the fit by as many.
            return start + nodes
    return _descend(sample, start, stop)


@kernel
def refit(sample: Sample, starts: Ints, stops: Ints, curve: Floats) -> None:
    """Write the best polynomial of each of these segments into `curve`."""
    for k in range(len(starts)):
        start, stop = starts[k], stops[k]
        values = through(sample, best_nodes(sample, start, stop), start, stop)
        for i in range(len(values)):
            curve[start + i] = values[i]


@kernel
def sides(sample: Sample, exact: Floats, edges: Ints, cuts: Ints) -> Floats:
    """The levels at the rows either side of each of `edges[cuts]`, and then the slopes there.

    `exact` is y without its dither.
    """
    x, found = sample.x, np.empty((len(cuts), 4))
    for k in range(len(cuts)):
        for side in range(2):
            nodes = best_nodes(sample, edges[cuts[k] - 1 + side], edges[cuts[k] + side])
            newton, level, slope = _newton(x, exact, nodes), 0.0, 0.0
            for j in range(len(nodes) - 1, -1, -1):
                lever = x[edges[cuts[k]] - 1 + side] - x[nodes[j]]
                level, slope = level * lever + newton[j], slope * lever + level
            found[k, side], found[k, 2 + side] = level, slope
    return found
