"""From tau, lam and bound to fits on a lattice or a graph, where several tau share a chosen lam."""

from dataclasses import replace

from qtrend._core.request import Request
from qtrend._core.selection import Selection
from qtrend._graph.problem import GraphProblem, Surface
from qtrend._select.bound import solve_with_bound
from qtrend._select.folds import scattered_folds
from qtrend._select.holdout import choose_by_holdout
from qtrend._select.rules import choose_lams

_CV_FOLDS = 5


def solve_surfaces(
    request: Request, problem: GraphProblem, tiles: GraphProblem | None = None
) -> tuple[list[Surface], Selection | None]:
    """`tiles` are a part of a large problem, on which to choose the default lam."""

    def within(tau: float, bound: float) -> Surface:
        return solve_with_bound(problem, tau, bound, problem.guess_lam(tau))

    if request.rule is None:
        return request.solve(problem, within)
    if request.rule == "auto":
        choice = choose_by_holdout(problem, request.taus, tiles)
    else:
        folds = scattered_folds(problem.rows, _CV_FOLDS, _CV_FOLDS) if request.rule == "cv" else []
        choice = choose_lams(problem, request.taus, request.rule, folds)[0]
    chosen = replace(request, rule=None, lams=[choice.lam] * len(request.taus))
    return chosen.solve(problem, within)[0], Selection(**vars(choice))
