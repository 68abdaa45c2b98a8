"""Quantile trend filtering on a chain."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core import options
from qtrend._core.arrays import Floats
from qtrend._core.axis import Axis
from qtrend._core.problem import Company
from qtrend._core.request import Request, Rule, SeveralTaus, Taus
from qtrend._core.selection import Selection
from qtrend._core.series import Positions, Series, read_series
from qtrend._core.transform import Transform, TransformName
from qtrend._select.folds import block_folds
from qtrend._select.path import default_lams, solve_path
from qtrend._select.rules import choose_lams
from qtrend._select.solve import Choice, solve_levels
from qtrend._trend.contents import FittedContents
from qtrend._trend.curves import Curves, pose
from qtrend._trend.fit import TrendFit
from qtrend._trend.fits import QuantileFits, TrendPath
from qtrend._trend.model import Form
from qtrend._trend.task import Trend

Monotone = Literal["increasing", "decreasing"] | None
Curvature = Literal["convex", "concave"] | None
Limits = tuple[float | None, float | None] | None


class TrendOptions(TypedDict, total=False):
    """The keywords that the functions for many series pass on to `trend_filter`."""

    order: int
    lam: ArrayLike | Rule
    bound: ArrayLike | None
    monotone: Monotone
    curvature: Curvature
    noncrossing: bool
    transform: TransformName
    limits: Limits
    cv_block: Any
    cv_splits: Any


class _Options(TrendOptions, total=False):
    x: ArrayLike | None
    weights: ArrayLike | None


@overload
def trend_filter(y: ArrayLike, *, tau: float = ..., **options: Unpack[_Options]) -> TrendFit: ...
@overload
def trend_filter(
    y: ArrayLike, *, tau: SeveralTaus, **options: Unpack[_Options]
) -> QuantileFits: ...
def trend_filter(
    y: ArrayLike,
    *,
    x: ArrayLike | None = None,
    tau: Taus = 0.5,
    order: int = 2,
    lam: ArrayLike | Rule = "auto",
    bound: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    monotone: Monotone = None,
    curvature: Curvature = None,
    noncrossing: bool = True,
    transform: TransformName = None,
    limits: Limits = None,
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
    transform
        ``"log"``, ``"log1p"`` or ``"sqrt"``: the scale of y on which the curves are fitted. They
        come back in the units of y, and are never negative.
    limits
        The least and greatest value that y can take, such as ``(0, None)``. Curves, predictions
        and forecasts are held within them.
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
    plan = TrendPlan(
        tau,
        order,
        lam,
        bound,
        monotone,
        curvature,
        noncrossing,
        transform,
        limits,
        cv_block,
        cv_splits,
    )
    return plan.fit(read_series(y, x, weights))


def trend_path(
    y: ArrayLike,
    *,
    x: ArrayLike | None = None,
    tau: Taus = 0.5,
    order: int = 2,
    lams: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    monotone: Monotone = None,
    curvature: Curvature = None,
    noncrossing: bool = True,
    transform: TransformName = None,
    limits: Limits = None,
) -> TrendPath:
    """Certified fits for a sequence of lam, sooner than separate calls would give them.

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
    plan = TrendPlan(tau, order, "auto", None, monotone, curvature, noncrossing, transform, limits)
    observed = read_series(y, x, weights)
    series = plan.transformed(observed)
    problem, taus = pose(series, plan.form), plan.request.taus
    grid = default_lams(problem, taus) if lams is None else options.read_amounts("lams", lams)
    fits = {}
    for lam, separate in solve_path(problem, taus, grid):
        fits[lam] = plan.result(Curves.of(series, plan.form, problem, separate), observed, None)
    return TrendPath(grid.tolist(), [fits[lam] for lam in grid])


class TrendPlan:
    """The options of `trend_filter`, checked once for any number of series."""

    def __init__(
        self,
        tau: Any = 0.5,
        order: Any = 2,
        lam: Any = "auto",
        bound: Any = None,
        monotone: Any = None,
        curvature: Any = None,
        noncrossing: bool = True,
        transform: Any = None,
        limits: Any = None,
        cv_block: Any = None,
        cv_splits: Any = None,
    ) -> None:
        self.request, order = Request.read(tau, lam, bound), options.read_order(order)
        signs = options.read_shapes(monotone=monotone, curvature=curvature)
        scale, limits = Transform.read(transform), options.read_limits(limits)
        if scale.name is not None and limits[1] <= 0.0:
            raise ValueError(f"limits end at {limits[1]:g}; with a transform, end them above 0")
        self.form = Form(order, signs, bool(noncrossing), scale, limits)
        if self.request.rule != "cv" and (cv_block is not None or cv_splits is not None):
            raise ValueError("cv_block and cv_splits apply to cross-validation; add lam='cv'")
        if cv_block is not None and cv_splits is not None:
            raise ValueError("cv_block and cv_splits are both given; give one of them")
        self._block = cv_block
        # A generator of splits would be used up by the first series.
        self._splits = list(cv_splits) if isinstance(cv_splits, Iterator) else cv_splits

    def check(self, x: Positions) -> None:
        """Raise if the options suit no series at these positions."""
        if self._block is not None:
            self._block_length(x.axis, float(np.ptp(x.values)))

    def transformed(self, series: Series) -> Series:
        transform, weights = self.form.transform, series.weights
        if transform.name is None:
            return series
        return series.with_rows(transform.forward(series.y, weights), weights)

    def fit(self, series: Series) -> TrendFit | QuantileFits:
        return self.start(series, [])()

    def start(self, series: Series, company: Company) -> Callable[[], TrendFit | QuantileFits]:
        observed, series = series, self.transformed(series)
        request, problem = self.request, pose(series, self.form)
        for level in request.levels:
            if level.lam is not None:
                problem.expect(level.tau, level.lam, company)

        def choose(taus: list[float]) -> Choice[Trend]:
            folds = self._folds(series) if request.rule == "cv" else []
            return choose_lams(problem, taus, str(request.rule), folds)

        def finish() -> TrendFit | QuantileFits:
            trends, selection = solve_levels(problem, request.levels, choose)
            bounds = [level.bound for level in request.levels if level.bound is not None]
            curves = Curves.of(series, self.form, problem, trends, bounds)
            return self.result(curves, observed, selection)

        return finish

    def result(
        self, curves: Curves, observed: Series, selection: Selection | None
    ) -> TrendFit | QuantileFits:
        bounds, members = [level.bound for level in self.request.levels], self.request.members
        contents = FittedContents(curves, observed.y, bounds, selection)
        if self.request.is_collection:
            return QuantileFits(contents, members)
        return TrendFit(contents, members[0])

    def _folds(self, series: Series) -> list[tuple[Floats, Floats]]:
        if self._splits is not None:
            return options.read_splits(self._splits, series)
        span = series.x[-1] - series.x[0]
        length = None if self._block is None else self._block_length(series.axis, span)
        return block_folds(series.x, series.rows, length)

    def _block_length(self, axis: Axis, span: float) -> float:
        length = axis.length("cv_block", self._block)
        if not 0.0 < length <= span / 2.0:
            raise ValueError(
                f"cv_block is {self._block!r}; give a length above 0 and within half the range of x"
            )
        return length
