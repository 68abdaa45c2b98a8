"""A queue of keys with masses, which gives up either its lowest or its highest.

Even slots form a min-heap and odd slots a max-heap, and the pair in slots 2k and 2k+1 encloses the
pairs below it. `end` is 0 for the low end and 1 for the high.
"""

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.compiled import bare_kernel, inlined

_KEY, _MASS = 0, 1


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


@bare_kernel
def push(heap: Floats, count: int, key: float, mass: float) -> None:
    slot = count
    if slot & 1 and key < _key(heap, slot - 1):
        _put(heap, slot, _key(heap, slot - 1), _mass(heap, slot - 1))
        slot -= 1
    if slot > 1:
        slot = _rise(heap, _rise(heap, slot, key, 0), key, 1)
    _put(heap, slot, key, mass)


@bare_kernel
def pop(heap: Floats, count: int, end: int) -> tuple[float, float]:
    """Remove and return one end of a heap that will hold `count` steps."""
    taken = _key(heap, min(end, count)), _mass(heap, min(end, count))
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
    return taken
