"""Rows cut into segments, each with its own quantile polynomial, and the evidence for each cut.

Segment k is the rows from `edges[k]` up to `edges[k + 1]`.
"""

from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._trend.changes.polynomials import Sample, through


class Yardstick(NamedTuple):
    """Turns a row's fall in loss into evidence, of which a change needs 1."""

    usual: Floats
    """The usual loss near each row."""
    table: Floats
    """An observation's evidence, at even steps of fall / (fall + usual) from 0 to 1."""
    counted: Floats
    """The number of observations before each row, and then in all."""
    unit: float
    """The weight of one observation."""
    inflation: float
    """How many observations of a long segment are worth one independent one."""


@kernel
def _fall(y: float, tau: float, better: float, worse: float) -> float:
    """In one row's loss, with no cancellation from an outlier."""
    y = min(max(y, min(better, worse)), max(better, worse))
    return (y - worse) * (tau - (y < worse)) - (y - better) * (tau - (y < better))


@kernel
def weigh(
    sample: Sample, yardstick: Yardstick, groups: Ints, curve: Floats, rivals: Ints, nodes: Ints
) -> Floats:
    """The evidence for each group of segments, whose polynomials are in `curve`, against a rival.

    `groups` and `rivals` hold the edges of each, and `nodes` the polynomials of each rival.
    """
    table, evidence = yardstick.table, np.empty(len(groups))
    for group in range(len(groups)):
        total, lightest = 0.0, np.inf
        for k in range(rivals.shape[1] - 1):
            start = rivals[group, k]
            rival = through(sample, nodes[group, k], start, rivals[group, k + 1])
            for i in range(len(rival)):
                row = at(start + i)
                fall = _fall(sample.y[row], sample.tau, curve[row], rival[i])
                place = (len(table) - 1) * (1.0 - 1.0 / (1.0 + abs(fall) / yardstick.usual[row]))
                cell = min(int(place), len(table) - 2) if place > 0.0 else 0
                size = table[cell] + (place - cell) * (table[cell + 1] - table[cell])
                total += sample.weight[row] * np.copysign(size, fall)
        for k in range(groups.shape[1] - 1):
            before, until = groups[group, k], groups[group, k + 1]
            lightest = min(lightest, yardstick.counted[until] - yardstick.counted[before])
        # However correlated, the observations of a short segment are worth one.
        count, inflation = max(lightest, 1.0), yardstick.inflation
        evidence[group] = total / yardstick.unit * (count + inflation - 1.0) / (count * inflation)
    return evidence


@kernel
def _best_cut(sample: Sample, left: Ints, right: Ints, start: int, stop: int) -> int:
    """The row at which the polynomial through the nodes `left` best gives way to the other."""
    before, after = through(sample, left, start, stop), through(sample, right, start, stop)
    best, most, total = start, -np.inf, 0.0
    for i in range(start, stop - 1):
        fall = _fall(sample.y[i], sample.tau, before[i - start], after[i - start])
        total += sample.weight[i] * fall
        if total > most and sample.x[i + 1] > sample.x[i]:
            best, most = i + 1, total
    return best


@kernel
def best_cuts(
    sample: Sample, edges: Ints, nodes: Ints, firsts: Ints, lasts: Ints, in_turn: bool
) -> Ints:
    """Where each of the segments `firsts` best gives way to the one of `lasts`.

    `in_turn`, each cut is the start of the next first segment.
    """
    cuts = np.empty(len(firsts), np.int64)
    for k in range(len(cuts)):
        start = cuts[k - 1] if in_turn and k else edges[firsts[k]]
        cuts[k] = _best_cut(sample, nodes[firsts[k]], nodes[lasts[k]], start, edges[lasts[k] + 1])
    return cuts
