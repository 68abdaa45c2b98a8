"""Intervals for a fitted curve, from refits under random weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.parallel import in_threads

Result = TypeVar("Result")
Curve = Callable[[Floats], Floats]

REPLICATES = 60


def resample(refit: Callable[[Floats], Result], weight: Floats) -> list[Result]:
    """`refit` under each of the random weights, which depend on nothing but their number."""

    def draw(number: int) -> Result:
        return refit(weight * np.random.default_rng(number).exponential(size=len(weight)))

    return in_threads(draw, range(REPLICATES))


@dataclass(frozen=True)
class Spread:
    replicates: Sequence[Curve]

    def bounds(self, positions: Floats, level: float, simultaneous: bool) -> tuple[Floats, Floats]:
        values = np.array([each(positions) for each in self.replicates])
        reach = NormalDist().inv_cdf(0.5 + level / 2.0) * (1.7 if simultaneous else 1.0)
        centre, spread = values.mean(0), reach * values.std(0)
        return centre - spread, centre + spread
