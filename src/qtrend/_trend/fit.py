"""One series at one quantile level."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.fit import Fit
from qtrend._core.options import read_number
from qtrend._core.selection import Selection
from qtrend._trend.changes.search import find_changes
from qtrend._trend.curves import Curves

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SHAPES = ("constant", "linear", "quadratic", "cubic", "quartic", "quintic")
_DERIVATIVES = ("level", "slope")


class TrendFit(Fit):
    """A certified quantile trend, as returned by `trend_filter`.

    Beside the attributes of every `Fit` it has `order`: 1 is piecewise constant, 2 linear, 3
    quadratic. Its `roughness` is the total variation of derivative order-1.
    """

    def __init__(
        self, curves: Curves, member: int, bound: float | None, selection: Selection | None
    ) -> None:
        self._curves, self._member, self._trend = curves, member, curves.trends[member]
        super().__init__(self._trend, bound, selection)
        self.order = self._trend.spline.order

    @property
    def description(self) -> str:
        """The order in words."""
        return f"order {self.order} (piecewise {_SHAPES[self.order - 1]})"

    @property
    def x_unit(self) -> Any:
        """For dates and times, the `pandas.Timedelta` that counts as 1 in x; otherwise None."""
        return self._curves.series.axis.unit

    @cached_property
    def fitted(self) -> Any:
        """The curve at every row of y, in its order and container."""
        return self._curves.series.container.wrap(self._curves.at_rows([self._member])[:, 0])

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, which is NaN where y is missing."""
        series = self._curves.series
        return series.container.wrap(series.y - np.asarray(self.fitted))

    @property
    def knots(self) -> Any:
        """The x at which one polynomial piece gives way to the next."""
        return self._curves.series.axis.labels(self._trend.pieces.breaks[1:])

    def changepoints(self, *, strictness: float = 1.0) -> Any:
        """The first x of each new segment: where the data change by more than noise would.

        The `knots` draw one change as several, and follow some noise. Here each segment has a
        polynomial of its own, so the answer hardly depends on `lam`. At order 1 a change is a shift
        in level. At order 2 it is a jump or a bend between straight lines, and a steady slope is
        none; and so on upwards.

        `strictness` multiplies the evidence that a change needs: 2 finds fewer, and 0.5 more.
        """
        strictness = read_number("strictness", strictness, "above 0, such as 2", lambda s: s > 0.0)
        series, trend = self._curves.series, self._trend
        knots = series.x.searchsorted(trend.pieces.breaks[1:])
        sites = find_changes(
            series.x, series.rows, trend.values, knots, self.tau, self.order, strictness
        )
        return series.axis.labels(series.x[sites])

    def segments(self) -> "pd.DataFrame":
        """Each piece's `start` and `end`, then its `level`, `slope`, `derivative_2`… at `start`."""
        import pandas as pd

        pieces, series = self._trend.pieces, self._curves.series
        edges = series.axis.labels(np.append(pieces.breaks, series.x[-1]))
        names = [*_DERIVATIVES, *(f"derivative_{k}" for k in range(2, self.order))]
        columns = dict(zip(names, pieces.derivatives[pieces.is_break].T, strict=False))
        return pd.DataFrame({"start": edges[:-1], "end": edges[1:], **columns})

    def predict(self, x: Any, derivative: int = 0) -> Any:
        """The curve, or a derivative per unit of x, anywhere. At a knot the next piece counts."""
        return self._curves.model.predict(x, [self._member], derivative, None)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data and the curve."""
        from qtrend._trend.plots import plot_curves

        return plot_curves(self._curves, [self._member], self.description, ax)

    def __repr__(self) -> str:
        return self._summary(self.description, f"knots={len(self._trend.spline.starts) - 1}")
