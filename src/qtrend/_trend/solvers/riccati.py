"""Weighted least squares over discrete splines, by a square-root-free Riccati recursion.

Between two candidate knots (a stage) a curve is one polynomial, held as its Newton coefficients at
the stage's first sites: the state. At a knot the state is re-expanded by a few shears and its last
component jumps. The normal matrix DᵀWD, whose condition grows like (segment length)^(2·order), is
never formed. The cost-to-go is a `triangle`.

Several curves share one state vector, and each stage begins at a knot of one of them. With
`owners` None there is one curve, and the compiler keeps its state in registers.
"""

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import Size, at, bare_kernel, inlined, kernel, signed, size, stack_square
from qtrend._trend.solvers.state_system import StateSystem
from qtrend._trend.solvers.triangle import EMPTY, absorb, absorb_block, eliminate_jump, shear

_FEWEST_IN_BLOCK = 8


class SplineSystem(StateSystem):
    """A `System` whose rows are linear in one stage's state, followed by one row per jump.

    Parameters
    ----------
    basis
        One row of coefficients per state row, sorted by stage. With several curves a row has a
        second half, which acts on the curve before its own.
    first_rows
        Where each stage's rows begin, and where the last ends. Stage 0 has no jump.
    shears
        Per stage, the steps that re-expand the state (see `shear_steps`).
    owners
        With several curves, the curve of each state row and then of each jump.
    """

    def __init__(
        self, order: int, basis: Floats, first_rows: Ints, shears: Floats, owners: Ints | None
    ) -> None:
        stages = len(shears)
        width = order * (1 if owners is None else int(owners.max()) + 1)
        self._layout = (size(order), owners, basis, first_rows, shears)
        self._gains = np.empty((stages, width + 2))
        self._triangle = np.empty((width, width))
        self._pending = np.zeros((width // order, order, order))
        self._block = np.empty((order + 1, 256))
        self._origin = width // order - 1
        self.states = np.zeros((self._origin + stages, order))
        self.steps = np.empty_like(self.states)

    def factor(self, weights: Floats) -> None:
        _factor(*self._layout, self._gains, self._triangle, self._pending, self._block, weights)

    def solve(self, force: Floats) -> None:
        _solve(*self._layout, self._gains, self._triangle, force, self.steps, False)

    def costates(self, dual: Floats) -> Floats:
        """With rounding drift damped by the gains."""
        moments = np.empty_like(self.states)
        _solve(*self._layout, self._gains, self._triangle, dual.copy(), moments, True)
        return moments


@inlined
def _is_needed(shears: Floats, stage: int, k: int, sweep: int) -> bool:
    """From one site to the next most steps are 0, and skipping them shortens the recursion."""
    return k == sweep or (k > sweep and bool(shears[stage, 1] != 0.0))


@inlined
def _merge(triangle: Floats, pending: Floats, row: Floats, base: int, r: int) -> None:
    """Move the rows that one curve has gathered alone into the joint cost."""
    for k in range(r):
        if pending[k, k] > EMPTY:
            for j in range(base):
                row[j] = 0.0
            for j in range(k):
                row[base + j] = pending[k, j]
                pending[k, j] = 0.0
            row[base + k] = 1.0
            absorb(triangle, row, pending[k, k], base + k + 1, True)
        pending[k, k] = EMPTY


@bare_kernel
def _factor(
    order: Size,
    owners: Ints | None,
    basis: Floats,
    first_rows: Ints,
    shears: Floats,
    gains: Floats,
    result: Floats,
    pending: Floats,
    block: Floats,
    weights: Floats,
) -> None:
    r = width = len(order)
    triangle, row = stack_square(order), stack_square(order)[0]
    own_row = stack_square(order)[0]
    if owners is not None:
        width = len(result)
        triangle, row = result, gains[0]
        for k in range(width):
            triangle[k] = 0.0
            pending[k // r, k % r, k % r] = EMPTY
    for k in range(width):
        triangle[k, k] = EMPTY
    jumps = len(basis) - 1
    for stage in range(len(shears) - 1, -1, -1):
        first, end = at(first_rows[stage]), at(first_rows[stage + 1])
        while owners is None and end - first >= _FEWEST_IN_BLOCK:
            count = min(signed(end - first), block.shape[1] - r)
            for i in range(at(count)):
                for k in range(r):
                    block[k, i] = basis[first + i, k]
                block[r, i] = weights[first + i]
            absorb_block(order, triangle, block, count)
            first += at(count)
        for i in range(first, end):
            for k in range(r):
                own_row[k] = basis[i, k]
            if owners is None:
                absorb(triangle, own_row, weights[i], r, False)
            elif basis[i, r] == 0.0:
                absorb(pending[owners[i]], own_row, weights[i], r, False)
            else:
                base = owners[i] * r
                for k in range(base - r):
                    row[k] = 0.0
                for k in range(r):
                    row[base - r + k], row[base + k] = basis[i, r + k], own_row[k]
                absorb(triangle, row, weights[i], base + r, True)
        if stage == 0:
            break
        base = 0
        if owners is not None:
            base = owners[jumps + stage] * r
            _merge(triangle, pending[base // r], row, base, r)
        stiffness = eliminate_jump(triangle, row, weights[jumps + stage], base + r - 1, width)
        for k in range(width):
            gains[stage, k] = row[k]
        gains[stage, width] = 1.0 / stiffness
        # What a jump leaves of the component it acts on. As 1 less the gain, it is lost to
        # rounding across a long gap in x.
        is_last = base + r == width
        kept = weights[jumps + stage] * gains[stage, width]
        gains[stage, width + 1] = kept if is_last else 1.0 - row[base + r - 1]
        for sweep in range(r - 2, -1, -1):
            for k in range(r - 1):
                if _is_needed(shears, stage, k, sweep):
                    shear(triangle, base + k, shears[stage, k * (k + 1) // 2 + sweep], width)
    if owners is not None:
        for curve in range(width // r):
            _merge(triangle, pending[curve], row, curve * r, r)
    for k in range(width):
        for j in range(width):
            result[k, j] = triangle[k, j]


@bare_kernel
def _solve(
    order: Size,
    owners: Ints | None,
    basis: Floats,
    first_rows: Ints,
    shears: Floats,
    gains: Floats,
    triangle: Floats,
    force: Floats,
    steps: Floats,
    only_costates: bool,
) -> None:
    r = width = len(order)
    state = stack_square(order)[0]
    if owners is not None:
        width = len(triangle)
        state = gains[0]  # The first stage has no jump, so its row is free.
        state[:] = 0.0
    jumps, origin = len(basis) - 1, width // r - 1

    for stage in range(len(shears) - 1, -1, -1):
        for i in range(np.uint64(first_rows[stage]), np.uint64(first_rows[stage + 1])):
            base = 0 if owners is None else owners[i] * r
            for k in range(r):
                state[base + k] += basis[i, k] * force[i]
            if owners is not None and basis[i, r] != 0.0:
                for k in range(r):
                    state[base - r + k] += basis[i, r + k] * force[i]
        if stage == 0:
            break
        base = 0 if owners is None else owners[jumps + stage] * r
        top = base + r - 1
        push = state[top] + force[jumps + stage]
        left = state[top] * gains[stage, width + 1] - force[jumps + stage] * gains[stage, top]
        force[jumps + stage] = push * gains[stage, width]
        for k in range(width):
            state[k] -= push * gains[stage, k]
        state[top] = left
        if only_costates:
            for k in range(r):
                steps[origin + stage, k] = state[base + k]
        for sweep in range(r - 2, -1, -1):
            for k in range(r - 1):
                if _is_needed(shears, stage, k, sweep):
                    state[base + k + 1] += shears[stage, k * (k + 1) // 2 + sweep] * state[base + k]
    if only_costates:
        for k in range(width):
            steps[k // r, k % r] = 0.0
        return

    for k in range(width - 1, -1, -1):
        for j in range(k):
            state[j] -= triangle[k, j] * state[k]
    for k in range(width):
        state[k] /= triangle[k, k]
        for j in range(k):
            state[k] -= triangle[k, j] * state[j]
        steps[k // r, k % r] = state[k]

    for stage in range(len(shears)):
        if stage > 0:
            base = 0 if owners is None else owners[jumps + stage] * r
            for sweep in range(r - 1):
                for k in range(r - 2, -1, -1):
                    if _is_needed(shears, stage, k, sweep):
                        step = shears[stage, k * (k + 1) // 2 + sweep]
                        state[base + k] += step * state[base + k + 1]
            top, jump = base + r - 1, force[jumps + stage]
            for k in range(width - 1, -1, -1):  # The shears finish with the first component.
                if k != top:
                    jump -= gains[stage, k] * state[k]
            force[jumps + stage] = jump - gains[stage, top] * state[top]
            state[top] = jump + gains[stage, width + 1] * state[top]
            for k in range(r):
                steps[origin + stage, k] = state[base + k]
        for i in range(np.uint64(first_rows[stage]), np.uint64(first_rows[stage + 1])):
            base = 0 if owners is None else owners[i] * r
            value = 0.0
            for k in range(r):
                value += basis[i, k] * state[base + k]
            if owners is not None and basis[i, r] != 0.0:
                for k in range(r):
                    value += basis[i, r + k] * state[base - r + k]
            force[i] = value


@kernel
def shear_steps(order: Size, x: Floats, starts: Ints) -> Floats:
    """Horner's steps from the Newton nodes at each start to those at the next."""
    r = len(order)
    steps = np.zeros((len(starts), r * (r - 1) // 2))
    for stage in range(1, len(starts)):
        old, new = starts[stage - 1], starts[stage]
        for k in range(r - 1):
            first = k * (k + 1) // 2
            if new == old + 1:  # Horner's steps would cancel here, badly so across a long gap in x.
                steps[stage, first + k] = x[new + k] - x[old]
                continue
            for sweep in range(k + 1):
                steps[stage, first + sweep] = x[new + sweep] - x[old + k - sweep]
    return steps
