"""From a request's levels to their optima, whether lam is given, bounded or left to a rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from qtrend._core import progress
from qtrend._core.problem import AnySolution, Problem
from qtrend._core.request import Level
from qtrend._core.selection import Selection
from qtrend._select.bound import solve_with_bound


@dataclass(frozen=True)
class Choice(Generic[AnySolution]):
    """What a rule returns: a lam for each tau, how it was found, and perhaps a fit near each."""

    lams: Sequence[float]
    selection: Selection | None
    starts: Sequence[AnySolution] = ()


def solve_levels(
    problem: Problem[AnySolution],
    levels: Sequence[Level],
    choose: Callable[[list[float]], Choice[AnySolution]],
) -> tuple[list[AnySolution], Selection | None]:
    """The optimum for each level alone. `choose` is the rule, and is given the taus."""
    if bounded := [(each.tau, each.bound) for each in levels if each.bound is not None]:
        return [solve_with_bound(problem, tau, bound) for tau, bound in bounded], None
    taus, lams = [each.tau for each in levels], [e.lam for e in levels if e.lam is not None]
    choice = Choice(lams, None) if lams else choose(taus)
    progress.report(progress.FITTING)
    starts: Sequence[AnySolution | None] = list(choice.starts) or [None for _ in taus]
    each = zip(taus, choice.lams, starts, strict=True)
    return [problem.solve(tau, lam, start) for tau, lam, start in each], choice.selection
