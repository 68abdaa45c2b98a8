"""The recursion of `riccati`, for half a curve in each lane and a candidate knot at every site.

The state is the curve's divided differences from a site on, so a row reads its first component.
These are single steps, which a caller's sweep can interleave with its work on the hinges. The two
halves of a curve (see `fold`) share their first state. Their last order-1 jumps move no row.
"""

from qtrend._core.arrays import Ints
from qtrend._core.compiled import Size, at, inlined, stack_square
from qtrend._core.lanes import LaneArray, Lanes, leader, partner, zeros
from qtrend._trend.solvers.triangle import EMPTY, rotate, shear

# What a stage holds: the best jump from a state of 0; one over the jump's stiffness; a gain for
# each component of the state; and the steps in x that re-expand the state from the site before.
_OFFSET, _COMPLIANCE, _GAINS = range(3)


def stage_fields(order: int) -> int:
    """The last order-1 are the steps."""
    return _GAINS + 2 * order - 1


@inlined
def rows_at(first_rows: Ints | None, site: int) -> range:
    """None stands for one row at each site, and the compiler then drops the loop."""
    if first_rows is None:
        return range(site, site + at(1))
    return range(at(first_rows[site]), at(first_rows[site + at(1)]))


@inlined
def empty_cost(order: Size, triangle: LaneArray) -> None:
    for k in range(len(order)):
        triangle[k, k] += EMPTY


@inlined
def factor_back(
    order: Size, stages: LaneArray, site: int, triangle: LaneArray, rows: Lanes, jump: Lanes
) -> None:
    """Take the cost-to-go back over a site whose `rows` and `jump` have these weights."""
    r = len(order)
    triangle[0, 0] += rows
    compliance = 1.0 / (jump + triangle[r - 1, r - 1])
    taken = triangle[r - 1, r - 1] * compliance
    triangle[r - 1, r - 1] = jump * taken
    stages[site, _COMPLIANCE], stages[site, _GAINS + r - 1] = compliance, taken
    for k in range(r - 1):
        stages[site, _GAINS + k] = taken * triangle[r - 1, k]
    for k in range(r - 2, -1, -1):
        shear(triangle, k, stages[site, _GAINS + r + k], r)


@inlined
def pull_back(
    order: Size, stages: LaneArray, site: int, moments: LaneArray, weight: Lanes, force: Lanes
) -> None:
    """Eliminate a site's jump from `moments`, which hold the forces of its rows already."""
    top, compliance = len(order) - 1, stages[site, _COMPLIANCE]
    push = moments[0, top] + force
    stages[site, _OFFSET] = push * compliance
    for k in range(top):
        moments[0, k] -= push * stages[site, _GAINS + k]
    kept, taken = weight * compliance, stages[site, _GAINS + top]
    moments[0, top] = moments[0, top] * kept - force * taken


@inlined
def shear_back(order: Size, stages: LaneArray, site: int, moments: LaneArray) -> None:
    for k in range(len(order) - 2, -1, -1):
        moments[0, k + 1] += stages[site, _GAINS + len(order) + k] * moments[0, k]


@inlined
def join(order: Size, triangle: LaneArray) -> None:
    """Add the cost of the other half, in the partner lane."""
    other = stack_square(order, triangle)
    for k in range(len(order)):
        for j in range(k + 1):
            other[k, j] = partner(triangle[k, j])
    for k in range(len(order)):
        weight, other[k, k] = other[k, k], zeros() + 1.0
        for j in range(k, -1, -1):
            weight = rotate(triangle, other[k], weight, j)


@inlined
def first_state(order: Size, triangle: LaneArray, state: LaneArray) -> None:
    """In place of each half's moments. Both get the same, whatever their rounding."""
    for k in range(len(order)):
        state[0, k] += partner(state[0, k])
    for k in range(len(order) - 1, -1, -1):
        for j in range(k):
            state[0, j] -= triangle[k, j] * state[0, k]
    for k in range(len(order)):
        state[0, k] = state[0, k] / triangle[k, k]
        for j in range(k):
            state[0, k] -= triangle[k, j] * state[0, j]
        state[0, k] = leader(state[0, k])


@inlined
def push_on(order: Size, stages: LaneArray, site: int, state: LaneArray, weight: Lanes) -> Lanes:
    """Move `state` on to a site, and return the jump there."""
    top, jump = len(order) - 1, stages[site, _OFFSET]
    for k in range(top):
        state[0, k] += stages[site, _GAINS + top + 1 + k] * state[0, k + 1]
        jump -= stages[site, _GAINS + k] * state[0, k]
    before = state[0, top]
    state[0, top] = jump + weight * stages[site, _COMPLIANCE] * before
    return jump - stages[site, _GAINS + top] * before
