"""The quantile smoothing spline, Σρ(y − f) + lam·∫f″², for the paper's comparisons.

At the optimum f is a natural cubic spline whose third derivative jumps by dual/(2·lam) at each
site. A rescaled curve keeps that relation at the next lam, where only the rows near the curve
change their duals. The correction is therefore a spline with knots at those few rows, found by the
interior-point method; the duality gap of the whole problem then says whether they were enough.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import kernel
from qtrend._core.errors import ConvergenceError
from qtrend._core.interior_point import WEIGHT, InteriorPoint
from qtrend._trend.solvers.riccati import SplineSystem

_GAP = 1e-8
"""The duality gap allowed per row, where y has a median absolute deviation of 1."""
_MAX_ROUNDS = 20
_GAUSS = 0.5 - 0.5 / np.sqrt(3.0)
_BAND = 0.02
"""Rows this near the previous curve are expected to change their duals."""
_FIRST_MU = 1e-3


def smoothing_spline_path(y: Floats, tau: float, lams: Iterable[float]) -> Iterator[Floats]:
    """The fit at each lam, on unit spacing. The values must rise, which damps the rounding."""
    centre = np.median(y)
    scale = float(np.median(np.abs(y - centre)))
    y = (y - centre) / scale
    curve, duals, gaps = np.zeros(len(y)), np.zeros(len(y)), np.full(len(y), np.inf)
    previous = 0.0
    for lam in (each * scale for each in lams):
        guess, curve = curve, curve * (previous / lam)
        chosen = np.abs(y - guess) < _BAND
        for _ in range(_MAX_ROUNDS):
            chosen |= gaps > _GAP
            _correct(y, tau, lam, np.flatnonzero(chosen), guess, curve, duals)
            if _duality_gap(y, tau, lam, curve, duals, gaps) <= _GAP * len(y):
                break
            guess = curve
        else:
            raise ConvergenceError(f"the spline found no optimum at lam = {lam / scale:.4g}")
        previous = lam
        yield curve * scale + centre


def _correct(
    y: Floats, tau: float, lam: float, sites: Ints, guess: Floats, curve: Floats, duals: Floats
) -> None:
    """Move `curve` and `duals` to the optimum over the duals at `sites`, starting near `guess`."""
    system, held, level = _CubicSystem(sites, lam), duals[sites], curve[sites]
    weights = np.full(len(sites), 1.0 / _FIRST_MU)
    residual = y[sites] - level - system.step(weights, weights * (guess[sites] - level))
    limits = np.array([tau - 1.0 - held, tau - held])
    method = InteriorPoint(system, residual, limits, np.zeros(len(sites)), _FIRST_MU)
    method.minimise(0.1 * _GAP)
    # Unequal primal and dual steps leave the two slightly apart, which one full step mends.
    change, weights = method.duals(), method.iterate[WEIGHT]
    duals[sites] += change - weights * system.step(weights, change.copy())
    _add_cubics(sites, system.spline.states, curve)


class _CubicSystem:
    """A `System` whose hinges are the values at `sites`, beside the penalty lam·∫f″².

    f″ is linear between sites. So a broken line with kinks at each interval's two Gauss points has
    the spline's values and slopes at the sites, and its squared kinks give the integral exactly.
    """

    def __init__(self, sites: Ints, lam: float) -> None:
        basis, first_rows, shears, self._weights = _gauss_stages(sites, lam)
        self.spline = SplineSystem(2, basis, first_rows, shears, None)
        self.steps, self._count = self.spline.steps, len(sites)
        self._force = np.empty_like(self._weights)
        self._stiffness, self._kink_steps = self._weights[len(sites) :], self._force[len(sites) :]
        self._pull = np.zeros_like(self._stiffness)

    def step(self, weights: Floats, force: Floats) -> Floats:
        """Take a whole Newton step, and return the change at the sites."""
        self.factor(weights)
        self.solve(force)
        self.advance(1.0)
        return force

    def factor(self, weights: Floats) -> None:
        self._weights[: self._count] = weights
        self.spline.factor(self._weights)

    def solve(self, force: Floats) -> None:
        self._force[: self._count], self._kink_steps[:] = force, self._pull
        self.spline.solve(self._force)
        force[:] = self._force[: self._count]

    def advance(self, step: float) -> None:
        self.spline.advance(step)
        self._pull -= step * self._stiffness * self._kink_steps


@kernel
def _gauss_stages(sites: Ints, lam: float) -> tuple[Floats, Ints, Floats, Floats]:
    """Stage 0 holds the first site; each interval adds an empty stage and one with its end."""
    count = len(sites)
    basis, first_rows = np.ones((count, 2)), np.zeros(2 * count, np.int64)
    shears, weights = np.zeros((2 * count - 1, 1)), np.empty(3 * count - 2)
    basis[0, 1], first_rows[1] = 0.0, 1
    for k in range(1, count):
        length = sites[k] - sites[k - 1]
        basis[k, 1] = _GAUSS * length
        shears[2 * k - 1, 0] = basis[k - 1, 1] + _GAUSS * length
        shears[2 * k, 0] = (1.0 - 2.0 * _GAUSS) * length
        first_rows[2 * k], first_rows[2 * k + 1] = k, k + 1
        weights[count + 2 * k - 2] = weights[count + 2 * k - 1] = 4.0 * lam / length
    return basis, first_rows, shears, weights


@kernel
def _add_cubics(sites: Ints, states: Floats, curve: Floats) -> None:
    """Add the natural spline that has the broken line's values and slopes at `sites`."""
    value, slope = states[0, 0], states[0, 1]
    for i in range(sites[0]):
        curve[i] += value + slope * (i - sites[0])
    for k in range(1, len(sites)):
        length = sites[k] - sites[k - 1]
        end_slope = states[2 * k, 1]
        end_value = states[2 * k, 0] + _GAUSS * length * end_slope
        chord = (end_value - value) / length
        square = (3.0 * chord - 2.0 * slope - end_slope) / length
        cube = (slope + end_slope - 2.0 * chord) / (length * length)
        for i in range(length):
            curve[np.uint64(sites[k - 1] + i)] += value + i * (slope + i * (square + i * cube))
        value, slope = end_value, end_slope
    for i in range(sites[-1], len(curve)):
        curve[i] += value + slope * (i - sites[-1])


@kernel
def _duality_gap(
    y: Floats, tau: float, lam: float, curve: Floats, duals: Floats, gaps: Floats
) -> float:
    """The gap of the whole problem. Each row's own part of it goes in `gaps`."""
    total = moment = hinges = misfit = 0.0
    for i in range(len(y)):
        residual = y[i] - curve[i]
        gaps[i] = max(tau * residual, (tau - 1.0) * residual) - duals[i] * residual
        hinges += abs(gaps[i])
        moment += total  # 2·lam·f″ at this site, according to the duals.
        total += duals[i]
        if 0 < i < len(y) - 1:
            bend = curve[i - 1] - 2.0 * curve[i] + curve[i + 1]
            misfit += (2.0 * lam * bend - moment - duals[i] / 6.0) ** 2
    # The duals must also do no work on a straight line.
    return hinges + 0.75 * misfit / lam + abs(total) + abs(moment) / len(y)
