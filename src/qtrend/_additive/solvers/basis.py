"""Discrete B-splines on a term's candidate knots.

Piece i lies between nodes i and i+1, and is a mix of coefficients i … i+order-1. A curve is
monotone over the sites exactly when its coefficients are.
"""

import numpy as np

from qtrend._additive.solvers.sites import Indices, Sites, position
from qtrend._additive.terms import Curve
from qtrend._core.arrays import EPSILON, Flags, Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._trend.pieces import Pieces

WIDTH = 4
"""The most coefficients in one jump."""


class Basis:
    """`knots` are the jumps that may be open. A periodic term needs at least one."""

    def __init__(self, sites: Sites, knots: Ints) -> None:
        self.sites, self.knots = sites, knots
        order, (first, end) = sites.order, sites.jump_range
        if sites.period:
            self.nodes = np.concatenate([knots, knots[:1] + len(sites.x)])
            self.count = len(knots)
        else:
            self.nodes = np.concatenate([[first - 1], knots, [end]])
            self.count = len(knots) + order
        self.edges, self.taylor, self.areas, self._falls = _expand(
            sites.x, sites.period, order, self.nodes
        )
        self.columns = (np.arange(len(self.edges))[:, None] + np.arange(order)) % self.count
        """The coefficients of each piece."""

    def piece_of_row(self) -> Indices:
        sites = self.sites
        return _piece_of_site(self.nodes, len(sites.x), bool(sites.period)).take(sites.of_row)

    def offsets(self, positions: Floats, pieces: Indices) -> Floats:
        """From the edge of each one's piece. The last piece of a circle wraps round."""
        sites = self.sites
        if sites.period:
            positions = positions + sites.period * (positions <= sites.x[self.nodes[0]])
        return np.asarray(positions - self.edges.take(pieces))

    def jump_rows(self) -> tuple[Ints, Floats]:
        """The columns and values that give the jump at each knot."""
        return _jump_rows(self.taylor, self.count, len(self.knots))

    def anchors(self, shares: Floats, lever: float) -> Flags:
        """The knots at which the solver's dual, as `shares` of lam, can be trusted.

        Rounding in a closed jump's dual grows with its stiffness. `lever` is lam per unit weight.
        """
        sites = self.sites
        return _anchors(sites.x[self.knots], sites.span, sites.order, shares, lever)

    def curve(self, coef: Floats) -> Curve:
        sites, local = self.sites, coef[self.columns]
        # The splines add up to 1, so this gives a flat piece a slope of exactly 0.
        derivatives = np.einsum("pdc,pc->pd", self.taylor, local - local[:, :1])
        derivatives[:, 0] += local[:, 0]
        edges, x = self.edges, sites.x
        if sites.period:
            earlier = int(self.knots[-1]) + (sites.order != 2)
            first = x[0] if earlier == len(x) else x[earlier] - sites.period
            edges = np.concatenate([[first], edges])
            derivatives = np.concatenate([derivatives[-1:], derivatives])
        pieces = Pieces(edges, derivatives, np.ones(len(edges), np.bool_))
        return Curve(
            pieces, float(x[0]), float(x[-1]), sites.period, sites.blur, sites.spec.is_held
        )

    def through(self, curve: Curve) -> Floats:
        """The coefficients of `curve` if it has no other knots, and else of a curve near it."""
        sites, x = self.sites, self.sites.x
        if sites.order < 3:
            return curve.raw(x[(self.nodes[: self.count] + (sites.order == 1)) % len(x)])
        before, after = x[self.nodes[:-1]], x[(self.nodes[:-1] + 1) % len(x)]
        middles = curve.raw(after) + self._falls * curve.raw((before + self.edges) / 2.0, 1)
        if sites.period:
            return np.roll(middles, 1)
        return np.concatenate([curve.raw(x[:1]), middles, curve.raw(x[-1:])])


@kernel
def _expand(
    x: Floats, period: float, order: int, nodes: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each piece's edge, and there the derivatives of its splines.

    At order 3 the slope between sites is a polyline over their midpoints. `areas` lie under its
    hats, and `falls` under the part of each hat that is beyond the edge.
    """
    count = len(nodes) - 1
    edges, taylor = np.empty(count), np.zeros((count, order, order))
    areas, falls, lengths = np.zeros(count + 1), np.zeros(count), np.empty(count)
    for i in range(count):
        a, b = nodes[i], nodes[i + 1]
        xa, xa1 = position(x, period, 0.0, a), position(x, period, 0.0, a + 1)
        xb, xb1 = position(x, period, 0.0, b), position(x, period, 0.0, b + 1)
        edges[i], taylor[i, 0, 0] = xa if order == 2 else xa1, 1.0
        if order == 2:
            taylor[i, 1, 0], taylor[i, 1, 1] = -1.0 / (xb - xa), 1.0 / (xb - xa)
        elif order == 3:
            lengths[i] = 0.5 * ((xb - xa) + (xb1 - xa1))
            falls[i] = 0.5 * (xb - xa1) * ((xb1 - xa1) / lengths[i])
            areas[i] += (xa1 - xa) + falls[i]
            areas[i + 1] += 0.5 * (xb - xa) * ((xb - xa1) / lengths[i])
    if order == 3:
        if period > 0.0:
            areas[0] += areas[count]
            areas[count] = areas[0]
        else:
            areas[count] += x[-1] - x[-2]
        for i in range(count):
            a, b = nodes[i], nodes[i + 1]
            ahead = 0.5 * (position(x, period, 0.0, b) - edges[i])
            ahead += 0.5 * (position(x, period, 0.0, b + 1) - edges[i])
            behind = 0.5 * (edges[i] - position(x, period, 0.0, a))
            fading, rising = 1.0 / (lengths[i] * areas[i]), 1.0 / (lengths[i] * areas[i + 1])
            taylor[i, 0, 0] = falls[i] / areas[i]
            taylor[i, 1, 0], taylor[i, 1, 2] = -ahead * fading, behind * rising
            taylor[i, 2, 0], taylor[i, 2, 2] = fading, rising
            for d in range(3):
                taylor[i, d, 1] = (1.0 if d == 0 else 0.0) - taylor[i, d, 0] - taylor[i, d, 2]
    return edges, taylor, areas, falls


@kernel
def _piece_of_site(nodes: Ints, count: int, is_periodic: bool) -> Indices:
    pieces, last = np.empty(count, np.uint32), len(nodes) - 2
    piece = 0
    for site in range(count):
        while piece < last and site > nodes[piece + 1]:
            piece += 1
        pieces[site] = last if is_periodic and site <= nodes[0] else piece
    return pieces


@kernel
def _jump_rows(taylor: Floats, count: int, knots: int) -> tuple[Ints, Floats]:
    pieces, order = len(taylor), taylor.shape[1]
    columns, values = np.empty((knots, WIDTH), np.int64), np.zeros((knots, WIDTH))
    for k in range(knots):
        left = (k - 1) % pieces if knots == pieces else k
        for c in range(WIDTH):
            columns[k, c] = (left + min(c, order)) % count
        for c in range(order):
            values[k, c] -= taylor[left, order - 1, c]
            values[k, c + 1] += taylor[(left + 1) % pieces, order - 1, c]
    return columns, values


@kernel
def _anchors(x: Floats, span: float, order: int, shares: Floats, lever: float) -> Flags:
    is_anchor, last = np.zeros(len(x), np.bool_), -np.inf
    for k in range(len(x)):
        gap = min(x[k] - x[k - 1] if k else span, x[k + 1] - x[k] if k + 1 < len(x) else span)
        is_sound = abs(shares[k]) > 0.99 or lever < 1e3 * gap ** (order - 1)
        # Between close anchors, the last digit of lam would be worth a large force.
        if is_sound and (x[k] - last) ** (order - 1) > 1e-4 * lever:
            is_anchor[k], last = True, x[k]
    if len(x) and last == -np.inf:
        is_anchor[np.abs(shares).argmax()] = True
    return is_anchor


@kernel
def fill_rows(
    taylor: Floats,
    mixed: Ints,
    pieces: Indices,
    offsets: Floats,
    columns: Indices,
    values: Floats,
    place: int,
) -> None:
    """Write the splines at each row from entry `place` on. A piece is `mixed` of those."""
    order = taylor.shape[1]
    for i in range(len(pieces)):
        piece, offset = pieces[i], offsets[i]
        for c in range(order):
            value = taylor[piece, 0, c]
            if order > 1:
                bend = 0.5 * offset * taylor[piece, 2, c] if order == 3 else 0.0
                rise = offset * (taylor[piece, 1, c] + bend)
                # Where a spline ends, its rounding would leak a huge coefficient into the next row.
                value = value + rise if abs(value + rise) > 4.0 * EPSILON * abs(rise) else 0.0
            columns[i, at(place + c)], values[i, at(place + c)] = mixed[piece, c], value
