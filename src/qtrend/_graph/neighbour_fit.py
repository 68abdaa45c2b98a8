"""Fits on scattered points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.cell_fit import CellFit, CellFits, titled
from qtrend._core.columns import LARGEST
from qtrend._core.lattice import Cells
from qtrend._core.matrix import read_matching
from qtrend._core.selection import Selection
from qtrend._graph.points import Neighbourhood, coordinates
from qtrend._graph.problem import Surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Scatter:
    """The caller's rows, and where they are in the graph."""

    cells: Cells
    points: Floats
    names: list[Any] | None
    neighbourhood: Neighbourhood
    node_of_row: Ints
    """-1 for a row that was left out."""
    node_of_point: Ints


class NeighbourFit(CellFit):
    """A certified fit on the graph of `k` nearest neighbours, from `denoise_neighbours`."""

    def __init__(
        self, scatter: Scatter, surface: Surface, bound: float | None, selection: Selection | None
    ) -> None:
        self._scatter, self.k = scatter, scatter.neighbourhood.k
        self._levels = surface.values[scatter.node_of_point]
        values = np.where(scatter.node_of_row < 0, np.nan, surface.values[scatter.node_of_row])
        left_out = (scatter.node_of_row < 0) & (np.abs(scatter.points) <= LARGEST).all(axis=1)
        values[left_out] = scatter.neighbourhood.predict(self._levels, scatter.points[left_out])
        super().__init__(scatter.cells, surface, values, bound, selection)

    def predict(self, X: Any) -> Any:
        """The median of the fit at each row's k nearest points; at a point, the fit there."""
        return _predict([self], X, None)

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """Map the data and the fit over the first two columns of X, or draw them along one."""
        return NeighbourFits([self]).plot(axes)

    def __repr__(self) -> str:
        return self._summary(f"k={self.k}", f"regions={self._freedom}")


class NeighbourFits(CellFits[NeighbourFit]):
    """The `NeighbourFit` for each tau, in the order given."""

    def predict(self, X: Any) -> Any:
        """As `NeighbourFit.predict`, with tau on a last axis."""
        return _predict(self._fits, X, self.tau)

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """As `NeighbourFit.plot`, with a map or a line for each fit."""
        from qtrend._graph.maps import plot_along, plot_map

        scatter, fits = self._fits[0]._scatter, titled(self._fits)
        points = scatter.points
        names = [str(name) for name in scatter.names or range(points.shape[1])]
        labels = names if scatter.names else [f"column {name} of X" for name in names]
        if points.shape[1] == 1:
            return plot_along(scatter.cells, fits, points[:, 0], labels[0], axes)
        panels = plot_map(scatter.cells, fits, points[:, :2], None, axes)
        for ax in panels:
            ax.set_xlabel(labels[0], parse_math=False)
        panels[0].set_ylabel(labels[1], parse_math=False)
        return panels


def _predict(fits: Sequence[NeighbourFit], X: Any, taus: Floats | None) -> Any:
    scatter = fits[0]._scatter
    matrix = read_matching(X, scatter.names, scatter.points.shape[1])
    levels = np.stack([fit._levels for fit in fits], -1)
    values = scatter.neighbourhood.predict(
        levels[:, 0] if taus is None else levels, coordinates(matrix)
    )
    return matrix.container.wrap(values, taus)
