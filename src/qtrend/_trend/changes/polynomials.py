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
from qtrend._core.compiled import at, bare_kernel, inlined
from qtrend._core.weighted_select import weighted_select

_MOST_STEPS = 200
_MANY_ROWS, _LUMPS = 1000, 32
"""From this many rows times τ(1-τ), searching only some of them saves time."""


class Sample(NamedTuple):
    """Rows in the order of x."""

    x: Floats
    y: Floats
    weight: Floats
    tau: float
    order: int


def workspace(sample: Sample, edges: Ints) -> Floats:
    """Four rows of scratch for any of these segments. Kernels that allocate compile slowly."""
    return np.empty((4, int(np.diff(edges).max(initial=sample.order))))


@inlined
def through(sample: Sample, nodes: Ints, start: int, values: Floats, newton: Floats) -> None:
    """Write the polynomial through the rows `nodes`, up to any padding, from the row `start` on."""
    x, known = sample.x, 0
    while known < len(nodes) and nodes[at(known)] >= 0:
        node = at(nodes[at(known)])
        difference = sample.y[node]
        for j in range(known):
            difference = (difference - newton[at(j)]) / (x[node] - x[at(nodes[at(j)])])
        newton[at(known)] = difference
        known += 1
    for i in range(len(values)):
        values[i] = 0.0
    for k in range(known):
        place, coefficient = x[at(nodes[at(known - 1 - k)])], newton[at(known - 1 - k)]
        for i in range(len(values)):
            values[i] = values[i] * (x[at(start + i)] - place) + coefficient


@inlined
def _descend(sample: Sample, start: int, stop: int, nodes: Ints, work: Floats) -> None:
    """Find the `nodes`, which come as -1. Some stay so if the rows have too few distinct x."""
    x, y, weight, count = sample.x, sample.y, sample.weight, stop - start
    keys, masses, spare, settled = work[0, :count], work[1], work[2], 0
    for step in range(_MOST_STEPS):
        free, usable, wanted = step % len(nodes), 0, 0.0
        through(sample, nodes, start, keys, work[3])
        for i in range(count):
            row, lever = at(start + i), 1.0
            for k in range(len(nodes)):
                if k != free and nodes[k] >= 0:
                    lever *= x[row] - x[at(nodes[k])]
            keys[i] = spare[at(usable)] = (y[row] - keys[i]) / lever
            mass = masses[at(usable)] = weight[row] * abs(lever)
            wanted += mass * (sample.tau if lever > 0.0 else 1.0 - sample.tau)
            usable += lever != 0.0
        if usable == 0:
            break
        key, place = weighted_select(spare[:usable], masses[:usable], wanted), 0
        while keys[at(place)] != key and place < count - 1:
            place += 1
        settled = settled + 1 if start + place == nodes[free] else 1
        nodes[free] = start + place
        if settled == len(nodes):
            break


@bare_kernel
def _descend_each(sample: Sample, starts: Ints, stops: Ints, nodes: Ints, work: Floats) -> None:
    """For the segments that have no nodes yet."""
    for k in range(len(starts)):
        if nodes[k, 0] < 0:
            _descend(sample, starts[k], stops[k], nodes[k], work)


def _all_searched(sample: Sample, count: int) -> Ints:
    """The nodes for the first `count` rows."""
    nodes, work = np.full((1, sample.order), -1), np.empty((4, count + sample.order))
    _descend_each(sample, np.array([0]), np.array([count]), nodes, work)
    return nodes.ravel()


def _drawn(sample: Sample, nodes: Ints) -> Floats:
    curve = np.empty(len(sample.x))
    draw(sample, np.array([[0, len(curve)]]), nodes, curve)
    return curve


@bare_kernel
def _gather(sample: Sample, curve: Floats, band: float, near: Floats, rows: Ints) -> int:
    """Write out the rows within `band` of `curve`, and lumps of the others, which are row -1."""
    count, kept = len(curve), 0
    for lump in range(_LUMPS):
        below = above = below_x = above_x = below_y = above_y = 0.0
        for i in range(count * lump // _LUMPS, count * (lump + 1) // _LUMPS):
            row, k = at(i), at(kept)
            x, y, weight = sample.x[row], sample.y[row], sample.weight[row]
            down, up = weight * (y < curve[row] - band), weight * (y > curve[row] + band)
            below, below_x, below_y = below + down, below_x + down * x, below_y + down * y
            above, above_x, above_y = above + up, above_x + up * x, above_y + up * y
            near[0, k], near[1, k], near[2, k], rows[k] = x, y, weight, i
            kept += down + up == 0.0
        for weight, x, y in ((below, below_x, below_y), (above, above_x, above_y)):
            near[0, kept], near[1, kept], near[2, kept] = x / weight, y / weight, weight
            rows[kept] = -1
            kept += weight > 0.0
    return kept


def _search_near(sample: Sample) -> Ints | None:
    """The nodes, from the rows near a rough polynomial (Portnoy and Koenker), unless that fails.

    The other rows are lumped together, and a few of them may end on the wrong side.
    """
    x, y, weight, tau, order = sample
    stride = int(len(x) ** (1.0 / 3.0) / 2.0)
    few = Sample(x[::stride].copy(), y[::stride].copy(), weight[::stride].copy(), tau, order)
    rough = _drawn(sample, stride * _all_searched(few, len(few.x)))
    # Three standard errors' worth of rows on either side.
    within = min(int(6.0 * order * math.sqrt(tau * (1.0 - tau) * len(few.x))), len(few.x) - 1)
    band = np.partition(np.abs(few.y - rough[::stride]), within)[within]
    near, rows = np.empty((3, len(x) + 2 * _LUMPS)), np.empty(len(x) + 2 * _LUMPS, np.int64)
    count = _gather(sample, rough, band, near, rows)
    found = _all_searched(Sample(near[0], near[1], near[2], tau, order), count)
    if found.min() < 0 or (nodes := rows[found]).min() < 0:
        return None
    crossed = np.flatnonzero((y > rough) != (y > _drawn(sample, nodes)))
    wrong = np.count_nonzero(np.abs(y[crossed] - rough[crossed]) > band)
    return nodes if wrong**2 <= len(x) * tau * (1.0 - tau) else None


def _bounds(edges: Ints) -> tuple[Ints, Ints]:
    return edges[:, :-1].flatten(), edges[:, 1:].flatten()


def fit_nodes(sample: Sample, edges: Ints) -> Ints:
    """For each row of `edges`, the nodes of each of its segments, padded with -1."""
    (starts, stops), work = _bounds(edges), workspace(sample, edges)
    nodes = np.full((len(starts), sample.order), -1)
    x, y, weight, tau, order = sample
    if order > 1:
        for k in np.flatnonzero((stops - starts) * tau * (1.0 - tau) >= _MANY_ROWS):
            part = slice(starts[k], stops[k])
            if (
                found := _search_near(Sample(x[part], y[part], weight[part], tau, order))
            ) is not None:
                nodes[k] = starts[k] + found
    _descend_each(sample, starts, stops, nodes, work)
    return nodes.reshape(len(edges), edges.shape[1] - 1, sample.order)


@bare_kernel
def _draw_each(
    sample: Sample, starts: Ints, stops: Ints, nodes: Ints, curve: Floats, newton: Floats
) -> None:
    for k in range(len(starts)):
        through(sample, nodes[k], starts[k], curve[starts[k] : stops[k]], newton)


def draw(sample: Sample, edges: Ints, nodes: Ints, curve: Floats) -> None:
    """Write the polynomials that `fit_nodes` gave for these `edges` into `curve`."""
    order = sample.order
    _draw_each(sample, *_bounds(edges), nodes.reshape(-1, order), curve, np.empty(order))


def fit_curve(sample: Sample, edges: Ints) -> Floats:
    """At each row, the best polynomial of its segment."""
    curve = np.empty(len(sample.y))
    draw(sample, edges[None], fit_nodes(sample, edges[None]), curve)
    return curve


def tangents(sample: Sample, nodes: Ints, rows: Ints) -> Floats:
    """The level and the slope of the polynomial through each row of `nodes`, at each of `rows`."""
    x, newton, level, slope = sample.x[nodes], sample.y[nodes], *np.zeros((2, len(rows)))
    for k in range(1, nodes.shape[1]):
        is_node = nodes[:, k:] >= 0
        gaps = np.where(is_node, x[:, k:] - x[:, k - 1 : k], 1.0)
        newton[:, k:] = is_node * (newton[:, k:] - newton[:, k - 1 : k]) / gaps
    for k in reversed(range(nodes.shape[1])):
        lever = sample.x[rows] - x[:, k]
        level, slope = level * lever + newton[:, k], slope * lever + level
    return np.column_stack([level, slope])
