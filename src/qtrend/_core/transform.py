"""Rising maps of y. Quantiles pass through them exactly, so a fit on their scale maps back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.columns import refuse
from qtrend._core.options import read_word

TransformName = Literal["log", "log1p", "sqrt"] | None

_MAPS: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "log": (np.log, np.exp),
    "log1p": (np.log1p, np.expm1),
    "sqrt": (np.sqrt, np.square),
}
NAMES = tuple(_MAPS)


@dataclass(frozen=True)
class Transform:
    """With no name it changes nothing. With one, y is never below 0, and nor is any quantile."""

    name: str | None = None

    @classmethod
    def read(cls, name: Any) -> "Transform":
        return cls(None if name is None else read_word("transform", name, NAMES))

    @property
    def floor(self) -> float:
        """Where y is 0, on the scale of the fit. A curve below it counts as on it."""
        return 0.0 if self.name in ("log1p", "sqrt") else -math.inf

    def forward(self, y: Floats, weights: Floats | None = None) -> Floats:
        """Data to be fitted. NaN stays NaN, and so becomes a row of weight 0 outside the domain."""
        if self.name is None:
            return y
        is_outside = y <= 0.0 if self.name == "log" else y < 0.0
        needs = "above 0 (for counts, use 'log1p')" if self.name == "log" else "of 0 or more"
        remedy = f"transform={self.name!r} needs values {needs}; write a missing value as NaN"
        refuse("y", y, is_outside if weights is None else is_outside & (weights > 0.0), remedy)
        return np.where(is_outside, np.nan, self.unchecked(y))

    def unchecked(self, y: Floats) -> Floats:
        """New points. One outside the domain lies below every curve."""
        if self.name is None:
            return y
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(y < 0.0, -np.inf, _MAPS[self.name][0](y))

    def inverse(self, values: Floats) -> Floats:
        if self.name is None:
            return values
        with np.errstate(over="ignore"):
            y = _MAPS[self.name][1](np.maximum(values, self.floor))
        whole = np.rint(y)  # A count of 3 must not come back as 2.9999999999999996.
        return np.where(self.unchecked(whole) == values, whole, y)

    def inverse_derivative(self, derivatives: Sequence[Floats]) -> Floats:
        """Derivative k of a curve in the units of y, from 0 … k on the scale of the fit."""
        f, k = derivatives, len(derivatives) - 1
        if self.name is None or k == 0:
            return self.inverse(f[k])
        with np.errstate(over="ignore", invalid="ignore"):
            if self.name == "sqrt":
                result = _leibniz(f, f, k)
            else:
                chain = [np.exp(f[0])]
                for n in range(k):  # The slope of exp(f) is f' exp(f).
                    chain.append(_leibniz(f[1:], chain, n))
                result = chain[k]
        return np.where(f[0] < self.floor, 0.0, result)


def _leibniz(first: Sequence[Floats], second: Sequence[Floats], n: int) -> Floats:
    """Derivative n of a product."""
    return np.asarray(sum(float(math.comb(n, j)) * first[j] * second[n - j] for j in range(n + 1)))
