"""Spectra and star fields with spikes at random places, peaks included."""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage


def spectra(rng, count=40, width=5.0, shape="gauss", tallest=300.0, length=1000):
    """Twelve peaks on a hump, from 10 to `tallest` high."""
    centres = rng.uniform(0, length, (count, 12, 1))
    heights = np.exp(rng.uniform(np.log(10), np.log(tallest), centres.shape))
    squares = (2 * (np.arange(length) - centres) / width) ** 2
    peaks = heights * (2.0**-squares if shape == "gauss" else 1 / (1 + squares))
    return peaks.sum(axis=1) + 20 * np.sin(np.linspace(0.2, 3, length))


def stars(rng, side=256, width=3.0, tallest=1000.0):
    """A star for every 1,000 pixels, on a sloping sky."""
    count = side**2 // 1000
    heights = np.exp(rng.uniform(np.log(10), np.log(tallest), (count, 1)))
    offsets = np.arange(side) - rng.uniform(0, side, (2, count, 1))
    down, across = 2.0 ** -((2 * offsets / width) ** 2)
    return (heights * down).T @ across + np.linspace(5, 15, side)


def spiked(rng, truth, is_image, poisson=False, sizes=(10, 100), gain=25.0):
    """One spike for every 300 cells, 1 or 2 across, of `sizes` deviations of the noise there."""
    truth = gain * truth if poisson else truth
    deviation = np.sqrt(truth) if poisson else np.ones(truth.shape)
    clean = rng.poisson(truth) if poisson else rng.normal(truth)
    added = np.zeros(truth.shape)
    for _ in range(truth.size // 300):
        row, column = rng.integers(truth.shape)
        down, across = rng.integers(1, 3, 2)
        box = np.s_[row : row + (down if is_image else 1), column : column + across]
        if not added[max(row - 2, 0) : row + 4, max(column - 2, 0) : column + 4].any():
            added[box] = np.exp(rng.uniform(*np.log(sizes)))
    y = clean + np.ceil(added * deviation).astype(int) if poisson else clean + added
    rise = ndimage.morphological_gradient(truth, (3 if is_image else 1, 3))
    return SimpleNamespace(
        y=y, truth=truth, deviation=deviation, mask=added > 0, is_on_peak=rise > 2 * deviation
    )
