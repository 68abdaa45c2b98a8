"""One lam for each term, from a smooth model whose marginal likelihood is cheap to maximise.

The check loss is rounded off and the jumps are squared. Fellner and Schall's update then finds the
variance of each term's jumps. A term's lam is the rate of the Laplace law that matches that fit:
its degrees of freedom over its roughness, in the units of the loss.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from qtrend._additive.problem import AdditiveProblem
from qtrend._additive.safeguards import Opinion, above_fill_values, second_opinions
from qtrend._additive.solvers.basis import Basis
from qtrend._additive.solvers.layout import Layout
from qtrend._additive.solvers.sites import Indices, Sites
from qtrend._additive.terms import Curve, Spec
from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._core.series import usual_step
from qtrend._select.noise import weight_unit

_STEPS, _SETTLING = 12, 2
"""Newton steps, and those taken before any stiffness changes. More moved no held-out loss."""
_WIDTH, _FAR = 0.5, 4.0
"""In mean residuals: how far the loss is rounded, and where a residual is clipped for that mean."""
_LEAST_DAMPING = 0.55
"""Reweighted least squares descends with any step under twice its own."""
_SPARE_FREEDOM = 0.5
"""Added to a term's, so that one which is all but straight gets a lam that keeps it so."""
_CROWDED, _REFINING, _MOST_COEFFICIENTS = 0.6, 2.5, 800
"""A term that uses this share of its grid gets a finer one, while the model stays this small."""
_LEAST_ROOM = 0.5
"""A grid that could grow by less than this share is not worth another pass."""
_BLIND = 8.0
"""The two rules seldom differ by this factor, unless even the finest grid missed a feature."""
_MOST_PRODUCTS, _LEAST_SAMPLE = 4e7, 20_000
"""Rows times the square of their entries: beyond about a second of work, a sample is used."""


def choose_lams(problem: AdditiveProblem, tau: float, lams: Floats) -> Floats:
    """`lams` with each NaN replaced by a choice."""
    lams = np.where([spec.kind == "smooth" for spec in problem.specs], lams, 0.0)
    is_free = np.isnan(lams)
    if not is_free.any():
        return lams
    passes = _most_likely(problem, tau, lams, {})
    chosen, coarse = next(passes)
    opinions = second_opinions(problem, tau, coarse, is_free & (chosen < math.inf))
    if opinions:
        given = lams.copy()
        for term, opinion in opinions.items():
            if opinion.is_correlated and opinion.lam > chosen[term]:
                given[term] = opinion.lam
        passes = _most_likely(problem, tau, given, opinions)
    chosen = [chosen, *(each for each, _ in passes)][-1]
    for term, opinion in opinions.items():
        if opinion.lam < chosen[term] / _BLIND or (
            opinion.is_correlated and opinion.lam > chosen[term]
        ):
            chosen[term] = max(opinion.lam, _least_lam(problem, term, tau))
    chosen = above_fill_values(problem, tau, chosen, is_free)
    # Choices are rounded in these units, so that copies of a column tie exactly: a near tie is the
    # hardest problem to solve.
    units = np.array([problem.weight * s.span ** (s.order - 1) for s in problem.sites])[is_free]
    lams[is_free] = units * np.exp2(np.round(32.0 * np.log2(chosen[is_free] / units)) / 32.0)
    return lams


def _most_likely(
    problem: AdditiveProblem, tau: float, lams: Floats, opinions: dict[int, Opinion]
) -> Iterator[tuple[Floats, list[Curve]]]:
    """The lams for independent rows, and the smooth terms, on ever finer grids while they help."""
    unit, orders = weight_unit(problem.rows.weight)[0], np.array([s.order for s in problem.sites])
    most, thinning = max(_MOST_PRODUCTS // orders.sum() ** 2, _LEAST_SAMPLE), 1.0
    if len(problem.rows.y) > 1.5 * most:
        thinning = max(problem.weight / most / unit, 1.0)
        problem = problem.sample(int(most))
    # The best lam grows as the rows to the power 1/(2·order+1), and a sample's rows are heavier.
    growth, unit = thinning ** (2.0 * orders / (2.0 * orders + 1.0)), unit * thinning
    counts = np.full(len(lams), np.clip(0.9 * (problem.weight / unit) ** 0.4, 6.0, 100.0))
    for term, opinion in opinions.items():  # A grid that is blind to a wave is not crowded by it.
        fine = min(_REFINING * opinion.knots, _MOST_COEFFICIENTS / (len(opinions) + 1))
        counts[term] = max(counts[term], fine)
    while True:
        model = _Smooth(problem, lams * growth, counts.astype(np.int64))
        curves, chosen, crowded = model.settle(tau, unit), np.full(len(lams), math.inf), []
        for each in model.penalties:
            term = each.term
            chosen[term] = max(each.lam, _least_lam(problem, term, tau))
            if each.is_crowded and counts[term] < np.ptp(problem.sites[term].jump_range):
                crowded.append(term)
        yield np.where(np.isnan(lams), chosen / growth, lams), curves
        room = (_MOST_COEFFICIENTS - model.layout.count) / max(counts[crowded].sum(), 1.0)
        if not crowded or room < _LEAST_ROOM:
            return
        counts[crowded] *= min(_REFINING, 1.0 + room)


def _least_lam(problem: AdditiveProblem, term: int, tau: float) -> float:
    """With few rows the smooth model can pass through them all, and then sees no noise. This is
    about what noise pulls with when a piece has two rows for each term of the model."""
    sites, count, rows = problem.sites[term], len(problem.rows.y), 2.0 * len(problem.sites)
    step = usual_step(sites.x) * len(sites.x) / count
    pull = math.sqrt(tau * (1.0 - tau) * rows) * weight_unit(problem.rows.weight)[0]
    return pull * (rows * step / 10.0) ** (sites.order - 1)


class _Penalty:
    """The squared jumps of one term. `given` is the caller's lam, or NaN."""

    def __init__(self, term: int, basis: Basis, span: slice, given: float) -> None:
        self.term, self.span, self._given, sites = term, span, given, basis.sites
        self._rank = len(basis.knots) - bool(sites.period)
        columns, values = basis.jump_rows()
        self._jumps = np.zeros((len(values), basis.count))
        np.add.at(self._jumps, (np.arange(len(values))[:, None], columns), values)
        lengths = np.diff(basis.edges, append=sites.x[0] + sites.span) / sites.span
        lengths = np.maximum(lengths, 1e-3 * lengths.mean())
        # Halfway between a variance per unit of x and one per row: a long tail of x is straighter.
        self._shares = (lengths + np.roll(lengths, 1))[-len(values) :] ** -0.5
        self.matrix = (self._jumps.T * self._shares) @ self._jumps
        self.stiffness, self.lost, self.lam = 0.0, 0.0, math.inf

    @property
    def is_crowded(self) -> bool:
        return self._rank - self.lost > _CROWDED * self._rank

    def update(self, coef: Floats, dispersion: float, quantile_dispersion: float) -> None:
        """A dispersion is twice what a free parameter gains on noise, in each of the losses."""
        jumps, freedom = self._jumps @ coef[self.span], max(self._rank - self.lost, 1e-3)
        energy = self.stiffness * float(self._shares @ jumps**2)
        if energy > 0.0 and quantile_dispersion > 0.0:
            self.lam = quantile_dispersion * (freedom + _SPARE_FREEDOM) / np.abs(jumps).sum()
            is_free = math.isnan(self._given)
            factor = dispersion * freedom / energy if is_free else self._given / self.lam
            # The plain update creeps, so it is overdone a little; but a straight term is finished.
            self.stiffness *= min(
                min(max(factor, 0.2), 6.0) ** 1.3, 1.0 if freedom < 0.01 else 10.0
            )


def _grid(sites: Sites, lam: float, count: int) -> Ints:
    if sites.spec.kind == "categorical":
        return np.arange(*sites.jump_range)
    if sites.spec.kind == "linear" or lam == math.inf:
        return sites.fewest_knots
    knots, x = sites.grid(count), sites.x
    # Sites that differ by little more than rounding would make a jump of any size.
    is_apart = np.diff(x[knots], prepend=-np.inf if sites.period else x[0]) > 1e-9 * sites.span
    is_apart &= x[-1] + sites.period - x[knots] > 1e-9 * sites.span
    return knots if sites.order == 1 else knots[is_apart]


class _Smooth:
    def __init__(self, problem: AdditiveProblem, lams: Floats, counts: Ints) -> None:
        self._problem, count = problem, len(problem.rows.y)
        bases = [
            Basis(sites, _grid(sites, lam, knots))
            for sites, lam, knots in zip(problem.sites, lams, counts, strict=True)
        ]
        # The term with most categories, or else a constant, has a diagonal block to eliminate.
        constant = Sites(Spec(None, "categorical"), np.zeros(1), np.zeros(count, np.int64), 0.0)
        bases.append(Basis(constant, constant.fewest_knots))
        levels = [basis.count * (basis.sites.spec.kind == "categorical") for basis in bases]
        leader = int(np.argmax(levels))
        self.layout = layout = Layout(bases, leader)
        split = self._split = bases[leader].count
        self._entries = layout.entries(np.arange(count))
        self.penalties = [
            _Penalty(term, basis, slice(span.start - split, span.stop - split), lams[term])
            for term, (basis, span) in enumerate(zip(bases, layout.spans, strict=True))
            if basis.sites.spec.kind == "smooth" and len(basis.knots) > bool(basis.sites.period)
        ]

    def settle(self, tau: float, unit: float) -> list[Curve]:
        """The terms, up to a constant. `unit` is the weight of one observation."""
        problem, split, coef = self._problem, self._split, np.zeros(self.layout.count)
        y, weight, total = problem.design.centred, problem.rows.weight, problem.weight
        scale = max(problem.design.spread, float(np.median(np.abs(y))))
        least, coef[:split] = 1e-9 * scale, np.quantile(y, tau)
        for step in range(_STEPS):
            cross, diagonal, force, sums = _weigh(
                *self._entries, y, weight, coef, split, tau, _WIDTH * scale, _FAR * scale
            )
            secant, bend, square, size = sums / total
            damping, scale = max(bend / secant, _LEAST_DAMPING), max(size, least)
            self._advance(coef, damping * cross, damping * diagonal, force)
            if step >= _SETTLING:
                freedom = len(coef) - len(problem.specs) - sum(p.lost for p in self.penalties)
                density = damping * secant * max(1.0 - freedom * unit / total, 0.1) / unit
                for each in self.penalties:
                    each.update(coef[split:], square / density, tau * (1.0 - tau) / density)
        pairs = zip(self.layout.bases[:-1], self.layout.spans[:-1], strict=True)
        return [basis.curve(coef[span]) for basis, span in pairs]

    def _advance(self, coef: Floats, cross: Floats, diagonal: Floats, force: Floats) -> None:
        """One Newton step. It also finds the freedom that each penalty takes away."""
        split = self._split
        own, heights = coef[split:], np.diagonal(cross[split:])
        share = cross[:split] / diagonal[:, None]
        hessian = cross[split:] - share.T @ cross[:split]
        pull = force[split:] - share.T @ force[:split]
        for each in self.penalties:
            span = each.span
            if not each.stiffness:  # Loose at first, so that no feature passes for noise.
                each.stiffness = 0.1 * float(np.median(heights[span] / np.diagonal(each.matrix)))
            hessian[span, span] += each.stiffness * each.matrix
            pull[span] -= each.stiffness * (each.matrix @ own[span])
        # Every term holds a constant, and columns may be collinear.
        hessian.flat[:: len(hessian) + 1] += 1e-9 * heights + 1e-13 * np.diagonal(hessian)
        inverse = dpotri(dpotrf(hessian)[0])[0]
        inverse += np.triu(inverse, 1).T
        change = inverse @ pull
        own += change
        coef[:split] += force[:split] / diagonal - share @ change
        for each in self.penalties:
            each.lost = each.stiffness * float(np.vdot(inverse[each.span, each.span], each.matrix))


@kernel
def _weigh(
    columns: Indices,
    values: Floats,
    y: Floats,
    weight: Floats,
    coef: Floats,
    split: int,
    tau: float,
    width: float,
    far: float,
) -> tuple[Floats, Floats, Floats, Floats]:
    """One pass of reweighted least squares, for a loss whose slope is a logistic curve.

    Returns the upper part of AᵀWA beside the first term's `diagonal`, the force, and the weighted
    sums of W, of the slope's derivative and square, and of the residuals' size up to `far`.
    """
    entries, odds = at(columns.shape[1]), tau / (1.0 - tau)
    cross, diagonal = np.zeros((len(coef), len(coef) - split)), np.zeros(split)
    force, sums, rest = np.zeros(len(coef)), np.zeros(4), at(len(coef) - split)
    flat = cross.reshape(-1)
    for i in range(len(y)):
        residual = y[i]
        for a in range(entries):
            residual -= values[i, a] * coef[columns[i, a]]
        below = 1.0 / (1.0 + odds * math.exp(min(-residual / width, 700.0)))
        slope, bend = below - (1.0 - tau), below * (1.0 - below) / width
        secant = slope / residual if abs(residual) > 1e-6 * width else bend
        each = weight[i]
        sums[0], sums[1] = sums[0] + each * secant, sums[1] + each * bend
        sums[2], sums[3] = sums[2] + each * slope**2, sums[3] + each * min(abs(residual), far)
        diagonal[columns[i, 0]] += each * secant
        for a in range(entries):
            force[columns[i, a]] += each * slope * values[i, a]
            weighted, row = each * secant * values[i, a], at(columns[i, a]) * rest - at(split)
            for b in range(max(a, at(1)), entries):
                flat[row + at(columns[i, b])] += weighted * values[i, b]
    for a in range(len(coef) - split):  # A periodic term's last pieces wrap below the diagonal.
        for b in range(a):
            cross[split + b, a] += cross[split + a, b]
    return cross, diagonal, force, sums
