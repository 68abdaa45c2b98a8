"""The optima of one call, with the data that they were fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qtrend._additive.choosing import choose_lams
from qtrend._additive.model import AdditiveModel
from qtrend._additive.problem import AdditiveProblem
from qtrend._additive.terms import Spec, Sum
from qtrend._core.arrays import Floats
from qtrend._core.columns import Container
from qtrend._core.parallel import in_threads
from qtrend._core.transform import Transform

Rule = Callable[[AdditiveProblem, float, Floats], Floats]
"""From a level and its lams, the same lams with each NaN replaced by a choice."""

_SAMPLE = 10_000


@dataclass(frozen=True, eq=False)
class Data:
    """In the caller's order and units."""

    specs: list[Spec]
    columns: list[Floats]
    y: Floats
    weights: Floats
    transform: Transform
    container: Container
    is_named: bool = True

    def pose(self) -> AdditiveProblem:
        y = self.transform.forward(self.y, self.weights)
        return AdditiveProblem(self.specs, self.columns, y, self.weights)


@dataclass(frozen=True, eq=False)
class Optima:
    """`sums` rise in tau."""

    data: Data
    problem: AdditiveProblem
    sums: list[Sum]

    @classmethod
    def of(
        cls, data: Data, taus: Sequence[float], lams: Floats, rule: Rule = choose_lams
    ) -> "Optima":
        """`lams` has a value for each term, or a row of them for each tau."""
        problem, table = data.pose(), np.broadcast_to(lams, (len(taus), len(data.specs)))

        def solve(k: int) -> Sum:
            own = np.array(table[k], np.float64)
            return problem.solve(
                taus[k], rule(problem, taus[k], own) if np.isnan(own).any() else own
            )

        return cls(data, problem, in_threads(solve, range(len(taus))))

    @cached_property
    def model(self) -> AdditiveModel:
        data, least = self.data, 0.0
        if len(self.sums) > 1:
            some = slice(None, None, len(self.problem.rows.y) // _SAMPLE + 1)
            columns = [sites.at_rows[some] for sites in self.problem.sites]
            widths = np.ptp([each.at(columns) for each in self.sums], axis=0)
            least = float(np.quantile(widths, 0.1))
        return AdditiveModel(data.specs, self.sums, data.transform, data.is_named, least)
