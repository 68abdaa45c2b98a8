"""Trend filtering of order 2 and up on a graph."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from qtrend._core.arrays import Floats, sum_by
from qtrend._core.errors import ConvergenceError
from qtrend._core.tolerance import RELATIVE_GAP, sum_hinge_gaps
from qtrend._graph.differences import Differences
from qtrend._graph.network import Network, largest_and_usual
from qtrend._graph.problem import GraphProblem, Surface
from qtrend._graph.solvers.sparse_hinges import approach

_FAR = 1e3
"""In scales of the noise. Moving a residual beyond this further out changes no dual."""
_TOUCHING = 1e-6


class GraphTrendProblem(GraphProblem):
    """At every order, the fits without roughness are those constant on each component."""

    enough_held_out = 1000  # Fits cost far more here.
    patience = 4  # An outlier that stays drags its neighbours ever further, until it goes.

    def __init__(
        self, network: Network, y: Floats, weight: Floats, differences: Differences
    ) -> None:
        super().__init__(network, y, weight)
        self._differences, self.lam_step = differences, 2.0 ** min(differences.order - 1, 2)
        self._flats: dict[float, tuple[Surface, float]] = {}

    def lam_range(self, tau: float) -> tuple[float, float]:
        pull = largest_and_usual(self._differences.pulls)[0]
        least = min(tau, 1.0 - tau) * self._lightest / pull
        return least, max(self._flat(tau)[1], least)

    @property
    def _usual_pull(self) -> float:
        return largest_and_usual(self._differences.pulls)[1]

    def guess_lam(self, tau: float, bound: float) -> float:
        return math.sqrt(math.prod(self.lam_range(tau)))

    def solve(
        self, tau: float, lam: float, start: Surface | None = None, approximate: bool = False
    ) -> Surface:
        flat, enough = self._flat(tau)
        if lam >= enough * (1.0 + _TOUCHING) or flat.loss == 0.0:
            return replace(flat, lam=lam)
        price = max(lam, self.lam_range(tau)[0] / 2.0)
        pulls, matrix = price * self._differences.pulls, self._differences.matrix
        slopes = np.outer([tau - 1.0, tau], self.weight)
        is_pinned = np.abs(slopes).min(axis=0) > pulls

        # The solver sees only components with data, in units of the noise and the mean slope.
        nodes = np.flatnonzero(~np.isnan(flat.values))
        observed = np.flatnonzero(self.weight[nodes])
        terms = np.flatnonzero(abs(matrix[:, nodes]).sum(axis=1))
        sizes: Floats = abs(matrix[terms]).sum(axis=1)
        steepest = 2.0 * np.where(pulls > 0.0, pulls, pulls.max())
        limits = np.clip(slopes, -steepest, steepest)[:, nodes[observed]]
        unit = float(np.ptp(limits, axis=0).mean())
        limits = np.hstack([limits, np.outer([-price, price], sizes)]) / unit
        scaled = (matrix[terms][:, nodes] * (1.0 / sizes[:, None])).tocsr()
        y = (self.y - flat.values)[nodes[observed]] / self.local_scale
        target = (1e-4 if approximate else 0.02 * RELATIVE_GAP) * len(y)

        gap, allowance, dual = math.inf, 0.0, np.zeros(matrix.shape[0])
        with np.errstate(all="ignore"):  # A breakdown shows in the gap.
            for moved, prices, steps in approach(scaled, observed, y, limits, target):
                values = flat.values.copy()
                values[nodes] += self.local_scale * moved
                dual[terms] = np.clip(unit * prices / sizes, -price, price)
                for each in (flat.values, np.where(is_pinned, self.y, values)):
                    surface = self._certify(self.surface_of(tau, lam, each), price, dual)
                    gap, allowance = surface.gap, surface.allowance
                    if gap <= (1e5 if approximate else 0.5) * allowance:
                        return replace(surface, solver="interior point", steps=steps)
        raise ConvergenceError(
            f"no fit could be certified: the duality gap stopped at {gap:.3g}, above the "
            f"{allowance:.3g} allowed. Double precision runs out when the fit passes through a "
            "huge outlier, or when a high order meets a long graph or very unequal weights. Try a "
            "lower order or another lam."
        )

    def solve_between(self, lam: float, rough: Surface, smooth: Surface) -> None:
        """A change in one place moves the whole fit."""

    def _flat(self, tau: float) -> tuple[Surface, float]:
        """The best fit without roughness, and a lam at which a dual proves it optimal."""
        if tau not in self._flats:
            flat = GraphProblem(self.network, self.y, self.weight).solve(tau, math.inf)
            component = self._differences.component
            slopes = self.weight * (tau - (self.y < flat.values))
            on_level = self.weight * (self.y == flat.values)
            surplus, room = sum_by(component, slopes), sum_by(component, on_level)
            slopes -= on_level * (surplus / np.where(room > 0.0, room, 1.0))[component]
            enough = np.abs(self._differences.carry(slopes)).max(initial=0.0)
            self._flats[tau] = flat, float(enough)
        return self._flats[tau]

    def _certify(self, surface: Surface, price: float, dual: Floats) -> Surface:
        """The gap that `dual`, which lies within ±`price`, leaves."""
        tau, tolerance = surface.tau, self._tolerance(surface)
        far = _FAR * tolerance.scale
        lo, hi = np.outer([tau - 1.0, tau], self.weight)
        slopes = self._differences.matrix.T @ dual
        inside = np.clip(slopes, lo, hi)
        residuals = np.clip(self.y - np.nan_to_num(surface.values), -far, far)
        steps = self._differences.of(surface.values)
        gap = sum_hinge_gaps(residuals, inside, self.weight, tau - 1.0, tau)
        gap += sum_hinge_gaps(steps, dual, np.ones(len(steps)), -price, price)
        infeasibility = float(np.abs(slopes - inside).sum()) / self._total
        gap = tolerance.gap(float(gap), infeasibility, surface.loss + price * surface.roughness)
        is_finite = np.isfinite(surface.values[~np.isnan(self._flat(tau)[0].values)]).all()
        return replace(surface, gap=gap if is_finite else math.inf, allowance=tolerance.allowance)

    def _with(self, y: Floats, weight: Floats) -> Self:
        return type(self)(self.network, y, weight, self._differences)

    def _measure(self, values: Floats) -> tuple[float, int]:
        misses = np.abs(self.rows.y - values[self._observed])
        touched = np.count_nonzero(misses <= 1e-3 * self.local_scale)
        return float(np.abs(self._differences.of(values)).sum()), max(int(touched), 1)
