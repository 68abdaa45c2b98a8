"""What the fits of one decomposition share, whether they come from data or from a saved file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._additive.cycles import Cycle
from qtrend._additive.model import AdditiveModel
from qtrend._additive.optima import Optima
from qtrend._additive.table import read_new_rows
from qtrend._core.arrays import Floats
from qtrend._core.series import Series

if TYPE_CHECKING:
    from qtrend._additive.forecast import SeasonalForecaster

TREND = "trend"


class Seasons:
    """The model's terms are the trend, then one for each of `cycles`, then the covariates.

    A fit has its `series`, on the scale of the fit, and a saved model its `forecaster`.
    """

    def __init__(
        self,
        source: Optima | AdditiveModel,
        cycles: list[Cycle],
        series: Series | None = None,
        forecaster: "SeasonalForecaster | None" = None,
    ) -> None:
        self.source, self.cycles, self.series, self._forecaster = source, cycles, series, forecaster
        self.model = source.model if isinstance(source, Optima) else source
        self.axis, self.covariates = self.model.specs[0].axis, self.model.specs[1 + len(cycles) :]

    def columns(self, positions: Floats, covariates: Any) -> list[Floats]:
        """What each term takes, at new points."""
        columns = [positions, *(cycle.phases(self.axis, positions) for cycle in self.cycles)]
        if not self.covariates and covariates is None:
            return columns
        if not self.covariates:
            raise ValueError("the model has no covariates; leave them out")
        if covariates is None:
            names = ", ".join(repr(spec.name) for spec in self.covariates[:12])
            raise ValueError(f"the model has the covariates {names}; give them as covariates=")
        with about_covariates():
            others = read_new_rows(covariates, self.covariates, self.model.is_named)[0]
        if len(others[0]) != len(positions):
            raise ValueError(
                f"covariates has {len(others[0])} rows for {len(positions)} x; give one for each"
            )
        return columns + others

    def effects(self, columns: list[Floats], terms: slice = slice(1, None)) -> Floats:
        """The sum of these terms, with the rising levels on a last axis."""
        totals = np.zeros((len(columns[0]), len(self.model.sums)))
        for total, found in zip(totals.T, self.model.sums, strict=True):
            for curve, positions in zip(found.curves[terms], columns[terms], strict=True):
                total += curve(positions)
        return totals

    @property
    def forecaster(self) -> "SeasonalForecaster":
        from qtrend._additive.forecast import SeasonalForecaster

        if self._forecaster is None:
            assert isinstance(self.source, Optima)
            assert self.series is not None
            taus = np.array([each.tau for each in self.model.sums])
            middle = self.model.sums[int(np.abs(taus - 0.5).argmin())]
            freedom = sum(len(curve.knots) + (not curve.period) for curve in middle.curves[1:])
            effects = self.effects(self.source.data.columns)
            self._forecaster = SeasonalForecaster.of(
                self.series, self.cycles, taus, effects, freedom
            )
        return self._forecaster


@contextmanager
def about_covariates() -> Iterator[None]:
    """The reader of `additive` calls its table X."""
    try:
        yield
    except ValueError as error:
        raise ValueError(re.sub(r"(?<![\w'])X(?![\w'])", "covariates", str(error))) from None
