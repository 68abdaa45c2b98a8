"""Which of a fit's knots mark real changes, and where exactly those lie.

The knots cut the rows into segments, and each gets a polynomial of its own, free of the penalty's
shrinkage. A cut stays only if the evidence for it is more than the noise would give somewhere.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from qtrend._arrays import EPSILON, Floats, Ints
from qtrend._problems.protocol import Rows
from qtrend._solvers.polynomials import best_nodes, through
from qtrend._tuning.noise import Noise, dithered, resolution

_PRICE = 3.0
_BLOCK = 50


def find_changes(
    x: Floats, rows: Rows, fitted: Floats, tau: float, order: int, knots: Ints, strictness: float
) -> Ints:
    """The sites at which new segments begin. `fitted` is the curve at the sites `x`."""
    if len(knots) == 0:
        return knots
    segments = _Segments(x, rows, fitted, tau, order)
    edges = [0, *rows.site.searchsorted(knots).tolist(), len(rows.y)]
    # A close fit hides noise, so it is measured again as the segments grow.
    while len(edges) > 2:
        count = len(edges)
        edges = segments.prune(edges, segments.judge(edges, strictness))
        if len(edges) == count:
            break
    return rows.site[edges[1:-1]]


Judge = Callable[[int, int, Floats, Floats], float]
"""The evidence on some rows for one curve against another, as a multiple of what a change needs."""


class _Segments:
    def __init__(self, x: Floats, rows: Rows, fitted: Floats, tau: float, order: int) -> None:
        missed = np.mean(rows.y != fitted[rows.site])
        y = rows.y - np.median(rows.y)
        self._floor = 1e-9 * float(np.ptp(fitted)) + 64.0 * EPSILON * float(np.abs(fitted).max())
        self._step = max(resolution(y) if missed > 0.1 else 0.0, self._floor)
        self._y, self._x = dithered(y, self._step), (x / (x[-1] - x[0]))[rows.site]
        self._rows, self._tau, self._order = rows, tau, order
        self._nodes = cache(
            lambda a, b: best_nodes(self._x, self._y, rows.weight, tau, order, a, b)
        )

    def _curve(self, start, stop, low=None, high=None) -> Floats:
        return through(
            self._x,
            self._y,
            self._nodes(start, stop),
            start if low is None else low,
            stop if high is None else high,
        )

    def _curves(self, *edges) -> Floats:
        return np.concatenate([self._curve(*each) for each in pairwise(edges)])

    def _gains(self, start, stop, curve, other):
        y = np.clip(self._y[start:stop], np.minimum(curve, other), np.maximum(curve, other))
        return (y - other) * (self._tau - (y < other)) - (y - curve) * (self._tau - (y < curve))

    def judge(self, edges, strictness) -> Judge:
        rows = self._rows
        residuals = self._y - self._curves(*edges)
        noise = Noise(Rows(residuals, rows.weight, rows.site), self._step)
        zero = np.zeros(len(residuals))
        scale = max(noise.scales(zero, (len(edges) - 1) * self._order, [self._tau])[0], self._floor)
        inflation = noise.inflation(zero)
        price = strictness * _PRICE * math.log(max(noise.count, 8)) * inflation
        cap = price / (self._order + 1.5)
        self.info = scale, inflation

        def evidence(start, stop, curve, other):
            gains = self._gains(start, stop, curve, other) / scale
            damped = np.copysign(np.minimum(2.0 * np.log1p(np.abs(gains)), cap), gains)
            return float(damped @ rows.weight[start:stop]) / noise.unit / price

        return evidence

    def prune(self, edges, judge):
        worth = cache(lambda a, b, c: judge(a, c, self._curves(a, b, c), self._curve(a, c)))
        while True:
            worths = np.array([np.inf, *map(worth, edges, edges[1:], edges[2:]), np.inf])
            weak = (
                (worths[1:-1] < 1.0) & (worths[1:-1] < worths[:-2]) & (worths[1:-1] <= worths[2:])
            )
            if not weak.any():
                return edges
            edges = np.delete(edges, np.flatnonzero(weak) + 1).tolist()
