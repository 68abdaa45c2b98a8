"""What the fits of one call share, whether they come from data or from a saved file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from qtrend._core.arrays import Flags, Floats
from qtrend._core.axis import Axis
from qtrend._core.problem import Solution
from qtrend._core.saving import needs_rows
from qtrend._core.selection import Selection
from qtrend._trend.curves import Curves
from qtrend._trend.model import Form, TrendModel

if TYPE_CHECKING:
    from qtrend._select.forecasting import Forecaster
    from qtrend._trend.outliers import Fences


class FittedContents:
    """Levels rise in tau. What only some calls need is worked out when they first do."""

    def __init__(
        self, curves: Curves, y: Floats, bounds: Sequence[float | None], selection: Selection | None
    ) -> None:
        """`y` is as the caller gave it, before any transform."""
        self.curves, self.y, self.bounds, self.selection = curves, y, bounds, selection
        series = curves.series
        self.solutions: Sequence[Solution] = curves.trends
        self.form, self.axis, self.last = curves.form, series.axis, float(series.x[-1])
        self.x_name, self.y_name = series.x_name, series.container.name
        self._flags: dict[float | None, Flags] = {}

    def with_rows(self, purpose: str) -> "FittedContents":
        return self

    @property
    def model(self) -> TrendModel:
        return self.curves.model

    @cached_property
    def fences(self) -> "Fences | None":
        from qtrend._trend.outliers import Fences

        return Fences.of(self.curves) if len(self.solutions) > 1 else None

    @cached_property
    def forecaster(self) -> "Forecaster":
        from qtrend._trend.forecast import forecaster

        return forecaster(self.curves)

    def flags(self, fence: float | None) -> Flags:
        from qtrend._trend.outliers import flag_rows

        if fence not in self._flags:
            self._flags[fence] = flag_rows(self.curves, fence)
        return self._flags[fence].copy()

    def at_rows(self, members: list[int]) -> Floats:
        """In the units of y."""
        values = self.curves.at_rows(members)
        if self.form.is_plain:
            return values
        # Where a curve passes through a row, the way back must not round it to either side.
        is_met = values == self.curves.series.y[:, None]
        return np.where(is_met, self.y.clip(*self.form.limits)[:, None], self.form.to_y(values))


@dataclass(frozen=True)
class SavedContents:
    model: TrendModel
    solutions: Sequence[Solution]
    bounds: Sequence[float | None]
    last: float
    x_name: Any
    y_name: Any
    fences: "Fences | None"
    forecaster: "Forecaster"
    selection: None = None

    def with_rows(self, purpose: str) -> NoReturn:
        raise ValueError(needs_rows(purpose))

    @property
    def form(self) -> Form:
        return self.model.form

    @property
    def axis(self) -> Axis:
        return self.model.axis


Contents = FittedContents | SavedContents
