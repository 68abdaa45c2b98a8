"""Fits within a convex set."""

from qtrend._core.cell_fit import LatticeFit, LatticeFits


class SequenceFit(LatticeFit):
    """The best fit within a convex set, as returned by `quantile_sequence`.

    Its `objective` is its `loss`, and `lam` and `roughness` are 0. `duality_gap` is NaN if CVXPY
    found the fit, since no dual is then checked.
    """

    def _title(self) -> str:
        return f"τ = {self.tau:.10g}"

    def __repr__(self) -> str:
        return (
            f"SequenceFit(tau={self.tau:.10g}, shape={self._values.shape}, "
            f"objective={self.objective:.8g}, duality_gap={self.duality_gap:.1e})"
        )


class SequenceFits(LatticeFits[SequenceFit]):
    """A separate `SequenceFit` for each tau, in the order given."""
