"""Solve on a few knots and rows, check against all, and add what was missing."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from qtrend._additive.solvers.basis import Basis
from qtrend._additive.solvers.certificate import certify, jump_duals, pressures
from qtrend._additive.solvers.program import Program
from qtrend._additive.solvers.sites import Design, Indices, Sites
from qtrend._additive.terms import Curve, Sum
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import kernel
from qtrend._core.errors import ConvergenceError
from qtrend._core.losses import check_loss
from qtrend._trend.pieces import Pieces

_MOST_ROUNDS, _MOST_FAILURES, _MOST_STALLS = 100, 8, 3
_STALL = 1e6
"""A solve that ends this far above its target has run out of digits."""
_ROUGH, _APPROXIMATE, _EXACT = 3e-4, 1e-5, 1e-11
"""Mean gaps of a hinge, in residual scales. The first is enough to show which knots are missing."""
_OVER_ROUNDING = 100.0
"""Nearer the rounding of y, the duals of clean data would follow its last digits."""
_NEGLIGIBLE, _SLIGHT = 2e-10, 0.03
"""Excesses of a jump's dual over lam: what the certificate allows, and an approximate fit."""
_GROSS = 1.05
"""Where a dual passes lam by this factor, more than one knot may be missing."""
_IDLE, _MOST_DROPS = 0.1, 2
"""A candidate whose dual is this far under lam is dropped, and a nearer one as the rounds settle.
One that keeps coming back stays, so that they end."""
_THRIFTY_ROUNDS, _SETBACK = 14, 0.3
"""Where ties leave the dual free, dropping prolongs the search. More rounds than this show that,
and so does an excess that rises again beyond this."""
_FIRST_REACH, _REACH = 4.0, 1.5
"""See `near.quotas`: after a fit to other rows or lams, and after a round on these."""
_SAME = 1e-11
"""Of a term's span. Across less, a dual changes by less than the certificate can see."""
_LEAST_GRID, _MOST_GRID, _MOST_STEPS = 8, 256, 64
"""At order 1 the second round triples a grid, and a finer one than this took 1.6 times as long."""


def solve(
    design: Design, tau: float, lams: Floats, start: list[Curve] | None, approximate: bool
) -> Sum:
    """`start` is added to the design's base."""
    if not design.centred.any():
        bases = [Basis(sites, sites.fewest_knots) for sites in design.sites]
        flat = [basis.curve(np.zeros(basis.count)) for basis in bases]
        return Sum(tau=tau, lams=lams, base=design.base, curves=flat)
    search = _Search(design, tau, lams, start, approximate)
    for _ in range(_MOST_ROUNDS):
        if found := search.round():
            return found
        if search.failures == _MOST_FAILURES or search.stalls >= _MOST_STALLS:
            break
    raise ConvergenceError(
        f"no additive fit at tau={tau:g} could be certified in double precision; lower the order, "
        "change lam, or bring extreme values of X, y or weights nearer to the rest"
    )


class _Search:
    def __init__(
        self, design: Design, tau: float, lams: Floats, start: list[Curve] | None, approximate: bool
    ) -> None:
        self._design, self._tau, self._asked, self._is_approximate = design, tau, lams, approximate
        pairs = list(zip(design.sites, lams, strict=True))
        self._lams = np.array([_in_effect(sites, lam, design.weight) for sites, lam in pairs])
        flat = Curve(Pieces(np.zeros(1), np.zeros((1, 1)), np.ones(1, np.bool_)), 0.0, 0.0)
        self._move_to(start or [flat] * len(lams))
        each = partial(_first_knots, design)
        self._knots = list(map(each, design.sites, self._lams, self._curves))
        self._needless = list(map(partial(_needless, design), design.sites, self._lams))
        self._dropped = [np.zeros(len(sites.x), np.int8) for sites in design.sites]
        self._kept = np.zeros(len(design.rows.y), np.bool_)
        self._reach, self._caution = _FIRST_REACH if start else 0.0, 1.0
        self._steps = self._rounds = self.failures = self.stalls = 0
        self._excess, self._is_thrifty = math.inf, True

    def _move_to(self, curves: list[Curve]) -> None:
        design = self._design
        self._curves, self._fitted = curves, np.zeros(len(design.rows.y))
        for curve, sites in zip(curves, design.sites, strict=True):
            self._fitted += sites.values(curve).take(sites.of_row)
        self._residuals = design.centred - self._fitted
        tolerance = design.tolerance(self._fitted)
        self._scale, self._rounding = tolerance.scale, tolerance.noise

    def _pose(self, bases: list[Basis], reach: float) -> Program:
        return Program(
            self._design,
            self._tau,
            self._lams,
            bases,
            self._curves,
            self._residuals,
            self._scale,
            reach * self._caution,
            self._kept,
        )

    def _minimise(self, program: Program, target: float) -> None:
        before, least = program.method.steps, _OVER_ROUNDING * self._rounding * 0.1**self.failures
        program.method.minimise(gap := program.unit * max(target * self._scale, least))
        self.stalls += target > _EXACT and program.method.mu > _STALL * gap
        self._steps += program.method.steps - before

    def round(self) -> Sum | None:
        bases = list(map(_basis, self._design.sites, self._knots, self._needless))
        program = self._pose(bases, self._reach)
        method, self._reach = program.method, _REACH
        self._rounds += 1
        last = _APPROXIMATE if self._is_approximate else _EXACT * 0.1 ** (self.failures % 4)
        rough = _ROUGH * min(self._excess, 1.0)
        for target in (rough, last) if rough > 100.0 * last else (last,):
            before = math.inf
            while self._scale < 0.3 * before:  # A target is relative to residuals that it shrinks.
                before = self._scale
                self._minimise(program, target)
                self._move_to(program.curves(program.system.coef))
            if self._add_missing(program, method.duals(), target):
                return None
        found = self._finish(program)
        if found is None:  # Along a nearly flat valley, the rows left out press too gently to show.
            self.failures, self._caution = self.failures + 1, 3.0 * self._caution
        return found

    def _add_missing(
        self, program: Program, duals: Floats, target: float, is_forced: bool = False
    ) -> bool:
        """Whether any knot or row was. Only then, or if forced, are idle knots dropped."""
        design, dual = self._design, program.dual(duals)
        is_wrong = np.zeros(len(self._kept), np.bool_)
        if len(program.rows) < len(is_wrong):
            is_wrong = self._residuals * dual.rows < 0.0
            is_wrong[program.rows] = False
        wrong, is_pressed = np.count_nonzero(is_wrong), program.is_pressed(duals)
        slack = min(max(math.sqrt(target), 3.0 * self._excess), _IDLE)
        before, least = self._excess, _SLIGHT if self._is_approximate else _NEGLIGIBLE
        self._excess = 0.0
        knots, dropped = list(self._knots), {}
        for term, (sites, lam) in enumerate(zip(design.sites, self._lams, strict=True)):
            if 0.0 < lam < math.inf:
                v, _ = jump_duals(sites, design.by_site(term, dual.rows), dual.claims[term])
                v[self._needless[term]] = 0.0
                # Under a shape, a candidate with an idle jump may be what holds a slope.
                is_held = sites.spec.sign and sites.order > 1
                idle = 0.0 if is_held or not (self._is_thrifty or is_forced) else 1.0 - slack
                knots[term], dropped[term], excess = _renew(
                    sites.x,
                    program.bases[term].nodes,
                    pressures(sites, v) / lam,
                    bool(sites.period),
                    self._dropped[term],
                    idle,
                    1.0 + least,
                )
                self._excess = max(self._excess, excess)
        self._is_thrifty &= self._excess <= max(before, _SETBACK) and self._rounds < _THRIFTY_ROUNDS
        tolerated = 0.02 * len(program.rows) if self._is_approximate else 0
        if not (is_forced or self._excess or is_pressed or wrong > tolerated):
            return False
        self._knots = knots
        for term, gone in dropped.items():
            self._dropped[term][gone] += 1
        if is_pressed or wrong > 0.2 * len(program.rows):  # Far too few rows were near.
            self._caution *= 1.5
        else:
            self._kept |= is_wrong
        return True

    def _finish(self, program: Program) -> Sum | None:
        """Take the last step to the limit, where closing hinges lie on their corners."""
        design, system = self._design, program.system
        shrinkage = program.method.shrinkage()
        limit = program.curves(system.coef + system.steps)
        found = Sum(tau=self._tau, lams=self._asked, base=design.base, curves=[], steps=self._steps)
        if self._is_approximate:
            loss = check_loss(design.centred, design.rows.weight, self._tau, self._fitted)
            curves = _without_closed(program, limit, shrinkage > 0.9)
            return replace(found, curves=curves, loss=loss, gap=math.inf)
        # The limit of the duals is nearer optimal, unless rounding is all that is left to fit.
        present = program.method.duals()
        final = program.method.final_duals(shrinkage > 0.3)
        for curves in self._candidates(program, limit, shrinkage):
            for duals in final, present:
                verdict = certify(design, self._tau, self._asked, curves, program.dual(duals))
                if verdict.is_optimal:
                    return replace(found, curves=curves, loss=verdict.loss, gap=verdict.gap)
        # Idle knots between close sites are the main source of rounding.
        self._add_missing(program, final if self.failures else present, _EXACT, is_forced=True)
        return None

    def _candidates(
        self, program: Program, limit: list[Curve], shrinkage: Floats
    ) -> Iterator[list[Curve]]:
        """Those with the fewest knots first. Ties can leave a jump undecided, at about a half."""
        for sure in 0.3, 0.9, 0.9999:
            yield _without_closed(program, limit, shrinkage > sure)
        # Closing a jump between distant sites moves the curve, so the rest are solved for again.
        fewer = self._pose(_open_bases(program, shrinkage > 0.9), _REACH)
        self._minimise(fewer, _EXACT * 0.1 ** (self.failures % 4))
        fewer.method.shrinkage()
        yield fewer.curves(fewer.system.coef + fewer.system.steps)
        if self.failures:
            yield from (limit, self._curves)


def _open_bases(program: Program, is_closed: Flags) -> list[Basis]:
    bases, closed = [], is_closed.astype(np.float64)
    for term, basis in enumerate(program.bases):
        knots = basis.knots[program.at_knots(term, closed) == 0.0]
        is_cut = len(knots) or not basis.sites.period
        bases.append(Basis(basis.sites, knots if is_cut else basis.knots[:1]))
    return bases


def _without_closed(program: Program, curves: list[Curve], is_closed: Flags) -> list[Curve]:
    pairs = zip(_open_bases(program, is_closed), curves, strict=True)
    return [basis.curve(basis.through(curve)) for basis, curve in pairs]


def _in_effect(sites: Sites, lam: float, weight: float) -> float:
    """Infinite where no jump can repay it, and 0 where it is lost in the rounding."""
    first, end = sites.jump_range
    highest = weight * sites.span ** (sites.order - 1)
    if lam >= highest or end - first <= bool(sites.period):
        return math.inf
    return lam if lam > 1e-40 * highest else 0.0


def _basis(sites: Sites, knots: Ints, needless: Ints) -> Basis:
    wanted = np.setdiff1d(knots, needless) if len(needless) else knots
    return Basis(sites, wanted if len(wanted) else sites.fewest_knots)


def _needless(design: Design, sites: Sites, lam: float) -> Ints:
    """Jumps between sites that differ by little more than rounding, as 0.1 + 0.2 does from 0.3.

    Their duals lie between their neighbours', and a spline on them would be all noise.
    """
    x, order = sites.x, sites.order
    if order == 1 or sites.least_step > _SAME * sites.span:
        return np.zeros(0, np.int64)
    lever = lam * len(design.rows.y) / design.weight
    least = min(_SAME * sites.span, 1e-9 * lever ** (1.0 / (order - 1)))
    after = np.append(x[1:], x[0] + sites.period if sites.period else np.inf)
    is_needless = after - x < least
    if not sites.period:
        is_needless |= (x - x[0] < least) | (x[-1] - (after if order == 3 else x) < least)
    return np.flatnonzero(is_needless)


def _first_knots(design: Design, sites: Sites, lam: float, start: Curve) -> Ints:
    """Those of `start`, and a grid about as fine as the knots that noise would cause."""
    (first, end), order = sites.jump_range, sites.order
    if lam == 0.0:
        return np.arange(first, end)
    if lam == math.inf:
        return sites.fewest_knots
    rows = len(design.rows.y)
    # With L rows to a piece, noise pulls on a jump with about L^(order-½) / 10^(order-1).
    level = lam / design.weight * rows * (10.0 * rows / sites.span) ** (order - 1)
    most = _MOST_STEPS if order == 1 else _MOST_GRID
    count = int(min(max(rows / level ** (1.0 / (order - 0.5)), _LEAST_GRID), most))
    given = sites.x.searchsorted(start.knots) - (order != 2)
    return np.union1d(sites.grid(count), np.clip(given, first, end - 1))


@kernel
def _renew(
    x: Floats,
    nodes: Ints,
    pressure: Floats,
    is_periodic: bool,
    dropped: Indices,
    idle: float,
    most: float,
) -> tuple[Ints, Ints, float]:
    """The next candidates, those dropped, and the largest excess of a jump's dual over lam.

    Between two nodes, the worst jump is added.
    """
    count, excess = len(x), 0.0
    is_chosen, gone = np.zeros(count, np.bool_), np.empty(len(nodes), np.int64)
    lost = 0
    for i in range(len(nodes) - 1):
        a, b = nodes[i], nodes[i + 1]
        if i or is_periodic:
            if pressure[a] >= idle or dropped[a] >= _MOST_DROPS or (is_periodic and i == 0):
                is_chosen[a] = True
            else:
                gone[lost] = a
                lost += 1
        worst, highest = a, most
        for k in range(a + 1, b):
            if pressure[k if k < count else k - count] > highest:
                worst, highest = k, pressure[k if k < count else k - count]
        if worst > a:
            excess = max(excess, highest - 1.0)
            is_chosen[worst % count] = True
            if highest > _GROSS:
                is_chosen[(a + worst + 1) // 2 % count] = is_chosen[(worst + b) // 2 % count] = True
    return np.flatnonzero(is_chosen), gone[:lost], excess
