"""The curve that lam was chosen from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qtrend._select.rules import Choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Choice):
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
    """

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the criterion against lam, and mark the choice."""
        from qtrend._trend.plots import plot_choice

        return plot_choice(self, ax)

    def __repr__(self) -> str:
        return f"Selection(rule={self.rule!r}, lam={self.lam:.4g}, tried={len(self.lams)})"
