"""What the fits of every estimator share: one fit, a fit per tau, and a fit per lam."""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Self, TypeVar, overload

import numpy as np

from qtrend._core.problem import Solution
from qtrend._core.selection import Selection


class Fit:
    """A certified optimum at one quantile level.

    Attributes
    ----------
    tau
        The quantile level.
    lam
        The price of roughness: given, chosen, or the multiplier of `bound`.
    bound
        The bound on roughness, or None in the penalised form.
    loss, roughness
        The weighted sum of check losses, and the estimator's measure of roughness.
    duality_gap
        How far `objective` can lie above the optimum.
    solver, steps
        The method that found the fit, and how many iterations, passes or pivots it took.
    selection
        The criterion that `lam` was chosen by, or None if none was searched.
    """

    def __init__(
        self, solution: Solution, bound: float | None, selection: Selection | None
    ) -> None:
        self.bound, self.selection = bound, selection
        self.tau, self.lam = float(solution.tau), float(solution.lam)
        self.loss, self.roughness = float(solution.loss), float(solution.roughness)
        self.duality_gap = float(solution.gap)
        self.solver, self.steps = solution.solver, solution.steps

    @property
    def objective(self) -> float:
        """``loss + lam * roughness``, or just `loss` under a bound."""
        priced = self.bound is None and self.roughness > 0.0
        return self.loss + self.lam * self.roughness if priced else self.loss

    def _summary(self, description: str, size: str) -> str:
        chosen = f" by {self.selection.rule}" if self.selection else ""
        bound = "" if self.bound is None else f"bound={self.bound:.4g}, "
        return (
            f"{type(self).__name__}(tau={self.tau:.10g}, {description}, {bound}"
            f"lam={self.lam:.4g}{chosen}, {size}, objective={self.objective:.8g}, "
            f"duality_gap={self.duality_gap:.1e})"
        )


AnyFit = TypeVar("AnyFit", bound=Fit)
Result = TypeVar("Result")


class Fits(Mapping[float, AnyFit]):
    """The fit for each tau, in the order given.

    `tau`, `lam`, `loss` and `roughness` are arrays, and `objective` and `duality_gap` are totals.
    """

    def __init__(self, fits: Sequence[AnyFit]) -> None:
        self._fits = list(fits)
        self.tau = np.array([fit.tau for fit in fits])
        self.lam = np.array([fit.lam for fit in fits])
        self.loss = np.array([fit.loss for fit in fits])
        self.roughness = np.array([fit.roughness for fit in fits])
        self.objective = sum(fit.objective for fit in fits)
        self.duality_gap = sum(fit.duality_gap for fit in fits)
        self.selection = fits[0].selection

    def __getitem__(self, tau: float) -> AnyFit:
        if isinstance(tau, Real):
            nearest = self._fits[int(np.abs(self.tau - tau).argmin())]
            if math.isclose(nearest.tau, tau, rel_tol=1e-12):
                return nearest
        raise KeyError(f"no fit for tau={tau!r}; the levels are {self.tau.tolist()}")

    def __iter__(self) -> Iterator[float]:
        return (fit.tau for fit in self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n" + "".join(f"  {fit!r},\n" for fit in self._fits) + ")"


class Path(Sequence[Result]):
    """An estimator's result for each of `lams`."""

    def __init__(self, lams: Sequence[float], fits: Sequence[Result]) -> None:
        self.lams, self._fits = np.array(lams), list(fits)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Result | Self:
        if isinstance(index, slice):
            return type(self)(self.lams[index].tolist(), self._fits[index])
        return self._fits[index]

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        span = f", lam from {self.lams[0]:.4g} to {self.lams[-1]:.4g}" if self._fits else ""
        return f"{type(self).__name__}({len(self)} fits{span})"
