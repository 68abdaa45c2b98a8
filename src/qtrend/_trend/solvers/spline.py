"""Discrete splines on a chain of sites, held piece by piece in Newton form.

A spline of order r changes polynomial at a site `start`, where the two polynomials agree on the
r-1 sites from `start` on. Each piece holds its divided differences at those sites and the next.
Arrays of sites are padded at the end (see `pad`), so that every site has r-1 successors.
"""

from dataclasses import dataclass

import numpy as np

from qtrend._core.arrays import EPSILON, Floats, Ints
from qtrend._core.compiled import Size, inlined, kernel, size, stack_square


@dataclass(frozen=True)
class Spline:
    starts: Ints
    """The first site of each piece, from 0."""
    states: Floats
    """The Newton coefficients of each piece."""
    jumps: Floats
    """The change in the last coefficient at each start, and 0 for the first piece.

    It is carried, because differencing the states would drown a small jump in rounding.
    """

    @property
    def order(self) -> int:
        return int(self.states.shape[1])

    def trimmed(self) -> "Spline":
        """The same spline without the pieces that begin with no jump."""
        if np.count_nonzero(self.jumps) == len(self.jumps) - 1:
            return self
        kept = self.jumps != 0.0
        kept[0] = True
        return Spline(self.starts[kept], self.states[kept], self.jumps[kept])

    def towards(self, other: "Spline", share: float, x: Floats) -> "Spline":
        """The spline `share` of the way to `other`, with the knots of both."""
        starts = np.union1d(self.starts, other.starts)
        mine, theirs = (_restate(x, s.starts, s.states, s.jumps, starts) for s in (self, other))
        return Spline(starts, *(a + share * (b - a) for a, b in zip(mine, theirs, strict=True)))

    def differences(self, x: Floats, count: int, level: int = 0) -> Floats:
        """The divided differences of one level at the first `count` sites; level 0 is θ."""
        values = np.empty(count)
        _evaluate(size(self.order), size(level), x, self.starts, self.states, values)
        return values


def local_rounding(spline: Spline, values: Floats, least: float, scale: float) -> Floats:
    """The rounding in each of `values`, or one for all if it is far under the noise's `scale`.

    A piece is evaluated from its left end, so its rounding is that of its largest value so far.
    """
    relative = 8.0 * 2.0**spline.order * EPSILON
    if (most := relative * max(values.max(), -values.min())) <= max(1e-10 * scale, least):
        return np.array([max(most, least)])
    return least + relative * _largest_so_far(spline.starts, values)


@kernel
def _largest_so_far(starts: Ints, values: Floats) -> Floats:
    sizes, piece = np.empty(len(values)), 0
    for site in range(len(values)):
        is_start = piece < len(starts) and starts[piece] == site
        sizes[site] = max(abs(values[site]), 0.0 if is_start else sizes[site - 1])
        piece += is_start
    return sizes


def pad(x: Floats, order: int) -> Floats:
    last = float(x[-1])
    step = last - float(x[-2]) if len(x) > 1 else 1.0
    return np.concatenate([x, [last + step * k for k in range(1, order + 2)]])


def interpolate(x: Floats, values: Floats, order: int, noise: float = 0.0) -> Spline:
    """The spline through `values` at the sites `x`, without the knots that rounding explains."""
    if order == 1 and noise == 0.0:  # The common case needs no table of differences.
        starts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1])
        levels = values[starts]
        return Spline(starts, levels[:, None], np.concatenate([[0.0], levels[1:] - levels[:-1]]))
    return Spline(*_interpolate(order, x, values, noise))


@kernel
def _interpolate(
    order: int, x: Floats, values: Floats, noise: float
) -> tuple[Ints, Floats, Floats]:
    count = len(values)
    pieces = max(count - order + 1, 1)
    starts, states, jumps = np.zeros(pieces, np.int64), np.zeros((pieces, order)), np.zeros(pieces)
    difference, error = values.copy(), np.abs(values) * (4.0 * EPSILON) + noise
    for k in range(min(order, count)):
        for i in range(count - k if k > 0 else 0):
            span = x[i + k] - x[i]
            difference[i] = (difference[i + 1] - difference[i]) / span
            error[i] = (error[i + 1] + error[i]) / span
        for i in range(pieces):
            states[i, k] = difference[i]
    kept = 1
    for i in range(1, pieces):
        # Comparing with the piece's start, not the previous site, keeps small jumps from adding up.
        first = starts[kept - 1]
        jump = difference[i] - difference[first]
        if abs(jump) > error[i] + error[first]:
            starts[kept], jumps[kept] = i, jump
            for k in range(order):
                states[kept, k] = states[i, k]
            kept += 1
    return starts[:kept].copy(), states[:kept].copy(), jumps[:kept].copy()


@inlined
def fill_basis(table: Floats, r: int, level: int, x: Floats, start: int, site: int) -> None:
    """Row m gets the m-th divided differences, from `site`, of the Newton basis at `start`."""
    table[0, 0] = 1.0
    for k in range(1, r):
        node = x[np.uint64(start + k - 1)]
        for m in range(level + 1):
            table[m, k] = (x[np.uint64(site + m)] - node) * table[m, k - 1]
            if m > 0:
                table[m, k] += table[m - 1, k - 1]


@kernel
def _restate(
    x: Floats, starts: Ints, states: Floats, jumps: Floats, more: Ints
) -> tuple[Floats, Floats]:
    """The states and jumps of the same spline, cut at `more` starts."""
    r, piece = states.shape[1], -1
    table, new_states, new_jumps = np.zeros((r, r)), np.zeros((len(more), r)), np.zeros(len(more))
    for i, start in enumerate(more):
        if piece + 1 < len(starts) and starts[piece + 1] == start:
            piece += 1
            new_jumps[i] = jumps[piece]
            for k in range(r):
                new_states[i, k] = states[piece, k]
            continue
        fill_basis(table, r, r - 1, x, starts[piece], start)
        for level in range(r):
            for k in range(r - 1, level - 1, -1):
                new_states[i, level] += table[level, k] * states[piece, k]
    return new_states, new_jumps


@kernel
def _evaluate(
    order: Size, level: Size, x: Floats, starts: Ints, states: Floats, values: Floats
) -> None:
    table = stack_square(order)
    for piece in range(len(starts)):
        end = starts[piece + 1] if piece + 1 < len(starts) else len(values)
        for site in range(starts[piece], min(end, len(values))):
            fill_basis(table, len(order), len(level), x, starts[piece], site)
            value = 0.0
            for k in range(len(order) - 1, -1, -1):
                value += table[len(level), k] * states[piece, k]
            values[np.uint64(site)] = value


@kernel
def average_rows(
    order: Size,
    level: Size,
    x: Floats,
    starts: Ints,
    site: Ints,
    target: Floats,
    weight: Floats,
    values: Floats,
    labels: Ints,
    groups: int,
) -> Floats:
    """Weighted means by group: the basis, then the target and the value, then the total weight."""
    r = len(order)
    table, sums = stack_square(order), np.zeros((groups, r + 3))
    piece, end = -1, 0
    for i in range(len(site)):
        here, group, mass = site[i], np.uint64(labels[i]), weight[i]
        while here >= end:
            piece += 1
            end = starts[piece + 1] if piece + 1 < len(starts) else len(x)
        fill_basis(table, r, len(level), x, starts[np.uint64(piece)], here)
        for k in range(r):
            sums[group, k] += mass * table[len(level), k]
        sums[group, r] += mass * target[i]
        sums[group, r + 1] += mass * values[np.uint64(here)]
        sums[group, r + 2] += mass
    for row in range(groups):
        for k in range(r + 2):
            sums[row, k] /= sums[row, r + 2]
    return sums
