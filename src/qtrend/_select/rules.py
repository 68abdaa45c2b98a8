"""The rules that choose lam, for any `Problem`. Several tau share one choice (see `level_factor`).

`benchmarks/accuracy.py` scores "auto" on simulated series, and `benchmarks/scatters.py` on real
scatters.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qtrend._core.problem import AnySolution, Problem, Rows
from qtrend._core.selection import Selection
from qtrend._select.folds import Folds, interleaved_folds
from qtrend._select.noise import Noise
from qtrend._select.penalised import PenalisedLoss
from qtrend._select.scan import Cost, Criterion, Member, Scan, level_factor
from qtrend._select.solve import Choice, opposite

_FEWEST_ROWS = 10
"""With fewer, a fold would hold a single row."""
_FEW_GROUPS = 150
"""Among fewer positions with several rows each, what neighbours share is taken for signal."""


def choose_lams(
    problem: Problem[AnySolution], taus: Sequence[float], rule: str, folds: Folds
) -> Choice[AnySolution]:
    # Dither, folds and ties between optima all break the symmetry, so y and -y share one search.
    upright = problem if rule == "cv" else problem.upright()
    levels = taus if upright is problem else [opposite(tau) for tau in reversed(taus)]
    if rule == "auto":
        criterion = _auto(upright, levels)
    elif rule == "bic":
        criterion = PenalisedLoss(upright, levels).bic()
    else:
        criterion = _held_out_loss(problem, taus, folds)
    scan, cost = criterion.scan, criterion.cost
    scan.fill(min(scan.points, key=cost))
    points, factors = scan.points[::-1], np.array([level_factor(tau) for tau in levels])
    best = criterion.centre() if rule == "auto" else min(scan.points, key=cost)
    lams = scan.lam(best) * factors
    chosen = float(lams.max())
    for k, own in enumerate(criterion.levels if rule == "auto" else ()):
        # The middle may ask for detail that an outer level has too few rows beyond it to bear.
        # Its own choice is the noisier, so it goes half way.
        if not math.isclose(factors[k], factors.max()):
            lams[k] = scan.lam((min(own.centre(), best) + best) / 2.0) * factors[k]
    tried = np.array([scan.lam(point) for point in points]) * factors.max()
    costs = np.array([cost(point) for point in points])
    freedom = np.array([scan.freedom(point) for point in points])
    selection = Selection(rule, tried, costs - costs.min(), freedom, chosen, criterion.measure)
    starts = scan.nearest(best) if scan.fits(upright) else []
    if upright is problem:
        return Choice(lams.tolist(), selection, starts)
    return Choice(lams[::-1].tolist(), selection, starts[::-1], upright)


def _auto(problem: Problem[AnySolution], taus: Sequence[float]) -> Criterion[AnySolution]:
    """A price per knot for a series, and cross-validation for a scatter.

    The price assumes that rows are evenly spread; then it is the quicker and the steadier.
    Cross-validation assumes only that a row's noise says nothing of its neighbours'.
    """
    rows = problem.rows
    is_grouped = _is_grouped(rows)
    if len(rows.y) < _FEWEST_ROWS or (problem.is_even and not is_grouped):
        return PenalisedLoss(problem, taus).auto()
    has_few_groups = is_grouped and rows.site[-1] < _FEW_GROUPS
    if not has_few_groups and (penalised := PenalisedLoss(problem, taus)).is_correlated():
        return penalised.auto()
    folds = interleaved_folds(
        rows,
    )
    return _held_out_loss(problem, taus, folds, is_guarded=False)


def _is_grouped(rows: Rows) -> bool:
    """Whether most rows share their position with another."""
    if rows.site[-1] + 1 == len(rows.y):
        return False
    return bool(2 * np.count_nonzero(np.bincount(rows.site) == 1) <= len(rows.y))


def _held_out_loss(
    problem: Problem[AnySolution],
    taus: Sequence[float],
    folds: Folds,
    is_guarded: bool = True,
) -> Criterion[AnySolution]:
    members: list[Member[AnySolution]] = []
    for train, test in folds:
        part = problem.reweight(train)
        share = math.sqrt(train.sum() / problem.rows.weight.sum())
        members += [Member(part, tau, share * level_factor(tau), test) for tau in taus]
    noise = Noise(problem.rows, 0.0)
    scan = Scan(problem, members, noise, is_guarded)
    best = scan.walk(scan.loss, scan.is_white, scan.top)

    def criterion(cost: Cost, blur: float) -> Criterion[AnySolution]:
        return Criterion(scan, cost, "held-out loss", blur)

    def part_of(k: int) -> Criterion[AnySolution]:
        fit = scan[best][k]
        (scale,) = noise.scales(problem.fitted(fit), fit.freedom, [taus[k]])
        return criterion(lambda point: sum(scan.losses(point)[k :: len(taus)]), noise.unit * scale)

    parts = [part_of(k) for k in range(len(taus))]
    return replace(criterion(scan.loss, math.hypot(*(each.blur for each in parts))), levels=parts)
