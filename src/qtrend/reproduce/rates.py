"""How the error falls with n under Cauchy noise, for the estimators of Theorems 1 to 6."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

import qtrend as qt
from qtrend import theory
from qtrend._core.arrays import Floats
from qtrend.reproduce.settings import Settings

_CHAIN_SIZES = (1000, 2000, 4000, 8000, 16_000, 32_000)
_SIDES = {2: (16, 24, 32, 48, 64, 96), 3: (8, 10, 12, 16, 20, 24)}
_LASSO_SIZES = (64, 100, 169, 256, 400, 625)
_LASSO_NORM = 3.0
_KNOTS = 2


@dataclass(frozen=True)
class Rate:
    theorem: int
    degree: int
    """The order on a chain, or the dimensions of a lattice."""

    @property
    def name(self) -> str:
        return f"theorem{self.theorem}-{self.case.replace(' ', '')}"

    @property
    def case(self) -> str:
        names = {5: f"{self.degree} dimensions", 6: "lasso"}
        return names.get(self.theorem, f"order {self.degree}")

    @property
    def exponent(self) -> float:
        slow = -2 * self.degree / (2 * self.degree + 1)
        return (slow, -1.0, slow, -1.0, -1 / self.degree, -0.5)[self.theorem - 1]

    @property
    def constants(self) -> Floats:
        """The multiples of the theorem's lam to try, since the theorems leave that open."""
        if self.theorem not in (3, 4):
            return np.array([math.nan])
        middle = {3: (-3, -6, -11), 4: (-3, -6, -9)}[self.theorem][self.degree - 1]
        return np.logspace(middle - 2, middle + 2, 5, base=2.0)

    def sizes(self, settings: Settings) -> list[int]:
        if self.theorem == 5:
            return [side**self.degree for side in _SIDES[self.degree][: settings.rate_sizes]]
        return list((_LASSO_SIZES if self.theorem == 6 else _CHAIN_SIZES)[: settings.rate_sizes])

    def bound(self, n: int) -> float:
        """The theorem's rate with its logarithms, up to a constant."""
        match self.theorem:
            case 1:
                return theory.constrained_slow_rate(n, order=self.degree)
            case 2:
                return theory.constrained_fast_rate(n, order=self.degree, knots=_KNOTS)
            case 3:
                return theory.penalised_slow_rate(n, order=self.degree)
            case 4:
                return theory.penalised_fast_rate(n, knots=_KNOTS)
            case 5:
                return theory.lattice_rate(n, dimensions=self.degree)
        return theory.lasso_rate(n, columns=2 * n)

    def errors(self, settings: Settings, replicate: int) -> Floats:
        """The Huber error for each size and constant."""
        draws = (self.fit(settings, n, replicate) for n in self.sizes(settings))
        return np.array([[qt.huber_error(each, truth) for each in fits] for truth, fits in draws])

    def fit(self, settings: Settings, n: int, replicate: int) -> tuple[Floats, list[Floats]]:
        """The truth, and one draw's fit for each constant."""
        fit = {5: self._fit_lattice, 6: self._fit_lasso}.get(self.theorem, self._fit_chain)
        return fit(n, settings.rng(self.theorem, self.degree, n, replicate))

    def _fit_chain(self, n: int, rng: np.random.Generator) -> tuple[Floats, list[Floats]]:
        order, index = self.degree, np.arange(n)
        if self.theorem in (1, 3):
            truth = np.cos(6.0 * np.pi * (index + 1) / n)
            roughness, lam = qt.total_variation(truth, order=order), theory.slow_lam(n, order=order)
        else:
            # Derivative order-1 is +, -, + in thirds. Whole numbers keep the other jumps at 0.
            shape = np.where((index < n // 3) | (index >= n - n // 3), 1, -1)
            for _ in range(order - 1):
                shape = np.cumsum(shape)
            height = (6.0 / n) ** (order - 1)
            truth, roughness = height * shape, height * 2.0 * _KNOTS
            variation = roughness * n ** (order - 1)
            lam = theory.fast_lam(n, order=order, knots=_KNOTS, variation=variation)
        y = truth + rng.standard_cauchy(n)
        if self.theorem in (1, 2):
            return truth, [qt.trend_filter(y, order=order, bound=roughness).fitted]
        path = qt.trend_path(y, order=order, lams=lam * self.constants)
        return truth, [fit.fitted for fit in path]

    def _fit_lattice(self, n: int, rng: np.random.Generator) -> tuple[Floats, list[Floats]]:
        side = round(n ** (1 / self.degree))
        centres = (np.indices((side,) * self.degree) + 0.5) / side - 0.5
        truth = 2.0 * (np.linalg.norm(centres, axis=0) < 0.35)
        roughness = sum(np.abs(np.diff(truth, axis=axis)).sum() for axis in range(self.degree))
        return truth, [qt.denoise(truth + rng.standard_cauchy(truth.shape), bound=roughness).fitted]

    def _fit_lasso(self, n: int, rng: np.random.Generator) -> tuple[Floats, list[Floats]]:
        # About √n equal coefficients are the hardest case in the ball; fewer give a faster rate.
        X = rng.choice([-1.0, 1.0], (n, 2 * n))
        truth = _LASSO_NORM * X[:, : math.isqrt(n)].mean(axis=1)
        y = truth + rng.standard_cauchy(n)
        return truth, [qt.lasso(X, y, bound=_LASSO_NORM, intercept=False).fitted]


RATES = {
    "chains": [Rate(theorem, order) for theorem in (1, 2, 3, 4) for order in (1, 2, 3)],
    "lattices": [Rate(5, 2), Rate(5, 3)],
    "lasso": [Rate(6, 1)],
}


def summarise(
    results: Mapping[Rate, Floats], settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The typical error at each size, and the slope of its logarithm against log n.

    The theorems bound errors in probability, and a mean need not exist under Cauchy noise, so the
    typical error is the geometric mean. Each `margin` is half a 95% interval, on the log scale.
    """
    points, slopes = [], []
    for rate, errors in results.items():
        best = int(np.log(errors).mean(axis=(0, 1)).argmin())  # One constant serves every size.
        logs, sizes = np.log(errors[:, :, best]), rate.sizes(settings)
        bounds = [rate.bound(n) for n in sizes]
        for n, column, bound in zip(sizes, logs.T, bounds, strict=True):
            error = math.exp(column.mean())
            points.append((rate.theorem, rate.case, n, error, _margin(column), bound))
        each = np.polyfit(np.log(sizes), logs.T, 1)[0]
        with_logs = np.polyfit(np.log(sizes), np.log(bounds), 1)[0]
        found = each.mean(), _margin(each), rate.exponent, with_logs, rate.constants[best]
        slopes.append((rate.theorem, rate.case, *found))
    keys = ["theorem", "case"]
    return (
        pd.DataFrame(points, columns=[*keys, "n", "error", "margin", "rate"]),
        pd.DataFrame(
            slopes, columns=[*keys, "slope", "margin", "exponent", "with_logs", "constant"]
        ),
    )


def _margin(values: Floats) -> float:
    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values)))
