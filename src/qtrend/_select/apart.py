"""Among the lams that held-out loss cannot tell apart, those that keep the levels from meeting.

A curve meets its neighbour where both bend to a lone row, or where two straight ends converge.
So few rows are there that the loss hardly notices, though the eye does.
"""

import math
from collections.abc import Sequence

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.problem import AnySolution, Problem
from qtrend._select.scan import Criterion, level_factor

_MOVES = (0, -1, -2, -3, -4, -6, -8)
"""In grid points, all stiffer. A curve may let go of a far row only at a much higher lam."""
_TOLERATED = 3.0
"""In blurs, for each level's own loss. On real scatters it costs under 1% of the held-out loss."""
_TOUCHING = 0.1
"""Times the usual gap between two levels."""
_MOVE_PRICE = 1e-4
"""As a share of the range of x. It only breaks ties."""


def keep_apart(
    problem: Problem[AnySolution],
    x: Floats,
    taus: Sequence[float],
    criteria: Sequence[Criterion[AnySolution]],
    points: Sequence[float],
) -> list[float]:
    """New `points` for the rising `taus`, whose curves meet over as little of x as may be."""
    scan, firsts = criteria[0].scan, problem.rows.site.searchsorted(np.arange(len(x)))
    shares = np.diff(np.concatenate([x[:1], (x[1:] + x[:-1]) / 2.0, x[-1:]])) / (x[-1] - x[0])

    def solve(level: int, point: float, start: AnySolution | None = None) -> AnySolution:
        lam = scan.lam(point) * level_factor(taus[level])
        return problem.solve(taus[level], lam, start, approximate=True)

    chosen = [solve(level, point) for level, point in enumerate(points)]
    gaps = np.diff([problem.fitted(fit) for fit in chosen], axis=0)
    least = _TOUCHING * np.median(gaps, axis=1).clip(0.0)
    if not (gaps < least[:, None]).any():
        return list(points)

    # Dynamic programming up the levels: the best route to each of this level's options.
    routes: list[list[float]] = [[]]
    totals, below, y = np.zeros(1), None, problem.rows.y
    for level, point in enumerate(points):
        options = _options(criteria[level], point)
        curves = np.array([problem.fitted(solve(level, p, chosen[level]))[firsts] for p in options])
        table = totals + _MOVE_PRICE * np.abs(np.subtract(options, point))[:, None]
        # A curve that leaves the range of y to keep its distance is no better.
        table += ((curves < y.min()) | (curves > y.max())) @ shares[:, None]
        if below is not None:
            table += [(curve - below < least[level - 1]) @ shares for curve in curves]
        routes = [[*routes[k], p] for k, p in zip(table.argmin(axis=1), options, strict=True)]
        totals, below = table.min(axis=1), curves
    return routes[totals.argmin()]


def _options(criterion: Criterion[AnySolution], point: float) -> list[float]:
    """The points near `point` at which the level's loss is about as low."""
    scan = criterion.scan
    solved = scan.points
    costs = [criterion.cost(each) for each in solved]
    margin = _TOLERATED * criterion.blur * math.sqrt(scan.freedom(criterion.best()))
    most = np.interp(point, solved, costs) + margin
    nearby = [p for move in _MOVES if solved[0] - 1 < (p := point + move) <= solved[-1] or not move]
    return [p for p in nearby if np.interp(p, solved, costs) <= most]
