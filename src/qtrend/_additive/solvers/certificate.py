"""Checks a sum of curves against a dual, with none of the solver's splines or linear algebra.

With the rows' duals summed by site into u, summing by parts gives Σ u·f = Σ v·jump for every curve
f, where v is the `order`-fold cumulative sum of u. The dual is feasible if |v| ≤ lam everywhere.
"""

import math
from dataclasses import dataclass

import numpy as np

from qtrend._additive.solvers.sites import Design, Sites, position
from qtrend._additive.terms import Curve
from qtrend._core.arrays import EPSILON, Floats, Ints
from qtrend._core.compiled import kernel
from qtrend._core.losses import check_loss
from qtrend._core.tolerance import sum_hinge_gaps

_ROUNDING = 16.0 * EPSILON
_BREAK, _SLIP = 1e-11, 1e-10
"""How far pieces may miss each other, or a monotone term step back: relative to their size, and to
the residuals."""
_CANCELLING = 1e3
"""Terms that cancel by more than this earn no further allowance for rounding."""


@dataclass(frozen=True)
class Claim:
    """What the solver says of one term's dual. A false claim only adds to the gap."""

    anchors: Ints
    values: Floats
    """v at these jumps. One long sum would magnify the rounding in u, so it restarts there."""
    holds: Floats
    """From order 2, the multiplier that keeps each slope between sites monotone; or empty."""


@dataclass(frozen=True)
class Dual:
    rows: Floats
    claims: list[Claim]


@dataclass(frozen=True)
class Verdict:
    loss: float
    gap: float
    allowance: float

    @property
    def is_optimal(self) -> bool:
        return self.gap <= self.allowance


def jump_duals(sites: Sites, forces: Floats, claim: Claim) -> tuple[Floats, float]:
    """v at every jump, and the total force that had to be added to `forces` to meet the claim."""
    count, order, anchors, values = len(sites.x), sites.order, claim.anchors, claim.values
    if sites.period:
        turns, places = np.divmod(np.arange(len(anchors) + order), len(anchors))
        anchors, values = anchors[places] + count * turns, values[places]
    else:  # Beyond the data, v must be 0.
        beyond, zeros = np.arange(order), np.zeros(order)
        anchors = np.concatenate([beyond - order, anchors, beyond + count])
        values = np.concatenate([zeros, values, zeros])
    holds = sites.spec.sign * np.maximum(claim.holds, 0.0)
    step = sites.span / (len(claim.anchors) + 1)
    return _sum_up(sites.x, sites.period, step, order, forces, holds, anchors, values)


def pressures(sites: Sites, duals: Floats) -> Floats:
    """What must stay under lam. Steps that may go only one way are limited only that way."""
    return sites.spec.sign * duals if sites.order == 1 and sites.spec.sign else np.abs(duals)


def certify(design: Design, tau: float, lams: Floats, curves: list[Curve], dual: Dual) -> Verdict:
    """How far the objective of `curves`, added to the design's base, can lie above the optimum."""
    y, weight = design.centred, design.rows.weight
    values = [curve.raw(sites.x) for curve, sites in zip(curves, design.sites, strict=True)]
    fitted, sizes = np.zeros(len(y)), np.zeros(len(y))
    for each, sites in zip(values, design.sites, strict=True):
        at_rows = each[sites.of_row]
        fitted += at_rows
        sizes += np.abs(at_rows)
    tolerance, loss = design.tolerance(fitted), check_loss(y, weight, tau, fitted)
    duals = np.clip(dual.rows, (tau - 1.0) * weight, tau * weight)
    # Rounding is excused row by row, so that a huge value excuses no error elsewhere.
    sizes = np.minimum(sizes, _CANCELLING * (np.abs(fitted) + tolerance.scale))
    residuals = y - fitted
    residuals[np.abs(residuals) <= _ROUNDING * sizes] = 0.0
    gap = sum_hinge_gaps(residuals, duals, weight, tau - 1.0, tau)
    objective, excess, missing = loss, 0.0, 0.0
    for term, (sites, curve, lam) in enumerate(zip(design.sites, curves, lams, strict=True)):
        claim, jumps, sign = dual.claims[term], curve.jumps, sites.spec.sign
        knots = _knots(sites, curve, tolerance.scale)
        if knots is None or (sign and _steps_back(sign * values[term], tolerance.scale)):
            return Verdict(loss, math.inf, tolerance.allowance)
        v, force = jump_duals(sites, design.by_site(term, duals), claim)
        missing += force
        most = pressures(sites, v[slice(*sites.jump_range)]).max(initial=0.0)
        if not most <= lam:
            excess = max(excess, most / lam - 1.0) if lam and most < math.inf else math.inf
        if jumps.any():
            objective += lam * np.abs(jumps).sum()
            gap += float(np.maximum(lam - np.sign(jumps) * v[knots], 0.0) @ np.abs(jumps))
        if len(held := np.flatnonzero(claim.holds > 0.0)):
            slopes = curve.raw((sites.x[held] + sites.x[held + 1]) / 2.0, 1)
            gap += float(claim.holds[held] @ np.abs(slopes))
    # A missing force is priced at the noise: a small objective does not make it harmless.
    gap += missing * 16.0 * tolerance.scale
    return Verdict(loss, float(tolerance.gap(gap, excess, objective)), tolerance.allowance)


def _steps_back(values: Floats, scale: float) -> bool:
    return bool((np.diff(values) < -_BREAK * np.abs(values[1:]) - _SLIP * scale).any())


def _knots(sites: Sites, curve: Curve, scale: float) -> Ints | None:
    """The jump at each of the curve's edges, if its pieces join into a spline over the sites."""
    edges, derivatives = curve.pieces.edges, curve.pieces.derivatives
    knots = sites.x.searchsorted(edges[1:]) - (sites.order != 2)
    first, end = sites.jump_range
    is_sound = curve.order == sites.order and bool(((first <= knots) & (knots < end)).all())
    if sites.period:
        is_sound = is_sound and bool((derivatives[0] == derivatives[-1]).all())
        is_sound = is_sound and abs(edges[-1] - edges[0] - sites.period) <= sites.blur
    is_sound = is_sound and _joins(sites.x, sites.period, edges, derivatives, knots, _SLIP * scale)
    return knots if is_sound else None


@kernel
def _joins(
    x: Floats, period: float, edges: Floats, derivatives: Floats, knots: Ints, slip: float
) -> bool:
    """Whether neighbouring polynomials agree on the order-1 sites that they share."""
    order = derivatives.shape[1]
    for k in range(len(knots)):
        for site in range(knots[k], knots[k] + order - 1):
            miss = size = 0.0
            for piece in range(k, k + 2):
                offset, power = position(x, period, 0.0, site) - edges[piece], 1.0
                for d in range(order):
                    term = derivatives[piece, d] * power
                    miss, size = miss + (term if piece == k else -term), size + abs(term)
                    power *= offset / (d + 1)
            if not abs(miss) <= _BREAK * size + slip:
                return False
    return True


@kernel
def _sum_up(
    x: Floats,
    period: float,
    step: float,
    order: int,
    forces: Floats,
    holds: Floats,
    anchors: Ints,
    values: Floats,
) -> tuple[Floats, float]:
    """From each anchor, sum ahead to the next order-1, and correct the sums so as to meet them all.

    A correction is worth a force between two anchors. The first only finds where the sums begin.
    """
    count, parity = len(x), 1.0 if order == 2 else -1.0
    duals, misses = np.zeros(count), np.zeros(3)
    once = twice = thrice = missing = 0.0
    for i in range(len(anchors) - order + 1):
        for is_trial in (True, False):
            s1, s2, s3 = once, twice, thrice
            k = anchors[i]
            last = i + order - 1 if is_trial else min(i + 1, len(anchors) - order)
            here, after = position(x, period, step, k), position(x, period, step, k + 1)
            for ahead in range(i, last + 1):
                while k < anchors[ahead]:
                    s2 += s1 * (after - here)
                    if 0 <= k < len(holds):
                        s2 -= holds[k]
                    k += 1
                    site = k % count if k >= count and period > 0.0 else k
                    before, here, after = here, after, position(x, period, step, k + 1)
                    s3 += s2 * 0.5 * (after - before)
                    if 0 <= site < count:
                        s1 += forces[site]
                        if not is_trial:
                            duals[site] = parity * (s1 if order == 1 else s2 if order == 2 else s3)
                total = s1 if order == 1 else s2 if order == 2 else s3
                misses[ahead - i] = parity * values[ahead] - total
            if not is_trial:
                once, twice, thrice = s1, s2, s3
                break
            origin, force = position(x, period, step, anchors[i]), misses[0]
            if order == 2:
                force = (misses[1] - misses[0]) / (here - origin)
                twice += misses[0]
            elif order == 3:
                offset = position(x, period, step, anchors[i] + 1) - origin
                b0 = position(x, period, step, anchors[i + 1]) - origin
                b1 = position(x, period, step, anchors[i + 1] + 1) - origin
                c0, c1 = here - origin, after - origin
                near, far = 0.5 * (b0 + (b1 - offset)), 0.5 * (c0 + (c1 - offset))
                slope, bend = (misses[1] - misses[0]) / near, 0.5 * b0 * (b1 / near)
                force = ((misses[2] - misses[0]) / far - slope) / (0.5 * c0 * (c1 / far) - bend)
                twice, thrice = twice + slope - force * bend, thrice + misses[0]
            once += force
            missing += abs(force) if i else 0.0
    for i in range(len(anchors)):
        if 0 <= anchors[i] < count:
            duals[anchors[i]] = values[i]
    return duals, missing
