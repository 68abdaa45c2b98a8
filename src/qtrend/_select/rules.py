"""The rules that choose lam, for any `Problem`. Several tau share one choice (see `level_factor`).

`benchmarks/accuracy.py` scores "auto" on simulated series, and `benchmarks/scatters.py` on real
scatters.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qtrend._core.problem import AnySolution, Problem
from qtrend._core.selection import Selection
from qtrend._select import layout
from qtrend._select.apart import keep_apart
from qtrend._select.folds import Folds, interleaved_folds
from qtrend._select.nearest import near_cycle, near_posterior
from qtrend._select.noise import Noise
from qtrend._select.penalised import bic, penalised_loss
from qtrend._select.pilot import Pilot
from qtrend._select.posterior import FEWEST_SITES, MOST_SITES
from qtrend._select.scan import Cost, Criterion, Member, Scan, level_factor
from qtrend._select.solve import Choice, opposite

_FEWEST_ROWS = 10
"""With fewer, a fold would hold a single row."""
_FEW_GROUPS = 150
"""Among fewer positions with several rows each, what neighbours share is taken for signal."""
_STRETCHES, _STRETCH, _KNOTS = 32, 2048, 30
"""A sample's stretches, the least rows in each, and the knots that make its ends not matter."""


def choose_lams(
    problem: Problem[AnySolution], taus: Sequence[float], rule: str, folds: Folds
) -> Choice[AnySolution]:
    # Dither, folds and ties between optima all break the symmetry, so y and -y share one search.
    upright = problem if rule == "cv" else problem.upright()
    levels = taus if upright is problem else [opposite(tau) for tau in reversed(taus)]
    if rule == "auto":
        criterion = _auto(upright, levels)
    elif rule == "bic":
        criterion = bic(Pilot(upright, levels))
    else:
        criterion = _held_out_loss(problem, taus, folds)
    scan, cost = criterion.scan, criterion.cost
    if rule != "auto" or criterion.levels:  # The centre of a smooth criterion needs no more.
        scan.fill(criterion.best())
    points, factors = scan.points[::-1], np.array([level_factor(tau) for tau in levels])
    best = criterion.centre() if rule == "auto" else criterion.best()
    each = [best] * len(levels)
    if rule == "auto" and len(criterion.levels) > 1:
        each = _own_points(upright, levels, criterion.levels, best)
    lams = np.array([scan.lam(point) for point in each]) * factors
    chosen = float(lams[factors.argmax()])
    tried = np.array([scan.lam(point) for point in points]) * factors.max()
    costs = np.array([cost(point) for point in points])
    freedom = np.array([scan.freedom(point) for point in points]) / criterion.share
    selection = Selection(rule, tried, costs - costs.min(), freedom, chosen, criterion.measure)
    starts = scan.nearest(best) if scan.fits(upright) else []
    if upright is problem:
        return Choice(lams.tolist(), selection, starts)
    return Choice(lams[::-1].tolist(), selection, starts[::-1], upright)


def _own_points(
    problem: Problem[AnySolution],
    taus: Sequence[float],
    criteria: Sequence[Criterion[AnySolution]],
    shared: float,
) -> list[float]:
    """The middle may ask for detail that an outer level has too few rows beyond it to bear.

    The level's own choice is the noisier, so it goes half way.
    """
    middle = max(map(level_factor, taus))
    points = [
        shared
        if math.isclose(level_factor(tau), middle)
        else (min(own.centre(), shared) + shared) / 2.0
        for tau, own in zip(taus, criteria, strict=True)
    ]
    if isinstance(problem, layout.Curve) and len(problem.x) > 2:
        return keep_apart(problem, problem.x, taus, criteria, points)
    return points


def _auto(problem: Problem[AnySolution], taus: Sequence[float]) -> Criterion[AnySolution]:
    """A price per knot for a series, and cross-validation for a scatter.

    The price assumes that rows are evenly spread; then it is the quicker and the steadier.
    Cross-validation assumes only that a row's noise says nothing of its neighbours'.
    """
    rows = problem.rows
    if len(rows.y) < _FEWEST_ROWS:
        return penalised_loss(Pilot(problem, taus))
    is_grouped = layout.is_grouped(rows)
    is_clock = is_grouped and isinstance(problem, layout.Curve) and layout.is_clock(problem.x, rows)
    if is_clock or not (is_grouped and rows.site[-1] < _FEW_GROUPS):
        is_even = layout.is_steady(rows) if is_clock else problem.is_even and not is_grouped
        if is_even and not is_clock and (criterion := _on_stretches(problem, taus)):
            return criterion
        pilot = Pilot(problem, taus, is_clock)
        if is_even or pilot.is_correlated():
            return _series(pilot)
    return _held_out_loss(problem, taus, interleaved_folds(rows), is_guarded=False)


def _on_stretches(
    problem: Problem[AnySolution], taus: Sequence[float]
) -> Criterion[AnySolution] | None:
    """The choice for a sample of a very long series, if its pieces are far shorter than a stretch.

    Those are the dearest fits, and the ones that a sample judges best.
    """
    weight = problem.rows.weight
    span = len(weight) // _STRETCHES
    if span < 4 * _STRETCH or not isinstance(problem, layout.Curve):
        return None
    length = max(_STRETCH, span // 16)
    is_kept = (np.arange(len(weight)) + (length - span) // 2) % span < length
    criterion = _series(Pilot(problem.reweight(weight * is_kept), taus))
    knots = criterion.scan.freedom(criterion.best())
    return replace(criterion, share=length / span) if knots >= _KNOTS * _STRETCHES else None


def _series(pilot: Pilot[AnySolution]) -> Criterion[AnySolution]:
    problem, rows = pilot.problem, pilot.problem.rows
    if FEWEST_SITES <= rows.site[-1] + 1 <= MOST_SITES and isinstance(problem, layout.Curve):
        # Order 1 is for jumps, which the posterior would blur.
        is_suited = problem.order > 1 and layout.is_steady(rows)
        if is_suited and (criterion := near_posterior(pilot, problem.x)):
            return criterion
    criterion = penalised_loss(pilot)
    if not pilot.period:
        return criterion
    scan, best = pilot.scan, criterion.best()
    guards = scan.last, scan.most_freedom
    if (cyclic := near_cycle(pilot)).best() > best:
        return cyclic
    scan.last, scan.most_freedom = guards  # Peaks can need more detail than the cycle does.
    return criterion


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
