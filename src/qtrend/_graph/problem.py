"""Total variation on a lattice or a graph."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qtrend._core import progress
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.errors import ConvergenceError
from qtrend._core.losses import check_loss
from qtrend._core.problem import Problem, Rows, Solution
from qtrend._core.tolerance import Tolerance, local_scale
from qtrend._graph.network import Network
from qtrend._graph.solvers.certificate import certify_flow, measure_levels
from qtrend._graph.solvers.levels import fit_levels
from qtrend._select.patches import list_arcs, solve_patches


@dataclass(frozen=True, kw_only=True)
class Surface(Solution):
    values: Floats
    """One for each node, and NaN in a component without data."""


class GraphProblem(Problem[Surface]):
    """A `Problem` of order 1 with one value at each node. Its rows are the nodes with weight."""

    lam_step = 2.0
    knot_worth = 1.0
    enough_held_out = 4000
    """The rows to score the default lam on; a smaller problem is fitted in several folds."""
    patience = 2
    """How many worse scores end the search for it."""

    def __init__(self, network: Network, y: Floats, weight: Floats) -> None:
        self.network = network
        self._observed: Ints | slice = slice(None) if weight.all() else np.flatnonzero(weight)
        self.y = y if weight.all() else np.where(weight > 0.0, y, 0.0)
        self.weight = weight
        kept = weight[self._observed]
        self._rows = Rows(y[self._observed], kept, np.arange(len(kept)))
        self._total, self._lightest, self._heaviest = (
            float(f(kept)) for f in (np.sum, np.min, np.max)
        )

    @property
    def rows(self) -> Rows:
        return self._rows

    @cached_property
    def local_scale(self) -> float:
        return local_scale(self.rows.y, self.rows.site, self.rows.y, 1)

    @cached_property
    def _rising(self) -> Ints:
        return np.argsort(self.y)

    def lam_range(self, tau: float) -> tuple[float, float]:
        network, side = self.network, min(tau, 1.0 - tau)
        most = min(2.0 * side * self._total / network.cheapest, self._heaviest * network.reach)
        return side * self._lightest / network.degree, most

    @property
    def speck_lam(self) -> float:
        """Just enough to remove a lone outlier at the median from a corner, with half the edges.

        Scattered gaps leave less to hold real features up, so then a full set of edges must do.
        """
        seen = self.weight > 0.0
        density = np.count_nonzero(seen & np.roll(seen, 1)) / len(self.rows.y)
        return 1.02 * max(density, 0.55) * self._total / len(self.rows.y) / self._usual_pull

    @property
    def _usual_pull(self) -> float:
        return self.network.usual_degree

    def guess_lam(self, tau: float, bound: float) -> float:
        return 2.0 * self.speck_lam

    def solve(
        self, tau: float, lam: float, start: Surface | None = None, approximate: bool = False
    ) -> Surface:
        # Every lam under the range has one fit, whose gaps are filled as smoothly as can be. Tied
        # nodes cannot all be interpolated, so there the range has no such end.
        least, most = self.lam_range(tau)
        is_tied, arcs = self.network.is_tied, self.network.arcs
        # A power of 2 rounds the edge weights alike for every tau.
        lowest = math.ldexp(2.0**-34 if is_tied else 0.25, math.frexp(least)[1])
        price = min(max(lam, lowest), 2.0 * most)
        pull = math.inf if is_tied else price * self.network.degree
        stage = progress.CHOOSING if approximate else progress.FITTING
        values, flow = fit_levels(arcs, self.y, self._rising, self.weight, tau, price, pull, stage)
        surface = self.surface_of(tau, lam, values)
        if approximate:
            return surface
        fault = certify_flow(arcs, self.y, self.weight, tau, price, values, flow.room, flow.unit)
        tolerance, infeasibility = self._tolerance(surface), fault / flow.weight
        gap = tolerance.gap(0.0, infeasibility, surface.loss + price * surface.roughness)
        if not (gap <= tolerance.allowance and infeasibility < 1e-6):
            raise ConvergenceError(
                f"no fit could be certified: the flow is out of balance by {infeasibility:.3g} of "
                "the total weight. Bring the smallest weights and edge weights nearer the largest."
            )
        return replace(
            surface, gap=gap, allowance=tolerance.allowance, solver="cuts", steps=flow.rounds
        )

    def solve_between(self, lam: float, rough: Surface, smooth: Surface) -> Surface | None:
        from scipy import sparse

        tau, arcs = rough.tau, self.network.arcs
        pin = 2.0 * lam * self.network.degree / min(tau, 1.0 - tau)

        def solve(nodes: Ints, is_free: Flags) -> tuple[Floats, Surface]:
            links = sparse.csr_array(list_arcs(arcs, nodes, is_free), (len(nodes), len(nodes)))
            y = np.where(is_free[nodes], self.y[nodes], rough.values[nodes])
            weight = np.where(is_free[nodes], self.weight[nodes], pin)
            part = GraphProblem(Network.graph(links.sorted_indices()), y, weight).solve(tau, lam)
            return part.values, part

        found = solve_patches(arcs, rough.values, smooth.values, solve)
        return found and self.surface_of(tau, lam, found[0]).joining(found[1], rough, smooth)

    def fitted(self, solution: Surface) -> Floats:
        values = solution.values[self._observed]
        # A fold can hold out a whole component, which then scores the same at every lam.
        return np.nan_to_num(values) if np.isnan(values.sum()) else values

    def reweight(self, weight: Floats) -> Self:
        return self._with(self.y, self._at_nodes(weight))

    def with_y(self, y: Floats) -> Self:
        return self._with(self._at_nodes(y), self.weight)

    def mix(self, first: Surface, second: Surface, share: float) -> Surface:
        return self.surface_of(
            first.tau, 0.0, first.values + share * (second.values - first.values)
        )

    def _with(self, y: Floats, weight: Floats) -> Self:
        return type(self)(self.network, y, weight)

    def _at_nodes(self, by_row: Floats) -> Floats:
        values = np.zeros(len(self.y))
        values[self._observed] = by_row
        return values

    def _measure(self, values: Floats) -> tuple[float, int]:
        """The roughness and the degrees of freedom."""
        return measure_levels(self.network.arcs, values)

    def surface_of(self, tau: float, lam: float, values: Floats) -> Surface:
        loss = check_loss(self.rows.y, self.rows.weight, tau, values[self._observed])
        roughness, freedom = self._measure(values)
        return Surface(
            tau=tau, lam=lam, loss=loss, roughness=roughness, freedom=freedom, values=values
        )

    def _tolerance(self, surface: Surface) -> Tolerance:
        rows = self.rows
        return Tolerance.of(rows.site, rows.y, self._total, self.fitted(surface), self.local_scale)
