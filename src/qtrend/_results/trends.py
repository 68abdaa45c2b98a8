"""Trends for several quantile levels, and for several lams."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._results.base import Fits, Path
from qtrend._results.curves import Curves
from qtrend._results.trend import TrendFit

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
        return self._curves.predict(x, self._members, derivative, self.tau)

    def outliers(self, *, fence: float | None = None) -> Any:
        """Whether each row lies more than `fence` band widths outside the outermost curves."""
        series = self._curves.series
        low, high = self._curves.at_rows([0, len(self) - 1]).T
        reach = (1.0 if fence is None else fence) * (high - low)
        return series.container.wrap((series.y < low - reach) | (series.y > high + reach))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data and a fan of the curves."""
        from qtrend._results.plots import plot_curves

        return plot_curves(self._curves, sorted(self._members), self.description, ax)


class TrendPath(Path[TrendFit | QuantileFits]):
    """What `trend_filter` returns, for each of `lams`."""
