"""Mean trend filtering, ½‖y − θ‖² + lam·‖Dθ‖₁ at orders 1 and 2, for the paper's comparisons.

An active-set method, warm-started along the path. With the knots and their signs fixed the fit is
one least-squares solve, whose cost grows with the knots alone. It is the optimum once every jump
has its sign and the dual, a repeated sum of the residuals, stays within lam.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from qtrend._core.arrays import EPSILON, Floats, Ints
from qtrend._core.compiled import kernel, size, vector_kernel
from qtrend._core.errors import ConvergenceError
from qtrend._trend.solvers.riccati import SplineSystem, shear_steps
from qtrend._trend.solvers.spline import Spline, pad

_BOLD_ROUNDS = 12
"""Dropping all wrong knots at once is quick but can cycle; later rounds drop one at a time."""


def mean_trend_path(y: Floats, order: int, lams: Iterable[float]) -> Iterator[Floats]:
    """The fit at each lam, on unit spacing. Falling values are the quickest."""
    fit = _ActiveSet(y, order)
    return (fit.solve(lam) for lam in lams)


class _ActiveSet:
    def __init__(self, y: Floats, order: int) -> None:
        self.y, self.order, self.x = y, order, pad(np.arange(float(len(y))), order)
        self.rounding = 1e2 * EPSILON * float(np.abs(y).sum()) * len(y) ** (order - 1)
        # The first piece starts at site 0, with no jump and no sign.
        self.starts, self.signs, self.jumps = np.zeros(1, np.int64), np.zeros(1), np.zeros(1)

    def solve(self, lam: float) -> Floats:
        tolerance = 1e-6 * lam + self.rounding
        for done in range(_BOLD_ROUNDS + len(self.y)):
            curve = self._settle(lam, done < _BOLD_ROUNDS).differences(self.x, len(self.y))
            count = len(self.starts)
            self.starts, self.signs, self.jumps, error = _add_knots(
                self.order, self.y, curve, lam, tolerance, self.starts, self.signs, self.jumps
            )
            if len(self.starts) == count and error <= tolerance:
                return curve
        raise ConvergenceError(f"mean trend filtering found no optimum at lam = {lam:.4g}")

    def _settle(self, lam: float, bold: bool) -> Spline:
        """Drop knots until the least-squares fit gives each jump its sign."""
        while True:
            spline = self._least_squares(lam)
            kept = self.signs * spline.jumps >= 0.0
            if kept.all():
                self.jumps = spline.jumps
                return spline
            if not bold:  # Lawson and Hanson's step: go only as far as the first jump to close.
                wrong, change = np.flatnonzero(~kept), spline.jumps - self.jumps
                shares = -self.jumps[wrong] / change[wrong]
                self.jumps = self.jumps + shares.min() * change
                kept = np.arange(len(kept)) != wrong[shares.argmin()]
            self.starts, self.signs = self.starts[kept], self.signs[kept]
            self.jumps = self.jumps[kept]

    def _least_squares(self, lam: float) -> Spline:
        basis, first_rows, weights, force = _rows(self.order, self.y, lam, self.starts, self.signs)
        shears = shear_steps(size(self.order), self.x, self.starts)
        system = SplineSystem(self.order, basis, first_rows, shears, None)
        system.factor(weights)
        system.solve(force)
        jumps = force[len(basis) - 1 :]
        jumps[0] = 0.0
        return Spline(self.starts, system.steps, jumps)


@vector_kernel
def _rows(
    order: int, y: Floats, lam: float, starts: Ints, signs: Floats
) -> tuple[Floats, Ints, Floats, Floats]:
    """Two rows with the mean and variance of a piece's sites stand exactly for all of them."""
    pieces = len(starts)
    basis, first_rows = np.empty((2 * pieces, order)), np.zeros(pieces + 1, np.int64)
    weights, force = np.zeros(3 * pieces - 1), np.empty(3 * pieces - 1)
    for piece in range(pieces):
        values = y[starts[piece] : starts[piece + 1] if piece + 1 < pieces else len(y)]
        count = len(values)
        middle, spread = (count - 1) / 2.0, np.sqrt((count * count - 1) / 12.0)
        total = moment = 0.0
        for i in range(count):
            total += values[i]
            moment += (i - middle) * values[i]
        tilt = moment / spread if count > 1 else 0.0
        for row, side in (2 * piece, -1.0), (2 * piece + 1, 1.0):
            basis[row, order - 1], basis[row, 0] = middle + side * spread, 1.0
            weights[row], force[row] = count / 2.0, (total + side * tilt) / 2.0
        first_rows[piece + 1] = 2 * piece + 2
        if piece > 0:
            force[2 * pieces - 1 + piece] = -lam * signs[piece]
    return basis, first_rows, weights, force


@kernel
def _add_knots(
    order: int,
    y: Floats,
    curve: Floats,
    lam: float,
    tolerance: float,
    starts: Ints,
    signs: Floats,
    jumps: Floats,
) -> tuple[Ints, Floats, Floats, float]:
    """Add a knot at the peak of each stretch where the dual passes lam.

    Also returns the dual's greatest distance from the value that it must have at a knot.
    """
    sites, sides, sizes = np.empty(len(y), np.int64), np.empty(len(y)), np.empty(len(y))
    slot, piece = len(y), len(starts) - 1
    total = moment = error = peak = 0.0
    for site in range(len(y) - 1, -1, -1):
        moment += total
        total += y[np.uint64(site)] - curve[np.uint64(site)]
        dual = total if order == 1 else moment
        if site == starts[np.uint64(piece)]:
            error = max(error, abs(dual - lam * signs[piece]))
            slot, peak = slot - 1, 0.0
            sites[slot], sides[slot], sizes[slot] = site, signs[piece], jumps[piece]
            piece -= 1
        elif abs(dual) > lam + tolerance and dual * peak <= 0.0:
            slot, peak = slot - 1, dual
            sites[slot], sides[slot], sizes[slot] = site, np.sign(dual), 0.0
        elif peak != 0.0 and dual / peak > 1.0:
            sites[slot], peak = site, dual
    return sites[slot:], sides[slot:], sizes[slot:], max(error, abs(total))
