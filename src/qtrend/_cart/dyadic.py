"""The best recursive dyadic partition, given the loss of every box.

A box's least cost is its own loss plus lam, or the least costs of its two halves along some axis.
No cost exceeds lam for each cell, so a huge outlier, which is cut out, never swamps a comparison.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import kernel

_WHOLE = -1
_CLEAR_GAIN = 1.0 - 1e-13
"""Ties, common under check loss, go to the whole box and then the first axis, despite rounding."""


@dataclass(frozen=True)
class Halvings:
    """The 2n-1 dyadic intervals of an axis: the n cells first, and each after its halves."""

    start: Ints
    stop: Ints
    halves: Ints
    """Of shape (2n-1, 2)."""
    rounds: list[tuple[Ints, Ints]]
    """Ever coarser tilings: their intervals, and where each begins in the tiling before."""

    @classmethod
    def of(cls, side: int) -> "Halvings":
        """The first half of an odd interval is the longer."""
        edges, parts = np.array([0, side]), []
        while len(edges) <= side:
            is_long = np.diff(edges) > 1
            parts.append(np.append(0, np.cumsum(1 + is_long)))
            finer = np.empty(parts[-1][-1] + 1, np.int64)
            finer[parts[-1][:-1] + 1] = (edges[:-1] + edges[1:] + 1) // 2
            finer[parts[-1]] = edges
            edges = finer
        start, halves = np.arange(2 * side - 1), np.zeros((2 * side - 1, 2), np.int64)
        stop, finer, count, rounds = start + 1, np.arange(side), side, []
        for first_parts in reversed(parts):
            intervals, is_pair = finer[first_parts[:-1]], np.diff(first_parts) == 2
            left, right = intervals[is_pair], finer[first_parts[1:] - 1][is_pair]
            new = slice(count, count := count + len(left))
            start[new], stop[new] = start[left], stop[right]
            halves[new, 0], halves[new, 1] = left, right
            intervals[is_pair] = np.arange(new.start, new.stop)
            rounds.append((finer := intervals, first_parts))
        return cls(start, stop, halves, rounds)


@dataclass(frozen=True)
class Partition:
    """Box k covers the cells from `start[k]` up to `stop[k]`, which have a column for each axis."""

    shape: tuple[int, ...]
    start: Ints
    stop: Ints
    level: Floats

    def paint(self) -> Floats:
        """An array in which each cell has its box's level."""
        cells = np.empty(self.shape)
        _paint(self.start, self.stop, self.level, np.array(cells.strides) // 8, cells.reshape(-1))
        return cells


def best_partition(axes: list[Halvings], levels: Floats, costs: Floats, lam: float) -> Partition:
    """`costs` come in as the boxes' losses, and are overwritten."""
    counts = np.array([len(each.start) for each in axes])
    strides = np.append(np.cumprod(counts[:0:-1])[::-1], 1)
    firsts = np.cumsum(counts) - counts
    steps = np.concatenate(
        [
            (each.halves - np.arange(count)[:, None]) * stride
            for each, count, stride in zip(axes, counts, strides, strict=True)
        ]
    )
    cuts = np.empty(len(costs), np.int8)
    _choose_cuts(counts, firsts, steps, lam, costs, cuts)
    boxes, level = _collect(counts, strides, firsts, steps, cuts, levels)
    intervals = np.unravel_index(boxes, counts.tolist())
    start = np.stack([each.start[k] for each, k in zip(axes, intervals, strict=True)], -1)
    stop = np.stack([each.stop[k] for each, k in zip(axes, intervals, strict=True)], -1)
    return Partition(tuple((counts // 2 + 1).tolist()), start, stop, level)


@kernel
def _choose_cuts(
    counts: Ints, firsts: Ints, steps: Ints, lam: float, costs: Floats, cuts: NDArray[np.int8]
) -> None:
    """`steps[firsts[axis] + interval]` lead from a box's number to those of its halves."""
    last, width = len(counts) - 1, counts[-1]
    intervals = np.zeros(last + 1, np.int64)
    for row in range(0, len(costs), width):
        cost, cut = costs[row : row + width], cuts[row : row + width]
        for k in range(width):
            cost[k], cut[k] = cost[k] + lam, _WHOLE
        for axis in range(last):
            if intervals[axis] > counts[axis] // 2:
                step = steps[firsts[axis] + intervals[axis]]
                left, right = costs[row + step[0] :], costs[row + step[1] :]
                for k in range(width):
                    split = left[k] + right[k]
                    is_better = split < cost[k] * _CLEAR_GAIN
                    cost[k], cut[k] = (split, axis) if is_better else (cost[k], cut[k])
        for k in range(width // 2 + 1, width):
            split = cost[k + steps[firsts[last] + k, 0]] + cost[k + steps[firsts[last] + k, 1]]
            is_better = split < cost[k] * _CLEAR_GAIN
            cost[k], cut[k] = (split, last) if is_better else (cost[k], cut[k])
        for axis in range(last - 1, -1, -1):
            intervals[axis] = (intervals[axis] + 1) % counts[axis]
            if intervals[axis]:
                break


@kernel
def _collect(
    counts: Ints, strides: Ints, firsts: Ints, steps: Ints, cuts: NDArray[np.int8], levels: Floats
) -> tuple[Ints, Floats]:
    """The boxes left whole. One without data takes the level of the box that it was cut from."""
    cells = 1
    for count in counts:
        cells *= count // 2 + 1
    boxes, values = np.empty(cells, np.int64), np.empty(cells)
    # Finished boxes fill the arrays from the front, and those still to be seen wait at the back.
    done, waiting = 0, cells - 1
    boxes[waiting], values[waiting] = len(cuts) - 1, np.nan
    while waiting < cells:
        box = boxes[waiting]
        value, axis = values[waiting] if np.isnan(levels[box]) else levels[box], cuts[box]
        if axis == _WHOLE:
            boxes[done], values[done] = box, value
            done, waiting = done + 1, waiting + 1
        else:
            step = steps[firsts[axis] + box // strides[axis] % counts[axis]]
            boxes[waiting], values[waiting] = box + step[1], value
            waiting -= 1
            boxes[waiting], values[waiting] = box + step[0], value
    return boxes[:done], values[:done].copy()


@kernel
def _paint(start: Ints, stop: Ints, values: Floats, strides: Ints, cells: Floats) -> None:
    last = len(strides) - 1
    for box in range(len(values)):
        rows = 1
        for axis in range(last):
            rows *= stop[box, axis] - start[box, axis]
        for row in range(rows):
            first, rest = 0, row
            for axis in range(last):
                side = stop[box, axis] - start[box, axis]
                first += (start[box, axis] + rest % side) * strides[axis]
                rest //= side
            for cell in range(first + start[box, last], first + stop[box, last]):
                cells[cell] = values[box]
