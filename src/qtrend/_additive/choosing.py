"""One lam for each term, from a smooth model whose marginal likelihood is cheap to maximise.

The check loss is rounded off and the jumps are squared. Fellner and Schall's update then finds the
variance of each term's jumps. A term's lam is the rate of the Laplace law that matches that fit:
its degrees of freedom over its roughness, in the units of the loss.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from qtrend._additive.problem import AdditiveProblem
from qtrend._additive.solvers.basis import Basis
from qtrend._additive.solvers.layout import Layout
from qtrend._additive.solvers.sites import Sites
from qtrend._additive.terms import Spec
from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._core.tolerance import local_scale
from qtrend._select.noise import weight_unit

P = dict(c=1.0, delta=0.3, gamma=0.5, b=0.5, grid=0.9, its=12, tp=0.5)


def choose_lams(problem: AdditiveProblem, tau: float, lams: Floats) -> Floats:
    """`lams` with each NaN replaced by a choice."""
    is_smooth = np.array([spec.kind == "smooth" for spec in problem.specs])
    lams = np.where(is_smooth, lams, 0.0)
    if not np.isnan(lams).any():
        return lams
    unit, orders = weight_unit(problem.rows.weight)[0], np.array([s.order for s in problem.sites])
    most, thinning = max(4e7 / orders.sum() ** 2, 2e4), 1.0
    if len(problem.rows.y) > 1.5 * most:
        thinning = max(problem.weight / most / unit, 1.0)
        problem = problem.sample(int(most))
    growth = thinning ** (2.0 * orders / (2.0 * orders + 1.0))
    unit *= thinning
    rows = problem.weight / unit
    counts = np.full(len(lams), min(max(P["grid"] * rows**0.4, 6.0), 100.0))
    while True:
        model = _Smooth(problem, tau, lams * growth, counts.astype(np.int64))
        model.settle(unit)
        crowded = [each.term for each in model.penalties if each.is_crowded]
        if not crowded or model.layout.count > 600:
            break
        counts[crowded] *= 2.5
    chosen = np.where(np.isnan(lams), math.inf, lams)
    for each in model.penalties:
        if math.isnan(lams[each.term]):
            sites = problem.sites[each.term]
            unit = problem.weight * sites.span ** (sites.order - 1)
            # Rounded, so that copies of a column tie exactly: a near tie is the hardest to solve.
            chosen[each.term] = unit * np.exp2(
                np.round(32.0 * np.log2(each.lam / growth[each.term] / unit)) / 32.0
            )
    return chosen


@dataclass
class _Penalty:
    term: int
    span: slice
    jumps: Floats
    shares: Floats
    matrix: Floats
    rank: int
    is_coarse: bool
    stiffness: float = 0.0
    freedom: float = 0.0
    lam: float = math.inf

    @property
    def is_crowded(self) -> bool:
        return self.is_coarse and self.freedom > 0.6 * self.rank


def _grid(sites: Sites, lam: float, count: int) -> Ints:
    first, end = sites.jump_range
    if sites.spec.kind == "categorical":
        return np.arange(first, end)
    if sites.spec.kind == "linear" or lam == math.inf or end <= first:
        return sites.fewest_knots
    return np.unique(first + (2 * np.arange(count) + 1) * (end - first) // (2 * count))


class _Smooth:
    def __init__(self, problem: AdditiveProblem, tau: float, lams: Floats, counts: Ints) -> None:
        self._problem, self._tau, self._given = problem, tau, lams
        count = len(problem.rows.y)
        bases = [
            Basis(sites, _grid(sites, lam, knots))
            for sites, lam, knots in zip(problem.sites, lams, counts, strict=True)
        ]
        # The term with most categories, or else a constant, has a diagonal block to eliminate.
        constant = Sites(Spec(None, "categorical"), np.zeros(1), np.zeros(count, np.int64), 0.0)
        bases.append(Basis(constant, np.zeros(0, np.int64)))
        levels = [basis.count * (basis.sites.spec.kind == "categorical") for basis in bases]
        leader = int(np.argmax(levels))
        self.layout = layout = Layout(bases, leader)
        self._split, self._entries = bases[leader].count, layout.entries(np.arange(count))
        self.penalties = []
        for term, basis in enumerate(bases[:-1]):
            sites, span = basis.sites, layout.spans[term]
            rank = len(basis.knots) - bool(sites.period)
            if sites.spec.kind != "smooth" or rank < 1:
                continue
            columns, values = basis.jump_rows()
            jumps = np.zeros((len(values), basis.count))
            np.add.at(jumps, (np.arange(len(values))[:, None], columns), values)
            lengths = np.diff(basis.edges, append=sites.x[0] + sites.span)
            lengths = np.maximum(lengths, 1e-3 * np.median(lengths))
            lengths = (lengths + np.roll(lengths, 1))[-len(values) :]
            shares = lengths ** -P["gamma"]
            own = slice(span.start - self._split, span.stop - self._split)
            is_coarse = len(basis.knots) < sites.jump_range[1] - sites.jump_range[0]
            matrix = (jumps.T * shares) @ jumps
            self.penalties.append(_Penalty(term, own, jumps, shares, matrix, rank, is_coarse))

    def settle(self, unit: float) -> None:
        problem, tau, split = self._problem, self._tau, self._split
        y, weight = problem.design.centred, problem.rows.weight
        numbers = np.arange(len(y))
        scale = max(local_scale(numbers.astype(float), numbers, y, 1), float(np.median(np.abs(y))))
        least, coef, freedom = 1e-9 * scale, np.zeros(self.layout.count), 0.0
        coef[:split] = np.quantile(y, tau)
        for step in range(int(P["its"])):
            cross, diagonal, force, sums = _weigh(
                *self._entries, y, weight, coef, split, tau, P["b"] * scale, 4.0 * scale
            )
            secant, slope, square, size = sums / problem.weight
            damping = max(slope / secant, 0.55)
            share = cross[:split] / diagonal[:, None]
            hessian = damping * (cross[split:] - share.T @ cross[:split])
            pull = force[split:] - share.T @ force[:split]
            own, heights = coef[split:], damping * np.diagonal(cross[split:])
            for each in self.penalties:
                span = each.span
                if not step:
                    each.stiffness = (
                        float(np.median(heights[span] / np.diagonal(each.matrix))) * 0.1
                    )
                hessian[span, span] += each.stiffness * each.matrix
                pull[span] -= each.stiffness * (each.matrix @ own[span])
            hessian.flat[:: len(hessian) + 1] += 1e-9 * heights + 1e-13 * np.diagonal(hessian)
            inverse = dpotri(dpotrf(hessian)[0])[0]
            inverse += np.triu(inverse, 1).T
            change = inverse @ pull
            own += change
            coef[:split] += force[:split] / (damping * diagonal) - share @ change
            scale = max(size, least)
            for each in self.penalties:
                lost = each.stiffness * np.vdot(inverse[each.span, each.span], each.matrix)
                each.freedom = max(each.rank - float(lost), 1e-3)
            freedom = self.layout.count - len(self.layout.bases) + 1
            freedom -= sum(each.rank - each.freedom for each in self.penalties)
            spare = max(1.0 - freedom * unit / problem.weight, 0.1)
            dispersion = unit * square / (damping * secant) / spare
            for each in self.penalties:
                jumps = each.jumps @ own[each.span]
                roughness, energy = float(np.abs(jumps).sum()), float(each.shares @ jumps**2)
                if not (energy > 0.0 and square > 0.0):
                    continue
                sharpness = (tau * (1.0 - tau) / square) ** P["tp"]
                each.lam = P["c"] * sharpness * dispersion * (each.freedom + P["delta"]) / roughness
                factor = dispersion * each.freedom / energy / each.stiffness
                if not math.isnan(given := self._given[each.term]):
                    factor = given / each.lam
                if step >= 2:
                    most = 1.0 if each.freedom < 0.01 else 10.0
                    each.stiffness *= min(max(factor ** P.get("acc", 1.3), 0.1), most)


@kernel
def _weigh(
    columns: Ints,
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
