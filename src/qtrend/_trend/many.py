"""Trends of many series."""

from functools import cached_property
from typing import Any, Unpack

import numpy as np

from qtrend._core import saving
from qtrend._core.many import Many, OnFailure, fit_each
from qtrend._core.request import Taus
from qtrend._core.stack import read_stack
from qtrend._trend.fit import TrendFit
from qtrend._trend.fits import QuantileFits
from qtrend._trend.function import TrendOptions, TrendPlan


class ManyFits(Many[TrendFit | QuantileFits]):
    """What `trend_filter` returns, for each series that could be fitted, by name.

    `failures` holds the error of each one that could not. `by_name` may be set before saving, to
    the column whose labels tell the series apart, for ``qtrend predict``.
    """

    by_name: Any = None

    @cached_property
    def fitted(self) -> Any:
        """Laid out like y, with NaN for a series that failed. Several tau add a last axis."""
        return self._join("fitted")

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, laid out like `fitted`."""
        return self._join("residuals")

    def save(self, path: saving.FilePath) -> None:
        """Write the model of every series that was fitted to one file, which `load` reads."""
        if not self:
            raise ValueError("no series was fitted, so there is nothing to save; see failures")
        series = [{"name": saving.label_field(name), **fit._fields()} for name, fit in self.items()]
        saving.save(path, "trends", {"by_name": saving.title_field(self.by_name), "series": series})


def trend_filter_many(
    y: Any,
    *,
    x: Any = None,
    weights: Any = None,
    axis: int = 0,
    on_failure: OnFailure = "warn",
    parallel: bool = True,
    tau: Taus = 0.5,
    **options: Unpack[TrendOptions],
) -> ManyFits:
    """Run `trend_filter` on each of many series, on all cores.

    Parameters
    ----------
    y
        An array, a table (pandas, polars or Arrow), a mapping from names to series, or a list of
        series. The series of an array or list are named by position.
    x, weights
        One for all the series, or one for each, laid out like `y`.
    axis
        The axis of an array or pandas DataFrame that each series runs along: with 0, each column
        is a series.
    on_failure
        What a series that cannot be fitted does. With ``"warn"`` the others are returned, and a
        `RuntimeWarning` names it; if none is left, its error is raised. ``"raise"`` stops at the
        first. ``"record"`` leaves it to you to read `failures`.
    parallel
        Whether to use all cores, or `QTREND_THREADS` of them. The results are the same.
    tau, **options
        Those of `trend_filter`. A rule chooses `lam` for each series separately. An option that no
        series could use raises at once.

    Returns
    -------
    `ManyFits`: a mapping from names to fits, with `fitted`, `residuals` and `failures`.

    Examples
    --------
    >>> many = trend_filter_many({"a": [1, 2, 90, 4, 5], "b": [7, 7, 7]}, lam=1)
    >>> many.fitted["a"].round(6), many["b"].loss
    (array([1., 2., 3., 4., 5.]), 0.0)
    """
    plan = TrendPlan(tau, **options)
    stack, layout = read_stack(y, x, weights, axis)
    request = plan.request
    taus = np.array(request.taus)[request.members] if request.is_collection else None
    return ManyFits(*fit_each(plan, stack, on_failure, parallel), layout, taus)
