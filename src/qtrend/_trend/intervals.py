"""Confidence intervals for a trend and its derivatives."""

from dataclasses import replace
from functools import partial

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.inference import read_level
from qtrend._core.options import MAX_ORDER
from qtrend._core.problem import Company
from qtrend._select.resampling import Replicates, Scores, lam_at_order, with_sign, within_reach
from qtrend._trend.curves import Curves
from qtrend._trend.model import Form
from qtrend._trend.pieces import Pieces
from qtrend._trend.problem import TrendProblem


def interval(
    curves: Curves,
    member: int,
    positions: Floats,
    level: float,
    derivative: int,
    simultaneous: bool,
) -> tuple[Floats, Floats]:
    """The lower and upper ends at `positions`, in the units of y."""
    level, form = read_level(level), curves.form
    if derivative >= MAX_ORDER:
        raise ValueError(f"derivative is {derivative}; intervals go up to {MAX_ORDER - 1}")
    lower, upper = _replicates(curves, member, derivative).bounds(positions, level, simultaneous)
    if derivative < form.order:
        lower, upper = _round_fit(curves, member, derivative, positions, lower, upper)
    if derivative == 0:
        return form.to_y(lower), form.to_y(upper)
    # A shape holds on the scale of the fit, and only the sign of a slope survives a transform.
    return with_sign(
        lower, upper, form.signs.get(derivative, 0) * (derivative == 1 or form.is_plain)
    )


def _round_fit(
    curves: Curves, member: int, derivative: int, positions: Floats, *ends: Floats
) -> tuple[Floats, Floats]:
    """Stretched to hold both `predict` and `fitted`, which can differ in the last digits."""
    if derivative:
        fits = [curves.model.in_y(positions, [member], derivative)[:, 0]]
    else:
        x, curve = curves.series.x, curves.model.at(positions, [member])[:, 0]
        site = np.minimum(x.searchsorted(positions), len(x) - 1)
        fits = [curve, np.where(x[site] == positions, curves.trends[member].values[site], curve)]
    return np.min([*ends, *fits], axis=0), np.max([*ends, *fits], axis=0)


def _replicates(curves: Curves, member: int, derivative: int) -> Replicates:
    series, form, trend = curves.series, curves.form, curves.trends[member]
    x, rows, pieces = series.x, series.rows, len(trend.spline.starts)
    scores = Scores(rows.y - trend.values[rows.site], rows.weight, trend.tau, trend.freedom)
    inflation = scores.inflation_along(rows.site, trend.freedom)
    y = within_reach(rows.y, trend.values[rows.site])
    # The fit's own pieces have no such derivative, so the refits are of an order that has.
    order = max(form.order, derivative + 1)
    lam = lam_at_order(trend.lam, order - form.order, float(x[-1] - x[0]) / pieces)
    lams = lam, scores.rougher(lam, float(x[-1] - x[0]), order, inflation)

    def refit(*weights: Floats) -> list[partial[Floats]]:
        pair = [TrendProblem(x, replace(rows, y=y, weight=w), order, form.signs) for w in weights]
        company: Company = []
        for problem, own in zip(pair, lams, strict=True):
            problem.expect(trend.tau, own, company, approximate=True)
        found = (
            p.solve(trend.tau, own, approximate=True) for p, own in zip(pair, lams, strict=True)
        )
        return [partial(_evaluate, Pieces.of(each.spline, x), form, derivative) for each in found]

    refits, shown = scores.resample(refit, inflation)
    return Replicates(refits, x, pieces, inflation / shown, scores.spare(inflation))


def _evaluate(pieces: Pieces, form: Form, derivative: int, positions: Floats) -> Floats:
    """A curve on the scale of the fit, where its error is about normal; a derivative in y's."""
    if derivative == 0 or form.is_plain:
        return pieces(positions, derivative)
    return form.derivative_in_y([pieces(positions, k) for k in range(derivative + 1)])
