"""The default lam of dyadic CART: fit the black squares of a chessboard, and predict the white."""

import math
from functools import partial, reduce

import numpy as np

from qtrend._cart.dyadic import Halvings, best_partition
from qtrend._cart.dyadic_losses import measure_boxes
from qtrend._core.arrays import Flags, Floats
from qtrend._core.selection import Selection
from qtrend._select.holdout import HeldOutSearch

_STEP = math.sqrt(2.0)
_PATIENCE, _MOST_STEPS = 5, 60
_PLENTY = 100_000
"""With this many cells, the colours need not swap roles."""
_LOUDEST_VOTE = 20.0
"""Between two lams, a cell counts for at most this much noise, or the span of the bulk of y."""
_LITTLE_GROWTH = 0.15
"""Differences that grow by less than this as their lag doubles have left the correlation behind."""
_SAMPLE = 50_000


def choose_lam(y: Floats, weight: Floats, tau: float, axes: list[Halvings]) -> Selection:
    """Walk both ways from the scale of the noise, until the held-out loss has stopped falling."""
    y = np.where(weight > 0.0, y, np.nan)
    scale = _difference(y, 1) or float(np.nanmax(y) - np.nanmin(y)) / y.size or 1.0
    sample = y[weight > 0.0][:: np.count_nonzero(weight) // _SAMPLE | 1]
    limit = max(_LOUDEST_VOTE * scale, _span(sample, 0.01))
    unit = scale * (usual_weight := float(weight[weight > 0.0].mean()))
    # Spikes go all at once, at a lam near their height, which may lie beyond a rise in the loss.
    tallest = _span(sample, 0.001) * usual_weight / 2.0
    board = _Board(y, weight, tau, axes)
    search = HeldOutSearch(2.0 * unit, _STEP, board.predict, partial(board.change, limit=limit))
    search.score(0)
    for way in 1, -1:
        idle = 0
        for point in range(way, way * (_MOST_STEPS + 1), way):
            idle = 0 if search.score(point) else idle + 1
            if idle >= _PATIENCE and (way < 0 or search.lam(point) > tallest):
                break
    return search.selection("cv", search.best()[-1])


def _span(values: Floats, tail: float) -> float:
    """The range of `values` without the share `tail`, and at least one value, at each end."""
    cut = min(math.ceil(tail * len(values)), (len(values) - 1) // 2)
    return float(np.ptp(np.sort(values)[cut : len(values) - cut]))


class _Board:
    def __init__(self, y: Floats, weight: Floats, tau: float, axes: list[Halvings]) -> None:
        self._tau, self._axes = tau, axes
        used = weight > 0.0
        black = _black_squares(y.shape, _square_width(y)) & used
        if not 0.25 <= black.sum() / used.sum() <= 0.75:  # The gaps follow the squares.
            black = used & (np.cumsum(used).reshape(y.shape) % 2 == 1)
        colours = [black, used & ~black]
        self._folds = [
            (measure_boxes(y, weight * train, tau, axes), np.flatnonzero(used & ~train))
            for train in colours[: 2 if 1 < used.sum() < _PLENTY else 1]
        ]
        held_out = np.concatenate([cells for _, cells in self._folds])
        self._y, self._weight = y.ravel()[held_out], weight.ravel()[held_out]

    def predict(self, lam: float) -> tuple[Floats, float]:
        """The fit at the held-out cells, and its mean number of boxes."""
        predictions, boxes = [], 0
        for (levels, losses), held_out in self._folds:
            partition = best_partition(self._axes, levels, losses.copy(), lam)
            predictions.append(partition.paint().ravel()[held_out])
            boxes += len(partition.level)
        return np.concatenate(predictions), boxes / len(self._folds)

    def change(self, before: Floats, after: Floats, limit: float) -> float:
        """The rise in held-out loss, in which no outlier, fitted or held out, outvotes the rest."""
        moved = np.flatnonzero(before != after)
        before, after = before[moved], after[moved]
        y = np.clip(self._y[moved], np.minimum(before, after), np.maximum(before, after))
        rise = self._tau * (before - after) + np.maximum(after - y, 0) - np.maximum(before - y, 0)
        return float((self._weight[moved] * np.clip(rise, -limit, limit)).sum())


def _black_squares(shape: tuple[int, ...], width: int) -> Flags:
    stripes = (index // width % 2 == 1 for index in np.indices(shape, sparse=True))
    return np.asarray(reduce(np.logical_xor, stripes))


def _square_width(y: Floats) -> int:
    """Wider than the reach of correlated noise, which is where differences stop growing with lag.

    Differences that never level off are the signal's.
    """
    lag, difference, little = 1, _difference(y, 1), _LITTLE_GROWTH
    while 4 * lag**2 <= max(y.shape) and difference > 0.0:
        further = _difference(y, 2 * lag)
        growth = further / difference - 1.0
        if growth <= little:
            return 1 if lag == 1 else 2 * lag
        lag, difference, little = 2 * lag, further, min(growth / 3.0, _LITTLE_GROWTH)
    return 1


def _difference(y: Floats, lag: int) -> float:
    """A clipped mean of the distances between cells `lag` apart along the longest axis."""
    lines = np.moveaxis(y, int(np.argmax(y.shape)), -1)
    distances = np.abs(lines[..., lag:] - lines[..., :-lag]).ravel()[:: y.size // _SAMPLE | 1]
    distances = distances[~np.isnan(distances)]
    if not distances.any():
        return 0.0
    cap = np.quantile(distances[distances > 0.0], 0.75, method="lower")
    return float(np.minimum(distances, cap).mean())
