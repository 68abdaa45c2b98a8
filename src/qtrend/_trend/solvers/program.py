"""A trend problem as a linear program: families of hinges on one or more splines."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by

SMALLEST_LAM = 1e-40
"""Stands for 0, whose dual box has no interior."""


@dataclass(frozen=True)
class Chain:
    """Observations sorted by x, scaled so that steps and noise are near 1 and a site weighs 1."""

    x: Floats
    """The distinct positions (sites), padded at the end."""
    site: Ints
    """Each row's index into x."""
    y: Floats
    weight: Floats
    step: float
    """The usual distance between sites."""

    @cached_property
    def sites(self) -> int:
        return int(self.site[-1]) + 1

    @cached_property
    def y_range(self) -> float:
        return float(self.y.max() - self.y.min())

    def window(self, first: int, end: int) -> "Chain":
        """The rows at the sites from `first` up to `end`."""
        rows = slice(*self.site.searchsorted([first, end]))
        x = self.x[first : end + len(self.x) - self.sites]
        return Chain(x, self.site[rows] - first, self.y[rows], self.weight[rows], self.step)

    @cached_property
    def weight_before(self) -> Floats:
        """The total weight of the sites before each, and then of all."""
        totals = np.zeros(self.sites + 1)
        merged = self.sites < len(self.y)
        np.cumsum(sum_by(self.site, self.weight) if merged else self.weight, out=totals[1:])
        return totals


@dataclass(frozen=True)
class Family:
    """The hinges weight·max(lo·e, hi·e), with e = `target` less a divided difference."""

    curve: int
    site: Ints
    target: Floats
    weight: Floats
    lo: float
    hi: float
    level: int = 0
    """Which divided difference; 0 is the curve itself."""
    is_gap: bool = False
    """Whether the curve below is subtracted first."""
    is_penalty: bool = False
    """Whether `lo` and `hi` are multiples of the curve's lam."""

    @property
    def open_side(self) -> int:
        return int(self.hi == np.inf) - int(self.lo == -np.inf)

    def limits(self, lams: Floats) -> tuple[float, float]:
        factor = float(lams[self.curve]) if self.is_penalty else 1.0
        return self.lo * factor, self.hi * factor


@dataclass(frozen=True)
class Program:
    """Curves for rising `taus` that do not cross, with the roughness of `penalty_order`."""

    chain: Chain
    taus: tuple[float, ...]
    penalty_order: int
    signs: dict[int, int] = field(default_factory=dict)
    """Shape constraints: the sign required of the divided differences of level 1 or 2."""
    is_layered: bool = False
    """Whether to solve it by a `LayeredSystem`."""

    @cached_property
    def order(self) -> int:
        """The order of the splines, which is above the penalty's for a convex step function."""
        return max([self.penalty_order, *self.signs])

    @property
    def jump_sign(self) -> int:
        return self.signs.get(self.order, 0)

    def jump_limits(self, lams: Floats) -> Floats:
        """The price of a jump in each curve."""
        return lams if self.order == self.penalty_order else np.zeros_like(lams)

    def lengths(self, lams: Floats) -> Floats:
        """For each curve, about the width in sites of the narrowest feature it can follow."""
        chain, r, taus = self.chain, self.order, np.array(self.taus)
        force = 2.0 * np.sqrt(taus * (1.0 - taus)) * chain.step ** (r - 1)
        lengths = (math.factorial(r) * self.jump_limits(lams) / force) ** (1.0 / r)
        # These shapes smooth the curve by themselves, whatever lam is.
        least = math.sqrt(chain.sites) if self.jump_sign or 2 in self.signs else 1.0
        bounded: Floats = np.minimum(np.maximum(lengths, least), max(chain.sites / (8 * r), 1.0))
        return bounded

    @cached_property
    def families(self) -> list[Family]:
        """Every hinge but the jumps. The first family for each curve is its data."""
        chain, curves = self.chain, range(len(self.taus))
        families = [
            Family(curve, chain.site, chain.y, chain.weight, tau - 1.0, tau)
            for curve, tau in enumerate(self.taus)
        ]
        shapes = [(level, sign) for level, sign in self.signs.items() if level < self.order]
        if len(curves) == 1 and not shapes and self.order == self.penalty_order:
            return families
        sites, zeros, ones = np.arange(chain.sites), np.zeros(chain.sites), np.ones(chain.sites)
        families += [Family(k, sites, zeros, ones, 0.0, np.inf, is_gap=True) for k in curves[1:]]
        for level, sign in shapes:
            rows = sites[:-level], zeros[:-level], ones[:-level]
            limits = (0.0, np.inf) if sign > 0 else (-np.inf, 0.0)
            families += [Family(k, *rows, *limits, level=level) for k in curves]
        if self.order > self.penalty_order:
            rows = sites[:-1], zeros[:-1], np.diff(chain.x[: chain.sites])
            families += [Family(k, *rows, -1.0, 1.0, level=1, is_penalty=True) for k in curves]
        return families
