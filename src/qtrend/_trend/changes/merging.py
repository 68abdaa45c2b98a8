"""Cuts between polynomial segments, merged until each is more than noise would give anywhere.

The constants were set by simulation; `benchmarks/jobs.py` counts the misses and false alarms.
"""

import math
from functools import cached_property
from typing import Self

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.problem import Rows
from qtrend._select.dependence import autocorrelation
from qtrend._select.local import bursts, local_mean
from qtrend._select.noise import Noise
from qtrend._trend.changes.polynomials import Sample, refit
from qtrend._trend.changes.segments import (
    Yardstick,
    absorb,
    move_cuts,
    thin,
    weigh,
    weigh_cuts,
)

INDEPENDENT = 1.5
"""The most inflation that independent noise shows."""
_PRICE = 3.2
"""Of a change, in twice the log-likelihood ratio, per log of the number of rows."""
_PARAMETER_SHARE = 0.35
"""The price of one parameter, as a share of that."""
_PARAMETER_PRICE, _FIRST_CHANGE_PRICE = 1.25, 4.0
"""In the units of `Noise.surprise`."""
_SUDDEN = 4.0
"""Correlated noise seldom moves by this many of its usual steps from one row to the next."""
_UNEXPLAINED = 1.6
"""Residuals this much more correlated than a rival's still hold something that it found."""
_LEAST_SCALE = 1.7
"""In usual losses: that of Cauchy noise. Only ties, which say nothing, make it look smaller."""
_IDLE_SHARE = 0.1
"""A parameter that fits only noise gains about half this share of the price."""
_MANY = 200
"""Up to this many cuts, weighing each by itself takes little time."""
_BLOCK, _CELLS, _MOST_ROUNDS = 50, 128, 30


class Context:
    """Rows without ties, at the positions `x`, and what is known of their noise before any cut."""

    def __init__(self, x: Floats, rows: Rows, tau: float, rounding: float, strictness: float):
        self.x, self.rows, self.tau, self.rounding = x, rows, tau, rounding
        self.noise = Noise(rows, 0.0)
        self.price = strictness * _PRICE * math.log(max(self.noise.count, 8.0))
        self.jitter = float(np.median(np.abs(np.diff(rows.y)))) + rounding
        self.bends = bursts(rows.y)
        # Well under the usual loss, except in a burst of noise too short for the blocks to see.
        self.least_loss = 0.2 * min(tau, 1.0 - tau) * self.bends + rounding

    def sample(self, order: int) -> Sample:
        return Sample(self.x, self.rows.y, self.rows.weight, self.tau, order)


class Segments:
    """`edges` are the first row of each segment, and then the number of rows."""

    def __init__(self, context: Context, order: int, edges: Ints) -> None:
        self.context, self.sample = context, context.sample(order)
        self.curve, self._scratch = np.empty(edges[-1]), np.empty(edges[-1])
        self._place(edges)

    def pruned(self) -> Self:
        """Keep only the cuts that have enough evidence, each where it fits best."""
        self._settle(1.0)
        if len(self.edges) > 2 and (inflation := self._hidden_inflation()) > 1.0:
            self._settle(inflation)
        return self

    @property
    def _parameters(self) -> int:
        """Of the polynomials and the cuts, plus one."""
        return (len(self.edges) - 1) * (self.sample.order + 1)

    def evidence(self) -> Floats:
        cuts = np.arange(1, len(self.edges) - 1)
        if len(cuts) == 0:
            return np.empty(0)
        return weigh_cuts(self.sample, self.yardstick, self.edges, self.curve, cuts, self._scratch)

    def leaves_nothing_to(self, order: int) -> bool:
        """Whether polynomials of a higher order, between the same cuts, would only fit noise."""
        if self.yardstick.inflation > INDEPENDENT:
            return False
        higher = Segments(self.context, order, self.edges).curve
        gain = weigh(self.sample, self.yardstick, self.edges[[0, -1]], higher, self.curve)
        return gain < _IDLE_SHARE * (len(self.edges) - 1) * (order - self.sample.order)

    def is_better_than(self, other: "Segments") -> bool:
        mine, theirs = self.yardstick, other.yardstick
        if mine.inflation > _UNEXPLAINED * theirs.inflation:
            return False
        yardstick = mine if mine.inflation < theirs.inflation else theirs
        lead = weigh(self.sample, yardstick, self.edges[[0, -1]], self.curve, other.curve)
        return lead > _PARAMETER_SHARE * (self._parameters - other._parameters)

    def _hidden_inflation(self) -> float:
        """That of AR(1) noise about one polynomial, if it explains the rows about as well.

        In a short series, segments can soak up the very correlation that would discredit them.
        """
        y, cuts, unbroken = self.context.rows.y, self.edges[1:-1], self._scratch
        if np.median(np.abs(y[cuts] - y[cuts - 1])) > _SUDDEN * self.context.jitter:
            return 1.0
        refit(self.sample, self.edges[:1], self.edges[-1:], unbroken)
        price = _FIRST_CHANGE_PRICE + _PARAMETER_PRICE * len(cuts) * (self.sample.order + 1)
        if self._misfit(unbroken) > self._misfit(self.curve) + price:
            return 1.0
        signs = np.sign(y - unbroken)
        pulls = sum_by(self.context.rows.site, self.context.rows.weight * (signs - signs.mean()))
        memory = min(math.sin(math.pi / 2.0 * autocorrelation(pulls)), 0.99)
        return (1.0 + memory) / (1.0 - memory)

    def _misfit(self, curve: Floats) -> float:
        middle = curve + np.median(self.context.rows.y - curve)
        return self.context.noise.surprise(middle, 0.75 * self.context.jitter)

    def _place(self, edges: Ints) -> None:
        self.edges = edges
        refit(self.sample, edges[:-1], edges[1:], self.curve)

    def _settle(self, least_inflation: float) -> None:
        """Short segments hide noise, so it is measured again for as long as they change."""
        seen: set[bytes] = set()
        while len(self.edges) > 2 and self.edges.tobytes() not in seen and len(seen) < _MOST_ROUNDS:
            seen.add(before := self.edges.tobytes())
            inflation = max(self.yardstick.inflation, least_inflation)
            yardstick = self.yardstick._replace(inflation=inflation)
            self._thin(yardstick)
            self._merge(yardstick)
            self.edges = move_cuts(self.sample, self.edges, self.curve)
            self.edges = absorb(self.sample, yardstick, self.edges, self.curve, self._scratch)
            if self.edges.tobytes() != before:
                del self.yardstick

    def _thin(self, yardstick: Yardstick) -> None:
        """Most candidates in a long series are noise. It is quicker to drop several at a time."""
        count = math.inf
        while _MANY < len(self.edges) < 0.7 * count:
            count = len(self.edges)
            self.edges = thin(self.sample, yardstick, self.edges, self.curve, self._scratch)

    def _merge(self, yardstick: Yardstick) -> None:
        """Drop the cuts that lack evidence, each before any stronger neighbour."""
        sample, edges, curve = self.sample, self.edges, self.curve
        evidence, stale = np.full(len(edges), np.inf), np.ones(len(edges), dtype=bool)
        while True:
            cuts = np.flatnonzero(stale[1:-1]) + 1
            evidence[cuts] = weigh_cuts(sample, yardstick, edges, curve, cuts, self._scratch)
            # Among near equals, every other cut goes; going one by one would take quadratic time.
            rank = evidence + 0.02 * (np.arange(len(edges)) % 2)
            is_least = (rank[1:-1] < rank[:-2]) & (rank[1:-1] <= rank[2:])
            weak = np.flatnonzero(is_least & (evidence[1:-1] < 1.0)) + 1
            if len(weak) == 0:
                break
            refit(sample, edges[weak - 1], edges[weak + 1], curve)
            stale, kept = np.zeros_like(stale), np.ones_like(stale)
            stale[weak - 1], stale[weak + 1], kept[weak] = True, True, False
            edges, evidence, stale = edges[kept], evidence[kept], stale[kept]
        self.edges = edges

    @cached_property
    def yardstick(self) -> Yardstick:
        """A row's evidence is the least of three: by its fall in loss, by rarity, and a cap."""
        rows, (*_, tau, order), unit = self.context.rows, self.sample, self.context.noise.unit
        residuals = rows.y - self.curve
        # A tie on the curve says nothing of how far the other rows stray, unless they are few.
        is_tied = np.abs(residuals) <= 4.0 * self.context.rounding
        if is_tied.mean() < 1.0 - min(tau, 1.0 - tau) / 2.0:
            residuals[is_tied] = 0.0
        losses = residuals * (tau - (residuals < 0.0))
        usual = np.maximum(local_mean(losses, _BLOCK), self.context.least_loss)
        noise, zero = Noise(Rows(residuals / usual, rows.weight, rows.site), 0.0), 0.0 * usual

        (scale,) = noise.scales(zero, (len(self.edges) - 1) * order, [tau])
        cells = np.arange(_CELLS + 1.0)
        by_loss = 2.0 * cells / (_CELLS + 1e-9 - cells) / max(scale, _LEAST_SCALE)

        # Under heavy tails a large fall is no surprise: -2 log of the share of rows that lose more.
        cell = np.minimum(_CELLS * losses / (losses + usual), _CELLS - 1).astype(np.int64)
        beyond = sum_by(cell, rows.weight * (losses > 0.0), _CELLS)[::-1].cumsum()[::-1] / unit
        by_rarity = -2.0 * np.log((np.append(beyond, beyond[-1]) + 1.0) / (beyond[0] + 1.0))

        # A polynomial can pass through `order` outliers, so a change takes two rows more.
        table = np.minimum(np.minimum(by_loss, by_rarity) / self.context.price, 1.0 / (order + 1.5))
        return Yardstick(usual, table, unit, noise.inflation(zero))
