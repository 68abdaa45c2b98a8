"""Fits within a convex set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qtrend._results.denoised import CellFit, CellFits

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SequenceFit(CellFit):
    """The best fit within a convex set, as returned by `quantile_sequence`.

    Its `objective` is its `loss`, and `lam` and `roughness` are 0. `duality_gap` is NaN if CVXPY
    found the fit, since no dual is then checked.
    """

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """Draw the data and the fit on two axes."""
        return SequenceFits([self]).plot(axes)

    def __repr__(self) -> str:
        return (
            f"SequenceFit(tau={self.tau:.10g}, shape={self._values.shape}, "
            f"objective={self.objective:.8g}, duality_gap={self.duality_gap:.1e})"
        )


class SequenceFits(CellFits[SequenceFit]):
    """A separate `SequenceFit` for each tau, in the order given."""

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """Draw the data and then each fit, on axes of its own."""
        from qtrend._results.pictures import plot_cells

        titled = {f"τ = {fit.tau:.10g}": fit._values for fit in self._fits}
        return plot_cells(self._fits[0]._cells, titled, axes)
