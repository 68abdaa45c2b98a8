"""A trend problem as a linear program: families of hinges on one or more splines."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._trend.solvers.grouping import block_quantiles

SMALLEST_LAM = 1e-40
"""Stands for 0, whose dual box has no interior."""
_LANE_ROWS, _SMOOTH = 8000, 100.0
"""At order 3, lanes win up to this many rows; and further for a length under this."""
_MOST_LANE_ROWS = 100_000
"""They take about 700 bytes a row."""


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

    def misses(self, curve: Floats) -> tuple[float, float]:
        """The usual distance of a row from a rough curve, and that of the peaks which it misses."""
        sample = slice(None, None, len(self.y) // 255 + 1)
        sizes = np.abs(self.y[sample] - curve[self.site[sample]])
        sizes.sort()
        usual = max(float(sizes[len(sizes) // 2]), 1.0)
        return usual, min(float(sizes[len(sizes) * 49 // 50]), 60.0 * usual)

    @cached_property
    def weight_before(self) -> Floats:
        """The total weight of the sites before each, and then of all."""
        totals = np.zeros(self.sites + 1)
        merged = self.sites < len(self.y)
        (sum_by(self.site, self.weight) if merged else self.weight).cumsum(out=totals[1:])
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

    @property
    def order(self) -> int:
        """The order of the splines, which is above the penalty's for a convex step function."""
        return max(self.penalty_order, *self.signs) if self.signs else self.penalty_order

    @property
    def jump_sign(self) -> int:
        return self.signs.get(self.order, 0)

    def jump_limits(self, lams: Floats) -> Floats:
        """The price of a jump in each curve."""
        return lams if self.order == self.penalty_order else np.zeros_like(lams)

    def lengths(self, lams: Floats) -> Floats:
        return np.array([self.length(*each) for each in zip(self.taus, lams.tolist(), strict=True)])

    def length(self, tau: float, lam: float) -> float:
        """About the width in sites of the narrowest feature that a curve can follow."""
        chain, r = self.chain, self.order
        force = 2.0 * math.sqrt(tau * (1.0 - tau)) * chain.step ** (r - 1)
        length = (math.factorial(r) * lam / force) ** (1.0 / r) if r == self.penalty_order else 0.0
        # These shapes smooth the curve by themselves, whatever lam is.
        least = math.sqrt(chain.sites) if self.jump_sign or 2 in self.signs else 1.0
        return float(min(max(length, least), max(chain.sites / (8 * r), 1.0)))

    def suits_lanes(self, lam: float, abreast: int = 1) -> bool:
        """Whether one plain curve, or so many `abreast`, is quicker to solve whole than reduced."""
        chain, r = self.chain, self.order
        if not 2 < r <= chain.sites / 3:
            return False
        factor = (r - 2) * max(_SMOOTH / self.length(self.taus[0], lam), 1.0)
        return len(chain.y) <= min(abreast * _LANE_ROWS * math.pow(factor, 1.5), _MOST_LANE_ROWS)

    def running_quantile(self, tau: float, length: float) -> Floats:
        """A rough first curve, at each site."""
        chain, width = self.chain, max(int(2.0 * length), 9)
        blocks = np.arange(0, chain.sites - self.order + 1, width)
        levels = chain.y[block_quantiles(chain.site, chain.y, blocks, tau)]
        return np.concatenate([levels, levels[-1:]]).repeat(width)[: chain.sites]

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
