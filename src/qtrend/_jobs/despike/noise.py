"""The deviation of the noise around each cell of a stack of planes."""

import numpy as np

from qtrend._core.arrays import Floats

_BLOCK_LENGTH, _BLOCK_SIDE = 128, 16
"""Enough cells for a median to be right to about a tenth, along a series and in an image."""
_MEDIAN_SIZES = {1: 0.6745 * 2**0.5, 4: 0.6745 * 70**0.5}
"""The median size of the differences of each order, for normal noise of deviation 1."""
_CHANCE = 1.4
"""A block within this factor of the usual one differs by chance, and takes the usual value."""
_FEW = 8
"""The noise of so few cells is often measured at half its size, so it is doubled."""
_SAMPLE = 4096


def local_noise(planes: Floats) -> Floats:
    """Slopes inflate the first differences and crowded spikes the fourth, so the lesser counts."""
    _, height, length = planes.shape
    rows = min(height, _BLOCK_SIDE)
    noise = np.full(planes.shape, np.nan)
    for order, size in _MEDIAN_SIZES.items():
        if length > order**2:  # A handful of fourth differences overlap, and say little.
            sizes = np.abs(np.diff(planes, order))
            columns = min(length - order, max(_BLOCK_LENGTH // rows, _BLOCK_SIDE))
            down, own_row = _blocks(height, rows, height)
            across, own_column = _blocks(length - order, columns, length)
            blocks = sizes[:, down[:, None, :, None], across[None, :, None, :]]
            own = _middles(blocks.reshape(*blocks.shape[:3], -1)) / size
            usual = _middles(own.reshape(len(own), -1))[:, None, None]
            own = np.where((own < _CHANCE * usual) & (usual < _CHANCE * own), usual, own)
            np.fmin(noise, own[:, own_row][:, :, own_column], out=noise)
    noise *= 1.0 + _FEW / (height * length)
    # Most differences of small counts are 0, and their tail is long. A step covers both.
    steps = np.maximum(_rounding(planes), _held_steps(planes))
    np.hypot(np.nan_to_num(noise), steps[:, None, None], out=noise)
    return noise


def _blocks(total: int, side: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """The members of blocks that cover `total` places, and the block of each of `cells`."""
    count = -(-total // side)
    starts = np.linspace(0, total - side, count).astype(np.int64)
    return starts[:, None] + np.arange(side), np.arange(cells) * count // cells


def _middles(blocks: Floats) -> Floats:
    """Medians along the last axis without NaN, blurred so as not to jump between whole numbers."""
    counts = np.count_nonzero(~np.isnan(blocks), axis=-1, keepdims=True)
    ranks = (counts * np.linspace(0.35, 0.65, 9)).astype(np.int64)
    middles: Floats = np.take_along_axis(np.sort(blocks), ranks, -1).mean(axis=-1)
    return middles


def _rounding(planes: Floats) -> Floats:
    """What each plane's values were rounded to, or 0."""
    flat = planes.reshape(len(planes), -1)
    sample = np.sort(flat[:, :: max(flat.shape[1] // _SAMPLE, 1)])
    gaps = np.nan_to_num(np.diff(sample))
    least = np.min(gaps, axis=1, where=gaps > 0.0, initial=np.inf)
    # One gap may be a spike on a constant. Two of the least size make a scale.
    is_least = np.abs(gaps / least[:, None] - 1.0) < 1e-3
    is_whole = ~(sample % 1.0 > 0.0).any(axis=1)
    return np.where(is_least.sum(axis=1) > 1, least, is_whole.astype(np.float64))


def _held_steps(planes: Floats) -> Floats:
    """The usual change, where readings are repeated as by a logger that outruns its sensor."""
    rows = planes[:, :: max(planes[0].size // _SAMPLE, 1)]
    changes = np.abs(np.diff(rows, prepend=np.nan)).reshape(len(planes), -1)
    held, moved = np.count_nonzero(changes == 0.0, 1), np.count_nonzero(changes > 0.0, 1)
    # Changes that are rarer than this may be the spikes themselves.
    is_held = (2 * held > moved) & (3 * moved > held)
    steps = np.zeros(len(planes))
    steps[is_held] = _middles(np.where(changes > 0.0, changes, np.nan)[is_held])
    return steps
