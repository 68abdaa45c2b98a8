"""One series at one quantile level."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.fit import Fit
from qtrend._core.options import read_strictness
from qtrend._trend.changes.table import change_sites, change_table
from qtrend._trend.contents import Contents
from qtrend._trend.view import TrendView

if TYPE_CHECKING:
    import pandas as pd
    from scipy.interpolate import PPoly

_DERIVATIVES = ("level", "slope")


class TrendFit(TrendView, Fit):
    """A certified quantile trend, as returned by `trend_filter`.

    Beside the attributes of every `Fit` it has `order`: 1 is piecewise constant, 2 linear, 3
    quadratic. Its `roughness` is the total variation of derivative order-1. That, `loss` and
    `objective` are on the scale of any `transform`, and before any `limits`. `x_name` and `y_name`
    label plots and saved models, and may be set.
    """

    def __init__(self, contents: Contents, member: int) -> None:
        Fit.__init__(self, contents.solutions[member], contents.bounds[member], contents.selection)
        TrendView.__init__(self, contents, [member], None)
        self._member = member

    @property
    def knots(self) -> Any:
        """The x at which one piece gives way to the next, or the curve meets a limit."""
        return self._contents.axis.labels(self._starts[1:])

    def segments(self) -> "pd.DataFrame":
        """Each piece's `start` and `end`, then its `level`, `slope`, `derivative_2`… at `start`."""
        import pandas as pd

        contents, form = self._contents, self._contents.form
        edges = contents.axis.labels(np.append(self._starts, contents.last))
        pieces = contents.model.held(self._member, contents.last)
        at = [pieces(self._starts, k) for k in range(self.order)]
        values = [form.to_y(at[0])]
        values += [form.transform.inverse_derivative(at[: k + 1]) for k in range(1, self.order)]
        names = [*_DERIVATIVES, *(f"derivative_{k}" for k in range(2, self.order))]
        columns = dict(zip(names, values, strict=False))
        return pd.DataFrame({"start": edges[:-1], "end": edges[1:], **columns})

    def changepoints(self, *, strictness: float = 1.0) -> Any:
        """The first x of each new segment: where the data change by more than noise would.

        The `knots` draw one change as several, and follow some noise. Here each segment has a
        polynomial of its own, so the answer hardly depends on `lam`. At order 1 a change is a shift
        in level. At order 2 it is a jump or a bend between straight lines, and a steady slope is
        none; and so on upwards.

        `strictness` multiplies the evidence that a change needs: 2 finds fewer, and 0.5 more.
        """
        curves = self._contents.with_rows("changepoints").curves
        sites = change_sites(curves, self._member, read_strictness(strictness))
        return curves.series.axis.labels(curves.series.x[sites])

    def changes(self, *, strictness: float = 1.0) -> "pd.DataFrame":
        """A row for each of `changepoints`, with what changed there.

        The columns are `x`, `level_before`, `level_after`, `slope_before`, `slope_after`, and the
        `evidence` in multiples of what a change needs.
        """
        curves = self._contents.with_rows("changes").curves
        table = change_table(curves, self._member, read_strictness(strictness))
        for side in "before", "after":
            names = f"level_{side}", f"slope_{side}"
            level, slope = (table[name].to_numpy(float, copy=True) for name in names)
            table[names[0]] = curves.form.to_y(level)
            table[names[1]] = curves.form.derivative_in_y([level, slope])
        return table

    def to_ppoly(self) -> "PPoly":
        """The curve as a `scipy.interpolate.PPoly`, for its roots, integrals and extremes.

        For times, its variable counts `x_unit`s from the earliest x.
        """
        if self.transform is not None:
            raise ValueError(
                f"with transform={self.transform!r} the curve is no piecewise polynomial in y; "
                f"fit numpy.{self.transform}(y) instead, and convert that"
            )
        last = self._contents.last
        return self._contents.model.held(self._member, last).to_ppoly(last)

    @cached_property
    def _starts(self) -> Floats:
        """Of the segments within the data."""
        model, last = self._contents.model, self._contents.last
        own, breaks = model.pieces[self._member].breaks, model.held(self._member, last).breaks
        is_inside = (breaks > own[0]) & ((breaks < last) | (breaks == own[-1]))
        return np.append(own[0], breaks[is_inside])

    def __repr__(self) -> str:
        return self._summary(self.description, f"knots={len(self._starts) - 1}")
