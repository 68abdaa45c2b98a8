"""A chain in the units that the interior-point solver works in, and the way back."""

import math

import numpy as np

from qtrend._core.arrays import EPSILON, Floats
from qtrend._core.problem import Rows
from qtrend._core.series import usual_step
from qtrend._trend.solvers.program import Chain
from qtrend._trend.solvers.spline import Spline, pad


class Scaled:
    def __init__(self, x: Floats, rows: Rows, order: int, scale: float) -> None:
        # A power of 2, so that the gaps between nearly equal x stay exact.
        step = usual_step(x)
        self.step = 2.0 ** round(math.log2(step))
        sample = np.sort(rows.y[:: len(rows.y) // 255 + 1])
        self.centre, self.scale = float(sample[len(sample) // 2]), scale
        if EPSILON * abs(self.centre) > 1e-6 * scale:  # It would round the smaller rows away.
            self.centre = float(rows.y[np.abs(rows.y).argmin()])
        self.weight = float(rows.weight.sum()) / len(x)
        y = rows.y - self.centre
        y /= self.scale
        sites, weight = pad(x / self.step, order), rows.weight / self.weight
        self.chain = Chain(sites, rows.site, y, weight, step / self.step)

    def roughness_unit(self, order: int) -> float:
        return float(self.scale * math.factorial(order - 1) / self.step ** (order - 1))

    def lam_unit(self, order: int) -> float:
        return self.weight * self.scale / self.roughness_unit(order)

    def restore(self, spline: Spline) -> Spline:
        """The spline in the caller's units."""
        units = [self.scale / self.step**k for k in range(spline.order)]
        states = spline.states * units
        states[:, 0] += self.centre
        return Spline(spline.starts, states, spline.jumps * units[-1])
