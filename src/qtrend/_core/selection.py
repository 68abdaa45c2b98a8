"""The curve that lam was chosen from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qtrend._core.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Selection:
    """How lam was chosen.

    Attributes
    ----------
    rule
        ``"auto"``, ``"bic"`` or ``"cv"``.
    lams
        The lams tried, rising. With several levels they are those of the level nearest 0.5.
    criterion
        The rule's value at each, above its least, summed over the levels.
    freedom
        The degrees of freedom at each (knots plus order), averaged over levels and folds.
    lam
        The choice, on the scale of `lams`.
    measure
        What the criterion is: ``"penalised loss"``, ``"distance from a reference"``, ``"BIC"`` or
        ``"held-out loss"``.
    """

    rule: str
    lams: Floats
    criterion: Floats
    freedom: Floats
    lam: float
    measure: str = "held-out loss"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the criterion against lam, and mark the choice."""
        from qtrend._core.plots import new_axes

        ax = new_axes(ax)
        ax.plot(self.lams, self.criterion, "o-", markersize=4)
        ax.axvline(self.lam, color="C3", linestyle="--", label=f"lam = {self.lam:.4g}")
        ax.set_xscale("log")
        # The far ends of the curve are orders of magnitude above the part that decides.
        ax.set_yscale("symlog", linthresh=float(np.quantile(self.criterion, 0.3)) or 1.0)
        ax.set(xlabel="lam", ylabel=f"{self.measure}, above its least")
        ax.set_ylim(bottom=0.0)
        ax.legend(frameon=False)
        return ax

    def __repr__(self) -> str:
        return f"Selection(rule={self.rule!r}, lam={self.lam:.4g}, tried={len(self.lams)})"
