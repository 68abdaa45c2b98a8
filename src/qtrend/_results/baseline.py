"""Baselines under peaks."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from qtrend._results.many import Many
from qtrend._results.trend import TrendFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Baseline:
    def __init__(self, fit: TrendFit, lift: float, window: Any, peaks: str) -> None:
        self.fit, self._lift, self.window, self.peaks = fit, lift, window, peaks

    @cached_property
    def baseline(self) -> Any:
        return self.fit.fitted + self._lift

    @cached_property
    def corrected(self) -> Any:
        return self.fit.residuals - self._lift

    def predict(self, x: Any) -> Any:
        return self.fit.predict(x) + self._lift

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return self.fit.plot(ax)

    def __repr__(self) -> str:
        return f"Baseline(window={self.window!r}, peaks={self.peaks!r}, {self.fit.description})"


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
