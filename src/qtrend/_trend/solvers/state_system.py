"""What the interior-point method needs of a least-squares solver whose unknowns are states."""

from abc import ABC, abstractmethod

from qtrend._core.arrays import Floats
from qtrend._core.compiled import kernel

RIGID = 1e80
"""The weight of a jump that must be 0."""


class StateSystem(ABC):
    """A `System` whose θ is one state for each curve's first piece, then one for each jump."""

    states: Floats
    steps: Floats

    @abstractmethod
    def factor(self, weights: Floats) -> None: ...

    @abstractmethod
    def solve(self, force: Floats) -> None: ...

    @abstractmethod
    def costates(self, dual: Floats) -> Floats:
        """The dual's moments beyond each state."""

    def advance(self, step: float) -> None:
        _add_multiple(self.states, step, self.steps)

    def project(self, weights: Floats, values: Floats) -> Floats:
        """Move to the spline whose rows are nearest `values`, and return those rows."""
        self.factor(weights)
        reached = weights * values
        self.solve(reached)
        self.states[:] = self.steps
        return reached


@kernel
def _add_multiple(total: Floats, step: float, change: Floats) -> None:
    flat_total, flat_change = total.ravel(), change.ravel()
    for i in range(len(flat_total)):
        flat_total[i] += step * flat_change[i]
