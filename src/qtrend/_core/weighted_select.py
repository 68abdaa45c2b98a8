"""A weighted quantile in linear time, which is the line search of every simplex step."""

import math

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.compiled import bare_kernel, vector_kernel


@vector_kernel
def _gain_before(times: Floats, gains: Floats, time: float) -> tuple[float, float]:
    before = until = 0.0
    for i in range(len(times)):
        before += gains[i] if times[i] < time else 0.0
        until += gains[i] if times[i] <= time else 0.0
    return before, until


@bare_kernel
def weighted_select(times: Floats, gains: Floats, needed: float) -> float:
    """The first time by which the gains add up to `needed`, or infinity. Both are overwritten."""
    count, found = len(times), math.inf
    while count:
        # The answer is often among the earliest. These places suit sorted and peaked data too.
        time = min(times[count // 4], times[count * 5 // 8], times[count * 7 // 8])
        before, until = _gain_before(times[:count], gains[:count], time)
        if until >= needed:
            found = time
            if before < needed:
                break
        sign, needed = (-1.0, needed) if until >= needed else (1.0, needed - until)
        kept = np.uint64(0)
        for i in range(count):
            each = times[i]
            times[kept], gains[kept] = each, gains[i]
            kept += np.uint64(sign * each > sign * time)
        count = int(np.int64(kept))
    return found
