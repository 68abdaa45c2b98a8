"""The simplex method's long step, for a polyline that moves through its rows.

The objective falls at a known rate, and each row that the curve passes or knot that it straightens
(a breakpoint) takes some `mass` off that rate. A heap keeps the earliest breakpoints that together
stop the fall. A block of rows is not read again until its segment has travelled far enough to touch
one of them.
"""

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.compiled import inlined, larger, vector_inlined

Loads = tuple[Floats, Floats, Floats, Floats, Floats]
"""x, y, weight and force (the dual, or 0 for an anchor), and each block's clearance."""
Segment = tuple[float, float, float, float, float]
"""The x where it begins, its value and slope there, and how fast the move changes these two."""
Search = tuple[int, float, float, float]
"""The breakpoints in the heap, their mass beyond what is needed, and the span of time in view."""

# The fields of the heap. OWNER is the node that a row follows, or the knot itself, whose ROW is -1.
TIME, MASS, OWNER, ROW = range(4)
_NEVER = 1e150
_BLOCK = 64
_FIRST_REACH = 20.0


def scratch(count: int) -> tuple[Floats, Floats, Floats]:
    """Room for the forces, the clearances and the heap."""
    return np.empty(count), np.zeros(count // _BLOCK + 1), np.empty((count + 8, ROW + 1))


@inlined
def begin(rate: float) -> Search:
    return 0, -rate * (1.0 - 1e-9), -1.0, _NEVER


@inlined
def look_ahead(search: Search, rate: float, stiffness: float) -> Search:
    """Go at first only as far as rows of the usual density would allow, which spares the heap."""
    return search[0], search[1], search[2], min(search[3], _FIRST_REACH * rate / stiffness)


@inlined
def look_further(heap: Floats, search: Search) -> Search:
    """The next span of time to scan, which is empty once the search is over."""
    count, surplus, since, until = search
    horizon = heap[0, TIME] if surplus >= 0.0 else _NEVER
    return count, surplus, until, min(16.0 * until, horizon) if since < 0.0 else horizon


@inlined
def _copy(heap: Floats, source: int, slot: int) -> None:
    for field in range(ROW + 1):
        heap[np.uint64(slot), field] = heap[np.uint64(source), field]


@inlined
def _time(heap: Floats, slot: int) -> float:
    return float(heap[np.uint64(slot), TIME])


@inlined
def offer(heap: Floats, search: Search, point: tuple[float, float, float, float]) -> Search:
    """Add a breakpoint if it is in view. The latest stays on top of the heap."""
    if not (point[MASS] > 0.0 and search[2] <= point[TIME] < search[3]):
        return search
    slot, count, surplus = search[0], search[0] + 1, search[1] + point[MASS]
    while slot > 0 and _time(heap, (slot - 1) >> 1) < point[TIME]:
        _copy(heap, (slot - 1) >> 1, slot)
        slot = (slot - 1) >> 1
    for field in range(ROW + 1):
        heap[np.uint64(slot), field] = point[field]
    while surplus >= heap[0, MASS] and count > 1:
        surplus, count, slot, child = surplus - heap[0, MASS], count - 1, 0, 1
        while child < count:
            child += _time(heap, child + 1) > _time(heap, child)
            if _time(heap, child) <= _time(heap, count):
                break
            _copy(heap, child, slot)
            slot, child = child, 2 * child + 1
        _copy(heap, count, slot)
    until = min(search[3], heap[0, TIME]) if surplus >= 0.0 else search[3]
    return count, surplus, search[2], until


@inlined
def _meet(segment: Segment, x: float, y: float) -> tuple[float, float]:
    """A row's residual, and the segment's speed there."""
    origin, value, slope, speed, tilt = segment
    return y - value - slope * (x - origin), speed + tilt * (x - origin)


@vector_inlined
def _inspect(rows: Loads, first: int, segment: Segment, time: float) -> tuple[float, bool]:
    """A block's least distance from the segment, and whether it passes a row by `time`."""
    (x, y, _, force, _), nearest, worst = rows, -_NEVER, 0.0
    for k in range(_BLOCK):
        i = np.uint64(first + k)
        residual, speed = _meet(segment, x[i], y[i])
        nearest = larger(nearest, -abs(residual))
        worst = larger(worst, force[i] * (time * speed - residual))
    return -nearest, worst > 0.0


@inlined
def scan(
    rows: Loads,
    span: tuple[int, int, int],
    segment: Segment,
    progress: tuple[float, float],
    heap: Floats,
    so_far: Search,
) -> Search:
    """Offer the rows of a segment.

    `span` is its node, its first row and its end. `progress` is how far it has travelled in all
    its moves, and its greatest speed in this one.
    """
    x, y, weight, force, clearance = rows
    (node, first, end), (travel, top_speed), search = span, progress, so_far
    for block in range(first // _BLOCK, (end + _BLOCK - 1) // _BLOCK):
        if clearance[np.uint64(block)] > travel + search[3] * top_speed:
            continue
        low, high = max(block * _BLOCK, first), min((block + 1) * _BLOCK, end)
        if high - low == _BLOCK:
            nearest, passes = _inspect(rows, low, segment, search[3])
            clearance[np.uint64(block)] = travel + nearest
            if not passes:
                continue
        for i in range(np.uint64(low), np.uint64(high)):
            residual, speed = _meet(segment, x[i], y[i])
            if force[i] * (search[3] * speed - residual) > 0.0:
                mass = weight[i] * speed * np.sign(force[i])
                point = max(residual / speed, 0.0), mass, float(node), float(i)
                search = offer(heap, search, point)
    return search


@inlined
def forget(rows: Loads, first: int, last: int) -> None:
    """Drop the clearances of the blocks from one row to another, when their segment changes."""
    for block in range(first // _BLOCK, last // _BLOCK + 1):
        rows[4][block] = 0.0
