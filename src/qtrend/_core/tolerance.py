"""How small a duality gap must be: never judged by the objective, which can be one outlier."""

import math
from dataclasses import dataclass

import numpy as np

from qtrend._core.arrays import EPSILON, Floats, Ints
from qtrend._core.compiled import exact_kernel, kernel

RELATIVE_GAP = 1e-8
_SAMPLE = 255
_FILL = 1e6
"""A value that recurs this far above the rest is a fill value, and says nothing of the noise."""
_MOST_HEIGHT, _MOST_SCALE = 1e3, 1e4
"""In multiples of the small rows: the 2% point of |y|, which is 0.03 of a sine's amplitude."""


@dataclass(frozen=True)
class Tolerance:
    scale: float
    """A robust scale of the residuals."""
    noise: float
    """The rounding in any fitted value. A large one has its own on top."""
    weight: float

    @classmethod
    def of(cls, site: Ints, y: Floats, weight: float, curve: Floats, floor: float) -> "Tolerance":
        """The median residual is 0 where most rows lie on the curve, so the scale has a `floor`.

        Both are capped by the small rows of y, so that huge ones cannot excuse an error there.
        """
        residuals, heights, sizes = _sample(site, y, curve)
        residuals.sort()
        heights.sort()
        sizes.sort()
        small = float(sizes[len(sizes) // 50]) if len(sizes) else math.inf
        height = min(float(heights[len(heights) * 9 // 10]), _MOST_HEIGHT * small)
        scale = min(float(residuals[len(residuals) // 2]), _MOST_SCALE * small)
        return cls(max(scale, floor), 16.0 * EPSILON * height, weight)

    @property
    def allowance(self) -> float:
        return self.weight * (RELATIVE_GAP * self.scale + self.noise)

    def gap(self, hinge_gap: float, infeasibility: float, objective: float) -> float:
        """Add the cost of shrinking a dual that is relatively `infeasibility` out of its box.

        The objective is clipped, because moving an outlier further out changes no dual.
        """
        gap = hinge_gap + infeasibility * min(objective, 16.0 * self.weight * self.scale)
        return math.inf if math.isnan(gap) else max(gap, 0.0)


@exact_kernel
def hinge_gap(residual: float, dual: float, lo: float, hi: float) -> float:
    """max(lo·e, hi·e) - a·e, in a form where nothing large cancels."""
    return max(max((hi - dual) * residual, (lo - dual) * residual), 0.0)


@exact_kernel
def sum_hinge_gaps(residuals: Floats, duals: Floats, weight: Floats, lo: float, hi: float) -> float:
    """For hinges whose limits are `weight` times `lo` and `hi`."""
    total = 0.0
    for i in range(len(residuals)):
        total += hinge_gap(residuals[i], duals[i], weight[i] * lo, weight[i] * hi)
    return total


def local_scale(x: Floats, site: Ints, y: Floats, order: int) -> float:
    """A scale of the noise that needs no fit, and that neither ties nor a steep trend mislead.

    It is the median distance of a few neighbouring rows from one polynomial, where that is not 0.
    """
    heights = np.sort(np.abs(y[:: len(y) // _SAMPLE + 1]))
    is_repeated = len(heights) > 4 and heights[-2] == heights[-1]
    others = heights[(heights < heights[-1]) & (heights > 0.0)] if is_repeated else heights[:0]
    if len(others) > 2 and heights[-1] > _FILL * others[len(others) * 3 // 4]:
        kept = np.abs(y) < heights[-1]
        sites, site = np.unique(site[kept], return_inverse=True)
        return local_scale(x[sites], site, y[kept], order)
    medians = []
    for degree in {0, order - 1}:
        misfits = _sample_misfits(x, site, y, degree, heights[len(heights) // 2])
        misfits.sort()
        # The tails of a clean peak on exact zeros fall through every size, and are no noise.
        while len(misfits) > 3 and misfits[len(misfits) // 4] < 1e-4 * misfits[len(misfits) // 2]:
            misfits = misfits[len(misfits) // 4 :]
        medians += misfits[(len(misfits) - 1) // 2 :][:1].tolist()
    return float(min(medians, default=1.0))


@kernel
def _sample(site: Ints, y: Floats, curve: Floats) -> tuple[Floats, Floats, Floats]:
    """Evenly spaced residuals, heights of the curve, and sizes of y that are not 0."""
    count, sized = min(len(y), _SAMPLE), 0
    residuals, heights, sizes = np.empty(count), np.empty(count), np.empty(count)
    for k in range(count):
        i = (2 * k + 1) * len(y) // (2 * count)
        residuals[k], heights[k] = abs(y[i] - curve[site[i]]), abs(curve[site[i]])
        sizes[sized] = abs(y[i])
        sized += y[i] != 0.0
    return residuals, heights, sizes[:sized]


@kernel
def _sample_misfits(x: Floats, site: Ints, y: Floats, degree: int, usual_height: float) -> Floats:
    misfits = np.empty(_SAMPLE + 1)
    count, last = 0, degree + 1
    while last < len(y):
        first = last - degree - 1
        if degree == 0 or site[last] - site[first] <= degree:
            misfit, height = abs(y[last] - y[last - 1]) / 2.0, 0.0
        else:
            total, norm, height = 0.0, 0.0, usual_height
            for i in range(first, last + 1):
                factor = 1.0
                for j in range(first, last + 1):
                    if j != i:
                        factor *= (x[site[last]] - x[site[first]]) / (x[site[i]] - x[site[j]])
                total, norm = total + factor * y[i], norm + abs(factor)
                height = max(height, abs(y[i]))
            misfit = abs(total) / norm
        if misfit > 64.0 * EPSILON * height:
            misfits[count] = misfit
            count += 1
            last += len(y) // _SAMPLE
        last += 1
    return misfits[:count]
