"""One round's linear program: the candidate knots of every term, and the rows near the fit."""

import math
import weakref
from typing import Any

import numpy as np

from qtrend._additive.solvers import near, system
from qtrend._additive.solvers.basis import WIDTH, Basis
from qtrend._additive.solvers.certificate import Claim, Dual
from qtrend._additive.solvers.layout import Layout
from qtrend._additive.solvers.sites import Design
from qtrend._additive.terms import Curve
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.interior_point import InteriorPoint

_MOST_NEAR = 0.5
"""With a larger share of the rows, leaving out the others does not repay its extra rounds."""
_TRUST = 3.0
"""How far a coefficient moves for free, in distances to its nearest row that was left out."""
_FIRST_GAP = 0.3
"""Of the usual residual. A start much nearer the optimum blocks the first steps, and is slower."""
_FAR = 1e3
"""In spreads of y: about how far apart such twins may drift in one step."""
_TIED = 1e-4
"""Of the residual scale: rows this near have no side yet."""


class Program:
    """`lams` of 0 and infinity have no hinges. With a `reach`, rows far from `curves` are left out
    unless they are `kept`. Hinges that charge for moving far then keep the program bounded."""

    def __init__(
        self,
        design: Design,
        tau: float,
        lams: Floats,
        bases: list[Basis],
        curves: list[Curve],
        residuals: Floats,
        scale: float,
        reach: float,
        kept: Flags,
    ) -> None:
        self._design, self._lams, self.bases = design, lams, bases
        self._layout = layout = Layout(bases, int(np.argmax([basis.count for basis in bases])))
        self._spans, weight = layout.spans, design.rows.weight
        self.unit = design.weight / len(weight)
        coef = np.empty(layout.count)
        for basis, span, curve in zip(bases, self._spans, curves, strict=True):
            coef[span] = basis.through(curve)
        counts = [np.bincount(pieces).astype(np.float64) for pieces in layout.pieces]
        table = self._table(counts)
        for first, count, *_, pinned in table[1:]:  # Constants that cancel would cost digits.
            coef[: table[0, system.COUNT]] += (constant := coef[pinned])
            coef[first : first + count] -= constant
        self.rows = self._choose_rows(counts, residuals, scale, reach, kept)
        self._row_duals = weight * (tau - (residuals < 0.0))
        self._blocks: list[tuple[Ints, Floats, Floats]] = []
        self._end = len(self.rows)
        self._jumps = [self._add_jumps(term) for term in range(len(bases))]
        self._shapes = [self._add_shape(term) for term in range(len(bases))]
        pull, self._trust = self._add_trust(residuals, coef)

        hinges = np.zeros((4, len(self.rows)))
        hinges[0], hinges[2] = design.centred[self.rows], tau * weight[self.rows]
        hinges[1] = (tau - 1.0) * weight[self.rows]
        columns, entries, others = zip(*self._blocks, strict=True)
        hinges = np.concatenate([hinges, *others], axis=1)
        # Where a monotone term has a collinear twin, the barrier would drive them apart for ever.
        drag = hinges[3, len(self.rows) :] / (_FAR * max(design.spread, scale)) ** 2
        this = weakref.proxy(self)  # A cycle would keep every round's rows in memory.
        self.system = system.AdditiveSystem(
            table,
            layout.entries(self.rows),
            (np.concatenate(columns), np.concatenate(entries)),
            pull,
            coef,
            lambda: this.method.mu * drag,
        )
        values = np.empty(self._end)
        self.system.product(coef, values)
        start = hinges[0] - values
        distances = np.sort(np.abs(start[: len(self.rows) : len(self.rows) // 255 + 1]))
        # Where most rows tie on the curve, the few that do not must set the first gap.
        most, nearly_all = (float(distances[int(len(distances) * each)]) for each in (0.75, 0.98))
        mu = self.unit * _FIRST_GAP * max(most, 0.03 * scale, min(0.1 * nearly_all, design.spread))
        self.method = InteriorPoint(self.system, start, hinges[1:3], hinges[3], mu)

    def _table(self, counts: list[Floats]) -> Ints:
        """Each term is pinned where it has most rows, so that an outlier cannot shift them all."""
        table = []
        for term in self._layout.rank:
            basis, span, place = self.bases[term], self._spans[term], self._layout.places[term]
            order, pinned = basis.sites.order, span.start + counts[term].argmax()
            border = min(order, basis.count) if basis.sites.period else 0
            table.append([span.start, basis.count, order, border, place, pinned])
        return np.array(table, np.int64)

    def _choose_rows(
        self, counts: list[Floats], residuals: Floats, scale: float, reach: float, kept: Flags
    ) -> Ints:
        quotas = [near.quotas(each, len(counts), reach) for each in counts]
        if not reach or max(each.sum() for each in quotas) > _MOST_NEAR * len(kept):
            return np.arange(len(kept))
        distances = np.abs(residuals)
        is_near = near.near_rows(distances, self._layout.pieces, quotas)
        return np.flatnonzero(is_near | kept | (distances <= _TIED * scale))

    def _add(self, columns: Ints, values: Floats, *fields: Any) -> slice:
        """Hinges with a target, a lower and an upper limit, and an open side."""
        hinges = np.empty((4, len(values)))
        hinges[0], hinges[1], hinges[2], hinges[3] = fields
        self._blocks.append((columns, values, hinges))
        self._end += len(values)
        return slice(self._end - len(values), self._end)

    def _add_jumps(self, term: int) -> slice:
        basis, lam = self.bases[term], self._lams[term]
        columns, values = basis.jump_rows()
        count = len(values) if 0.0 < lam < math.inf else 0
        columns = columns[:count] + self._spans[term].start
        return self._add(columns, lam * values[:count], 0.0, -1.0, 1.0, 0.0)

    def _add_shape(self, term: int) -> slice:
        basis, sign = self.bases[term], self.bases[term].sites.spec.sign
        if not sign:
            return slice(0)
        columns = np.arange(basis.count - 1)[:, None] + np.minimum(np.arange(WIDTH), 1)
        values = np.tile([-sign, sign, 0.0, 0.0], (len(columns), 1))
        usual = self.unit * math.sqrt(len(self._row_duals) / basis.count)
        return self._add(columns + self._spans[term].start, values, 0.0, 0.0, usual, 1.0)

    def _add_trust(self, residuals: Floats, coef: Floats) -> tuple[Floats, slice]:
        pull, mass, room = np.zeros(len(coef)), np.zeros(len(coef)), np.full(len(coef), np.inf)
        if len(self.rows) == len(residuals):
            return pull, slice(0)
        distances, weight = np.abs(residuals), self._design.rows.weight.copy()
        duals = self._row_duals.copy()
        distances[self.rows], weight[self.rows], duals[self.rows] = np.inf, 0.0, 0.0
        for basis, span, pieces in zip(self.bases, self._spans, self._layout.pieces, strict=True):
            offsets, mixed = basis.offsets(basis.sites.at_rows, pieces), basis.columns + span.start
            sums = near.sum_far_rows(len(mixed), pieces, offsets, distances, weight, duals)
            np.add.at(pull, mixed, np.einsum("pdc,pd->pc", basis.taylor, sums[:, : mixed.shape[1]]))
            np.add.at(mass, mixed, sums[:, 3:4])
            np.minimum.at(room, mixed, sums[:, 4:])
        loaded = np.flatnonzero(mass)
        columns = np.tile(loaded[:, None], (2, WIDTH))
        values = np.zeros(columns.shape)
        values[:, 0] = np.repeat([1.0, -1.0], len(loaded))
        limits = values[:, 0] * coef[columns[:, 0]] + _TRUST * room[columns[:, 0]]
        return pull, self._add(columns, values, limits, -mass[columns[:, 0]], 0.0, 0.0)

    def curves(self, coef: Floats) -> list[Curve]:
        curves = []
        for basis, span in zip(self.bases, self._spans, strict=True):
            sign = basis.sites.spec.sign
            own = sign * np.maximum.accumulate(sign * coef[span]) if sign else coef[span]
            curves.append(basis.curve(own))
        return curves

    def at_knots(self, term: int, values: Floats) -> Floats:
        """Of `values` for every hinge, those of a term's jumps; or 0 if it has none."""
        own = values[self._jumps[term]]
        return own if len(own) else np.zeros(len(self.bases[term].knots))

    def is_pressed(self, duals: Floats) -> bool:
        """Whether the fit would have moved further than it was trusted to."""
        return bool((duals[self._trust] < -0.1 * self.unit).any())

    def dual(self, duals: Floats) -> Dual:
        """For the whole problem, from that of each hinge."""
        rows = self._row_duals.copy()
        rows[self.rows] = duals[: len(self.rows)]
        return Dual(rows, [self._claim(term, duals) for term in range(len(self.bases))])

    def _claim(self, term: int, duals: Floats) -> Claim:
        basis, lam, shape = self.bases[term], self._lams[term], duals[self._shapes[term]]
        sites, knots, holds = basis.sites, basis.knots, np.zeros(0)
        shares = np.clip(self.at_knots(term, duals), -1.0, 1.0)
        values = -shares * (lam if lam < math.inf else 0.0)
        if sites.spec.sign and sites.order == 1:
            values -= sites.spec.sign * np.maximum(shape, 0.0)
        elif sites.spec.sign and sites.order == 2:
            holds = np.repeat(shape, np.diff(basis.nodes)) * np.diff(sites.x)
        elif sites.spec.sign:
            holds = np.zeros(len(sites.x) - 1)
            holds[basis.nodes] = shape * basis.areas
        if sites.order == 1 or not 0.0 < lam < math.inf:
            return Claim(knots, values, holds)
        is_anchor = basis.anchors(shares, lam / self.unit)
        return Claim(knots[is_anchor], values[is_anchor], holds)
