"""Weighted least squares over many curves of order 1 or 2, by a sparse Cholesky factor.

The Riccati recursion holds all the curves in one state, at the cube of their number. But each meets
only its neighbours. With the values at the candidate knots as unknowns, the normal equations have a
narrow envelope, level by level or along x. They lose more digits, which these orders can spare.
"""

from typing import Any

import numpy as np
from scipy import sparse

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, vector_kernel
from qtrend._trend.solvers.state_system import RIGID, StateSystem

_LOST = 1e-15
"""A pivot under this share of its diagonal is rounding, and its unknown is left where it is."""
_STIFFEST = 1e3
"""A rigid jump is held this many times as firmly as any other hinge, and no more."""


class LayeredSystem(StateSystem):
    """Does the work of a `SplineSystem`, whose `basis` and `owners` it takes.

    `sites` has the first site of each row, and then the site of each jump. `x` is not padded.
    """

    def __init__(
        self, x: Floats, starts: list[Ints], basis: Floats, sites: Ints, owners: Ints
    ) -> None:
        order, self._rows = basis.shape[1] // 2, len(basis)
        curve = np.repeat(np.arange(len(starts)), [len(each) for each in starts])
        begins = np.concatenate(starts)
        keys, pieces = curve * len(x) + begins, np.arange(len(curve))
        self._ends = np.flatnonzero(np.diff(curve, append=len(starts)))
        own, below = (keys.searchsorted((owners - k) * len(x) + sites, "right") - 1 for k in (0, 1))
        self._listed = np.concatenate([np.flatnonzero(begins == 0), own[self._rows :]])
        """The piece for each row of `states`."""

        # Each hinge acts on its own piece, and on that below it or, for a jump, before it.
        other = np.concatenate([below[: self._rows].clip(0), own[self._rows :] - 1])
        entries = np.zeros((len(sites), 2, order))
        entries[: self._rows], entries[self._rows :, :, -1] = basis.reshape(-1, 2, order), [1, -1]
        columns = np.column_stack([own, other])[..., None] * order + np.arange(order)
        first = np.arange(len(sites) + 1) * 2 * order
        on_states = sparse.csr_array((entries.ravel(), columns.ravel(), first))
        self._state_rows, self._curve = on_states[: self._rows], curve

        states: Any
        if order == 1:
            states, reach = sparse.identity(len(pieces)), np.append(begins[1:], 0)
            reach[self._ends] = len(x)
        else:
            node = pieces + curve
            places = np.insert(begins, self._ends + 1, len(x) - 1)
            inverse = 1.0 / (x[places[node + 1]] - x[begins])
            values = np.column_stack([np.ones(len(node)), -inverse, inverse]).ravel()
            lines = (2 * pieces[:, None] + [0, 1, 1]).ravel(), (node[:, None] + [0, 0, 1]).ravel()
            states, reach = sparse.csr_array((values.astype(float), lines)), places
        by_level = sparse.csr_array(on_states @ states)
        as_given, along_x = np.arange(len(reach)), np.argsort(reach, kind="stable")
        choices = [(_widths(by_level, each), each) for each in (as_given, along_x)]
        widths, chosen = min(choices, key=lambda each: np.square(each[0]).sum())
        self._matrix = matrix = sparse.csr_array(by_level[:, chosen])
        matrix.sort_indices()
        self._entries = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data
        listed = (self._listed[:, None] * order + np.arange(order)).ravel()
        self._to_states = sparse.csr_array(states)[listed][:, chosen]
        self._transposed, self._diagonal = matrix.T, np.cumsum(widths) - 1
        self._held: Floats | None = None
        self._factors = np.empty(self._diagonal[-1] + 1)
        self.states = np.zeros((len(pieces), order))
        self.steps = np.empty_like(self.states)

    def factor(self, weights: Floats) -> None:
        self._held = None
        if weights.max() >= RIGID:
            is_rigid = weights >= RIGID
            self._held = np.where(is_rigid, _STIFFEST * weights[~is_rigid].max() / weights, 1.0)
            weights = weights * self._held
        self._factors[:] = 0.0
        _factor(*self._entries, weights, self._diagonal, self._factors)

    def solve(self, force: Floats) -> None:
        unknowns = self._transposed @ (force if self._held is None else force * self._held)
        _substitute(self._factors, self._diagonal, unknowns)
        force[:] = self._matrix @ unknowns
        self.steps[:] = (self._to_states @ unknowns).reshape(self.steps.shape)

    def costates(self, dual: Floats) -> Floats:
        """Only the first moment is claimed: the sum of the dual beyond each piece's start."""
        moments = (self._state_rows.T @ dual[: self._rows]).reshape(self.states.shape)
        for each in np.split(moments, self._ends[:-1] + 1):
            each[:] = each[::-1].cumsum(axis=0)[::-1]
        return np.asarray(moments[self._listed])


def _widths(matrix: sparse.csr_array, columns: Ints) -> Ints:
    """From the first entry to the diagonal, in each row of the normal matrix of these `columns`."""
    counts, places = np.diff(matrix.indptr), columns.argsort()[matrix.indices]
    least = np.minimum.reduceat(places, matrix.indptr[:-1][counts > 0])
    first = np.arange(len(columns))
    np.minimum.at(first, places, np.repeat(least, counts[counts > 0]))
    return np.arange(1, len(first) + 1) - first


@vector_kernel
def _factor(
    first: Ints, columns: Ints, entries: Floats, weights: Floats, diagonal: Ints, factors: Floats
) -> None:
    """Row i of L ends at `diagonal[i]`, which holds one over its pivot."""
    for row in range(len(weights)):
        for p in range(first[row], first[row + 1]):
            origin, weighted = diagonal[columns[p]] - columns[p], weights[row] * entries[p]
            for q in range(first[row], p + 1):
                factors[at(origin + columns[q])] += weighted * entries[q]
    for i in range(len(diagonal)):
        width = diagonal[i] - (diagonal[i - 1] if i else -1) - 1
        for j in range(i - width, i + 1):
            here = diagonal[i] - i + j
            shared = min(j - i + width, diagonal[j] - (diagonal[j - 1] if j else -1) - 1)
            total = 0.0
            for k in range(shared):
                total += factors[at(here - shared + k)] * factors[at(diagonal[j] - shared + k)]
            rest = factors[here] - total
            if j < i:
                factors[here] = rest * factors[diagonal[j]]
            else:
                factors[here] = rest**-0.5 if rest > _LOST * factors[here] else 0.0


@vector_kernel
def _substitute(factors: Floats, diagonal: Ints, values: Floats) -> None:
    for i in range(len(values)):
        width, total = diagonal[i] - (diagonal[i - 1] if i else -1) - 1, 0.0
        for k in range(width):
            total += factors[at(diagonal[i] - width + k)] * values[at(i - width + k)]
        values[i] = (values[i] - total) * factors[diagonal[i]]
    for i in range(len(values) - 1, -1, -1):
        width = diagonal[i] - (diagonal[i - 1] if i else -1) - 1
        value = values[i] = values[i] * factors[diagonal[i]]
        for k in range(width):
            values[at(i - width + k)] -= value * factors[at(diagonal[i] - width + k)]
