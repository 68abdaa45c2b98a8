"""Trends for several quantile levels, and for several lams."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.fit import Fits, Path
from qtrend._core.options import read_number
from qtrend._trend.curves import Curves
from qtrend._trend.fit import TrendFit
from qtrend._trend.outliers import beyond_fences, usual_fence

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class QuantileFits(Fits[TrendFit]):
    """The fit for each tau, in the order given: ``fits[0.05]`` is a `TrendFit`.

    `tau`, `lam`, `loss` and `roughness` are arrays, and `objective` and `duality_gap` are totals.
    `order`, `description`, `x_unit` and `selection` are those of every member.
    """

    def __init__(self, curves: Curves, members: list[int], fits: list[TrendFit]) -> None:
        super().__init__(fits)
        self._curves, self._members = curves, members
        self.order, self.description = fits[0].order, fits[0].description
        self.x_unit = fits[0].x_unit

    @cached_property
    def fitted(self) -> Any:
        """One column per tau: an array, or a DataFrame if y was a Series."""
        return self._curves.series.container.wrap(self._curves.at_rows(self._members), self.tau)

    @cached_property
    def residuals(self) -> Any:
        series = self._curves.series
        return series.container.wrap(series.y[:, None] - np.asarray(self.fitted), self.tau)

    def predict(self, x: Any, derivative: int = 0) -> Any:
        """As `TrendFit.predict`, with tau on a last axis."""
        return self._curves.model.predict(x, self._members, derivative, self.tau)

    def outliers(self, *, fence: float | None = None) -> Any:
        """For each row of y, whether it lies far outside the band of the outermost curves.

        Far is more than `fence` times the band's width there; with the quartiles, 1.5 and 3 are
        Tukey's fences. The default suits the levels: for normal noise it lies five standard
        deviations out. A burst that pries the band open is judged by the band on either side.
        """
        if len(self) < 2:
            raise ValueError("outliers need a band; fit two levels, such as tau=[0.05, 0.95]")
        if fence is None:
            fence = usual_fence(self.tau.min(), self.tau.max())
        fence = read_number("fence", fence, "from 0, in widths of the band", lambda f: f >= 0.0)
        return self._curves.series.container.wrap(beyond_fences(self._curves, fence))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data and a fan of the curves."""
        from qtrend._trend.plots import plot_curves

        return plot_curves(self._curves, sorted(self._members), self.description, ax)


class TrendPath(Path[TrendFit | QuantileFits]):
    """What `trend_filter` returns, for each of `lams`."""
