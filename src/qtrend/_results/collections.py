"""Fits for several quantile levels, and for several lams."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from qtrend._results.curves import Curves
from qtrend._results.fit import TrendFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class QuantileFits(Mapping[float, TrendFit]):
    """The fit for each tau, in the order given: ``fits[0.05]`` is a `TrendFit`.

    `tau`, `lam`, `loss` and `roughness` are arrays, and `objective` and `duality_gap` are totals.
    `order`, `description`, `x_unit` and `selection` are those of every member.
    """

    def __init__(self, curves: Curves, members: list[int], fits: list[TrendFit]) -> None:
        self._curves, self._members, self._fits = curves, members, fits
        self.tau = np.array([fit.tau for fit in fits])
        self.lam = np.array([fit.lam for fit in fits])
        self.loss = np.array([fit.loss for fit in fits])
        self.roughness = np.array([fit.roughness for fit in fits])
        self.objective = sum(fit.objective for fit in fits)
        self.duality_gap = sum(fit.duality_gap for fit in fits)
        self.order, self.description = fits[0].order, fits[0].description
        self.x_unit, self.selection = fits[0].x_unit, fits[0].selection

    def __getitem__(self, tau: float) -> TrendFit:
        if isinstance(tau, Real):
            nearest = self._fits[int(np.abs(self.tau - tau).argmin())]
            if math.isclose(nearest.tau, tau, rel_tol=1e-12):
                return nearest
        raise KeyError(f"no fit for tau={tau!r}; the levels are {self.tau.tolist()}")

    def __iter__(self) -> Iterator[float]:
        return (fit.tau for fit in self._fits)

    def __len__(self) -> int:
        return len(self._fits)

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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data and a fan of the curves."""
        from qtrend._results.plots import plot_curves

        return plot_curves(self._curves, sorted(self._members), self.description, ax)

    def __repr__(self) -> str:
        return "QuantileFits(\n" + "".join(f"  {fit!r},\n" for fit in self._fits) + ")"


class TrendPath(Sequence[TrendFit | QuantileFits]):
    """What `trend_filter` returns, for each of `lams`."""

    def __init__(self, lams: Sequence[float], fits: Sequence[TrendFit | QuantileFits]) -> None:
        self.lams, self._fits = np.array(lams), list(fits)

    @overload
    def __getitem__(self, index: int) -> TrendFit | QuantileFits: ...
    @overload
    def __getitem__(self, index: slice) -> "TrendPath": ...
    def __getitem__(self, index: int | slice) -> "TrendFit | QuantileFits | TrendPath":
        if isinstance(index, slice):
            return TrendPath(self.lams[index].tolist(), self._fits[index])
        return self._fits[index]

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        span = f", lam from {self.lams[0]:.4g} to {self.lams[-1]:.4g}" if self._fits else ""
        return f"TrendPath({len(self)} fits{span})"
