"""The distance from a reference curve: "auto" for a short series, and for one with a cycle.

There a price per knot fails, because the knots are too few to count on, or nearly as many as the
rows. But a good estimate of the truth can be had by other means, and the nearest fit is then the
one with the least expected squared error.
"""

import math
from functools import cache

import numpy as np

from qtrend._core.arrays import Floats, sum_by
from qtrend._core.problem import AnySolution
from qtrend._select.cycles import cycle_in
from qtrend._select.noise import without_spikes
from qtrend._select.pilot import Pilot
from qtrend._select.posterior import likeliest_centre, likeliest_spread
from qtrend._select.scan import Criterion

_BLUR, _CYCLE_BLUR = 0.15, 0.04
"""In the log of the mean square. Half way between following a cycle and not is worse than both."""
_KNOTS_IN_A_CYCLE = 4.0
"""Enough to follow it. With under a half, a fit has not begun to."""


def near_posterior(pilot: Pilot[AnySolution], x: Floats) -> Criterion[AnySolution] | None:
    """None if the series has no `likeliest_centre`."""
    rows, point = pilot.problem.rows, pilot.unbiased[0]
    fitted, site = pilot.fitted(point), rows.site
    at_sites = fitted[site.searchsorted(np.arange(len(x)))]
    found = likeliest_centre(x, at_sites, pilot.noise.site_means(rows.y - fitted))
    if found is None:
        return None
    centre, period = found[0][site], found[1]
    sizes = sum_by(site, np.abs(rows.y - centre)) / np.bincount(site)
    return _distance(pilot, point, centre, likeliest_spread(x, sizes)[site], period)


def near_cycle(pilot: Pilot[AnySolution]) -> Criterion[AnySolution]:
    # A fit that follows half of the cycle has noise in it, and would be nearest to itself.
    median, cycles = pilot.median, pilot.noise.length / pilot.period
    point = pilot.likeliest
    while point > 0 and median.freedom(point) > cycles / 2.0:
        point -= 1
    fitted = pilot.fitted(point)
    residuals = pilot.noise.residuals(fitted)
    reach = np.quantile(np.abs(residuals), 0.95)
    cycle = cycle_in(residuals, float(fitted.var() + residuals.clip(-reach, reach).var()))
    centre = fitted + (cycle[pilot.problem.rows.site] if pilot.noise.is_clock else cycle)
    return _distance(pilot, pilot.likeliest, centre, np.ones(1), pilot.period)


def _distance(
    pilot: Pilot[AnySolution], start: int, centre: Floats, spread: Floats, period: float
) -> Criterion[AnySolution]:
    """Each level's reference lies a fixed number of `spread`s from the `centre`."""
    problem, scan = pilot.problem, pilot.scan
    tamed = without_spikes(problem.rows.y, centre, 0.5)
    curves = centre + np.quantile((tamed - centre) / spread, pilot.taus)[:, None] * spread

    @cache
    def cost(point: int) -> float:
        apart = ([problem.fitted(fit) for fit in scan[point]] - curves) / problem.local_scale
        return math.log(float(np.square(apart.clip(-1e100, 1e100)).mean()) + 1e-20)

    def is_spent(point: int) -> bool:
        return not period or scan.freedom(point) > _KNOTS_IN_A_CYCLE * pilot.noise.length / period

    scan.unguard()
    scan.escape(start, tamed)
    best = scan.walk(cost, is_spent, start)
    scan.fill(best)
    blur = (_CYCLE_BLUR if period else _BLUR) / math.sqrt(scan.freedom(best))
    return Criterion(scan, cost, "distance from a reference", blur)
