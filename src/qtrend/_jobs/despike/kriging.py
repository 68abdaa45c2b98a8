"""Each suspect against what its neighbours predict for it.

The neighbours are taken for a smooth random surface plus noise, with the amplitude and the length
that are likeliest for them. On flat ground the prediction is their mean, and is good to the noise.
On a peak or an edge it follows the curve, and its deviation grows with the sharpness that is there.
"""

from functools import cache

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import kernel, vector_kernel

_AMPLITUDES = np.array([0.0, *2.0 ** np.arange(17.0)])
"""Of the surface, in deviations of the noise."""
_LEAST_NOISE = 1e-4
"""As a share of the neighbours' range, which keeps noiseless data within `_AMPLITUDES`."""
_PLAINLY_GOOD = 1.0
"""A suspect within so many deviations need not wait its turn, which saves most of the rounds."""
_LENGTHS = np.array([3.5, 7.0])
"""Of the Cauchy covariance, in cells. It is that of Lorentzian peaks of this width at half height.

The longer finds spikes on ordinary peaks, and the shorter spares the tips of narrow ones.
"""


@cache
def precisions(is_series: bool, width: int) -> tuple[Ints, Floats, Floats]:
    """A window's offsets; and by length and amplitude, its inverse covariance and log volume."""
    reach = np.array([0, width + 3] if is_series else [max(width, 2)] * 2)
    offsets = np.array(list(np.ndindex(*(2 * reach + 1)))) - reach
    # Past the nearest cells, eight rays see round a wide spike at a fraction of a square's cost.
    near, far = np.sort(np.abs(offsets)).T
    offsets = offsets[(far <= 2) | (near == 0) | (near == far)]
    squares = ((offsets[:, None] - offsets) ** 2).sum(axis=-1)
    sizes, vectors = np.linalg.eigh(1.0 / (1.0 + squares / _LENGTHS[:, None, None] ** 2))
    variances = 1.0 + _AMPLITUDES[:, None, None] ** 2 * sizes.clip(0.0)[:, None, None]
    inverses = vectors[:, None] / variances @ vectors.swapaxes(1, 2)[:, None]
    inverses, variances = np.concatenate(inverses), np.concatenate(variances)
    sums = inverses.sum(axis=2, keepdims=True)  # The level is unknown, so it is projected out.
    totals = sums.sum(axis=1, keepdims=True)
    volumes = np.log(variances).sum(axis=(1, 2)) + np.log(totals.ravel())
    return offsets, inverses - sums * sums.swapaxes(1, 2) / totals, volumes


def convict(
    planes: Floats, noise: Floats, mask: Flags, width: int, thresholds: Floats
) -> tuple[Floats, Flags]:
    """The planes with their spikes filled in, and which of the suspects in `mask` those are.

    Suspects vouch for no one. The least odd of each group is cleared first, and then helps to
    predict the rest, so that the good cells of a peak expose a spike among them.
    """
    offsets, inverses, volumes = precisions(planes.shape[1] == 1, width)
    mask, filled, scores = mask.copy(), planes.copy(), np.zeros(planes.shape)
    places, is_stale = np.argwhere(mask), mask.copy()
    while len(stale := places[is_stale[*places.T]]):
        _predict(planes, noise, mask, stale, offsets, inverses, volumes, filled, scores)
        is_stale[*stale.T] = False
        cleared = _weakest(scores, mask, np.ascontiguousarray(places), thresholds)
        mask[*places[cleared].T] = False
        _mark_windows(is_stale, places[cleared], offsets)
        places = places[~cleared]
    return np.where(mask, filled, planes), mask


def _mark_windows(marks: Flags, places: Ints, offsets: Ints) -> None:
    cells = (places[:, None, 1:] + offsets).clip(0, np.array(marks.shape[1:]) - 1)
    marks[places[:, :1], cells[..., 0], cells[..., 1]] = True


@kernel
def _weakest(scores: Floats, mask: Flags, places: Ints, thresholds: Floats) -> Flags:
    """Whether each place scores under its threshold, and no suspect beside it scores less."""
    _, height, length = scores.shape
    weakest = np.zeros(len(places), np.bool_)
    for k in range(len(places)):
        plane, row, column = places[k, 0], places[k, 1], places[k, 2]
        own = scores[plane, row, column]
        weakest[k] = own < thresholds[plane, row, column]
        if own < _PLAINLY_GOOD:
            continue
        for i in range(max(row - 1, 0), min(row + 2, height)):
            for j in range(max(column - 1, 0), min(column + 2, length)):
                if mask[plane, i, j] and scores[plane, i, j] < own:
                    weakest[k] = False
    return weakest


@kernel
def _predict(
    planes: Floats,
    noise: Floats,
    mask: Flags,
    places: Ints,
    offsets: Ints,
    inverses: Floats,
    volumes: Floats,
    filled: Floats,
    scores: Floats,
) -> None:
    """Set each place's prediction, and how many of its deviations the cell lies from it."""
    _, height, length = planes.shape
    size = len(offsets)
    values, unknown, work = np.empty(size), np.empty(size, np.int64), np.empty((size, size + 1))
    for k in range(len(places)):
        plane, row, column = places[k, 0], places[k, 1], places[k, 2]
        count, low, high = 0, np.inf, -np.inf
        for cell in range(size):
            i, j = row + offsets[cell, 0], column + offsets[cell, 1]
            is_known = 0 <= i < height and 0 <= j < length and not mask[plane, i, j]
            values[cell] = value = planes[plane, i, j] if is_known else np.nan
            if not np.isnan(value):
                low, high = min(low, value), max(high, value)
            elif cell != size // 2:
                unknown[count] = cell
                count += 1
        unknown[count] = size // 2
        scores[plane, row, column] = 0.0
        if size - count < 4:  # Under three neighbours say nothing of their own scatter.
            continue
        unit = max(noise[plane, row, column], _LEAST_NOISE * (high - low), 1e-12 * abs(low), 1e-150)
        for cell in range(size):
            values[cell] = 0.0 if np.isnan(values[cell]) else (values[cell] - low) / unit
        mean, variance, is_flat = _likeliest(inverses, volumes, values, unknown[: count + 1], work)
        mean = low + unit * mean
        # Where no neighbour is negative, as with counts, neither is the repair.
        filled[plane, row, column] = max(mean, 0.0) if low >= 0.0 else mean
        # A tip may be sharper than its flanks suggest, so it may bulge twice as far as predicted.
        bulge = 0.0 if is_flat else _bulge(planes[plane], mask[plane], row, column, mean)
        unexplained = abs(planes[plane, row, column] - mean) - bulge
        scores[plane, row, column] = unexplained / (unit * np.sqrt(variance))


@kernel
def _bulge(plane: Floats, mask: Flags, row: int, column: int, value: float) -> float:
    """How far a parabola through `value` and the nearest known cells bends in one step.

    At an end of the data it is the slope instead, since a peak may turn there.
    """
    total, axes = 0.0, 0
    for down in range(2):
        slopes, span, sides = 0.0, 0, 0
        for sign in (-1, 1):
            for step in range(1, 4):
                i, j = row + sign * step * down, column + sign * step * (1 - down)
                is_inside = 0 <= i < plane.shape[0] and 0 <= j < plane.shape[1]
                if is_inside and not mask[i, j] and not np.isnan(plane[i, j]):
                    slopes += (value - plane[i, j]) / step
                    span, sides = span + step, sides + 1
                    break
        if sides:
            total, axes = total + abs(slopes) / span, axes + 1
    return total / max(axes, 1)


@kernel
def _likeliest(
    inverses: Floats, volumes: Floats, values: Floats, unknown: Ints, work: Floats
) -> tuple[float, float, bool]:
    """The last `unknown`'s mean and variance under the likeliest surface, and if that is flat."""
    least, mean, variance, misfit = _leave_out(inverses[0], values, unknown, work)
    least, is_flat, freedom = least + volumes[0], True, len(values) - len(unknown) - 1
    if misfit < freedom + np.sqrt(2.0 * freedom):  # As noise alone is, five times in six.
        return mean, variance, is_flat
    rungs = len(_AMPLITUDES)
    for first in range(0, len(inverses), rungs):
        best, stride, lowest = first, rungs // 2, np.inf
        while stride:
            for trial in (best - stride, best + stride):
                if first < trial < first + rungs:
                    cost, guess, spread, _ = _leave_out(inverses[trial], values, unknown, work)
                    cost += volumes[trial]
                    if cost < lowest:
                        lowest, best = cost, trial
                    if cost < least:
                        least, mean, variance, is_flat = cost, guess, spread, False
            stride //= 2
    return mean, variance, is_flat


@vector_kernel
def _leave_out(
    inverse: Floats, values: Floats, unknown: Ints, work: Floats
) -> tuple[float, float, float, float]:
    """The deviance of the known `values`, the last `unknown`'s mean and variance, and the χ².

    The deviance lacks the whole window's log volume. Noise may exceed its estimate, as on a
    bright peak of counts, so the variance is scaled up by any excess of the χ².
    """
    count, misfit, volume = len(unknown), 0.0, 0.0
    for i in range(len(values)):
        total = 0.0
        for j in range(len(values)):
            total += inverse[i, j] * values[j]
        work[i, -1] = total
        misfit += total * values[i]
    for i in range(count):
        work[i, count] = work[unknown[i], -1]
        for j in range(i, count):
            work[i, j] = inverse[unknown[i], unknown[j]]
    for pivot in range(count):
        misfit -= work[pivot, count] ** 2 / work[pivot, pivot]
        volume += np.log(work[pivot, pivot])
        for i in range(pivot + 1, count):
            factor = work[pivot, i] / work[pivot, pivot]
            for j in range(i, count + 1):
                work[i, j] -= factor * work[pivot, j]
    variance = 1.0 / work[count - 1, count - 1]
    freedom = len(values) - count - 1
    excess = max(misfit / freedom, 1.0)
    deviance = volume + freedom * np.log(excess) + misfit / excess
    return deviance, -work[count - 1, count] * variance, excess * variance, misfit
