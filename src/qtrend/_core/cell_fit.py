"""Fits with one value for each cell of an array."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.fit import Fit, Fits
from qtrend._core.lattice import Cells
from qtrend._core.problem import Solution
from qtrend._core.selection import Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CellFit(Fit):
    """What fits on lattices, graphs and scattered points share."""

    def __init__(
        self,
        cells: Cells,
        solution: Solution,
        values: Floats,
        bound: float | None = None,
        selection: Selection | None = None,
    ) -> None:
        super().__init__(solution, bound, selection)
        self._cells, self._freedom = cells, solution.freedom
        self._values = values.reshape(cells.y.shape)

    @cached_property
    def fitted(self) -> Any:
        """The fit in the shape of y: a float64 array, or a Series if y was one."""
        return self._cells.container.wrap(self._values)

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, which is NaN where y is missing."""
        return self._cells.container.wrap(self._cells.y - self._values)

    def _title(self) -> str:
        return f"τ = {self.tau:.10g}, lam = {self.lam:.3g}"


AnyCellFit = TypeVar("AnyCellFit", bound=CellFit)


class CellFits(Fits[AnyCellFit]):
    @cached_property
    def fitted(self) -> Any:
        """The fits with tau on a last axis: an array, or a DataFrame if y was a Series."""
        return self._stack([fit._values for fit in self._fits])

    @cached_property
    def residuals(self) -> Any:
        return self._stack([fit._cells.y - fit._values for fit in self._fits])

    def _stack(self, layers: list[Floats]) -> Any:
        return self._fits[0]._cells.container.wrap(np.stack(layers, -1), self.tau)


def titled(fits: Sequence[CellFit]) -> dict[str, Floats]:
    """Each fit's values, under the title of its panel."""
    return {fit._title(): fit._values for fit in fits}


class LatticeFit(CellFit):
    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """Draw the data and the fit on two axes. A volume shows its middle slice."""
        return LatticeFits([self]).plot(axes)


class LatticeFits(CellFits[AnyCellFit]):
    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """Draw the data and then each fit, on axes of its own."""
        from qtrend._core.pictures import plot_cells

        return plot_cells(self._fits[0]._cells, titled(self._fits), axes)
