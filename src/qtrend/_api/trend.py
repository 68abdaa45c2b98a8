"""Quantile trend filtering on a chain."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend import _progress
from qtrend._arrays import Floats
from qtrend._inputs import options
from qtrend._inputs.series import Series, read_series
from qtrend._problems.chain import ChainProblem, Trend
from qtrend._problems.joint import solve_bounded, uncross
from qtrend._results.collections import QuantileFits, TrendPath
from qtrend._results.curves import Curves
from qtrend._results.fit import TrendFit
from qtrend._results.selection import Selection
from qtrend._tuning.bound import solve_with_bound
from qtrend._tuning.folds import block_folds
from qtrend._tuning.path import default_lams, solve_path
from qtrend._tuning.rules import RULES, choose_lams

Rule = Literal["auto", "bic", "cv"]
Monotone = Literal["increasing", "decreasing"] | None
Curvature = Literal["convex", "concave"] | None


@overload
def trend_filter(y: ArrayLike, *, tau: float = ..., **others: Any) -> TrendFit: ...
@overload
def trend_filter(y: ArrayLike, *, tau: Sequence[float] | Floats, **others: Any) -> QuantileFits: ...
def trend_filter(  # type: ignore[misc]  # The overloads leave the other keywords to this signature.
    y: ArrayLike,
    *,
    x: ArrayLike | None = None,
    tau: float | Sequence[float] | Floats = 0.5,
    order: int = 2,
    lam: ArrayLike | Rule = "auto",
    bound: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    monotone: Monotone = None,
    curvature: Curvature = None,
    noncrossing: bool = True,
    cv_block: Any = None,
    cv_splits: Any = None,
) -> TrendFit | QuantileFits:
    """Fit piecewise polynomial quantile curves, exactly.

    Minimises ``loss + lam * roughness``, or the loss subject to ``roughness <= bound``. The loss is
    the weighted sum of ``max(tau * e, (tau - 1) * e)`` over the residuals e, and the roughness is
    `total_variation` of the curve at this `order`.

    Parameters
    ----------
    y
        The observations, of shape (n,). Missing values are left out of the fit and filled in by it.
    x
        Positions, dates or durations, in any order and with any repeats. The default is the time
        index of a Series, or else 0 … n-1.
    tau
        The quantile level, strictly between 0 and 1, or a sequence of them.
    order
        1 is piecewise constant, 2 linear, 3 quadratic, up to 6.
    lam
        The price of roughness, or one for each tau; larger is smoother. Or a rule that chooses it:
        ``"auto"``, which allows for correlated noise, ``"bic"`` or ``"cv"``.
    bound
        The most roughness allowed, or one for each tau, in place of `lam`.
    weights
        One per row. A weight of 2 counts the row twice, and 0 leaves it out.
    monotone, curvature
        Shapes that the curve must have at the data. With ``lam=0`` they give isotonic and convex
        quantile regression.
    noncrossing
        Whether several levels are fitted jointly, so that they never cross.
    cv_block
        For ``lam="cv"``, the length in x of each held-out block, or a duration such as ``"10min"``.
        The default is about the square root of the number of distinct x.
    cv_splits
        For ``lam="cv"``, pairs (train, test) of row numbers or masks, or a scikit-learn splitter.

    Returns
    -------
    A `TrendFit`, or `QuantileFits` if `tau` is a sequence.

    Raises
    ------
    ValueError
        For input that has no meaning.
    ConvergenceError
        If double precision cannot certify the optimum.

    Examples
    --------
    >>> fit = trend_filter([0, 1, 2, 50, 4, 5, 6, 5, 4, 3, 2, 1], lam=1.5)
    >>> fit.knots
    array([6.])
    >>> fit.predict([3, 12]).round(6) + 0
    array([3., 0.])
    """
    given, series, problem = _prepare(y, x, weights, tau, order, monotone, curvature)
    rising = given.argsort()
    taus = given[rising].tolist()
    rule = lam if isinstance(lam, str) else None
    if rule is not None and rule not in RULES:
        raise ValueError(f"lam is {lam!r}; give a number or one of {', '.join(map(repr, RULES))}")
    if bound is not None and rule != "auto":
        raise ValueError(f"lam is {lam!r} and bound is {bound!r}; give one of them")
    folds = _read_folds(series, rule, cv_block, cv_splits)

    bounds = selection = None
    if bound is not None:
        bounds = options.read_per_tau("bound", bound, given)[rising].tolist()
        trends = [_solve_within(problem, *each) for each in zip(taus, bounds, strict=True)]
    else:
        starts: Sequence[Trend | None] = [None] * len(taus)
        if rule is None:
            lams = options.read_per_tau("lam", lam, given)[rising].tolist()
        else:
            choice, lams, starts = choose_lams(problem, taus, rule, folds)
            selection = Selection(**vars(choice))
        _progress.report(_progress.FITTING)
        trends = [problem.solve(*each) for each in zip(taus, lams, starts, strict=True)]
    if noncrossing:
        trends = uncross(problem, trends, bounds)
    return _result(Curves(series, _shed(trends), noncrossing), tau, given, bounds, selection)


def trend_path(
    y: ArrayLike,
    *,
    x: ArrayLike | None = None,
    tau: float | Sequence[float] | Floats = 0.5,
    order: int = 2,
    lams: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    monotone: Monotone = None,
    curvature: Curvature = None,
    noncrossing: bool = True,
) -> TrendPath:
    """Certified fits for a sequence of lam, each started from the one before.

    Parameters
    ----------
    lams
        The values to fit, returned in this order; several tau share each. The default is 30 values
        that fall geometrically from a single polynomial to near interpolation.

    The other parameters are those of `trend_filter`.

    Examples
    --------
    >>> path = trend_path([0, 1, 2, 3, 2, 1, 0], lams=[100, 0.1])
    >>> [len(fit.knots) for fit in path]
    [0, 1]
    """
    given, series, problem = _prepare(y, x, weights, tau, order, monotone, curvature)
    taus = np.sort(given).tolist()
    grid = default_lams(problem, taus) if lams is None else options.read_amounts("lams", lams)
    fits = {}
    for lam, separate in solve_path(problem, taus, grid):
        trends = uncross(problem, separate) if noncrossing else separate
        fits[lam] = _result(Curves(series, _shed(trends), noncrossing), tau, given, None, None)
    return TrendPath(grid.tolist(), [fits[lam] for lam in grid])


def _prepare(
    y: Any, x: Any, weights: Any, tau: Any, order: Any, monotone: Any, curvature: Any
) -> tuple[Floats, Series, ChainProblem]:
    taus, order = options.read_taus(tau), options.read_order(order)
    signs = options.read_shapes(monotone=monotone, curvature=curvature)
    series = read_series(y, x, weights)
    return taus, series, ChainProblem(series.x, series.rows, order, signs)


def _read_folds(
    series: Series, rule: str | None, block: Any, splits: Any
) -> list[tuple[Floats, Floats]]:
    if rule != "cv":
        if block is not None or splits is not None:
            raise ValueError("cv_block and cv_splits apply to cross-validation; add lam='cv'")
        return []
    if splits is not None:
        if block is not None:
            raise ValueError("cv_block and cv_splits are both given; give one of them")
        return options.read_splits(splits, series)
    length = None if block is None else series.axis.length("cv_block", block)
    if length is not None and not 0.0 < length <= (series.x[-1] - series.x[0]) / 2.0:
        raise ValueError(
            f"cv_block is {block!r}; give a length above 0 and within half the range of x"
        )
    return block_folds(series.x, series.rows, length)


def _solve_within(problem: ChainProblem, tau: float, bound: float) -> Trend:
    if problem.has_direct_solver:
        return solve_with_bound(problem, tau, bound, problem.guess_lam(bound))
    # The interior-point method finds the multiplier in one solve, but only if the bound binds.
    free = problem.solve(tau, 0.0)
    return free if free.roughness <= bound else solve_bounded(problem, [tau], [bound])[0]


def _shed(trends: list[Trend]) -> list[Trend]:
    return [replace(trend, internal=None) for trend in trends]


def _result(
    curves: Curves, tau: Any, given: Floats, bounds: list[float] | None, selection: Selection | None
) -> TrendFit | QuantileFits:
    members = given.argsort().argsort().tolist()
    fits = [TrendFit(curves, k, bounds[k] if bounds else None, selection) for k in members]
    return QuantileFits(curves, members, fits) if np.ndim(tau) else fits[0]
