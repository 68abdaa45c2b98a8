"""Checks on the likelihood's lams, which take the rows as independent draws round a coarse grid."""

import math
from dataclasses import dataclass

import numpy as np

from qtrend._additive.problem import AdditiveProblem
from qtrend._additive.terms import Curve
from qtrend._core.arrays import Flags, Floats
from qtrend._trend.function import trend_filter

_ERRORS, _LEAST_CORRELATION = 3.0, 0.05
"""Neighbours must agree by so many standard errors, and by enough to change lam."""
_APART, _MOST_FILLS = 1e4, 0.05
"""Fill values are this far beyond all other rows, and at most this share of them."""
_RAISE, _MOST_RAISES = 4.0, 20


@dataclass(frozen=True)
class Opinion:
    """What a trend's rule makes of one term."""

    lam: float
    knots: int
    is_correlated: bool
    """Whether its noise is, so that the likelihood cannot be trusted."""


def second_opinions(
    problem: AdditiveProblem, tau: float, coarse: list[Curve], is_free: Flags
) -> dict[int, Opinion]:
    """On each term whose neighbouring residuals agree, from what the other `coarse` terms leave.

    The cause is correlated noise or a feature finer than the grid. A trend's rule tells which.
    """
    weight, opinions = problem.rows.weight, {}
    residuals = problem.design.centred.copy()
    for curve, sites in zip(coarse, problem.sites, strict=True):
        residuals -= sites.values(curve)[sites.of_row]
    sides = weight * (tau - (residuals < np.quantile(residuals, tau)))
    for term in np.flatnonzero(is_free).tolist():
        if _neighbours_agree(problem.design.by_site(term, sides)):
            sites, reach = problem.sites[term], _usual_reach(residuals)
            y = np.clip(residuals, -reach, reach) + sites.values(coarse[term])[sites.of_row]
            trend = trend_filter(y, x=sites.at_rows, tau=tau, order=sites.order, weights=weight)
            left = problem.design.by_site(term, weight * (tau - (y < trend.fitted)))
            opinions[term] = Opinion(trend.lam, len(trend.knots), _neighbours_agree(left))
    return opinions


def _neighbours_agree(pulls: Floats) -> bool:
    pulls = pulls - pulls.mean()
    products = pulls[1:] * pulls[:-1]
    least = _ERRORS * math.sqrt(products @ products)
    return bool(products.sum() > max(least, _LEAST_CORRELATION * (pulls @ pulls)))


def _usual_reach(centred: Floats) -> float:
    """A size well beyond every row but the fill values, or infinity if there are none."""
    sizes = np.abs(centred[centred != 0.0])
    count = min(int(_MOST_FILLS * len(sizes)) + 2, len(sizes))
    top = np.sort(np.partition(sizes, -count)[-count:]) if count else sizes
    below = top[:-1][top[1:] > _APART * top[:-1]]
    return _APART * float(below[0]) if len(below) else math.inf


def above_fill_values(problem: AdditiveProblem, tau: float, lams: Floats, is_free: Flags) -> Floats:
    """`lams`, raised until no term reaches for a value such as 1e36, if that can be done."""
    y = problem.design.centred
    if (reach := _usual_reach(y)) == math.inf:
        return lams
    # Moving an outlier further out changes no fit that does not pass through it.
    columns, y = [sites.at_rows for sites in problem.sites], np.clip(y, -reach, reach)
    tamed, raised = AdditiveProblem(problem.specs, columns, y, problem.rows.weight), lams.copy()
    for _ in range(_MOST_RAISES):
        curves = tamed.solve(tau, raised, approximate=True).curves
        heights = [np.ptp(s.values(c)) for c, s in zip(curves, problem.sites, strict=True)]
        if not (is_drawn := is_free & (np.array(heights) > 0.1 * reach)).any():
            return raised
        raised[is_drawn] *= _RAISE
    return lams
