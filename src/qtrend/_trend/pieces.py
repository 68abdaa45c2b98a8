"""A fitted trend as a piecewise polynomial on the whole line."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qtrend._core.arrays import Flags, Floats
from qtrend._core.compiled import kernel
from qtrend._trend.solvers.spline import Spline

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

_AGREEMENT, _LEAST_AGREEMENT = 1e-12, 1e-11
"""With the certified values: relative to each, and to the noise or the small values."""
_NEAR = 1e-11
"""Of the range of x: a root this close to an edge is that edge, found with rounding."""


@dataclass(frozen=True)
class Pieces:
    edges: Floats
    """Where each expansion begins. The first and last also serve beyond the data."""
    derivatives: Floats
    """The value, slope and so on at each edge."""
    is_break: Flags
    """Whether a new polynomial begins there. If not, the same one is expanded afresh."""

    @property
    def breaks(self) -> Floats:
        return self.edges[self.is_break]

    @classmethod
    def of(cls, spline: Spline, x: Floats) -> "Pieces":
        """Neighbouring polynomials agree on order-1 sites; they change over at the middle one."""
        order, last = spline.order, len(x) - 1
        begins = spline.starts + (order - 1) // 2
        begins[0] = 0
        breaks, taylor = x[begins], spline.states.copy()
        for sweep in range(order - 1):
            for k in range(order - 2, sweep - 1, -1):
                node = x[np.minimum(spline.starts + k - sweep, last)]
                taylor[:, k] += (breaks - node) * taylor[:, k + 1]
        derivatives = taylor * [math.factorial(k) for k in range(order)]
        return cls(breaks, derivatives, np.ones(len(breaks), np.bool_))

    def pinned(self, x: Floats, values: Floats, scale: float) -> "Pieces":
        """Expanded afresh wherever terms cancel, as after a long gap, so as to give `values`."""
        pieces, orders = self, range(1, self.derivatives.shape[1])
        sizes = np.abs(values)
        sample = np.sort(sizes[:: len(x) // 255 + 1])
        small = np.append(sample[sample > 0.0], scale)[np.count_nonzero(sample) // 50]
        allowed = _AGREEMENT * sizes + _LEAST_AGREEMENT * min(scale, small)
        is_pinned = np.zeros(len(x), np.bool_)
        while (is_missed := (np.abs(pieces(x) - values) > allowed) & ~is_pinned).any():
            is_pinned |= is_missed
            fresh = np.column_stack([values[is_pinned], *(self(x[is_pinned], k) for k in orders)])
            edges, first = np.unique(np.append(x[is_pinned], self.edges), return_index=True)
            derivatives = np.vstack([fresh, self.derivatives])[first]
            pieces = Pieces(edges, derivatives, np.isin(edges, self.breaks))
        return pieces

    def __call__(self, x: Floats, derivative: int = 0) -> Floats:
        piece = np.maximum(self.edges.searchsorted(x, "right") - 1, 0)
        offset, values = x - self.edges[piece], np.zeros(np.shape(x))
        for k in range(self.derivatives.shape[1] - 1, derivative - 1, -1):
            values = self.derivatives[piece, k] + values * offset / (k - derivative + 1)
        return values

    def to_ppoly(self, last: float) -> "PPoly":
        """Its last breakpoint is `last`, unless a piece begins there or later."""
        from scipy.interpolate import PPoly

        end = self.edges[-1]
        end = last if last > end else end + max(end - self.edges[0], abs(end), 1.0)
        taylor = self.derivatives / [math.factorial(k) for k in range(self.derivatives.shape[1])]
        return PPoly(taylor.T[::-1], np.append(self.edges, end))

    def within(self, low: float, high: float, last: float) -> "Pieces":
        """Clipped on the whole line. `last` is where the data end."""
        curve, order = self.to_ppoly(last), self.derivatives.shape[1]
        span = curve.x[-1] - curve.x[0]
        roots = np.concatenate([curve.solve(v, False) for v in (low, high) if math.isfinite(v)])
        roots = roots[np.isfinite(roots)]
        # A curve that rests on a limit crosses it by rounding, which must make no pieces.
        beside = [curve.x.searchsorted(roots + side * _NEAR * span) for side in (-1, 1)]
        edges = np.union1d(np.append(self.edges, last), roots[beside[0] == beside[1]])
        reach = max(span, edges[-1] - edges[0])
        edges = np.append(edges[0] - reach, edges)
        middles = self(edges + np.diff(edges, append=edges[-1] + reach) / 2.0)
        rounding = _AGREEMENT * np.abs(self(curve.x)).max()
        side = (middles > high - rounding).astype(int) - (middles < low + rounding)

        is_turn, is_own = np.diff(side, prepend=side[0]) != 0, np.isin(edges, self.edges)
        is_break = is_turn | (np.isin(edges, self.breaks) & (side == 0))
        is_kept = is_turn | is_own
        is_kept[0] = is_turn[1]
        is_break[is_kept.argmax()] = True
        derivatives = np.column_stack([self(edges, k) for k in range(order)])
        derivatives[side != 0] = 0.0
        derivatives[:, 0] = np.select([side < 0, side > 0], [low, high], derivatives[:, 0])
        return Pieces(edges[is_kept], derivatives[is_kept], is_break[is_kept])


@kernel
def values_along(x: Floats, edges: Floats, derivatives: Floats) -> Floats:
    """`Pieces` of up to order 3 at rising `x`, where each holds a run and needs no search."""
    values, order, piece = np.empty(len(x)), derivatives.shape[1], 0
    for i in range(len(x)):
        while piece + 1 < len(edges) and edges[piece + 1] <= x[i]:
            piece += 1
        offset, value = x[i] - edges[piece], derivatives[piece, order - 1]
        if order == 3:
            value = derivatives[piece, 1] + value * offset * 0.5
        values[i] = derivatives[piece, 0] + value * offset if order > 1 else value
    return values
