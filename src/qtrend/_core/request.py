"""The arguments tau, lam and bound, which every estimator reads and serves in the same way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from qtrend._core import options, progress
from qtrend._core.arrays import Floats
from qtrend._core.problem import AnySolution, Problem
from qtrend._core.selection import Selection
from qtrend._select.rules import RULES, choose_lams

Rule = Literal["auto", "bic", "cv"]
Taus = float | Sequence[float] | Floats


@dataclass(frozen=True)
class Request:
    """Exactly one of `rule`, `lams` and `bounds` is set. The lists follow `taus`, which rise."""

    taus: list[float]
    members: list[int]
    """Where each of the caller's levels stands in `taus`."""
    is_collection: bool
    rule: str | None = None
    lams: list[float] | None = None
    bounds: list[float] | None = None

    @classmethod
    def read(
        cls, tau: Any, lam: Any = "auto", bound: Any = None, rules: Sequence[str] = RULES
    ) -> "Request":
        given = options.read_taus(tau)
        rising = given.argsort()
        levels = given[rising].tolist(), rising.argsort().tolist(), np.ndim(tau) > 0
        rule = lam if isinstance(lam, str) else None
        if rule is not None and rule not in rules:
            choices = ", ".join(map(repr, rules))
            raise ValueError(f"lam is {lam!r}; give a number or one of {choices}")
        if bound is not None:
            if rule != "auto":
                raise ValueError(f"lam is {lam!r} and bound is {bound!r}; give one of them")
            bounds = options.read_per_tau("bound", bound, given)
            return cls(*levels, bounds=bounds[rising].tolist())
        if rule is None:
            return cls(*levels, lams=options.read_per_tau("lam", lam, given)[rising].tolist())
        return cls(*levels, rule=rule)

    def bound(self, member: int) -> float | None:
        return None if self.bounds is None else self.bounds[member]

    def solve(
        self,
        problem: Problem[AnySolution],
        within: Callable[[float, float], AnySolution],
        folds: Sequence[tuple[Floats, Floats]] = (),
    ) -> tuple[list[AnySolution], Selection | None]:
        """The optimum for each tau alone. `within` finds the one for a tau and a bound."""
        if self.bounds is not None:
            return [within(*each) for each in zip(self.taus, self.bounds, strict=True)], None
        starts: Sequence[AnySolution | None] = [None] * len(self.taus)
        lams, selection = self.lams, None
        if lams is None:
            choice, lams, starts = choose_lams(problem, self.taus, str(self.rule), folds)
            selection = Selection(**vars(choice))
        progress.report(progress.FITTING)
        solutions = [problem.solve(*each) for each in zip(self.taus, lams, starts, strict=True)]
        return solutions, selection
