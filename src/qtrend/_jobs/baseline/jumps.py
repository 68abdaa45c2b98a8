"""Where the background may jump: an abrupt step after which the floor stays at its new level."""

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.compiled import kernel
from qtrend._jobs.baseline.filters import mean_of_three, median, white_noise

_CLEAR = 8.0
"""In deviations of a cell, of which the step's own estimate has 2.3."""


def find_jumps(x: Floats, y: Floats, width: float) -> list[tuple[int, float]]:
    """Each cell that holds a step, with its size. Two that enclose a peak or a dip cancel."""
    steps = _lasting_steps(x, y, width / 4.0)
    jumps: list[tuple[int, float]] = []
    for cell in np.flatnonzero(steps).tolist():
        size = float(steps[cell])
        distance = x[cell] - x[jumps[-1][0]] if jumps else np.inf
        if distance <= 1.1 * width and size * jumps[-1][1] < 0.0:
            jumps.pop()
        elif distance > width / 2.0:
            jumps.append((cell, size))
        elif size < 0.0:  # The edge of a peak on the high side lasts too, so keep the lowest.
            jumps[-1] = cell, size
    return jumps


@kernel
def _floor(x: Floats, y: Floats, cell: int, slope: float, reach: float) -> float:
    """The least of y on one side of the cell, with a slope taken out."""
    way, least = 1 if reach > 0.0 else -1, np.inf
    i = cell + 2 * way
    while 0 <= i < len(x) and (least == np.inf or abs(x[i] - x[cell]) <= abs(reach)):
        least = min(least, y[i] - slope * (x[i] - x[cell]))
        i += way
    return least


@kernel
def _lasting_steps(x: Floats, y: Floats, reach: float) -> Floats:
    """The step at each cell where the floors within `reach` on its two sides differ too; or 0."""
    steps, smooth, noise = np.zeros(len(y)), mean_of_three(y), white_noise(y)
    slopes, i = np.empty(64), 2
    while (i := i + 1) < len(y) - 3:
        before, after = y[i - 1] - y[i - 3], y[i + 3] - y[i + 1]
        step = y[i + 1] - y[i - 1] - (before + after) / 2.0
        # The flank of a narrow peak is steep too, but its neighbours are not calm.
        unrest = 2.0 * abs(before - after) + min(abs(before), abs(after))
        if abs(step) <= _CLEAR * noise + unrest + 1e-9 * abs(y[i]):
            continue
        span = x[i + 3] - x[i - 3]
        if min(x[i] - x[0], x[-1] - x[i]) <= reach or span > 12.0 * reach:
            continue
        for k in range(64):
            j = min(max(i + int((k / 32.0 - 1.0) * 12.0 * reach / span), 0), len(y) - 4)
            slopes[k] = (y[j + 3] - y[j]) / (x[j + 3] - x[j])
        for slope in (0.0, median(slopes)):
            rise = _floor(x, smooth, i, slope, reach) - _floor(x, smooth, i, slope, -reach)
            if rise / step > 0.5:
                steps[i] = step
        if steps[i]:
            i += 1  # A step between two cells shows at both.
    return steps
