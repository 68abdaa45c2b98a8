"""Cuts between polynomial segments, merged until each is more than noise would give anywhere.

The constants were set by simulation; `benchmarks/jobs.py` counts the misses and false alarms.
"""

import math
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints, sum_by
from qtrend._core.problem import Rows
from qtrend._select.dependence import autocorrelation
from qtrend._select.local import bursts, local_mean
from qtrend._select.noise import Noise
from qtrend._trend.changes.polynomials import Sample, draw, fit_curve, fit_nodes
from qtrend._trend.changes.segments import Yardstick, best_cuts, weigh

_INDEPENDENT = 1.5
"""The most inflation that independent noise shows."""
_PRICE = 3.2
"""Of a change, in twice the log-likelihood ratio, per log of the number of rows."""
_TIE_PRICE = 1.5
"""Beside a large tie among continuous values, such as dry days, a quantile swings more widely."""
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
_GROUP, _GROUP_EVIDENCE = 5, 0.6
"""Well under 1, since a cut that is a little off its change shows only part of the evidence."""
_BLOCK, _CELLS, _MOST_ROUNDS = 50, 128, 30


class Context:
    """Rows without ties, at the positions `x`, and what is known of their noise before any cut."""

    def __init__(self, x: Floats, rows: Rows, tau: float, rounding: float, strictness: float):
        self.x, self.rows, self.tau, self.rounding = x, rows, tau, rounding
        self.noise, self.tilt = Noise(rows, 0.0), 0.0
        self.counted = np.append(0.0, rows.weight.cumsum() / self.noise.unit)
        self.price = strictness * _PRICE * math.log(max(self.noise.count, 8.0))
        steps = np.abs(np.diff(rows.y))
        self.jitter = float(np.median(steps)) + rounding
        if 0.1 < np.mean(steps <= 4.0 * rounding) < 0.5:
            self.price *= _TIE_PRICE
        self.bends = bursts(rows.y)
        # Well under the usual loss, except in a burst of noise too short for the blocks to see.
        self.least_loss = 0.2 * min(tau, 1.0 - tau) * self.bends + rounding

    def tilted(self, slope: float) -> "Context":
        """With a line taken off the rows, so that level segments stand for parallel ones."""
        other = copy(self)
        other.rows, other.tilt = (
            replace(self.rows, y=self.rows.y - slope * self.x),
            self.tilt + slope,
        )
        other.noise = Noise(other.rows, 0.0)
        other.jitter = float(np.median(np.abs(np.diff(other.rows.y)))) + self.rounding
        return other

    def sample(self, order: int) -> Sample:
        return Sample(self.x, self.rows.y, self.rows.weight, self.tau, order)


class Segments:
    """`edges` are the first row of each segment, and then the number of rows."""

    def __init__(self, context: Context, order: int, edges: Ints) -> None:
        self.context, self.sample, self.edges = context, context.sample(order), edges
        self.nodes = np.empty((len(edges) - 1, order), np.int64)
        self.curve = np.empty(edges[-1])
        self._refit(np.arange(len(self.nodes)))

    def pruned(self) -> Self:
        """Keep only the cuts that have enough evidence, each where it fits best."""
        self._settle(1.0)
        if len(self.edges) > 2 and (inflation := self._hidden_inflation()) > 1.0:
            self._settle(inflation)
        return self

    def evidence(self) -> Floats:
        """For each cut, against one polynomial for both its segments."""
        if len(self.edges) == 2:
            return np.empty(0)
        return self._rivals(self.yardstick, np.arange(len(self.nodes) - 1), 2)[0]

    @property
    def leaves_independent_noise(self) -> bool:
        return self.yardstick.inflation < _INDEPENDENT

    def leaves_nothing_to(self, order: int) -> bool:
        """Whether polynomials of a higher order, between the same cuts, would only fit noise."""
        if not self.leaves_independent_noise:
            return False
        higher = Segments(self.context, order, self.edges)
        gain = higher._lead_over(self, self.yardstick)
        return gain < _IDLE_SHARE * (higher._parameters - self._parameters)

    def is_better_than(self, other: "Segments") -> bool:
        mine, theirs = self.yardstick, other.yardstick
        if mine.inflation > _UNEXPLAINED * theirs.inflation:
            return False
        lead = self._lead_over(other, mine if mine.inflation < theirs.inflation else theirs)
        return lead > _PARAMETER_SHARE * (self._parameters - other._parameters)

    @property
    def _parameters(self) -> int:
        """Of the polynomials and the cuts, plus one."""
        return len(self.nodes) * (self.sample.order + 1) + (
            self.sample.order == 1 and self.context.tilt != 0.0
        )

    def _lead_over(self, other: "Segments", yardstick: Yardstick) -> float:
        whole, rival = self.edges[[0, -1]][None], (other.edges[None], other.nodes[None])
        curve = self.curve + (self.context.tilt - other.context.tilt) * self.sample.x
        return float(weigh(other.sample, yardstick, whole, curve, *rival)[0])

    def _hidden_inflation(self) -> float:
        """That of AR(1) noise about one polynomial, if it explains the rows about as well.

        In a short series, segments can soak up the very correlation that would discredit them.
        """
        y, cuts = self.sample.y, self.edges[1:-1]
        if np.median(np.abs(y[cuts] - y[cuts - 1])) > _SUDDEN * self.context.jitter:
            return 1.0
        unbroken = fit_curve(self.sample, self.edges[[0, -1]])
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

    def _settle(self, least_inflation: float) -> None:
        """Short segments hide noise, so it is measured again for as long as they change."""
        seen: set[bytes] = set()
        while len(self.edges) > 2 and self.edges.tobytes() not in seen and len(seen) < _MOST_ROUNDS:
            seen.add(before := self.edges.tobytes())
            inflation = max(self.yardstick.inflation, least_inflation)
            yardstick = self.yardstick._replace(inflation=inflation)
            self._thin(yardstick)
            self._merge(yardstick, 2)
            self._move()
            self._merge(yardstick, 3)
            if self.edges.tobytes() != before:
                del self.yardstick

    def _thin(self, yardstick: Yardstick) -> None:
        """Most candidates in a long series are noise. It is quicker to drop several at a time."""
        count = math.inf
        while _MANY < len(self.nodes) < 0.7 * count:
            count = len(self.nodes)
            firsts = np.arange(0, count - _GROUP + 1, _GROUP)
            evidence, edges, nodes = self._rivals(yardstick, firsts, _GROUP)
            is_weak = evidence < _GROUP_EVIDENCE
            self._replace(firsts[is_weak], _GROUP, edges[is_weak], nodes[is_weak])

    def _merge(self, yardstick: Yardstick, span: int) -> None:
        """Draw each `span` segments as one fewer, if they lack evidence, the weakest first.

        Of two, that drops the cut. Of three, it shares out the middle one, such as a ramp.
        """
        count = len(self.nodes)
        evidence, is_stale = np.full(count, np.inf), np.ones(count, np.bool_)
        edges = np.empty((count, span), np.int64)
        nodes = np.empty((count, span - 1, self.sample.order), np.int64)
        while (count := len(self.nodes) - span + 1) > 0:
            stale = np.flatnonzero(is_stale[:count])
            evidence[stale], edges[stale], nodes[stale] = self._rivals(yardstick, stale, span)
            # Among near equals, every other cut goes; going one by one would take quadratic time.
            rank = evidence[:count] + 0.02 * (np.arange(count) % span)
            is_weak = evidence[:count] < 1.0
            for apart in range(1, span):
                is_weak[apart:] &= rank[apart:] < rank[:-apart]
                is_weak[:-apart] &= rank[:-apart] <= rank[apart:]
            if len(weak := np.flatnonzero(is_weak)) == 0:
                return
            is_stale[:] = False
            is_stale[np.maximum(weak + np.arange(1 - span, span)[:, None], 0)] = True
            kept = self._replace(weak, span, edges[weak], nodes[weak])
            evidence, is_stale = evidence[kept], is_stale[kept]
            edges, nodes = edges[kept], nodes[kept]

    def _rivals(self, yardstick: Yardstick, firsts: Ints, span: int) -> tuple[Floats, Ints, Ints]:
        """The evidence for `span` segments from each of `firsts`, and its rival's edges and nodes.

        The rival of three segments is two, and that of any other number is one.
        """
        groups = self.edges[firsts[:, None] + np.arange(span + 1)]
        edges = groups.take([0, -1], axis=1)
        if span == 3:
            cuts = best_cuts(self.sample, self.edges, self.nodes, firsts, firsts + 2, False)
            edges = np.column_stack([groups[:, 0], cuts, groups[:, -1]])
        nodes = fit_nodes(self.sample, edges)
        return weigh(self.sample, yardstick, groups, self.curve, edges, nodes), edges, nodes

    def _replace(self, firsts: Ints, span: int, edges: Ints, nodes: Ints) -> Flags:
        """Put rivals in the place of `span` segments from each of `firsts`, and say which stay."""
        draw(self.sample, edges, nodes, self.curve)
        places, kept = firsts[:, None] + np.arange(span), np.ones(len(self.nodes), np.bool_)
        filled, emptied = np.hsplit(places, [nodes.shape[1]])
        starts = self.edges[:-1].copy()
        starts[filled], self.nodes[filled], kept[emptied] = edges[:, :-1], nodes, False
        self.edges, self.nodes = np.append(starts[kept], self.edges[-1]), self.nodes[kept]
        return kept

    def _move(self) -> None:
        firsts, old = np.arange(len(self.nodes) - 1), self.edges
        cuts = best_cuts(self.sample, old, self.nodes, firsts, firsts + 1, True)
        self.edges = np.concatenate([old[:1], cuts, old[-1:]])
        is_moved = self.edges != old
        self._refit(np.flatnonzero(is_moved[:-1] | is_moved[1:]))

    def _refit(self, segments: Ints) -> None:
        edges = self.edges[segments[:, None] + np.arange(2)]
        nodes = fit_nodes(self.sample, edges)
        self.nodes[segments] = nodes[:, 0]
        draw(self.sample, edges, nodes, self.curve)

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
        return Yardstick(usual, table, self.context.counted, unit, noise.inflation(zero))
