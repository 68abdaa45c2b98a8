"""Baselines under peaks."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from qtrend._core.many import Many
from qtrend._core.series import Series
from qtrend._trend.fit import TrendFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Baseline:
    """The background of one series, as returned by `baseline`.

    Attributes
    ----------
    window, peaks
        As given.
    fit
        The certified `TrendFit` whose curve is the baseline.
    """

    def __init__(self, series: Series, fit: TrendFit, window: Any, peaks: str) -> None:
        self._series, self.fit, self.window, self.peaks = series, fit, window, peaks

    @property
    def baseline(self) -> Any:
        """The background at every row of y, in its order and container."""
        return self.fit.fitted

    @property
    def corrected(self) -> Any:
        """``y - baseline``, which is NaN where y is missing."""
        return self.fit.residuals

    def predict(self, x: Any) -> Any:
        """The background anywhere."""
        return self.fit.predict(x)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data and the baseline."""
        from qtrend._jobs.baseline.plots import plot_baseline

        return plot_baseline(self._series, self.baseline, f"Baseline, window {self._width}", ax)

    @property
    def _width(self) -> str:
        return f"{self.window:.10g}" if isinstance(self.window, float) else str(self.window)

    def __repr__(self) -> str:
        return (
            f"Baseline(window={self._width}, peaks={self.peaks}, {self.fit.description}, "
            f"knots={len(self.fit.knots)})"
        )


class Baselines(Many[Baseline]):
    """The `Baseline` of each series that could be fitted, by name.

    `failures` holds the error of each one that could not.
    """

    @cached_property
    def baseline(self) -> Any:
        """Laid out like y, with NaN for a series that failed."""
        return self._join("baseline")

    @cached_property
    def corrected(self) -> Any:
        """``y - baseline``, laid out like y."""
        return self._join("corrected")
