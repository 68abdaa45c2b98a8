"""Tiles spread over a large lattice, which stand for it while lam is chosen."""

import math
from collections.abc import Sequence

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._graph.network import Network
from qtrend._graph.problem import GraphProblem

_FEWEST_CELLS, _LEAST_SHARE = 2**16, 1.0 / 8.0
_TILE_CELLS, _SHORTEST_SIDE = 4096, 24


def sample_tiles(y: Floats, weights: Floats, prices: Sequence[float]) -> GraphProblem | None:
    """None if they would save little, or hold too few data."""
    share = max(_FEWEST_CELLS / np.count_nonzero(weights), _LEAST_SHARE)
    joined = [side for side, price in zip(y.shape, prices, strict=True) if price and side > 1]
    width = max(round(_TILE_CELLS ** (1.0 / max(len(joined), 1))), _SHORTEST_SIDE)
    long_axes = sum(side >= 2 * width for side in joined)
    if share > 0.6 or not long_axes:
        return None
    bands, tile_prices = [], []
    for side, price in zip(y.shape, prices, strict=True):
        count, length = 1, side
        if price and side >= 2 * width:
            count, length = math.floor(side * share ** (1.0 / long_axes) / width) or 1, width
        middles = (2 * np.arange(count) + 1) * side // (2 * count)
        bands.append(middles[:, None] + np.arange(length) - length // 2)
        tile_prices += [0.0, price]
    cells = np.ix_(*(band.ravel() for band in bands))
    if np.count_nonzero(weights[cells]) < _FEWEST_CELLS / 8:
        return None
    network = Network.lattice([side for band in bands for side in band.shape], tile_prices)
    return GraphProblem(network, y[cells].ravel(), weights[cells].ravel())
