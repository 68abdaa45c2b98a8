"""The cells that may be spikes. Planes are stacked on the first axis; a series has one row."""

import itertools

import numpy as np
from scipy import ndimage

from qtrend._core.arrays import Flags, Floats, Ints, sum_by
from qtrend._graph.graph import denoise_graph

_HELD = 10.0
"""A weight that no `lam` here can move."""
_LONGEST_TRACK = 32
"""In cells. Few cosmic rays graze a sensor for longer, so a longer line is part of the scene."""
_LEAST_STUCK, _LEAST_STUCK_SHARE = 10, 0.002
"""So many spikes of one value are no chance, and are more than a sensor has saturated pixels."""
_FOURTH_DIFFERENCE = np.array([1.0, -4.0, 6.0, -4.0, 1.0])


def off_the_median(planes: Floats, limits: Floats, width: int) -> Flags:
    """The cells that a close median fit misses by most of their `limits`."""
    residuals = _median_residuals(planes, limits, width)
    # The fit stops at a spike's highest neighbour, which noise has raised.
    above, below = residuals > 0.6 * limits, residuals < -0.6 * limits
    if planes.shape[1] == 1:
        return above | below
    return _without_lines(above, width, True) | _without_lines(below, width, False)


def _median_residuals(planes: Floats, limits: Floats, width: int) -> Floats:
    """The fit is free only beside a steep step, which on most data spares nearly all its cost."""
    shape, axes = planes.shape, _axes(planes)
    sides = [
        ((slice(None),) * axis + (slice(-1),), (slice(None),) * axis + (slice(1, None),))
        for axis in axes
    ]
    free, present = np.zeros(shape, bool), ~np.isnan(planes)
    for first, second in sides:
        is_steep = np.abs(planes[first] - planes[second]) > limits[first]
        free[first] |= is_steep
        free[second] |= is_steep
    if width > 2:  # The middle of a wide spike is beside no step.
        free = ndimage.maximum_filter(free, 2 * ((width - 1) // 2) + 1, axes=axes)
    residuals, shares = np.zeros(shape), np.ones(shape)
    # At an end a spike has only one side, so it is given half the weight.
    for axis, end in itertools.product(axes, (slice(width), slice(-width, None))):
        band = (slice(None),) * axis + (end,)
        free[band] |= free[band].any(axis, keepdims=True)
        shares[band] /= 2.0
    if not free.any():
        return residuals
    places, pairs = np.arange(planes.size).reshape(shape), []
    for first, second in sides:
        is_edge = (free[first] | free[second]) & present[first] & present[second]
        pairs.append(np.stack([places[first][is_edge], places[second][is_edge]], 1))
    edges, used = np.concatenate(pairs), np.zeros(planes.size, bool)
    used[edges] = True
    # The median drops a run under 4 lam cells long, and a square under 8 lam cells wide.
    fit = denoise_graph(
        planes.ravel()[used],
        edges=(used.cumsum() - 1)[edges],
        lam=(width + 0.4) / (4 * len(axes)),
        weights=(shares * np.where(free, 1.0, _HELD * width)).ravel()[used],
    )
    residuals.ravel()[used] = fit.residuals
    return residuals


def _without_lines(marks: Flags, width: int, keeps_tracks: bool) -> Flags:
    """The median also drops thin lines. Only a short, straight, bright one is a cosmic ray."""
    touching = np.zeros((3, 3, 3), bool)
    touching[1] = True
    labels, _ = ndimage.label(marks, touching)
    _, rows, columns = np.nonzero(marks)
    group = labels[marks].astype(np.int64) - 1
    counts = np.bincount(group)

    def mean(values: Floats | Ints) -> Floats:
        return (sum_by(group, values.astype(np.float64)) / counts)[group]

    down, across = rows - mean(rows), columns - mean(columns)
    middle = mean(down**2 + across**2) / 2.0
    spread = np.hypot(mean(down**2 - across**2) / 2.0, mean(down * across))
    # The sides of the box that has the same second moments.
    length, breadth = np.sqrt(12.0 * np.array([middle + spread, middle - spread]) + 1.0)
    is_track = (length <= _LONGEST_TRACK) & (breadth <= width + 0.5) & keeps_tracks
    kept = np.zeros_like(marks)
    kept[marks] = (length <= 2 * width + 2) | is_track  # Two spikes may touch.
    return kept


def on_slopes(planes: Floats, limits: Floats, width: int) -> Flags:
    """A steep slope hides a spike from the median. Fourth differences are blind to slopes."""
    axes = _axes(planes)

    def bends(values: Floats) -> Floats:
        each = (ndimage.correlate1d(values, _FOURTH_DIFFERENCE, k, mode="nearest") for k in axes)
        return sum(each, np.zeros(()))

    def summed(values: Floats, box: list[Ints]) -> Floats:
        return sum((np.roll(values, -cell, (0, 1, 2)) for cell in box[1:]), values)

    impulse = np.zeros((1, 7, 7))
    impulse[0, 3, 3] = 1.0
    sides = [range(1, min(width, 2) + 1) if axis in axes else [1] for axis in range(3)]
    boxes = [list(map(np.array, np.ndindex(shape))) for shape in itertools.product(*sides)]
    bent = np.nan_to_num(bends(planes), copy=False)
    scores = [np.abs(summed(bent, b)) / np.linalg.norm(summed(bends(impulse), b)) for b in boxes]
    best = np.maximum.reduce(scores)
    # A spike also bends the two cells on each side of it.
    is_best = (best > 0.8 * limits) & (best == ndimage.maximum_filter(best, 5, axes=axes))
    corners, marks = np.argwhere(is_best), np.zeros(planes.shape, bool)
    for box, score in zip(boxes, scores, strict=True):
        own = corners[score[is_best] == best[is_best]]
        for cell in box:
            marks[*np.minimum(own + cell, np.array(planes.shape) - 1).T] = True
    return marks & ~np.isnan(planes)


def stuck(planes: Floats, spikes: Flags) -> Flags:
    """Salt and pepper: lone cells at an extreme value, where that value is often a spike."""
    marks = np.zeros(planes.shape, bool)
    least = max(_LEAST_STUCK, _LEAST_STUCK_SHARE * planes[0].size)
    for extreme in (np.fmin, np.fmax):
        is_extreme = planes == extreme.reduce(planes, (1, 2), keepdims=True)
        found = np.count_nonzero(is_extreme & spikes, (1, 2), keepdims=True)
        if (found >= least).any():
            crowding = ndimage.uniform_filter(is_extreme, 3, np.float32, axes=_axes(planes))
            is_lone = is_extreme & (crowding < 0.5)
            lone = np.count_nonzero(is_lone, (1, 2), keepdims=True)
            marks |= is_lone & (found >= np.maximum(least, lone / 20))
    return marks


def _axes(planes: Floats) -> tuple[int, ...]:
    return (2,) if planes.shape[1] == 1 else (1, 2)
