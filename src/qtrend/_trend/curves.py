"""The fitted curves of one call, with the data that they were fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.series import Series
from qtrend._trend.joint import uncross
from qtrend._trend.model import Form, TrendModel
from qtrend._trend.problem import TrendProblem
from qtrend._trend.task import Trend


def pose(series: Series, form: Form) -> TrendProblem:
    return TrendProblem(series.x, series.rows, form.order, form.signs)


@dataclass(frozen=True)
class Curves:
    """`trends` rise in tau. They and `series` are on the scale of the fit, after any transform."""

    series: Series
    form: Form
    trends: list[Trend]

    @classmethod
    def of(
        cls,
        series: Series,
        form: Form,
        problem: TrendProblem,
        separate: Sequence[Trend],
        bounds: Sequence[float] = (),
    ) -> "Curves":
        """From the optimum of each level alone."""
        trends = uncross(problem, separate, bounds) if form.noncrossing else separate
        return cls(series, form, [replace(trend, warm_start=None) for trend in trends])

    @cached_property
    def model(self) -> TrendModel:
        return TrendModel([trend.pieces for trend in self.trends], self.series.axis, self.form)

    def at_rows(self, members: list[int]) -> Floats:
        """At the caller's rows, with the `members` on a last axis."""
        series = self.series
        values = np.empty((len(series.x), len(members)))
        for column, member in enumerate(members):
            values[:, column] = self.trends[member].values
        if series.merged_into is None:
            return values
        site = series.rows.site[series.merged_into]
        left_out = np.flatnonzero(series.merged_into < 0)
        positions = series.positions[left_out]
        site[left_out] = np.minimum(series.x.searchsorted(positions), len(series.x) - 1)
        between = left_out[series.x[site[left_out]] != positions]
        values = values[site]
        if len(between):
            values[between] = self.model.at(series.positions[between], members)
        return values
