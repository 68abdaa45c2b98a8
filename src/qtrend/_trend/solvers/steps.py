"""Order 1 by dynamic programming, and its certificate.

The derivative of the cost-to-come is a step function. Each row adds a step at its y, of its
weight; passing to the next site clips the derivative to the price of a jump, which takes mass from
both ends of the queue of steps. The clip positions then drive a backward pass.
"""

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, bare_kernel, inlined, kernel
from qtrend._trend.solvers.interval_heap import pop, push

_KEY, _MASS = 0, 1
_TIE = 1e-11
"""The share of a row's mass under which a remainder is taken to be rounding."""
_RING, _SPILL = 128, 32
"""The slots of the ring, and how many steps leave it when it is full."""

# Nearly every new step lands near an end of the queue, so its ends are kept sorted in a ring, from
# slot `low` to slot `high`. The `held` steps between slots `seam` and `seam + 1` are in a heap,
# which bounds the cost of the others.
Queue = tuple[int, int, int, int]
"""low, high, seam and held."""


@inlined
def _get(ring: Floats, slot: int) -> tuple[float, float]:
    return ring[_KEY, at(slot & (_RING - 1))], ring[_MASS, at(slot & (_RING - 1))]


@inlined
def _put(ring: Floats, slot: int, key: float, mass: float) -> None:
    ring[_KEY, at(slot & (_RING - 1))], ring[_MASS, at(slot & (_RING - 1))] = key, mass


@bare_kernel
def _spill(ring: Floats, heap: Floats, queue: Queue) -> Queue:
    """Move the innermost steps of the longer side to the heap."""
    low, high, seam, held = queue
    slot, last, outward = (seam + 1, high, 1) if 2 * seam < low + high else (seam, low, -1)
    for k in range(abs(last - slot) + 1):
        key, mass = _get(ring, slot + outward * k)
        if k < _SPILL:
            push(heap, held + k, key, mass)
        else:
            _put(ring, slot + outward * (k - _SPILL), key, mass)
    return low + _SPILL * (outward < 0), high - _SPILL * (outward > 0), seam, held + _SPILL


@inlined
def _sink(ring: Floats, slot: int, key: float, mass: float, end: int) -> None:
    """Sort a step in from the new `slot` at the low `end`, 0, or the high. The seam stops it."""
    inward = -1 if end else 1
    while True:
        inner, its_mass = _get(ring, slot + inward)
        if inner <= key if end else inner >= key:
            break
        _put(ring, slot, inner, its_mass)
        slot += inward
    _put(ring, slot, key, mass)


@inlined
def _insert(ring: Floats, heap: Floats, queue: Queue, key: float, mass: float) -> Queue:
    low, high, seam, held = queue
    if low > high:
        _put(ring, low, key, mass)
        return low, low, low, 0
    # A seam that seldom moves lets the processor find the side before the last trim is done.
    if not held and abs(2 * seam - low - high) > (high - low) >> 1:
        seam = (low + high) >> 1
    if key <= _get(ring, seam)[0]:
        low -= 1
        _sink(ring, low, key, mass, 0)
    elif held and key < _get(ring, seam + 1)[0]:
        push(heap, held, key, mass)
        held += 1
    else:
        high += 1
        _sink(ring, high, key, mass, 1)
    queue = low, high, seam, held
    return _spill(ring, heap, queue) if high - low + 1 == _RING else queue


@inlined
def _trim(
    ring: Floats, heap: Floats, queue: Queue, amount: float, tie: float, end: int
) -> tuple[Queue, float, float]:
    """Take `amount` of mass from one end. Also returns the outer and inner clip positions.

    They differ where the derivative is flat at the clip, so that the minimiser is not unique. The
    inner one is NaN if the queue runs out.
    """
    low, high, seam, held = queue
    outer, inner = np.inf if end else -np.inf, np.nan
    if amount < -tie:
        return queue, outer, outer
    slot, far, inward = (high, low, -1) if end else (low, high, 1)
    while inward * (far - slot) >= 0:
        key, mass = _get(ring, slot)
        if amount <= tie:
            inner = key
            break
        if mass > amount + tie:
            _put(ring, slot, key, mass - amount)
            outer = inner = key
            break
        outer, amount = key, amount - mass
        if held and slot == seam + end:
            held -= 1
            key, mass = pop(heap, held, end)
            _put(ring, slot, key, mass)
        else:
            slot += inward
    return ((low, slot, seam, held) if end else (slot, high, seam, held)), outer, inner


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
    _fit(site, y, weight, tau, down, up, np.empty((2, _RING)), heap, clips, levels)
    return levels


@bare_kernel
def _fit(
    site: Ints,
    y: Floats,
    weight: Floats,
    tau: float,
    down: float,
    up: float,
    ring: Floats,
    heap: Floats,
    clips: Floats,
    levels: Floats,
) -> None:
    rows, sites = len(y), len(levels)
    queue = 0, -1, 0, 0
    # How far each end's slope is from its clip; 0 in the steady state, so no rounding builds up.
    low_spare, high_spare = down, up
    below = above = 0.0
    for i in range(rows):
        queue = _insert(ring, heap, queue, y[i], weight[i])
        low_spare -= tau * weight[i]
        high_spare -= (1.0 - tau) * weight[i]
        below, above = below + tau * weight[i], above + (1.0 - tau) * weight[i]
        if i + 1 == rows:  # The last level is where the derivative is 0.
            low_spare = -below if low_spare > 0.0 else low_spare - down
            high_spare = -above if high_spare > 0.0 else high_spare - up
        elif site[i + 1] == site[i]:
            continue
        tie = _TIE * min(tau, 1.0 - tau) * weight[i]
        queue, low_outer, low_inner = _trim(ring, heap, queue, -low_spare, tie, 0)
        low_inner = low_outer if np.isnan(low_inner) else low_inner
        emptied = queue[0] > queue[1]
        queue, high_outer, high_inner = _trim(ring, heap, queue, -high_spare, tie, 1)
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
