"""An array cut into boxes, at one quantile level or several."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qtrend._cart.dyadic import Partition
from qtrend._core.arrays import Floats
from qtrend._core.cell_fit import LatticeFit, LatticeFits
from qtrend._core.lattice import Cells
from qtrend._core.problem import Solution
from qtrend._core.selection import Selection

if TYPE_CHECKING:
    import pandas as pd


class CartFit(LatticeFit):
    """The best dyadic partition, as returned by `dyadic_cart`.

    Its `roughness` is the number of boxes. The search is exhaustive, so `duality_gap` is 0.
    """

    def __init__(
        self,
        cells: Cells,
        solution: Solution,
        values: Floats,
        partition: Partition,
        selection: Selection | None,
    ) -> None:
        super().__init__(cells, solution, values, None, selection)
        self._partition = partition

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

    def __repr__(self) -> str:
        return self._summary(f"shape={self._partition.shape}", f"boxes={self.roughness:.0f}")


class CartFits(LatticeFits[CartFit]):
    """The `CartFit` for each tau, in the order given. Each has its own boxes."""
