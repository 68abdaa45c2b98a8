"""From a request's levels to their optima, whether lam is given, bounded or left to a rule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from qtrend._core import progress
from qtrend._core.problem import AnySolution, Company, Problem
from qtrend._core.request import Level
from qtrend._core.selection import Selection
from qtrend._select.bound import solve_with_bound


@dataclass(frozen=True)
class Choice(Generic[AnySolution]):
    """What a rule returns: a lam for each tau, how it was found, and perhaps a fit near each."""

    lams: Sequence[float]
    selection: Selection | None
    starts: Sequence[AnySolution] = ()
    mirror: Problem[AnySolution] | None = None
    """The problem of -y, if the rule worked on that. The `starts` are then its own."""


def opposite(tau: float) -> float:
    """1-tau, rounded so that the opposite of 0.9 is the 0.1 that a caller would write."""
    return min(round(1.0 - tau, 15) or 1.0 - tau, math.nextafter(1.0, 0.0))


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
    # Where several curves are optimal, y and -y still get mirror images.
    posed = problem if choice.mirror is None else choice.mirror
    turned = taus if choice.mirror is None else [opposite(tau) for tau in taus]
    if not lams:
        company: Company = []
        for tau, lam in zip(turned, choice.lams, strict=True):
            posed.expect(tau, lam, company)
    found = [posed.solve(*each) for each in zip(turned, choice.lams, starts, strict=True)]
    if choice.mirror is not None:
        found = [problem.reflect(*each) for each in zip(found, taus, strict=True)]
    return found, choice.selection
