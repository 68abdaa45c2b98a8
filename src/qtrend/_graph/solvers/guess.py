"""A guess at the fit and its flow on a lattice, by relaxed primal-dual steps in single precision.

The cuts depend only on the order of y, so the steps work on ranks, which have no outliers and no
scale. Ranks run from 1 to 2, where no difference is subnormal. Flows are shares of a node's pull.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qtrend._core import progress
from qtrend._core.arcs import Arcs
from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import at, bare_kernel, vector_kernel

Singles = NDArray[np.float32]

_FEWEST_NODES = 2048
"""Fewer are solved in a millisecond or two, which would not repay the compiling."""
_STIFFEST = 16.0
"""Beyond this ratio of the pull to the loss's slope, regions are too wide to settle cheaply."""
_WIDE_GAP, _MOST_IN_GAPS = 4, 0.02
"""Gaps in the data settle slowly. At most this share of the nodes may begin one this wide."""
_LEAST_SPREAD = 0.03
"""A tenth of the ranks' own. A fit that shrinks to this at once is flat enough for few cuts."""
_FIRST_SIZE, _LAST_SIZE = 0.1, 0.004
"""Long steps move the levels, and short ones then balance the flow."""
_TOGETHER = 16
"""Steps taken in one pass through memory."""
_RELAXATION = 1.8
"""Under 2, it converges; near 2, in about half the steps."""


class Guess(NamedTuple):
    rank: Singles
    """Each node's level, as a place in `rising` on a scale of 1 to 2."""
    share: Singles
    """For each axis and node, the flow to the next node: -1 to 1 of what the edge can carry."""
    rising: Ints
    """The nodes with data, in order of y."""


class _State(NamedTuple):
    """Each array has a margin of the longest stride at both ends."""

    target: Singles
    weight: Singles
    limit: Singles
    level: Singles
    ahead: Singles
    carried: Singles


def guess_fit(
    arcs: Arcs, y: Floats, rising: Ints, weight: Floats, tau: float, pull: float, stage: str
) -> Guess | None:
    """None where the cuts are as quick without it, as on a line or a general graph."""
    strides, prices, count = arcs.steps[::2], arcs.price[::2], arcs.nodes
    if count < _FEWEST_NODES or np.count_nonzero(strides) < 2:
        return None
    weight = weight / pull
    slope = 2.0 * min(tau, 1.0 - tau) * float(weight.mean())
    if slope * _STIFFEST < 1.0 or _has_wide_gaps(weight < 0.1 * slope, strides):
        return None
    rising = rising if weight.all() else rising[weight[rising] > 0.0]
    shares = (0.5 * prices / prices.sum()).astype(np.float32)
    inside, length = slice(max(strides), max(strides) + count), count + 2 * max(strides)
    target, padded = np.full(length, 1.5, np.float32), np.zeros(length, np.float32)
    _rank(y, rising, target[inside])
    padded[inside] = weight
    limit = np.zeros((len(strides), length), np.float32)
    np.multiply(arcs.is_inside.reshape(count, -1).T[::2], shares[:, None], out=limit[:, inside])
    state = _State(target, padded, limit, target.copy(), target.copy(), np.zeros_like(limit))
    # Wider regions take longer. Half as many steps leave more to repair than they save.
    passes = max(round(7.0 / math.sqrt(slope)), 2)
    sizes = np.geomspace(_FIRST_SIZE, _LAST_SIZE, passes * _TOGETHER, dtype=np.float32)
    for k, some in enumerate(sizes.reshape(passes, -1)):
        progress.report(stage)
        # Relaxed flows overshoot, so the last pass is plain and leaves full edges exactly full.
        beyond = np.float32(_RELAXATION - 1.0 if k < passes - 1 else 0.0)
        _iterate(strides, shares, state, tau, some, beyond)
        if k == 0 and state.level[inside].std() < _LEAST_SPREAD:
            return None
    np.divide(state.carried, limit, out=state.carried, where=limit > 0.0)
    return Guess(state.level[inside], state.carried[:, inside], rising)


def _has_wide_gaps(is_missing: Flags, strides: tuple[int, ...]) -> bool:
    shifted = (np.roll(is_missing, k * max(strides)) for k in range(_WIDE_GAP))
    return bool(np.count_nonzero(reduce(np.logical_and, shifted)) > _MOST_IN_GAPS * len(is_missing))


@bare_kernel
def _rank(y: Floats, rising: Ints, rank: Singles) -> None:
    """Equal values share their middle rank."""
    first, count = 0, len(rising)
    for end in range(1, count + 1):
        if end == count or y[rising[end]] != y[rising[first]]:
            for i in range(first, end):
                rank[rising[i]] = 1.0 + 0.5 * (first + end) / count
            first = end


@vector_kernel
def _iterate(
    strides: tuple[int, ...],
    shares: Singles,
    state: _State,
    tau: float,
    sizes: Singles,
    beyond: np.float32,
) -> None:
    """One step of each size. Each follows a run of nodes behind the last, to share its cache."""
    target, weight, limit, level, ahead, carried = state
    margin = max(strides)
    run, end = max(margin, 512), len(level) - margin
    for front in range(margin, end + run * len(sizes), run):
        for k in range(len(sizes)):
            first, size = front - k * run, sizes[k]
            if not margin <= first < end:
                continue
            start, stop = at(first), at(min(first + run, end))
            for axis in range(len(strides)):
                # The longest dual step that is stable.
                gain, stride = np.float32(0.5) * shares[axis] / size, at(strides[axis])
                for i in range(start, stop):
                    old = carried[axis, i]
                    new = old + gain * (ahead[i] - ahead[i + stride])
                    new = min(max(new, -limit[axis, i]), limit[axis, i])
                    carried[axis, i] = new + beyond * (new - old)
            up, down = np.float32(size * tau), np.float32(size * (1.0 - tau))
            for i in range(start, stop):
                outflow = np.float32(0.0)
                for axis in range(len(strides)):
                    outflow += carried[axis, i] - carried[axis, i - at(strides[axis])]
                old = level[i]
                new = old - size * outflow
                new = min(max(target[i], new - down * weight[i]), new + up * weight[i])
                level[i], ahead[i] = new + beyond * (new - old), new + (new - old)
