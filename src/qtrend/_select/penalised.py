"""The loss plus a price for each knot: "bic", and "auto" for a long series.

The constants were set on the simulations of `benchmarks/accuracy.py`, with other seeds.
"""

import math
from dataclasses import replace
from functools import cache

from qtrend._core.problem import AnySolution
from qtrend._select.noise import without_spikes
from qtrend._select.pilot import Pilot
from qtrend._select.scan import Cost, Criterion

_KNOT_PRICE = 2.5
"""Akaike's 2, and a little for the search."""
_CROWDING = 2.0
_INFLATION_POWER = 0.9
"""Under 1, because a pilot that misses some signal overstates all but the weights' part."""
_SPARSE = 64
"""So few rows may sample a clean curve too sparsely for any lam that ignores single rows."""


def penalised_loss(pilot: Pilot[AnySolution]) -> Criterion[AnySolution]:
    """The price grows with the noise and with its correlation."""
    problem, (point, inflation) = pilot.problem, pilot.unbiased
    # The outer levels' guard must not keep them from a signal that the median needs to follow.
    pilot.scan.last = max(pilot.scan.last, min(point + 1, pilot.median.last))
    side = min(min(tau, 1.0 - tau) for tau in pilot.taus)
    pilot.scan.escape(point, without_spikes(problem.rows.y, pilot.fitted(point), side))
    known = min(inflation, pilot.noise.copies)
    price = _KNOT_PRICE * problem.knot_worth * known * (inflation / known) ** _INFLATION_POWER
    return _penalise(pilot, point, price, _CROWDING, inflation)


def bic(pilot: Pilot[AnySolution]) -> Criterion[AnySolution]:
    """2·loss/σ + freedom·log n, where σ is τ(1-τ) over the density of the noise."""
    price = math.log(max(pilot.noise.count, 2.0))
    return replace(_penalise(pilot, pilot.scan.top, price, 0.0, 1.0), measure="BIC")


def _penalise(
    pilot: Pilot[AnySolution], point: int, price: float, crowding: float, inflation: float
) -> Criterion[AnySolution]:
    """Walk from `point`, and measure the noise's scale again whenever a closer fit wins.

    Its inflation is not measured again: each closer fit would lower it, and so invite the next.
    """
    scan, needed = pilot.scan, pilot.median.freedom(point)
    blur, is_auto = price * math.sqrt(len(pilot.taus)), crowding > 0.0
    while True:
        cost = _cost(pilot, point, price, crowding, needed)
        best = scan.walk(cost, lambda each: scan.is_white(each, inflation), point, blur=blur)
        is_held_back = best == scan.points[-1] > 0 and pilot.noise.length <= _SPARSE
        if is_auto and is_held_back and scan.unguard():
            pilot.median.unguard()
        elif best <= point or (is_auto and pilot.is_quite_white(point)):
            return Criterion(scan, cost, "penalised loss", blur)
        point = best


def _cost(
    pilot: Pilot[AnySolution], measured_at: int, price: float, crowding: float, needed: float
) -> Cost:
    """As many knots as the pilot `needed` are no crowd."""
    noise, scan, (median,) = pilot.noise, pilot.scan, pilot.median[measured_at]
    measured = noise.scales(pilot.fitted(measured_at), median.freedom, pilot.taus).tolist()
    scales: list[float] = [each or pilot.problem.local_scale for each in measured]

    @cache
    def cost(point: int) -> float:
        pairs = zip(scales, scan[point], strict=True)
        knots = sum(scale * pilot.crowded(each.freedom, crowding, needed) for scale, each in pairs)
        return (2.0 * scan.loss(point) / noise.unit + price * knots) * len(scales) / sum(scales)

    return cost
