"""Trends for several quantile levels, and for several lams."""

from typing import Any

import numpy as np

from qtrend._core.arrays import Flags, Floats
from qtrend._core.band import Band, judge_points, read_fence
from qtrend._core.fit import Fits, Path
from qtrend._trend.contents import Contents
from qtrend._trend.fit import TrendFit
from qtrend._trend.view import TrendView


class QuantileFits(TrendView, Band, Fits[TrendFit]):
    """The fit for each tau, in the order given: ``fits[0.05]`` is a `TrendFit`.

    `tau`, `lam`, `loss` and `roughness` are arrays, and `objective` and `duality_gap` are totals.
    `order`, `description`, `x_unit` and `selection` are those of every member.
    """

    def __init__(self, contents: Contents, members: list[int]) -> None:
        Fits.__init__(self, [TrendFit(contents, k) for k in members])
        TrendView.__init__(self, contents, members, self.tau)
        self._transform, self._limits = contents.form.transform, contents.form.limits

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
            return fences.flag(known[:, 0], self._transform.unchecked(values), known[:, 1:], fence)

        known = np.column_stack([positions, band]).reshape((*np.shape(x), 3))
        return judge_points(y, x, known, judge)


class TrendPath(Path[TrendFit | QuantileFits]):
    """What `trend_filter` returns, for each of `lams`."""
