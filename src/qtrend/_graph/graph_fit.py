"""Fits on a graph."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qtrend._core.cell_fit import CellFit, CellFits, titled
from qtrend._core.lattice import Cells
from qtrend._core.selection import Selection
from qtrend._graph.problem import Surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class GraphFit(CellFit):
    """A certified fit on a graph, as returned by `denoise_graph`, of this `order`."""

    def __init__(
        self,
        cells: Cells,
        surface: Surface,
        bound: float | None,
        selection: Selection | None,
        adjacency: Any,
        order: int,
    ) -> None:
        super().__init__(cells, surface, surface.values, bound, selection)
        self._adjacency, self.order = adjacency, order

    def plot(self, axes: "Sequence[Axes] | None" = None, *, positions: Any = None) -> "list[Axes]":
        """Map the data and the fit on two axes, with the nodes at `positions`, of shape (n, 2).

        Without positions, one axes shows both, with the nodes in the order of their fitted values.
        """
        return GraphFits([self]).plot(axes, positions=positions)

    def __repr__(self) -> str:
        shape = " (piecewise constant)" if self.order == 1 else ""
        size = f"nodes={len(self._values)}, edges={self._adjacency.nnz // 2}"
        return self._summary(f"order {self.order}{shape}", size)


class GraphFits(CellFits[GraphFit]):
    """The `GraphFit` for each tau, in the order given."""

    def plot(self, axes: "Sequence[Axes] | None" = None, *, positions: Any = None) -> "list[Axes]":
        """As `GraphFit.plot`, with a map for each fit."""
        from qtrend._graph.maps import plot_map, plot_ranked

        first, fits = self._fits[0], titled(self._fits)
        if positions is None:
            return plot_ranked(first._cells, fits, axes)
        return plot_map(first._cells, fits, positions, first._adjacency, axes)
