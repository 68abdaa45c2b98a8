"""The unpenalised quantile polynomial of a segment of rows.

An optimal polynomial passes through `order` of its rows, the nodes. Each step of the search frees
one node and moves along the polynomial that is 0 at the others, and the best move is a weighted
quantile. That ends at the optimum unless further rows lie on the polynomial too, which a dither in
y rules out.
"""

import math
from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, kernel, signed
from qtrend._core.weighted_select import weighted_select

_MOST_STEPS = 200
_MANY_ROWS, _LUMPS = 500, 32
"""From this many rows times τ(1-τ), searching only some of them saves time."""


class Sample(NamedTuple):
    """Rows in the order of x."""

    x: Floats
    y: Floats
    weight: Floats
    tau: float
    order: int


@kernel
def _newton(sample: Sample, nodes: Ints) -> Floats:
    """The divided differences of the rows `nodes`, up to any padding."""
    x, y, newton = sample.x, sample.y, np.empty(len(nodes))
    for k in range(len(nodes)):
        if nodes[k] < 0:
            return newton[:k]
        newton[k] = y[nodes[k]]
        for j in range(k):
            newton[k] = (newton[k] - newton[j]) / (x[nodes[k]] - x[nodes[j]])
    return newton


@kernel
def through(sample: Sample, nodes: Ints, start: int, stop: int) -> Floats:
    """The polynomial through the rows `nodes`, at the rows from `start` to `stop`."""
    x, newton = sample.x, _newton(sample, nodes)
    values, along = np.zeros(stop - start), x[start:stop]
    for k in range(len(newton) - 1, -1, -1):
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
def _blank(sample: Sample, count: int) -> Sample:
    return Sample(np.empty(count), np.empty(count), np.empty(count), sample.tau, sample.order)


@kernel
def _rough(sample: Sample, start: int, stop: int) -> tuple[Floats, float]:
    """The polynomial of a few of the rows, and the distance from it within which the best lies."""
    stride = int((stop - start) ** (1.0 / 3.0) / 2.0)
    count = (stop - start) // stride
    few = _blank(sample, count)
    for k in range(count):
        row = start + k * stride
        few.x[k], few.y[k], few.weight[k] = sample.x[row], sample.y[row], sample.weight[row]
    nodes = _descend(few, signed(0), count)
    for k in range(len(nodes)):
        nodes[k] = start + stride * nodes[k]
    curve = through(sample, nodes, start, stop)
    for k in range(count):
        few.y[k], few.weight[k] = abs(few.y[k] - curve[k * stride]), 1.0
    # Three standard errors' worth of rows on either side.
    within = 6.0 * sample.order * math.sqrt(sample.tau * (1.0 - sample.tau) * count)
    return curve, weighted_select(few.y, few.weight, within)


@kernel
def _near(sample: Sample, start: int, curve: Floats, band: float) -> tuple[Sample, Ints]:
    """The rows within `band` of `curve`, and their numbers. Lumps of the others have number -1."""
    count, kept = len(curve), 0
    near, rows = _blank(sample, count + 2 * _LUMPS), np.empty(count + 2 * _LUMPS, np.int64)
    for lump in range(_LUMPS):
        below = above = below_x = above_x = below_y = above_y = 0.0
        for i in range(count * lump // _LUMPS, count * (lump + 1) // _LUMPS):
            row = at(start + i)
            x, y, weight = sample.x[row], sample.y[row], sample.weight[row]
            down, up = weight * (y < curve[i] - band), weight * (y > curve[i] + band)
            below, below_x, below_y = below + down, below_x + down * x, below_y + down * y
            above, above_x, above_y = above + up, above_x + up * x, above_y + up * y
            near.x[kept], near.y[kept], near.weight[kept], rows[kept] = x, y, weight, start + i
            kept += down + up == 0.0
        for weight, x, y in ((below, below_x, below_y), (above, above_x, above_y)):
            near.x[kept], near.y[kept], near.weight[kept] = x / weight, y / weight, weight
            rows[kept] = -1
            kept += weight > 0.0
    return near, rows[:kept]


@kernel
def _best_nodes(sample: Sample, start: int, stop: int) -> Ints:
    """Of the best polynomial for these rows; fewer than `order` if they have fewer distinct x.

    Among many rows, only those near a rough polynomial are searched (Portnoy and Koenker). The
    others are lumped together, and a few of them may end on the wrong side.
    """
    chance = (stop - start) * sample.tau * (1.0 - sample.tau)
    if sample.order == 1 or chance < _MANY_ROWS:
        return _descend(sample, start, stop)
    rough, band = _rough(sample, start, stop)
    near, rows = _near(sample, start, rough, band)
    nodes = _descend(near, signed(0), len(rows))
    for k in range(len(nodes)):
        nodes[k] = rows[nodes[k]]
        if nodes[k] < 0:
            return _descend(sample, start, stop)
    curve, y, wrong = through(sample, nodes, start, stop), sample.y[start:stop], 0
    for i in range(len(y)):
        wrong += (abs(y[i] - rough[i]) > band) & ((y[i] > rough[i]) != (y[i] > curve[i]))
    return nodes if wrong**2 <= chance else _descend(sample, start, stop)


@kernel
def fit_nodes(sample: Sample, edges: Ints) -> Ints:
    """For each row of `edges`, the nodes of each of its segments, padded with -1."""
    nodes = np.empty((len(edges), edges.shape[1] - 1, sample.order), np.int64)
    for group in range(len(edges)):
        for k in range(edges.shape[1] - 1):
            found = _best_nodes(sample, edges[group, k], edges[group, k + 1])
            for j in range(sample.order):
                nodes[group, k, j] = found[j] if j < len(found) else -1
    return nodes


@kernel
def draw(sample: Sample, edges: Ints, nodes: Ints, curve: Floats) -> None:
    """Write the polynomials that `fit_nodes` gave for these `edges` into `curve`."""
    for group in range(len(edges)):
        for k in range(edges.shape[1] - 1):
            start = edges[group, k]
            values = through(sample, nodes[group, k], start, edges[group, k + 1])
            for i in range(len(values)):
                curve[at(start + i)] = values[i]


def fit_curve(sample: Sample, edges: Ints) -> Floats:
    """At each row, the best polynomial of its segment."""
    curve = np.empty(len(sample.y))
    draw(sample, edges[None], fit_nodes(sample, edges[None]), curve)
    return curve


@kernel
def tangents(sample: Sample, nodes: Ints, rows: Ints) -> Floats:
    """The level and the slope of the polynomial through each row of `nodes`, at each of `rows`."""
    found = np.empty((len(rows), 2))
    for k in range(len(rows)):
        newton, level, slope = _newton(sample, nodes[k]), 0.0, 0.0
        for j in range(len(newton) - 1, -1, -1):
            lever = sample.x[rows[k]] - sample.x[nodes[k, j]]
            level, slope = level * lever + newton[j], slope * lever + level
        found[k, 0], found[k, 1] = level, slope
    return found
