"""A fitted trend as a piecewise polynomial on the whole line."""

import math
from dataclasses import dataclass

import numpy as np

from qtrend._core.arrays import Flags, Floats
from qtrend._trend.solvers.spline import Spline

_AGREEMENT, _LEAST_AGREEMENT = 1e-12, 1e-11
"""With the certified values: relative to each, and to the noise or the small values."""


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
