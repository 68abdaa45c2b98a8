"""Rows cut into segments, each with its own quantile polynomial, and the evidence for each cut.

Segment k is the rows from `edges[k]` up to `edges[k + 1]`.
"""

from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import at, bare_kernel, inlined
from qtrend._trend.changes.polynomials import Sample, through, workspace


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


@inlined
def _fall(y: float, tau: float, better: float, worse: float) -> float:
    """In one row's loss, with no cancellation from an outlier."""
    y = min(max(y, min(better, worse)), max(better, worse))
    return (y - worse) * (tau - (y < worse)) - (y - better) * (tau - (y < better))


def weigh(
    sample: Sample, yardstick: Yardstick, groups: Ints, curve: Floats, rivals: Ints, nodes: Ints
) -> Floats:
    """The evidence for each group of segments, whose polynomials are in `curve`, against a rival.

    `groups` and `rivals` hold the edges of each, and `nodes` the polynomials of each rival.
    """
    totals, inflation = np.empty(len(groups)), yardstick.inflation
    work = workspace(sample, rivals)
    _sum_evidence(sample, yardstick.usual, yardstick.table, curve, rivals, nodes, totals, work)
    # However correlated, the observations of a short segment are worth one.
    count = np.maximum(np.diff(yardstick.counted[groups]).min(axis=1), 1.0)
    evidence: Floats = totals / yardstick.unit * (count + inflation - 1.0) / (count * inflation)
    return evidence


@bare_kernel
def _sum_evidence(
    sample: Sample,
    usual: Floats,
    table: Floats,
    curve: Floats,
    rivals: Ints,
    nodes: Ints,
    totals: Floats,
    work: Floats,
) -> None:
    for group in range(len(rivals)):
        total = 0.0
        for k in range(rivals.shape[1] - 1):
            start = rivals[group, k]
            rival = work[0, : rivals[group, k + 1] - start]
            through(sample, nodes[group, k], start, rival, work[3])
            for i in range(len(rival)):
                row = at(start + i)
                fall = _fall(sample.y[row], sample.tau, curve[row], rival[i])
                place = (len(table) - 1) * (1.0 - 1.0 / (1.0 + abs(fall) / usual[row]))
                cell = min(int(place), len(table) - 2) if place > 0.0 else 0
                size = table[cell] + (place - cell) * (table[cell + 1] - table[cell])
                total += sample.weight[row] * np.copysign(size, fall)
        totals[group] = total


def best_cuts(
    sample: Sample, edges: Ints, nodes: Ints, firsts: Ints, lasts: Ints, in_turn: bool
) -> Ints:
    """Where each of the segments `firsts` best gives way to the one of `lasts`.

    `in_turn`, each cut is the start of the next first segment.
    """
    starts, stops = edges[firsts], edges[lasts + 1]
    work = workspace(sample, edges[None, [0, -1]])
    _place_cuts(sample, starts, stops, nodes[firsts], nodes[lasts], in_turn, work)
    return starts


@bare_kernel
def _place_cuts(
    sample: Sample, starts: Ints, stops: Ints, left: Ints, right: Ints, in_turn: bool, work: Floats
) -> None:
    """Replace each start by the row where the polynomial `left` best gives way to `right`."""
    for k in range(len(starts)):
        start = starts[k - 1] if in_turn and k > 0 else starts[k]
        count, most, total = stops[k] - start, -np.inf, 0.0
        for side in range(2):
            through(sample, right[k] if side else left[k], start, work[side, :count], work[3])
        starts[k] = start
        for i in range(count - 1):
            row = at(start + i)
            total += sample.weight[row] * _fall(sample.y[row], sample.tau, work[0, i], work[1, i])
            if total > most and sample.x[at(start + i + 1)] > sample.x[row]:
                starts[k], most = start + i + 1, total
