"""The background of one plane.

Spots are looked for in the means of cells, a ninth of the window wide. The surface is fitted to
tiles of a few cells each way, which makes the cost that of a few passes over the pixels.
The constants were set by simulation; `benchmarks/baselines.py` checks them on other images.
"""

import math
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array

from qtrend._core.arrays import Floats
from qtrend._jobs.background.smoother import Smoother, interpolator

_CELLS, _TILE = 9, 4
"""Cells across a window, and across a tile. Speed asks for cells of 3 pixels or more."""
_BANDWIDTHS = 0.3 * 1.4 ** np.arange(12)
"""In tiles. Below the first, the surface would follow the skirts of spots."""
_DESCENT, _ROUNDS = 4, 7
"""The first rounds have a set bandwidth, and the others choose it."""
_FEWEST_CELLS, _FEWEST_TILES = 64, 30
"""Along the longer side, however wide the window."""
_SPOT, _DIP = 2.0, 4.0
"""In deviations of a cell."""
_PRICE = 3.0
"""Of a degree of freedom. Akaike's 2 would follow the faint spots that were not left out."""
_RIM = 0.1
"""The weight of a cell beside a spot, whose skirt may lie hidden in the noise."""


def fill_surface(plane: Floats, out: Floats, width: float, sign: float) -> None:
    """Write the background of `plane` to `out`. `sign` is 1 for bright spots."""
    side = max(
        min(
            max(round(width / _CELLS), min(int(width / 2.0), 3)),
            max(plane.shape) // _FEWEST_CELLS,
        ),
        1,
    )
    to_cells = [_adder(size, side) for size in plane.shape]
    is_missing = np.isnan(plane)
    if is_missing.all():
        out[:] = np.nan
        return
    counts = _along_both(to_cells, 1.0 - is_missing)
    means = _along_both(to_cells, np.where(is_missing, 0.0, plane)) / np.maximum(counts, 1.0)
    centre = np.median(means[counts > 0.0])
    means = sign * (means - centre)
    unit = np.abs(means[counts > 0.0]).max() or 1.0

    tile = _TILE if width / side > _CELLS - 1.5 else _TILE - 1
    tile = min(tile, max(max(means.shape) // _FEWEST_TILES, 2))
    to_tiles = [_adder(size, tile) for size in means.shape]
    at_cells, at_pixels = [], []
    for size, cells, tiles in zip(plane.shape, to_cells, to_tiles, strict=True):
        places = (np.arange(size) + 0.5) * tiles.shape[0] / size - 0.5
        at_pixels.append(interpolator(places, tiles.shape[0]))
        at_cells.append(interpolator(cells @ places / (cells @ np.ones(size)), tiles.shape[0]))
    span = min(width / side, 2.0 * max(means.shape))
    nodes = _settle(means / unit, counts / counts.max(), span, tile, to_tiles, at_cells)
    np.add(_along_both(at_pixels, sign * unit * nodes), centre, out=out)


def _settle(
    y: Floats, shares: Floats, span: float, tile: int, to_tiles: list[Any], at_cells: list[Any]
) -> Floats:
    """The surface at the tiles' centres. `span` is the window in cells, and `tile` a tile."""
    is_known = shares > 0.0
    if not is_known.all():
        nearest: Any = ndimage.distance_transform_edt(~is_known, return_indices=True)[1]
        y = y[tuple(nearest)]
    floor, areas = _floor(y, span), _along_both(to_tiles, np.ones(y.shape))
    bandwidths = _BANDWIDTHS * min(span / tile / 2.0, 3.0) ** 0.5
    choice = 1
    nodes = Smoother(areas.shape, bandwidths[choice])(_along_both(to_tiles, floor) / areas)
    white = _white_noise(y, is_known) + 1e-9 * np.ptp(floor) + 1e-100
    residuals = y - _along_both(at_cells, nodes)
    # The floor cuts off a dome of light. What is left of that is flat beside the spots on it.
    weights = shares * (residuals - _floor(residuals, 0.7 * span) < 4.0 * white)
    for turn in range(_ROUNDS):
        if turn:
            weights = shares * _trust(residuals, is_known, white, to_tiles, turn >= _DESCENT)
        totals = _along_both(to_tiles, weights)
        values = nodes + _along_both(to_tiles, weights * residuals) / np.maximum(totals, 1e-9)
        # Even a faint hold on its last place keeps the surface from running away in a wide hole.
        kept = np.minimum(totals / max(totals.max(), 1e-9) + 1e-4, 1.0)
        if turn in (_DESCENT, _ROUNDS - 1):
            choice, nodes = _best_smooth(values, kept, nodes, bandwidths, choice)
        else:
            nodes = Smoother(areas.shape, bandwidths[choice]).weighted(values, kept, nodes)
        residuals = y - _along_both(at_cells, nodes)
    return nodes


def _floor(y: Floats, span: float) -> Floats:
    """Without what is narrower than the window: first the spots, and then any dark specks."""
    size = 2 * int(span / 2.0 + 0.5) + 1
    # Beyond an edge the light goes on as it was, so that a slope is not taken for a spot.
    opened = ndimage.grey_opening(np.pad(y, size // 2, "edge"), (size, size), mode="nearest")
    inside = slice(size // 2, -(size // 2))
    return np.asarray(ndimage.grey_closing(opened, (size, size), mode="nearest")[inside, inside])


def _white_noise(y: Floats, is_known: Any) -> float:
    axis = int(np.argmax(y.shape))
    bends = np.abs(np.diff(np.where(is_known, y, np.nan), 2, axis))
    bends = bends[~np.isnan(bends)]
    # Spots spoil the larger ones, so this is the lower quartile, over that of |N(0, 6)|.
    return float(np.quantile(bends, 0.25)) / 0.78 if len(bends) else 0.0


def _trust(
    residuals: Floats, is_known: Any, white: float, to_tiles: list[Any], has_rims: bool
) -> Floats:
    """0 in a spot or a dip, and 1 in the background."""
    is_low = (residuals < 0.0) & is_known
    roots = _along_both(to_tiles, np.sqrt(np.abs(residuals)) * is_low)
    lows = _along_both(to_tiles, is_low * 1.0)
    # The mean root of the depths resists outliers. Each place borrows a little from the whole.
    usual = roots.sum() / max(lows.sum(), 1.0)
    local = (ndimage.uniform_filter(roots, 5) + usual) / (ndimage.uniform_filter(lows, 5) + 1.0)
    spread = np.maximum((local / 0.822) ** 2, 0.7 * white)
    heights = residuals / _along_both([each.T for each in to_tiles], spread)
    is_spot = (heights > _SPOT) & is_known
    trust = np.where(heights < -_DIP, (_DIP / np.minimum(heights, -1.0)) ** 2, 1.0 - is_spot)
    if has_rims:
        is_clear = (heights > 1.5 * _SPOT) & is_known
        trust[ndimage.maximum_filter(is_clear, 3)] *= _RIM
    return trust


def _best_smooth(
    values: Floats, weights: Floats, start: Floats, bandwidths: Floats, choice: int
) -> tuple[int, Floats]:
    """By an information criterion, downhill from the last `choice`."""
    count = weights.sum() ** 2 / (weights**2).sum()

    def trial(place: int) -> tuple[float, int, Floats]:
        smoother = Smoother(values.shape, bandwidths[place])
        nodes = smoother.weighted(values, weights, start)
        misfit = float((weights * (values - nodes) ** 2).sum()) + 1e-300
        # As in generalised cross-validation, which keeps the search from running to interpolation.
        used = min(smoother.freedom / values.size, 0.99)
        price = _PRICE * smoother.freedom / count - 2.0 * (math.log1p(-used) + used)
        return math.log(misfit) + price, place, nodes

    best = trial(choice)
    for way in 1, -1:
        while 0 <= best[1] + way < len(bandwidths) and (other := trial(best[1] + way))[0] < best[0]:
            best = other
        if best[1] != choice:
            break
    return best[1:]


def _adder(size: int, side: int) -> Any:
    """The matrix that adds up `size` places in even groups of about `side`."""
    count = max(round(size / side), 1)
    edges = np.linspace(0, size, count + 1).round().astype(np.int64)
    return csr_array((np.ones(size), np.arange(size), edges), shape=(count, size))


def _along_both(matrices: list[Any], values: Floats) -> Floats:
    """The product that makes the larger array goes down the rows, where memory is in order."""
    down, across = matrices
    if down.shape[0] > down.shape[1]:
        return np.asarray(down @ (across @ values.T).T)
    return np.asarray((across @ (down @ values).T).T)
