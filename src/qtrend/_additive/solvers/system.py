"""The weighted least-squares solve of an additive model.

Each term's own block of AᵀWA is banded, with a border if it is periodic. It is factored as UᵀDU by
rotations, since a closed jump can outweigh the rows by 10²⁰ and forming the block would lose them.
Whitened by those factors, AᵀWA has identities on its diagonal and no jumps left in it. The first
term, the largest, is then eliminated for free, and the others are one dense Cholesky.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf, dpotrs

from qtrend._additive.solvers.basis import WIDTH
from qtrend._additive.solvers.sites import Indices
from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, bare_kernel, kernel, signed, vector_kernel

FIRST, COUNT, ORDER, BORDER, PLACE, PINNED = range(6)
"""Of each term: its coefficients, how many of the last are a border, its first entry in a row, and
the coefficient that is held still, since every term holds a constant."""

_BAND = WIDTH - 1
_RIDGE = 2e-15
"""A few roundings of each diagonal entry, so that collinear columns need no other care."""


class AdditiveSystem:
    """The hinges are the rows, then `others`, each within one term. `pull` is the force of the
    rows that were left out, and `drag` gives a weight to add to each of the `others`."""

    def __init__(
        self,
        layout: Ints,
        rows: tuple[Indices, Floats],
        others: tuple[Ints, Floats],
        pull: Floats,
        coef: Floats,
        drag: Callable[[], Floats],
    ) -> None:
        self._drag = drag
        self._layout, self._rows, self._pull, self.coef = layout, rows, pull, coef
        self._others = others[0].astype(np.uint32), others[1]
        self._rising = np.argsort(others[0][:, 0], kind="stable")
        self._split, self._count, total = int(layout[0, COUNT]), len(rows[0]), len(coef)
        self._cross = np.empty((total, total - self._split))
        self._white = np.empty((total - self._split, self._split))
        self._factors = np.empty((total, 2 * _BAND))
        self._scales = np.empty(total)
        self._ridge, self.steps = _RIDGE, np.zeros(total)

    def product(self, coef: Floats, result: Floats) -> None:
        _product(*self._rows, coef, result[: self._count])
        _product(*self._others, coef, result[self._count :])

    def factor(self, weights: Floats) -> None:
        layout, split = self._layout, self._split
        grams = _accumulate(layout, *self._rows, weights, self._cross)
        _factor_terms(
            layout,
            grams,
            *self._others,
            self._rising,
            weights[self._count :] + self._drag(),
            self._factors,
            self._scales,
        )
        if len(layout) == 1:
            return
        rest = _whiten_cross(layout, self._factors, self._scales, self._cross, self._white)
        schur = dsyrk(-1.0, self._white.T, 1.0, rest.T, trans=1, overwrite_c=1)
        while True:
            schur.flat[:: len(self.coef) - split + 1] += self._ridge
            self._cholesky, failed = dpotrf(schur, clean=0)
            if not failed or self._ridge > 1.0:
                return
            self._ridge *= 30.0

    def solve(self, force: Floats) -> None:
        steps, split = self._pull.copy(), self._split
        _add_transposed(*self._rows, force[: self._count], steps)
        _add_transposed(*self._others, force[self._count :], steps)
        _forward(self._layout, self._factors, self._scales, steps.reshape(-1, 1), 0)
        if len(self._layout) > 1:
            steps[split:] = dpotrs(self._cholesky, steps[split:] - self._white @ steps[:split])[0]
            steps[:split] -= steps[split:] @ self._white
        _backward(self._layout, self._factors, self._scales, steps)
        self.steps = steps
        self.product(steps, force)

    def advance(self, step: float) -> None:
        self.coef += step * self.steps


@vector_kernel
def _product(columns: Indices, values: Floats, coef: Floats, result: Floats) -> None:
    for i in range(len(result)):
        total = 0.0
        for e in range(columns.shape[1]):
            total += values[i, e] * coef[columns[i, e]]
        result[i] = total


@bare_kernel
def _add_transposed(columns: Indices, values: Floats, force: Floats, result: Floats) -> None:
    for i in range(len(force)):
        each = force[i]
        for e in range(columns.shape[1]):
            result[columns[i, e]] += values[i, e] * each


@kernel
def _accumulate(
    layout: Ints, columns: Indices, values: Floats, weights: Floats, cross: Floats
) -> Floats:
    """The rows' part of AᵀWA: between terms in `cross`, and as a small matrix for each piece."""
    width, rest, split = at(columns.shape[1]), at(cross.shape[1]), at(layout[0, COUNT])
    grams, flat, one = np.zeros((len(cross), _BAND, _BAND)), cross.reshape(-1), at(1)
    flat[:] = 0.0
    for i in range(len(columns)):
        for term in range(len(layout)):
            place = at(layout[term, PLACE])
            end, piece = place + at(layout[term, ORDER]), columns[i, place]
            a = place
            while a < end:
                weighted, row = weights[i] * values[i, a], at(columns[i, a]) * rest - split
                b = a
                while b < end:
                    grams[piece, a - place, b - place] += weighted * values[i, b]
                    b += one
                while b < width:
                    flat[row + at(columns[i, b])] += weighted * values[i, b]
                    b += one
                a += one
    return grams


@bare_kernel
def _rotate_in(
    term: Ints,
    columns: Indices,
    values: Floats,
    weight: float,
    row: Floats,
    factors: Floats,
    pivots: Floats,
) -> None:
    """Add one weighted row to UᵀDU by Gentleman's rotations, which take no square root.

    A row of `factors` holds the band right of the diagonal, then the border. `row` is work space.
    """
    end, order = term[FIRST] + term[COUNT], term[ORDER]
    edge = end - term[BORDER]
    here = edge
    for e in range(len(columns)):
        here = min(here, np.int64(columns[e]))
    row[:] = 0.0
    for e in range(len(columns)):
        column = np.int64(columns[e])
        row[column - here if column < edge else WIDTH + column - edge] += values[e]
    while here < end and weight > 0.0:
        is_band = here < edge
        lead = row[0] if is_band else row[WIDTH + here - edge]
        keep, take = 1.0, 0.0
        if weight * lead * lead > 0.0:
            pivot = pivots[here] + weight * lead * lead
            keep, take = pivots[here] / pivot, weight * lead / pivot
            pivots[here], weight = pivot, weight * keep
        for e in range(0 if is_band else here - edge + 1, term[BORDER]):
            old, new = factors[here, _BAND + e], row[WIDTH + e]
            factors[here, _BAND + e], row[WIDTH + e] = keep * old + take * new, new - lead * old
        is_left = False
        if is_band:
            for e in range(order):
                old, new = factors[here, e], row[e + 1]
                factors[here, e], row[e] = keep * old + take * new, new - lead * old
                is_left = is_left or row[e] != 0.0
            row[order] = 0.0
        here = here + 1 if is_left else max(here + 1, edge)


@kernel
def _factor_terms(
    layout: Ints,
    grams: Floats,
    columns: Indices,
    values: Floats,
    rising: Ints,
    weights: Floats,
    factors: Floats,
    scales: Floats,
) -> None:
    """Rows go in by their first column, so each is absorbed within a band's length."""
    factors[:], scales[:] = 0.0, 0.0
    row, line, places = np.empty(WIDTH + _BAND), np.empty(WIDTH), np.empty(WIDTH, np.uint32)
    taken = 0
    for t in range(len(layout)):
        term = layout[t]
        first, count, order = term[FIRST], term[COUNT], term[ORDER]
        heaviest = 0.0
        for k in range(first, first + count):
            for a in range(order):  # A row on a knot has nothing in its piece's first entry.
                heaviest = max(heaviest, grams[k, a, a])
        for k in range(first, first + count):
            gram = grams[k]
            for a in range(order):
                gram[a, a] *= 1.0 + _RIDGE
            for a in range(order):  # The piece's own LDLᵀ turns all its rows into `order` rows.
                if gram[a, a] > 0.0:
                    for b in range(a, order):
                        line[b], places[b] = (
                            gram[a, b] / gram[a, a],
                            first + (k - first + b) % count,
                        )
                        for c in range(a + 1, b + 1):
                            gram[c, b] -= line[b] * gram[a, c]
                    _rotate_in(
                        term, places[a:order], line[a:order], gram[a, a], row, factors, scales
                    )
            if t and k == term[PINNED]:
                line[0], places[0] = 1.0, k
                _rotate_in(term, places[:1], line[:1], heaviest, row, factors, scales)
            while taken < len(rising) and columns[rising[taken], 0] == k:
                each = rising[taken]
                _rotate_in(term, columns[each], values[each], weights[each], row, factors, scales)
                taken += 1
    for k in range(len(scales)):
        scales[k] = 1.0 / np.sqrt(scales[k]) if scales[k] > 0.0 else 0.0


@bare_kernel
def _forward(layout: Ints, factors: Floats, scales: Floats, matrix: Floats, shift: int) -> None:
    """Solve with these terms' transposed factors. Row 0 of `matrix` is coefficient `shift`."""
    for t in range(len(layout)):
        first, order, border = layout[t, FIRST], layout[t, ORDER], layout[t, BORDER]
        end = first + layout[t, COUNT]
        for k in range(first, end):
            source = matrix[k - shift]
            for e in range(order + border):
                later = k + 1 + e if e < order else end - border + e - order
                factor = factors[k, e if e < order else _BAND + e - order]
                if factor != 0.0:
                    target = matrix[later - shift]
                    for c in range(len(source)):
                        target[c] -= factor * source[c]
            for c in range(len(source)):
                source[c] *= scales[k]


@bare_kernel
def _backward(layout: Ints, factors: Floats, scales: Floats, vector: Floats) -> None:
    for t in range(len(layout)):
        first, order, border = layout[t, FIRST], layout[t, ORDER], layout[t, BORDER]
        end = first + layout[t, COUNT]
        for k in range(end - 1, first - 1, -1):
            total = vector[k] * scales[k]
            for e in range(min(order, end - 1 - k)):
                total -= factors[k, e] * vector[k + 1 + e]
            for e in range(border):
                total -= factors[k, _BAND + e] * vector[end - border + e]
            vector[k] = total


@kernel
def _whiten_cross(
    layout: Ints, factors: Floats, scales: Floats, cross: Floats, white: Floats
) -> Floats:
    """Fill `white` with the block of the others against the first term, and return their own."""
    count, split = white.shape
    rest = np.empty((count, count))
    _forward(layout, factors, scales, cross, signed(0))
    for block in range(0, len(cross), 16):  # A transpose that stays in the cache.
        for b in range(count):
            for a in range(block, min(block + 16, split)):
                white[b, a] = cross[a, b]
            for a in range(max(block, split), min(block + 16, len(cross))):
                rest[b, a - split] = cross[a, b]
    _forward(layout[1:], factors, scales, white, split)
    _forward(layout[1:], factors, scales, rest, split)
    for b in range(count):
        rest[b, b] = 1.0
    return rest
