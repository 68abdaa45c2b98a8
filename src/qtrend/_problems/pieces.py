"""A fitted trend as a piecewise polynomial on the whole line."""

import math
from dataclasses import dataclass

import numpy as np

from qtrend._arrays import Floats
from qtrend._solvers.chain.spline import Spline


@dataclass(frozen=True)
class Pieces:
    breaks: Floats
    """Where each piece begins. The first and last also serve beyond the data."""
    derivatives: Floats
    """Each piece's value, slope and so on where it begins."""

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
        return cls(breaks, taylor * [math.factorial(k) for k in range(order)])

    def __call__(self, x: Floats, derivative: int = 0) -> Floats:
        piece = np.maximum(self.breaks.searchsorted(x, "right") - 1, 0)
        offset, values = x - self.breaks[piece], np.zeros(np.shape(x))
        for k in range(self.derivatives.shape[1] - 1, derivative - 1, -1):
            values = self.derivatives[piece, k] + values * offset / (k - derivative + 1)
        return values
