"""Where a series really changes, from a fit that draws each change as several knots.

Candidate cuts split the rows into segments, and each segment gets a polynomial of its own, free of
the penalty's shrinkage. A cut stays only if the evidence for it is more than noise would give
anywhere in the series. The constants were set by simulation; `benchmarks/jobs.py` counts the misses
and false alarms.
"""

import math

import numpy as np

from qtrend._core.arrays import EPSILON, Floats, Ints, sum_by
from qtrend._core.problem import Rows
from qtrend._select.dependence import autocorrelation
from qtrend._select.local import bursts, local_mean
from qtrend._select.noise import Noise, dithered, resolution
from qtrend._trend.changes.segments import (
    Sample,
    Yardstick,
    absorb,
    move_cuts,
    refit,
    weigh,
    weigh_cuts,
)
from qtrend._trend.solvers.steps import fit_steps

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
_BLOCK, _CELLS, _MOST_ROUNDS = 50, 128, 30


def find_changes(
    x: Floats, rows: Rows, fitted: Floats, knots: Ints, tau: float, order: int, strictness: float
) -> Ints:
    """The sites at which new segments begin. `fitted` is the curve at `x`; `knots` are sites."""
    if len(x) == 1:
        return knots
    # A fit may pass under a short, tall excursion; these steps follow any that lasts three rows.
    lam = 2.6 * min(tau, 1.0 - tau) * float(rows.weight.mean())
    levels = fit_steps(rows.site, rows.y, rows.weight, tau, lam, lam)

    low, centre, high = np.quantile(levels, [0.01, 0.5, 0.99])
    rounding = max(1e-9 * (high - low) + 256.0 * EPSILON * max(-low, high), 1e-200)
    # Exact steps between whole numbers are not rounded noise.
    step = resolution(rows.y) if np.mean(rows.y != levels[rows.site]) > 0.1 else 0.0
    untied = Rows(dithered(rows.y - centre, max(step, rounding)), rows.weight, rows.site)
    along = np.ldexp(x, -math.frexp(x[-1] - x[0])[1])[rows.site]

    def search(order: int, cuts: Ints) -> _Segments:
        edges = np.r_[0, rows.site.searchsorted(cuts), len(along)]
        sample = Sample(along, untied.y, rows.weight, tau, order)
        return _Segments(untied, sample, edges, rounding, strictness)

    found = search(1, np.flatnonzero(np.diff(levels)) + 1)
    if order > 1:
        missed = fit_steps(rows.site, rows.y - fitted[rows.site], rows.weight, tau, lam, lam)
        cuts = np.union1d(knots, np.flatnonzero(np.diff(missed)) + 1)
        # Segments so short that their polynomials pass through every row would show no noise.
        sloping = search(order, cuts[np.unique(cuts // (2 * order + 1), return_index=True)[1]])
        # Sloping segments can take a flight of steps for a ramp, so they must earn their place.
        found = sloping if sloping.is_better_than(found) else found
    return rows.site[found.edges[1:-1]]


class _Segments:
    """`edges` are the first row of each segment, and then the number of rows."""

    def __init__(
        self, rows: Rows, sample: Sample, candidates: Ints, rounding: float, strictness: float
    ) -> None:
        self._rows, self._sample, self._rounding = rows, sample, rounding
        self._noise = Noise(rows, 0.0)
        self._price = strictness * _PRICE * math.log(max(self._noise.count, 8.0))
        self._jitter = float(np.median(np.abs(np.diff(rows.y)))) + rounding
        # Well under the usual loss, except in a burst of noise too short for the blocks to see.
        self._least_loss = 0.2 * min(sample.tau, 1.0 - sample.tau) * bursts(rows.y) + rounding
        self._curve, self._scratch = np.empty(len(rows.y)), np.empty(len(rows.y))
        self._place(candidates)
        self._settle(1.0)
        if len(self.edges) > 2 and (inflation := self._hidden_inflation()) > 1.0:
            self._settle(inflation)

    @property
    def _parameters(self) -> int:
        """Of the polynomials and the cuts, plus one."""
        return (len(self.edges) - 1) * (self._sample.order + 1)

    def is_better_than(self, other: "_Segments") -> bool:
        mine, theirs = self._yardstick(), other._yardstick()
        if mine.inflation > _UNEXPLAINED * theirs.inflation:
            return False
        yardstick = mine if mine.inflation < theirs.inflation else theirs
        lead = weigh(self._sample, yardstick, self.edges[[0, -1]], self._curve, other._curve)
        return lead > _PARAMETER_SHARE * (self._parameters - other._parameters)

    def _hidden_inflation(self) -> float:
        """That of AR(1) noise about one polynomial, if it explains the rows about as well.

        In a short series, segments can soak up the very correlation that would discredit them.
        """
        y, cuts, unbroken = self._rows.y, self.edges[1:-1], self._scratch
        if np.median(np.abs(y[cuts] - y[cuts - 1])) > _SUDDEN * self._jitter:
            return 1.0
        refit(self._sample, self.edges[:1], self.edges[-1:], unbroken)
        price = _FIRST_CHANGE_PRICE + _PARAMETER_PRICE * len(cuts) * (self._sample.order + 1)
        if self._misfit(unbroken) > self._misfit(self._curve) + price:
            return 1.0
        signs = np.sign(y - unbroken)
        pulls = sum_by(self._rows.site, self._rows.weight * (signs - signs.mean()))
        memory = min(math.sin(math.pi / 2.0 * autocorrelation(pulls)), 0.99)
        return (1.0 + memory) / (1.0 - memory)

    def _misfit(self, curve: Floats) -> float:
        middle = curve + np.median(self._rows.y - curve)
        return self._noise.surprise(middle, 0.75 * self._jitter)

    def _place(self, edges: Ints) -> None:
        self.edges = edges
        refit(self._sample, edges[:-1], edges[1:], self._curve)

    def _settle(self, least_inflation: float) -> None:
        """Short segments hide noise, so it is measured again for as long as they change."""
        seen: list[list[int]] = []
        while len(self.edges) > 2 and self.edges.tolist() not in seen and len(seen) < _MOST_ROUNDS:
            seen.append(self.edges.tolist())
            yardstick = self._yardstick(least_inflation)
            self._merge(yardstick)
            self._place(move_cuts(self._sample, self.edges))
            self.edges = absorb(self._sample, yardstick, self.edges, self._curve, self._scratch)

    def _merge(self, yardstick: Yardstick) -> None:
        """Drop the cuts that lack evidence, each before any stronger neighbour."""
        sample, edges, curve = self._sample, self.edges, self._curve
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

    def _yardstick(self, least_inflation: float = 1.0) -> Yardstick:
        """A row's evidence is the least of three: by its fall in loss, by rarity, and a cap."""
        rows, (*_, tau, order), unit = self._rows, self._sample, self._noise.unit
        residuals = rows.y - self._curve
        # A tie on the curve says nothing of how far the other rows stray, unless they are few.
        is_tied = np.abs(residuals) <= 4.0 * self._rounding
        if is_tied.mean() < 1.0 - min(tau, 1.0 - tau) / 2.0:
            residuals[is_tied] = 0.0
        losses = residuals * (tau - (residuals < 0.0))
        usual = np.maximum(local_mean(losses, _BLOCK), self._least_loss)
        noise, zero = Noise(Rows(residuals / usual, rows.weight, rows.site), 0.0), 0.0 * usual

        (scale,) = noise.scales(zero, (len(self.edges) - 1) * order, [tau])
        cells = np.arange(_CELLS + 1.0)
        by_loss = 2.0 * cells / (_CELLS + 1e-9 - cells) / max(scale, _LEAST_SCALE)

        # Under heavy tails a large fall is no surprise: -2 log of the share of rows that lose more.
        cell = np.minimum(_CELLS * losses / (losses + usual), _CELLS - 1).astype(np.int64)
        beyond = sum_by(cell, rows.weight * (losses > 0.0), _CELLS)[::-1].cumsum()[::-1] / unit
        by_rarity = -2.0 * np.log((np.append(beyond, beyond[-1]) + 1.0) / (beyond[0] + 1.0))

        # A polynomial can pass through `order` outliers, so a change takes two rows more.
        table = np.minimum(np.minimum(by_loss, by_rarity) / self._price, 1.0 / (order + 1.5))
        return Yardstick(usual, table, unit, max(noise.inflation(zero), least_inflation))
