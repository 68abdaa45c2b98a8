"""All that the search over lam, paths and bounds need from an estimator."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

from qtrend._core.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Solution:
    """One curve at one quantile level, in the caller's units."""

    tau: float
    lam: float
    loss: float
    roughness: float
    gap: float = 0.0
    allowance: float = 0.0
    """The largest gap that counts as optimal."""
    freedom: int
    """The degrees of freedom."""
    solver: str = ""
    steps: int = 0
    """How many the solver took: iterations, passes or pivots, whichever it counts."""

    def joining(self, patches: "Solution", rough: "Solution", smooth: "Solution") -> Self:
        """With the certificate of a fit made of `patches` and what two others share."""
        gap = patches.gap + max(rough.gap, smooth.gap)
        return replace(self, gap=gap, allowance=rough.allowance, solver=patches.solver)


AnySolution = TypeVar("AnySolution", bound=Solution)
Company = list[Any]
"""Solves that are expected soon. It starts empty, and only the solvers read it."""


@dataclass(frozen=True)
class Rows:
    """Observations in the order of their positions, so that neighbours' noise may be correlated."""

    y: Floats
    weight: Floats
    site: Ints
    """Rises by 1 from each position to the next. Rows at one position share a fitted value."""


class Problem(Protocol[AnySolution]):
    """A loss and a roughness on fixed data."""

    @property
    def rows(self) -> Rows: ...

    @property
    def lam_step(self) -> float:
        """The factor in lam that about doubles the width of the features followed."""

    @property
    def knot_worth(self) -> float:
        """How much of a free parameter each unit of a solution's `freedom` is."""

    @property
    def local_scale(self) -> float:
        """A positive scale of the noise, found without a fit."""

    @property
    def noise_steps(self) -> int:
        """About how many `lam_step`s under the top of the range noise alone causes a first knot."""
        return max(int(math.log(math.sqrt(len(self.rows.y)) / 2.0, self.lam_step)), 0)

    @property
    def is_even(self) -> bool:
        """Whether the rows are spread so evenly that one lam smooths over as many everywhere."""
        return True

    @property
    def has_shape(self) -> bool:
        """Whether constraints smooth the fit too, whatever lam is."""
        return False

    def upright(self) -> Self:
        """This problem or that of -y: the same one of the two, whichever is asked."""
        return self

    def reflect(self, solution: AnySolution, tau: float) -> AnySolution:
        """The solution at `tau`, from that of -y at 1-tau. Needed if `upright` turns y over."""
        raise TypeError(f"{type(self).__name__} is always upright")

    def lam_range(self, tau: float) -> tuple[float, float]:
        """Below the first lam the fit interpolates; above the second its roughness is 0."""

    def solve(
        self, tau: float, lam: float, start: AnySolution | None = None, approximate: bool = False
    ) -> AnySolution:
        """The certified optimum, or with `approximate` a cheaper fit that is only near it."""

    def expect(self, tau: float, lam: float, company: Company, approximate: bool = False) -> None:
        """A hint that this solve may be asked for, which never changes its result.

        A solver that can work on several at once takes the earliest in `company` along.
        """
        return

    def guess_lam(self, tau: float, bound: float) -> float:
        """A first try at the multiplier of `bound`."""

    def solve_bounded(self, tau: float, bound: float) -> AnySolution | None:
        """The optimum within `bound`, if there is a quicker way to it than a search over lam."""
        return None

    def solve_between(
        self, lam: float, rough: AnySolution, smooth: AnySolution
    ) -> AnySolution | None:
        """The optimum at a lam between those of two others, if they give a short cut to it."""
        return None

    def fitted(self, solution: AnySolution) -> Floats:
        """The value at each row, also for a solution of a reweighted problem."""

    def reweight(self, weight: Floats) -> Self:
        """The same problem with new weights on the rows, of which some may be 0."""

    def with_y(self, y: Floats) -> Self:
        """The same problem with new values in the rows."""

    def mix(self, first: AnySolution, second: AnySolution, share: float) -> AnySolution:
        """The point `share` of the way from `first` to `second`; its lam and gap are not set."""
