"""What each row's neighbours alone say: the size of the noise, and whether the row stands out."""

from dataclasses import dataclass

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.compiled import inlined, kernel
from qtrend._core.series import Series
from qtrend._select.local import local_mean

_BLOCKS, _MARGIN = (50, 15), 1.3
"""Chance seldom lowers the estimate from the shorter blocks by this factor."""
_TRIMMED_MEAN = 0.56
"""What `local_mean` makes of the sizes of standard normal noise."""
_DEVIATIONS = 3.0
"""Well inside any default fence, so that every outlier stands out first."""
_LONE = 4.5
"""Times the median bend: three deviations of normal noise."""


def _usual(sizes: Floats) -> Floats:
    """The deviation near each of these sizes: a steady one, unless a closer one is well below."""
    steady, close = (local_mean(sizes, block) for block in _BLOCKS)
    return np.minimum(steady, _MARGIN * close) / _TRIMMED_MEAN


@dataclass(frozen=True)
class Neighbours:
    """At each site."""

    between: Floats
    """The line between the sites on either side."""
    reached: Floats
    """How low and how high that line, or one that carries on from either side, could put a row."""
    deviation: Floats
    """That of independent noise which would make the series as jagged as it is nearby."""
    unrest: Floats
    """The same, or more where the series bends close by."""
    low: Floats
    high: Floats
    """A row beyond these stands out."""

    @classmethod
    def of(cls, series: Series, least: float) -> "Neighbours":
        """Nothing within `least` of its neighbours stands out."""
        x, rows, y = series.x, series.rows, series.rows.y
        if len(y) > len(x):  # The median of each site stands for it.
            starts = rows.site.searchsorted(np.arange(len(x) + 1))
            ends = starts[:-1] + starts[1:]
            y = y[(ends - 1) // 2] / 2.0 + y[ends // 2] / 2.0
        if len(x) < 5:  # Too few to show a curve, so all the rows are neighbours.
            middle = np.full(len(x), np.median(y))
            spread = np.full(len(x), np.median(np.abs(rows.y - middle[0])))
            reach = _DEVIATIONS * spread + least
            return cls(
                middle,
                np.array([middle, middle]),
                0.0 * spread,
                spread,
                middle - reach,
                middle + reach,
            )

        between, bends = _between(x, y)
        deviation = _usual(bends) / np.sqrt(1.5)
        stride = _usual(np.abs(np.diff(y))) / np.sqrt(2.0)
        if len(x) < _BLOCKS[0] and bends.max() > _LONE * np.median(bends):
            # A spike bends the series at three sites, too many of so few for trimming to remove.
            deviation = np.minimum(deviation, _without_spike(x, y, int(bends[1:-1].argmax()) + 1))
        reached, bounds, unrest = np.empty((2, len(x))), np.empty((2, len(x))), np.empty(len(x))
        _reach(x, y, between, bends, deviation, least, reached, unrest)
        _narrow(y, stride, least, reached, bounds)
        for inwards in slice(None), slice(None, None, -1):
            _narrow_end(y[inwards], _DEVIATIONS * stride[inwards][0] + least, bounds[:, inwards])
        return cls(between, reached, deviation, unrest, bounds[0], bounds[1])


def _narrow_end(y: Floats, reach: float, bounds: Floats) -> None:
    """The second and third sites belong between the first and the median of the first five."""
    low, high = sorted([y[0], np.sort(y[:5])[2]])
    bounds[0, 1:3] = np.maximum(bounds[0, 1:3], low - reach)
    bounds[1, 1:3] = np.minimum(bounds[1, 1:3], high + reach)


def _without_spike(x: Floats, y: Floats, bent: int) -> float:
    """The deviation of the others. The spike is at the most `bent` site, or an end beside it."""
    spikes = {bent} | ({0, len(x) - 1} & {bent - 1, bent + 1})
    others = (_between(np.delete(x, spike), np.delete(y, spike))[1] for spike in spikes)
    # With the spike gone there is nothing to trim, and so few sizes must all count.
    return float(np.sqrt(np.square(min(others, key=np.sum)[1:-1]).mean() / 1.5))


@inlined
def _line(x: Floats, y: Floats, first: int, second: int, site: int) -> float:
    return float(
        y[first] + (y[second] - y[first]) * ((x[site] - x[first]) / (x[second] - x[first]))
    )


@kernel
def _between(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The line between each site's neighbours, and how far the site is from it."""
    last = len(x) - 1
    between, bends = np.empty(last + 1), np.empty(last + 1)
    for i in range(1, last):
        between[i] = _line(x, y, i - 1, i + 1, i)
        bends[i] = abs(y[i] - between[i])
    between[0], between[last] = _line(x, y, 1, 2, 0), _line(x, y, last - 1, last - 2, last)
    bends[0], bends[last] = bends[2], bends[last - 2]
    return between, bends


@kernel
def _reach(
    x: Floats,
    y: Floats,
    between: Floats,
    bends: Floats,
    deviation: Floats,
    least: float,
    reached: Floats,
    unrest: Floats,
) -> None:
    """Fill `reached` and `unrest`."""
    last = len(x) - 1
    for i in range(last + 1):
        # On a curve, the bend two sites away is much like this one; beside a spike it is not.
        apart = min(bends[abs(i - 2)], bends[last - abs(last - i - 2)])
        unrest[i] = max(deviation[i], apart)
        low = high = between[i]
        # At a jump or a corner, the line from one side still predicts the row.
        for side in -1, 1:
            if 0 <= i + 2 * side <= last:
                line = _line(x, y, i + side, i + 2 * side, i)
                doubt = _DEVIATIONS * 2.0**0.5 * deviation[i]  # So much of its slope is noise.
                flatter = min(max(y[i + side], line - doubt), line + doubt)
                low, high = min(low, line, flatter), max(high, line, flatter)
        reach = _DEVIATIONS * unrest[i] + least
        reached[0, i], reached[1, i] = low - reach, high + reach


@inlined
def _median_of_three(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def _narrow(y: Floats, stride: Floats, least: float, reached: Floats, bounds: Floats) -> None:
    """A running median of 7 is steadier in noise, and sees bursts. It lags on slopes."""
    for i in range(len(y)):
        bounds[0, i], bounds[1, i] = reached[0, i], reached[1, i]
    for i in range(3, len(y) - 3):
        # Merge the sorted threes on either side as far as their middle pair.
        a, b, c, d, e, f = y[i - 3], y[i - 2], y[i - 1], y[i + 1], y[i + 2], y[i + 3]
        first = max(min(a, b, c), min(d, e, f)), min(max(a, b, c), max(d, e, f))
        left, right = _median_of_three(a, b, c), _median_of_three(d, e, f)
        lower, upper = max(min(first), min(left, right)), min(max(first), max(left, right))
        middle, reach = _median_of_three(lower, upper, y[i]), _DEVIATIONS * stride[i - 1] + least
        bounds[0, i] = max(bounds[0, i], middle - reach)
        bounds[1, i] = min(bounds[1, i], middle + reach)
