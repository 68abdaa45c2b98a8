"""Order 1 by dynamic programming, and its certificate.

The derivative of the cost-to-come is a step function. Each row adds a step at its y, of its
weight; passing to the next site clips the derivative to the price of a jump, which takes mass from
both ends of the queue of steps. The clip positions then drive a backward pass.
"""

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import inlined, kernel

_KEY, _MASS = 0, 1
_TIE = 1e-11
"""The share of a row's mass under which a remainder is taken to be rounding."""

# The queue is an interval heap: even slots form a min-heap and odd slots a max-heap, and the pair
# in slots 2k and 2k+1 encloses the pairs below it. `end` is 0 for the low end and 1 for the high.


@inlined
def _beyond(first: float, second: float, end: int) -> bool:
    return first > second if end else first < second


@inlined
def _put(heap: Floats, slot: int, key: float, mass: float) -> None:
    heap[np.uint64(slot), _KEY], heap[np.uint64(slot), _MASS] = key, mass


@inlined
def _key(heap: Floats, slot: int) -> float:
    return float(heap[np.uint64(slot), _KEY])


@inlined
def _mass(heap: Floats, slot: int) -> float:
    return float(heap[np.uint64(slot), _MASS])


@inlined
def _rise(heap: Floats, slot: int, key: float, end: int) -> int:
    while slot > 1:
        parent = (((slot - 2) >> 2) << 1) + end
        if not _beyond(key, _key(heap, parent), end):
            break
        _put(heap, slot, _key(heap, parent), _mass(heap, parent))
        slot = parent
    return slot


@inlined
def _push(heap: Floats, count: int, key: float, mass: float) -> None:
    slot = count
    if slot & 1 and key < _key(heap, slot - 1):
        _put(heap, slot, _key(heap, slot - 1), _mass(heap, slot - 1))
        slot -= 1
    if slot > 1:
        slot = _rise(heap, _rise(heap, slot, key, 0), key, 1)
    _put(heap, slot, key, mass)


@inlined
def _pop(heap: Floats, count: int, end: int) -> None:
    """Remove one end of a heap that will hold `count` steps."""
    key, mass, slot = _key(heap, count), _mass(heap, count), end
    while True:
        partner = slot ^ 1
        if partner < count and _beyond(_key(heap, partner), key, end):
            other_key, other_mass = _key(heap, partner), _mass(heap, partner)
            _put(heap, partner, key, mass)
            key, mass = other_key, other_mass
        child = 2 * (slot - end) + 2
        if child >= count or slot >= count:
            break
        sibling, child = min(child + 2 + end, count - 1), min(child + end, count - 1)
        child = sibling if _beyond(_key(heap, sibling), _key(heap, child), end) else child
        if not _beyond(_key(heap, child), key, end):
            break
        _put(heap, slot, _key(heap, child), _mass(heap, child))
        slot = child
        if (slot & 1) != end:  # The last node, with one step for both ends.
            break
    _put(heap, slot, key, mass)


@inlined
def _trim(
    heap: Floats, count: int, amount: float, tie: float, end: int
) -> tuple[int, float, float]:
    """Take `amount` of mass from one end; return the count and the outer and inner clip positions.

    They differ where the derivative is flat at the clip, so that the minimiser is not unique. The
    inner one is NaN if the queue runs out.
    """
    outer = np.inf if end else -np.inf
    if amount < -tie:
        return count, outer, outer
    while count > 0:
        slot = min(end, count - 1)
        key, mass = _key(heap, slot), _mass(heap, slot)
        if amount <= tie:
            return count, outer, key
        if mass > amount + tie:
            _put(heap, slot, key, mass - amount)
            return count, key, key
        outer, amount, count = key, amount - mass, count - 1
        _pop(heap, count, end)
    return count, outer, np.nan


def fit_steps(site: Ints, y: Floats, weight: Floats, tau: float, down: float, up: float) -> Floats:
    """The level at each site, where a unit fall costs `down` and a unit rise `up` (or infinity).

    Of several minimisers this is the midpoint of the lowest and the highest. That is unbiased, and
    curves for different tau at one price never cross.
    """
    # NumPy asks the system for large pages, which a kernel's own arrays do not get.
    heap, clips, levels = (
        np.empty((len(y) + 1, 2)),
        np.empty((site[-1] + 1, 4)),
        np.empty(site[-1] + 1),
    )
    _fit(site, y, weight, tau, down, up, heap, clips, levels)
    return levels


@kernel
def _fit(
    site: Ints,
    y: Floats,
    weight: Floats,
    tau: float,
    down: float,
    up: float,
    heap: Floats,
    clips: Floats,
    levels: Floats,
) -> None:
    rows, sites = len(y), len(levels)
    count = 0
    # How far each end's slope is from its clip; 0 in the steady state, so no rounding builds up.
    low_spare, high_spare = down, up
    below = above = 0.0
    for i in range(rows):
        _push(heap, count, y[i], weight[i])
        count += 1
        low_spare -= tau * weight[i]
        high_spare -= (1.0 - tau) * weight[i]
        below, above = below + tau * weight[i], above + (1.0 - tau) * weight[i]
        if i + 1 == rows:  # The last level is where the derivative is 0.
            low_spare = -below if low_spare > 0.0 else low_spare - down
            high_spare = -above if high_spare > 0.0 else high_spare - up
        elif site[i + 1] == site[i]:
            continue
        tie = _TIE * min(tau, 1.0 - tau) * weight[i]
        count, low_outer, low_inner = _trim(heap, count, -low_spare, tie, 0)
        low_inner = low_outer if np.isnan(low_inner) else low_inner
        emptied = count == 0
        count, high_outer, high_inner = _trim(heap, count, -high_spare, tie, 1)
        high_outer = low_inner if emptied else high_outer
        high_inner = low_outer if np.isnan(high_inner) else high_inner
        low_spare, high_spare = max(low_spare, 0.0), max(high_spare, 0.0)
        here = np.uint64(site[i])
        clips[here, 0], clips[here, 1] = low_outer, high_inner
        clips[here, 2], clips[here, 3] = low_inner, high_outer

    lowest, highest = clips[sites - 1, 0], clips[sites - 1, 2]
    for index in range(sites - 1, -1, -1):
        lowest = min(max(lowest, clips[index, 0]), clips[index, 1])
        highest = min(max(highest, clips[index, 2]), clips[index, 3])
        levels[index] = lowest if lowest == highest else 0.5 * lowest + 0.5 * highest


@kernel
def certify_steps(
    site: Ints, y: Floats, weight: Floats, tau: float, down: float, up: float, levels: Floats
) -> float:
    """How far `levels` is from having a feasible dual with no gap, in units of weight.

    Complementarity fixes each row's dual, or leaves it an interval where the row is on the curve.
    Their running sum is the dual of the next jump, so its interval must meet that jump's.
    """
    least = most = worst = 0.0
    for i in range(len(y)):
        here = np.uint64(site[i])
        least += weight[i] * (tau - (y[i] <= levels[here]))
        most += weight[i] * (tau - (y[i] < levels[here]))
        lo = hi = 0.0
        if i + 1 < len(y):
            if site[i + 1] == site[i]:
                continue
            following = levels[np.uint64(site[i + 1])]
            lo = down if following < levels[here] else -up
            hi = -up if following > levels[here] else down
        worst = max(worst, least - hi, lo - most)
        least, most = min(max(least, lo), hi), min(max(most, lo), hi)
    return worst
