"""From tau, lam and bound to fits on a lattice or a graph, where several tau share a chosen lam."""

from collections.abc import Callable
from dataclasses import replace

from qtrend._api.request import Request
from qtrend._problems.graph import GraphProblem, Surface
from qtrend._results.selection import Selection
from qtrend._tuning.bound import solve_with_bound
from qtrend._tuning.holdout import scattered_folds
from qtrend._tuning.rules import choose_lams


def solve_surfaces(
    request: Request, problem: GraphProblem, sample: Callable[[], GraphProblem] | None = None
) -> tuple[list[Surface], Selection | None]:
    """`sample` makes the part of a large problem on which the default lam is chosen."""

    def within(tau: float, bound: float) -> Surface:
        return solve_with_bound(problem, tau, bound, problem.guess_lam(tau))

    if request.rule is None:
        return request.solve(problem, within)
    rule = "cv" if request.rule == "auto" else request.rule
    folds = scattered_folds(problem.rows) if rule == "cv" else []
    choice = choose_lams(problem, request.taus, rule, folds)[0]
    chosen = replace(request, rule=None, lams=[choice.lam] * len(request.taus))
    return chosen.solve(problem, within)[0], Selection(**vars(choice))
