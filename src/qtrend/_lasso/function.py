"""L1-penalised linear quantile regression."""

from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core import options
from qtrend._core.parallel import in_threads
from qtrend._core.request import Penalty, Request, Rule, SeveralTaus, Taus
from qtrend._lasso.fit import LassoFit, LassoFits, LassoPath, Layout
from qtrend._lasso.pivot import choose_default
from qtrend._lasso.problem import LinearProblem, Plane
from qtrend._lasso.rows import in_unit_free_order, read_regression
from qtrend._select.folds import row_folds
from qtrend._select.path import solve_path
from qtrend._select.rules import choose_lams
from qtrend._select.solve import Choice, solve_levels

_PATH_LENGTH = 50


class _Options(Penalty, total=False):
    intercept: bool
    standardize: bool | None


@overload
def lasso(X: Any, y: ArrayLike, *, tau: float = ..., **options: Unpack[_Options]) -> LassoFit: ...
@overload
def lasso(X: Any, y: ArrayLike, *, tau: SeveralTaus, **options: Unpack[_Options]) -> LassoFits: ...
def lasso(
    X: Any,
    y: ArrayLike,
    *,
    tau: Taus = 0.5,
    lam: ArrayLike | Rule = "auto",
    bound: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    intercept: bool = True,
    standardize: bool | None = None,
) -> LassoFit | LassoFits:
    """Fit a sparse linear model of a quantile, exactly.

    Minimises ``loss + lam * sum(abs(coef))``, or the loss subject to ``sum(abs(coef)) <= bound``.
    The loss is the weighted sum of ``max(tau * e, (tau - 1) * e)`` over the residuals
    ``e = y - intercept - X @ coef``.

    Parameters
    ----------
    X
        Of shape (n, p): an array, a SciPy sparse matrix, or a pandas, polars or Arrow table.
    y
        Of shape (n,). Rows with a missing y are left out of the fit and predicted by it.
    tau
        The quantile level, strictly between 0 and 1, or a sequence of them, each fitted alone.
    lam
        The price of coefficients, or one for each tau; larger leaves fewer, and 0 is plain quantile
        regression. Or a rule that chooses it: ``"auto"``, which lets in few columns that only
        fit noise, ``"bic"``, or ``"cv"``, which aims at prediction.
    bound
        The largest sum of absolute coefficients, or one for each tau, in place of `lam`.
    weights
        One per row. A weight of 2 counts the row twice, and 0 leaves it out.
    intercept
        Whether to fit a constant, which is not penalised.
    standardize
        Whether each coefficient is priced by its column's standard deviation, so that units do not
        matter. `coef` stays in your units. The default is yes if a rule chooses `lam`, and no if
        you give a number or a bound.

    Returns
    -------
    A `LassoFit`, or `LassoFits` if `tau` is a sequence.

    Raises
    ------
    ValueError
        For input that has no meaning.
    ConvergenceError
        If double precision cannot certify the optimum.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 1]]
    >>> fit = lasso(X, [1, 3, 5, 90, 9, 11], lam=0.5)
    >>> fit.coef, fit.intercept
    (array([2., 0.]), 1.0)
    """
    request = Request.read(tau, lam, bound)
    layout, problem = _prepare(X, y, weights, intercept, standardize, request.rule is not None)

    def choose(taus: list[float]) -> "Choice[Plane]":
        if request.rule == "auto":
            return choose_default(problem, taus[0])
        folds = row_folds(problem.rows) if request.rule == "cv" else []
        return choose_lams(problem, taus, str(request.rule), folds)

    def fit(member: int) -> LassoFit:
        (plane,), selection = solve_levels(problem, [request.levels[member]], choose)
        return layout.fit(problem, plane, request.bound(member), selection)

    fits = in_threads(fit, request.members)
    return LassoFits(fits) if request.is_collection else fits[0]


def lasso_path(
    X: Any,
    y: ArrayLike,
    *,
    tau: Taus = 0.5,
    lams: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    intercept: bool = True,
    standardize: bool | None = None,
) -> LassoPath:
    """Certified fits for a sequence of lam, each started from the one before.

    Parameters
    ----------
    lams
        The values to fit, returned in this order; several tau share each. The default is 50 values
        that fall geometrically from where every coefficient is 0 to a tenth of that, or to a
        thousandth if there are more rows than columns.
    standardize
        The default is yes, unless you give `lams`.

    The other parameters are those of `lasso`.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 1]]
    >>> lasso_path(X, [1, 3, 5, 90, 9, 11], lams=[100, 0.5]).coef
    array([[0., 0.],
           [2., 0.]])
    """
    request = Request.read(tau)
    layout, problem = _prepare(X, y, weights, intercept, standardize, lams is None)
    if lams is None:
        highest = max(map(problem.largest_lam, request.taus)) or 1.0
        reach = 1e-3 if len(problem.chosen) > layout.count else 0.1
        grid = highest * np.geomspace(1.0, reach, _PATH_LENGTH)
    else:
        grid = options.read_amounts("lams", lams)
    results: dict[float, LassoFit | LassoFits] = {}
    for lam, planes in solve_path(problem, request.taus, grid):
        fits = [layout.fit(problem, planes[member]) for member in request.members]
        results[lam] = LassoFits(fits) if request.is_collection else fits[0]
    return LassoPath(grid.tolist(), [results[lam] for lam in grid])


def _prepare(
    X: Any, y: Any, weights: Any, intercept: Any, standardize: Any, is_chosen: bool
) -> tuple[Layout, LinearProblem]:
    if not isinstance(standardize, bool | np.bool_ | None):
        raise ValueError(f"standardize is {standardize!r}; give True, False or None")
    standardize = is_chosen if standardize is None else bool(standardize)
    matrix, series, rows, chosen, design = read_regression(X, y, weights, intercept)
    layout = Layout(series.y, series.container, matrix.names, design.count, standardize)
    costs = np.ones(design.count)
    if standardize:
        deviations = design.standard_deviations(chosen, rows.weight)
        costs = np.where(deviations > 0.0, deviations, 1.0)
    if standardize and is_chosen:  # A rule's coins and folds follow the order of the rows.
        rows, chosen = in_unit_free_order(design, rows, chosen, costs)
    return layout, LinearProblem(design, chosen, rows, costs)
