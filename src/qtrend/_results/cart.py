"""An array cut into boxes, at one quantile level or several."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._inputs.lattice import Cells
from qtrend._problems.protocol import Solution
from qtrend._results.base import Fit, Fits
from qtrend._results.selection import Selection
from qtrend._solvers.dyadic import Partition

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class CartFit(Fit):
    """The best dyadic partition, as returned by `dyadic_cart`.

    Its `roughness` is the number of boxes. The search is exhaustive, so `duality_gap` is 0.
    """

    def __init__(
        self, cells: Cells, partition: Partition, solution: Solution, selection: Selection | None
    ) -> None:
        super().__init__(solution, None, selection)
        self._cells, self._partition = cells, partition

    @cached_property
    def fitted(self) -> Any:
        """Each cell's box's quantile, in the shape and container of y."""
        return self._cells.container.wrap(self._partition.paint())

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, which is NaN where y is missing."""
        return self._cells.container.wrap(self._cells.y - np.asarray(self.fitted))

    @cached_property
    def boxes(self) -> "pd.DataFrame":
        """A row for each box: it is ``y[start_0:stop_0, start_1:stop_1, …]``, fitted by `level`."""
        import pandas as pd

        partition = self._partition
        edges = {
            f"{name}_{axis}": corner[:, axis]
            for axis in range(len(partition.shape))
            for name, corner in (("start", partition.start), ("stop", partition.stop))
        }
        table = pd.DataFrame({**edges, "level": partition.level})
        return table.iloc[np.lexsort(partition.start.T[::-1])].reset_index(drop=True)

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """Draw the data beside the fit."""
        return _plot([self], axes)

    def __repr__(self) -> str:
        return self._summary(f"shape={self._partition.shape}", f"boxes={self.roughness:.0f}")


class CartFits(Fits[CartFit]):
    """A `CartFit` for each tau, each with its own boxes."""

    @cached_property
    def fitted(self) -> Any:
        """The fits, stacked on a last axis."""
        stacked = np.stack([fit.fitted for fit in self._fits], -1)
        return self._fits[0]._cells.container.wrap(stacked, self.tau)

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted`` for each level."""
        cells = self._fits[0]._cells
        return cells.container.wrap(cells.y[..., None] - np.asarray(self.fitted), self.tau)

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """Draw the data beside each fit."""
        return _plot(self._fits, axes)


def _plot(fits: Sequence[CartFit], axes: "Sequence[Axes] | None") -> "list[Axes]":
    from qtrend._results.pictures import plot_cells

    titled = {f"τ = {f.tau:.10g}, {f.roughness:,.0f} boxes": np.asarray(f.fitted) for f in fits}
    return plot_cells(fits[0]._cells, titled, axes)
