"""One series, surveyed before its exact fit: its peaks and dips, its jumps and its stiffness."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._jobs.baseline import spline
from qtrend._jobs.baseline.filters import without_spikes
from qtrend._jobs.baseline.jumps import find_jumps
from qtrend._jobs.baseline.marks import KNOTS
from qtrend._jobs.baseline.pilot import fit_pilot

_LONGEST_GAP = 4.0
"""In windows. The sides of a longer gap in x are surveyed apart, which bounds the knots."""
_FEWEST_CELLS = 5
_SMOOTHER, _WORTH = 0.6, 4.0
"""The share of the pilot's bends that may remain with a jump; a false one adds to them. More may,
for each share of the rows nearby that the jump wins for the background."""


@dataclass(frozen=True, slots=True)
class Jumps:
    """Steps in the background. Each counts from its position on."""

    positions: Floats
    sizes: Floats

    def __call__(self, positions: Floats) -> Floats:
        totals: Floats = np.append(0.0, self.sizes.cumsum())
        return totals[self.positions.searchsorted(positions, "right")]


NO_JUMPS = Jumps(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Survey:
    pilot: Floats
    is_background: Flags
    """These two have a value for each row."""
    bandwidth: float
    """That of the pilot, in the units of x."""
    jumps: Jumps = NO_JUMPS


@dataclass(frozen=True)
class Trace:
    """Rows in rising x, with their peaks upwards."""

    x: Floats
    y: Floats
    weights: Floats
    is_anchor: Flags

    def part(self, start: int, end: int) -> "Trace":
        rows = slice(start, end)
        return Trace(self.x[rows], self.y[rows], self.weights[rows], self.is_anchor[rows])


def survey(trace: Trace, width: float, step: float) -> Survey:
    """`width` is the window, and `step` the usual one in x."""
    steps_in_x = np.diff(trace.x)
    if steps_in_x.all():  # Rows at one x come sorted by y, and so have no spikes.
        trace = replace(trace, y=without_spikes(trace.y, True))
    # Cells lift weak, broad peaks out of the noise, and leave the valleys between narrow ones.
    cell_width = step * max(round(math.sqrt(width / step) / 4.0), 1)
    cell, x, y, _, _ = _cells(trace.x, trace.y, trace.weights, trace.is_anchor, cell_width, step)
    gaps = (np.flatnonzero(steps_in_x > _LONGEST_GAP * width) + 1).tolist()
    steps = {_row_after(trace, cell, k, size): size for k, size in find_jumps(x, y, width)}

    def between(cuts: list[int]) -> Survey:
        edges = sorted({0, *gaps, *cuts, len(cell)})
        parts = [
            _survey_part(trace.part(*ends), width, cell_width, step) for ends in pairwise(edges)
        ]
        if len(parts) == 1:
            return parts[0]
        pilots, flags = [part.pilot for part in parts], [part.is_background for part in parts]
        bandwidth = float(np.median(np.repeat([part.bandwidth for part in parts], np.diff(edges))))
        return Survey(np.concatenate(pilots), np.concatenate(flags), bandwidth)

    whole = between([])
    while steps:
        split = between(list(steps))
        after = np.array(list(steps))
        jumps = Jumps(trace.x[after], split.pilot[after] - split.pilot[after - 1])
        # At the edge of a peak the two sides' pilots meet, or one of them bends to climb it.
        shares = jumps.sizes / list(steps.values())
        with_jumps, without = (
            _bends(trace.x, curve, jumps.positions, width)
            for curve in (split.pilot - jumps(trace.x), whole.pilot)
        )
        gained = np.append(0.0, np.cumsum(1.0 * split.is_background - whole.is_background))
        first, last = trace.x.searchsorted([jumps.positions - width, jumps.positions + width])
        gains = np.maximum(gained[last] - gained[first], 0.0) / (last - first)
        is_smoother = with_jumps < (_SMOOTHER + _WORTH * gains) * without
        is_real = (shares > 0.6) & (shares < 1.6) & is_smoother
        if is_real.all():
            return replace(split, jumps=jumps)
        steps = {row: steps[row] for row in after[is_real].tolist()}
    return whole


def _bends(x: Floats, curve: Floats, places: Floats, width: float) -> Floats:
    """How far the curve is from a parabola, within about a window of each place."""
    grid = places[:, None] + width / 4.0 * np.arange(-5.0, 6.0)
    values = np.interp(grid, x, curve, np.nan, np.nan)
    return np.asarray(np.nansum(np.abs(np.diff(values, 3)), axis=1))


def _row_after(trace: Trace, cell: Ints, found: int, size: float) -> int:
    """The first row at the new level: the split of three cells that best fits a step."""
    start, end = cell.searchsorted([found - 1, found + 2])
    y, x = trace.y[start:end], trace.x[start:end]
    shortfalls = np.cumsum(np.sign(size) * (y.mean() - y))[:-1]
    before = np.arange(1, len(y))
    scores = np.where(np.diff(x) > 0.0, shortfalls / np.sqrt(before * before[::-1]), -np.inf)
    return int(start + 1 + scores.argmax())


def _survey_part(trace: Trace, width: float, cell_width: float, step: float) -> Survey:
    cell, x, y, weights, anchors = _cells(
        trace.x, trace.y, trace.weights, trace.is_anchor, cell_width, step
    )
    if len(y) < _FEWEST_CELLS:
        return Survey(trace.y, np.ones(len(cell), np.bool_), width)
    # Under a window far beyond the data, the knots still lie within them.
    spacing = min(width, 3.0 * float(x[-1] - x[0])) / KNOTS
    coefficients, is_kept, bandwidth = fit_pilot((x - x[0]) / spacing, y, weights, anchors)
    pilot = spline.curve_at((trace.x - x[0]) / spacing, coefficients)
    return Survey(pilot, is_kept[cell], bandwidth * spacing)


@kernel
def _cells(
    x: Floats, y: Floats, weights: Floats, is_anchor: Flags, width: float, step: float
) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    """Each row's cell; each cell's mean x and y, its weight, and 1 if it holds an anchor."""
    cell, count, start = np.empty(len(x), np.int64), 0, -np.inf
    sums = np.zeros((4, len(x)))
    for i in range(len(x)):
        if x[i] - start >= width - step / 2.0:
            count, start = count + 1, x[i]
        cell[i] = count - 1
        k = at(count - 1)
        sums[2, k] += weights[i]
        share = weights[i] / sums[2, k]
        sums[0, k] += share * (x[i] - sums[0, k])
        sums[1, k] += share * (y[i] - sums[1, k])
        sums[3, k] = 1.0 if is_anchor[i] else sums[3, k]
    return cell, sums[0, :count], sums[1, :count], sums[2, :count], sums[3, :count]
