"""The interior-point method in decimal arithmetic, for a sum of hinges with a banded matrix.

It is some hundred times slower than the compiled one, but has as many digits as the caller's
`decimal` context, so it can afford the plain normal equations. The symbols are those of
`interior_point`. A bound makes the limits of its hinges ±lam, with lam one more unknown.
"""

from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qtrend._core import progress
from qtrend._core.arrays import Ints

Decimals = NDArray[Any]

_DAMPING = Decimal("0.995")
_MAX_ITERATIONS = 1000
"""Each gains one or two digits, and doubles span some hundreds."""


def as_decimals(values: Any) -> Decimals:
    return np.array(list(map(Decimal, np.asarray(values, float).tolist())), object)


@dataclass(frozen=True)
class Hinges:
    """Rows e = target - Σⱼ entries[j]·θ[first + j·stride], each costing max(lo·e, hi·e)."""

    first: Ints
    stride: int
    entries: list[Decimals]
    target: Decimals
    lo: Decimals
    hi: Decimals
    bound: Decimal | None = None
    """On Σ|e|, in place of a cost. `lo` and `hi` are then only a first guess."""

    def times(self, theta: Decimals) -> Decimals:
        terms = (each * theta[self.first + j * self.stride] for j, each in enumerate(self.entries))
        return sum(terms, 0 * self.target)


class DecimalInteriorPoint:
    """`theta`, and the hinges' `dual` within `lo` and `hi`, with the blocks end to end."""

    def __init__(self, blocks: list[Hinges], unknowns: int, mu: Decimal) -> None:
        self._blocks, self.theta = blocks, as_decimals(np.zeros(unknowns))
        ends = np.cumsum([0, *(len(block.first) for block in blocks)])
        self.spans = [slice(*each) for each in pairwise(ends)]
        self.lo, self.hi, self._target = (
            np.concatenate([getattr(block, name) for block in blocks])
            for name in ("lo", "hi", "target")
        )
        self._bounds = [
            (span, block.bound)
            for span, block in zip(self.spans, blocks, strict=True)
            if block.bound is not None
        ]
        # Zero is inside every box but a constraint's, whose multiplier starts as an error.
        self.dual = as_decimals(self.lo == 0)
        self._above, self._below = mu / (self.hi - self.dual), mu / (self.dual - self.lo)
        self.mu = mu

    def minimise(self, target: Decimal) -> None:
        """Iterate until the mean complementarity is `target`, and the equations hold as well."""
        infeasible = self.mu
        for self.steps in range(1, _MAX_ITERATIONS):
            progress.report(progress.FITTING)
            infeasible *= 1 - self._iterate(target / 10)
            if self.mu <= target and infeasible <= target:
                return

    def residuals(self) -> Decimals:
        return np.asarray(self._target - self._times(self.theta))

    def imbalance(self) -> Decimal:
        """The largest entry of Aᵀa."""
        return Decimal(np.abs(self._transposed(self.dual)).max())

    def _times(self, theta: Decimals) -> Decimals:
        return np.concatenate([block.times(theta) for block in self._blocks])

    def _transposed(self, values: Decimals) -> Decimals:
        sums = 0 * self.theta
        for block, span in zip(self._blocks, self.spans, strict=True):
            for j, entries in enumerate(block.entries):
                np.add.at(sums, block.first + j * block.stride, entries * values[span])
        return sums

    def _normal_band(self, weight: Decimals) -> list[list[Decimal]]:
        width = max((len(block.entries) - 1) * block.stride for block in self._blocks) + 1
        band = np.full((len(self.theta), width), Decimal(0))
        for block, span in zip(self._blocks, self.spans, strict=True):
            for j, entries in enumerate(block.entries):
                rows, weighted = block.first + j * block.stride, entries * weight[span]
                for offset, others in enumerate(block.entries[j:]):
                    np.add.at(band[:, offset * block.stride], rows, weighted * others)
        return list(band.tolist())

    def _iterate(self, floor: Decimal) -> Decimal:
        """One predictor-corrector step. Returns the shorter of its primal and dual lengths."""
        above, below, residuals = self._above, self._below, self.residuals()
        hi_slack, lo_slack, zeros = self.hi - self.dual, self.dual - self.lo, 0 * above
        up, down = above / hi_slack, below / lo_slack
        weight = 1 / (up + down)
        factors = _factor(self._normal_band(weight))

        def solve(aim_up: Any, aim_down: Any, widening: Any, rest: Any, dual: Any) -> list[Any]:
            """Δθ, Δa, the widening of the limits, and the two parts of e after the step."""
            wanted = weight * (rest - aim_up + aim_down + (up - down) * widening)
            d_theta = _substitute(factors, self._transposed(dual + wanted))
            change = wanted - weight * self._times(d_theta)
            parts = aim_up - up * (widening - change), aim_down - down * (widening + change)
            return [d_theta, change, widening, *parts]

        def spent(step: list[Any]) -> Decimals:
            return np.array([(step[3][span] + step[4][span]).sum() for span, _ in self._bounds])

        responses = []
        for span, _ in self._bounds:
            unit = zeros.copy()
            unit[span] = Decimal(1)
            responses.append(solve(0, 0, unit, 0, 0))
        schur = _factor([list(-spent(each)[k:]) for k, each in enumerate(responses)])

        def direction(aim_up: Decimals, aim_down: Decimals) -> list[Any]:
            step = solve(aim_up, aim_down, zeros, residuals, self.dual)
            overspent = spent(step) - [bound for _, bound in self._bounds]
            for rise, response in zip(_substitute(schur, overspent), responses, strict=True):
                step = [mine + rise * more for mine, more in zip(step, response, strict=True)]
            d_theta, change, widening, new_above, new_below = step
            d_parts = new_above - above, new_below - below
            return [d_theta, *d_parts, widening - change, widening + change]

        def lengths(step: list[Any]) -> tuple[Decimal, Decimal]:
            now = above, below, hi_slack, lo_slack
            rates = [-(change / value).min() for change, value in zip(step[1:], now, strict=True)]
            return _DAMPING / max(*rates[:2], _DAMPING), _DAMPING / max(*rates[2:], _DAMPING)

        def mean_after(step: list[Any], primal: Decimal, dual: Decimal) -> Decimal:
            total = (above + primal * step[1]) @ (hi_slack + dual * step[3])
            total += (below + primal * step[2]) @ (lo_slack + dual * step[4])
            return Decimal(total / (2 * len(above)))

        step = direction(zeros, zeros)
        primal, dual = lengths(step)
        aim = max(self.mu * min(mean_after(step, primal, dual) / self.mu, Decimal(1)) ** 3, floor)
        trust = primal * dual  # After a blocked predictor, its second-order term misleads.
        step = direction(
            (aim - trust * step[1] * step[3]) / hi_slack,
            (aim - trust * step[2] * step[4]) / lo_slack,
        )
        primal, dual = lengths(step)
        self.mu = mean_after(step, primal, dual)
        self.theta = self.theta + primal * step[0]
        self._above, self._below = above + primal * step[1], below + primal * step[2]
        self.dual = self.dual + dual * (step[4] - step[3]) / 2
        widening = dual * (step[4] + step[3]) / 2
        self.lo, self.hi = self.lo - widening, self.hi + widening
        return min(primal, dual)


def _factor(band: list[list[Decimal]]) -> list[list[Decimal]]:
    """LDLᵀ in place. Row i holds the entries from the diagonal on, and ends as d and then Lᵀ."""
    for i, row in enumerate(band):
        for offset in range(1, min(len(row), len(band) - i)):
            ratio, later = row[offset] / row[0], band[i + offset]
            if ratio:
                for k in range(len(row) - offset):
                    later[k] -= ratio * row[offset + k]
            row[offset] = ratio
    return band


def _substitute(factors: list[list[Decimal]], right: Decimals) -> Decimals:
    values = right.tolist() + [0] * len(factors[0] if factors else ())
    for i, row in enumerate(factors):
        for offset in range(1, len(row)):
            values[i + offset] -= row[offset] * values[i]
    values[len(factors) :] = [0] * (len(values) - len(factors))
    for i in range(len(factors) - 1, -1, -1):
        row = factors[i]
        value = values[i] / row[0]
        for offset in range(1, len(row)):
            value -= row[offset] * values[i + offset]
        values[i] = value
    return np.array(values[: len(factors)], object)
