"""The quantile and the least check loss of every dyadic box of an array.

Halving each axis some number of times tiles the array with boxes. A tiling keeps each box's values
as a sorted run, so the next coarser tiling along any axis follows from one pass of merges.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from qtrend._cart.dyadic import Halvings
from qtrend._core import progress
from qtrend._core.arrays import EPSILON, Floats, Ints
from qtrend._core.compiled import inlined, kernel, larger, vector_kernel
from qtrend._core.parallel import in_threads, thread_count

_at = np.uint64  # An index of this type is spared the test for being negative.
_MAGNITUDE = 2**63 - 1
_TIE = 64.0 * EPSILON
_THREADED_CELLS = 50_000
_MOST_THREADS = 4
"""Each thread holds its own copies of the values."""


@dataclass(frozen=True)
class _Tiling:
    """Box k, in C order, has the values `keys[starts[k]:starts[k + 1]]`, rising."""

    keys: Ints
    """Floats as integers in the same order, which compare sooner; see `_value`."""
    weight: Floats | None
    starts: Ints
    intervals: tuple[Ints, ...]
    """Along each axis, the numbers of the intervals."""

    def coarser(
        self, axis: int, intervals: Ints, first_parts: Ints, spare: "_Tiling | None"
    ) -> "_Tiling":
        """Overwrites `spare`, a finer tiling, since fresh memory is slow to touch."""
        counts = [len(each) for each in self.intervals]
        before, after = math.prod(counts[:axis]), math.prod(counts[axis + 1 :])
        if spare is None:
            weight = None if self.weight is None else np.empty_like(self.weight)
            spare = _Tiling(np.empty_like(self.keys), weight, np.empty_like(self.starts), ())
        merged = _Tiling(
            spare.keys,
            spare.weight,
            spare.starts[: before * len(intervals) * after + 1],
            (*self.intervals[:axis], intervals, *self.intervals[axis + 1 :]),
        )
        runs = self.keys, self.weight, self.starts, merged.keys, merged.weight, merged.starts
        _merge_along(*runs, first_parts, before, after)
        return merged


def measure_boxes(
    y: Floats, weight: Floats, tau: float, axes: list[Halvings]
) -> tuple[Floats, Floats]:
    """Each box's quantile (NaN without data) and loss, indexed by its interval on each axis."""
    shape = [len(each.start) for each in axes]
    levels, losses = np.empty(math.prod(shape)), np.empty(math.prod(shape))

    def measure(branch: _Tiling) -> None:
        for tiling in _onwards(branch, axes, 1):
            progress.report(progress.FITTING)
            rows = np.zeros(1, np.int64)
            for intervals, count in zip(tiling.intervals[:-1], shape[1:], strict=True):
                rows = np.add.outer(rows, intervals).ravel() * count
            runs = tiling.keys, tiling.weight, tiling.starts
            _measure(*runs, tau, rows, tiling.intervals[-1], levels, losses)

    branches = _along(_cells(y, weight), axes, 0)
    batch = min(thread_count(), _MOST_THREADS) if y.ndim > 1 and y.size >= _THREADED_CELLS else 1
    while in_threads(measure, list(islice(branches, batch))):
        pass
    if (common := _common_weight(weight)) not in (None, 1.0):
        losses *= common
    return levels, losses


def _along(tiling: _Tiling, axes: list[Halvings], axis: int) -> Iterator[_Tiling]:
    """`tiling`, and each coarser one along `axis`."""
    yield tiling
    spare = None
    for done, (intervals, first_parts) in enumerate(axes[axis].rounds):
        finer, tiling = tiling, tiling.coarser(axis, intervals, first_parts, spare)
        # The first tiling is the caller's, and those of axis 0 wait for their threads.
        spare = finer if done and axis else None
        yield tiling


def _onwards(tiling: _Tiling, axes: list[Halvings], axis: int) -> Iterator[_Tiling]:
    """`tiling`, and each coarser one along any axes from `axis` on."""
    if axis == len(axes):
        yield tiling
    else:
        for each in _along(tiling, axes, axis):
            yield from _onwards(each, axes, axis + 1)


def _common_weight(weight: Floats) -> float | None:
    """The weight of every cell in use, if they all have the same."""
    largest = float(weight.max())
    return largest if ((weight == largest) | (weight == 0.0)).all() else None


def _cells(y: Floats, weight: Floats) -> _Tiling:
    used = weight > 0.0
    starts = np.zeros(y.size + 1, np.int64)
    np.cumsum(used, out=starts[1:])
    unequal = weight[used] if _common_weight(weight) is None else None
    bits = y[used].view(np.int64)
    keys = bits ^ ((bits >> 63) & _MAGNITUDE)  # As bits, negative floats are in reverse order.
    return _Tiling(keys, unequal, starts, tuple(np.arange(side) for side in y.shape))


@inlined
def _value(key: int) -> float:
    return float(np.int64(key ^ ((key >> 63) & _MAGNITUDE)).view(np.float64))


@kernel
def _merge_along(
    keys: Ints,
    weight: Floats | None,
    starts: Ints,
    new_keys: Ints,
    new_weight: Floats | None,
    new_starts: Ints,
    first_parts: Ints,
    before: int,
    after: int,
) -> None:
    box, filled = 0, 0
    for outer in range(before):
        for interval in range(len(first_parts) - 1):
            is_pair = first_parts[interval + 1] - first_parts[interval] == 2
            row = (outer * first_parts[-1] + first_parts[interval]) * after
            for part in range(row, row + after):
                left = starts[part], starts[part + 1]
                right = (starts[part + after], starts[part + after + 1]) if is_pair else (0, 0)
                new_starts[box] = filled
                filled = _merge(keys, weight, left, right, new_keys, new_weight, filled)
                box += 1
    new_starts[box] = filled


@inlined
def _merge(
    keys: Ints,
    weight: Floats | None,
    left: tuple[int, int],
    right: tuple[int, int],
    new_keys: Ints,
    new_weight: Floats | None,
    low: int,
) -> int:
    """Merge from both ends at once and without branches: each step waits on the one before."""
    (i, i_end), (j, j_end) = left, right
    end = high = low + (i_end - i) + (j_end - j)
    while i < i_end and j < j_end:
        for _ in range(min(i_end - i, j_end - j)):
            first, second = keys[_at(i)], keys[_at(j)]
            is_right = second < first
            new_keys[_at(low)] = min(first, second)
            if weight is not None and new_weight is not None:
                new_weight[_at(low)] = _either(is_right, weight[_at(j)], weight[_at(i)])
            i, j, low = i + 1 - is_right, j + is_right, low + 1

            first, second = keys[_at(i_end - 1)], keys[_at(j_end - 1)]
            is_left = second < first
            new_keys[_at(high - 1)] = max(first, second)
            if weight is not None and new_weight is not None:
                last = _either(is_left, weight[_at(i_end - 1)], weight[_at(j_end - 1)])
                new_weight[_at(high - 1)] = last
            i_end, j_end, high = i_end - is_left, j_end - 1 + is_left, high - 1
    rest = i if i < i_end else j
    for k in range(high - low):
        new_keys[_at(low + k)] = keys[_at(rest + k)]
        if weight is not None and new_weight is not None:
            new_weight[_at(low + k)] = weight[_at(rest + k)]
    return end


@inlined
def _either(is_first: bool, first: float, second: float) -> float:
    """The compiler would turn a conditional into a branch, which is mispredicted half the time."""
    return is_first * first + (1.0 - is_first) * second


@vector_kernel
def _measure(
    keys: Ints,
    weight: Floats | None,
    starts: Ints,
    tau: float,
    rows: Ints,
    columns: Ints,
    levels: Floats,
    losses: Floats,
) -> None:
    """A loss is a sum of terms of one sign, so neither an offset nor an outlier cancels in it."""
    box = 0
    for row in rows:
        for column in columns:
            start, end = starts[box], starts[box + 1]
            box += 1
            level, loss = np.nan, 0.0
            if start < end:
                near, far = _quantile(weight, start, end, tau)
                value = _value(keys[_at(near)])
                level = 0.5 * (value + _value(keys[_at(far)]))
                for k in range(_at(start), _at(end)):
                    residual = _value(keys[k]) - value
                    term = larger(tau * residual, (tau - 1.0) * residual)
                    loss += term if weight is None else term * weight[k]
            levels[_at(row + column)], losses[_at(row + column)] = level, loss


@inlined
def _quantile(weight: Floats | None, start: int, end: int, tau: float) -> tuple[int, int]:
    """The two ends of the interval of quantiles, counted from the nearer end of the run."""
    near, step = (start, 1) if tau <= 0.5 else (end - 1, -1)
    total = float(end - start) if weight is None else weight[start:end].sum()
    wanted = min(tau, 1.0 - tau) * total
    least, most = wanted * (1.0 - _TIE), wanted * (1.0 + _TIE)
    if weight is None:
        passed = max(np.ceil(least), 1.0)
        near += step * (int(passed) - 1)
    else:
        passed = weight[near]
        while passed < least:
            near += step
            passed += weight[near]
    return near, near + step * (passed <= most)
