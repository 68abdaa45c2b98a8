"""What each row's neighbours alone say: the size of the noise, and whether the row stands out."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qtrend._core.arrays import Floats
from qtrend._core.series import Series
from qtrend._select.local import local_mean

_BLOCKS, _MARGIN = (50, 15), 1.3
"""Chance seldom lowers the estimate from the shorter blocks by this factor."""
_TRIMMED_MEAN = 0.56
"""What `local_mean` makes of the sizes of standard normal noise."""
_DEVIATIONS = 3.0
"""Well inside any default fence, so that every outlier stands out first."""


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

        gaps, steps = np.diff(x), np.diff(y)
        onward = y[1:-1] + steps[:-1] * (gaps[1:] / gaps[:-1])
        backward = y[1:-1] - steps[1:] * (gaps[:-1] / gaps[1:])
        inner = y[:-2] + (y[2:] - y[:-2]) * (gaps[:-1] / (gaps[:-1] + gaps[1:]))
        between = np.concatenate([backward[:1], inner, onward[-1:]])
        bends = np.pad(np.abs(y[1:-1] - inner), 1, "reflect")
        deviation = _usual(bends) / np.sqrt(1.5)
        # On a curve, the bend two sites away is much like this one; beside a spike it is not.
        apart = np.pad(bends, 2, "reflect")
        unrest = np.maximum(deviation, np.minimum(apart[:-4], apart[4:]))

        # At a jump or a corner, the line from one side still predicts the row.
        low, high = np.array([between, between])
        for part, line in (slice(2, None), onward), (slice(-2), backward):
            doubt = _DEVIATIONS * np.sqrt(2.0) * deviation[part]  # So much of its slope is noise.
            flatter = y[1:-1].clip(line - doubt, line + doubt)
            low[part] = np.minimum(low[part], np.minimum(line, flatter))
            high[part] = np.maximum(high[part], np.maximum(line, flatter))
        reach = _DEVIATIONS * unrest + least
        low, high = low - reach, high + reach
        reached = np.array([low, high])

        # A running median is steadier in noise, and sees bursts. It lags on slopes and at the ends.
        if len(x) > 6:
            middle = np.sort(sliding_window_view(y, 7), axis=1)[:, 3]
            stride = _usual(np.abs(steps))[2:-3] / np.sqrt(2.0)
            reach = _DEVIATIONS * stride + least
            low[3:-3] = np.maximum(low[3:-3], middle - reach)
            high[3:-3] = np.minimum(high[3:-3], middle + reach)
        return cls(between, reached, deviation, unrest, low, high)
