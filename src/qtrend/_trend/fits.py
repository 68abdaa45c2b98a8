"""Trends for several quantile levels, and for several lams."""

from typing import Any

import numpy as np

from qtrend._core.arrays import Flags, Floats
from qtrend._core.band import judge_points, levels_of, read_fence, require_band
from qtrend._core.fit import Fits, Path
from qtrend._trend.contents import Contents
from qtrend._trend.fit import TrendFit
from qtrend._trend.view import TrendView


class QuantileFits(TrendView, Fits[TrendFit]):
    """The fit for each tau, in the order given: ``fits[0.05]`` is a `TrendFit`.

    `tau`, `lam`, `loss` and `roughness` are arrays, and `objective` and `duality_gap` are totals.
    `order`, `description`, `x_unit` and `selection` are those of every member.
    """

    def __init__(self, contents: Contents, members: list[int]) -> None:
        Fits.__init__(self, [TrendFit(contents, k) for k in members])
        TrendView.__init__(self, contents, members, self.tau)

    def cdf(self, y: Any, x: Any) -> Any:
        """The level at which each new point lies: a child's centile, divided by 100.

        It is tau on a fitted curve, and linear in normal scores between and beyond the curves.
        """
        require_band("centiles", self.tau)
        model, (low, high) = self._contents.model, self.limits
        scale = model.form.transform.unchecked

        def judge(values: Floats, curves: Floats) -> Floats:
            levels = levels_of(scale(values), scale(curves), self.tau)
            return np.select([values < low, values >= high], [0.0, 1.0], levels)

        # A limit gathers the tail at one value. It does not squeeze the rest, as clipping would.
        curves = model.form.transform.inverse(model.at(model.positions(x), self._members))
        return judge_points(y, x, np.sort(curves).reshape((*np.shape(x), len(self))), judge)

    def outliers(self, *, y: Any = None, x: Any = None, fence: float | None = None) -> Any:
        """For each row, or each new point (`x`, `y`), whether it lies far outside the band.

        Far is more than `fence` times the width between the outermost curves, on the scale of any
        transform; with the quartiles, 1.5 and 3 are Tukey's fences. The default suits the levels:
        for normal noise it lies five standard deviations out.
        """
        widths = read_fence(fence, self.tau)
        fence = None if fence is None else widths
        if y is None and x is None:
            rows = self._contents.with_rows("outliers without y and x")
            return rows.curves.series.container.wrap(rows.flags(fence))
        if y is None or x is None:
            raise ValueError("only one of y and x is given; give both, or for the rows neither")
        model, fences = self._contents.model, self._contents.fences
        positions = model.positions(x)
        band = model.at(positions, [0, len(self) - 1]).clip(*model.form.fitted_limits)

        def judge(values: Floats, known: Floats) -> Flags:
            assert fences is not None
            return fences.flag(
                known[:, 0], model.form.transform.unchecked(values), known[:, 1:], fence
            )

        known = np.column_stack([positions, band]).reshape((*np.shape(x), 3))
        return judge_points(y, x, known, judge)


class TrendPath(Path[TrendFit | QuantileFits]):
    """What `trend_filter` returns, for each of `lams`."""
