"""The fitted curves of one call, read at the caller's rows or at new positions."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.columns import Container
from qtrend._core.series import Series
from qtrend._trend.task import Trend


@dataclass(frozen=True)
class Curves:
    """`trends` rise in tau. Each method answers for the `members` asked for, on a last axis."""

    series: Series
    trends: list[Trend]
    noncrossing: bool

    def at(self, positions: Floats, members: list[int], derivative: int = 0) -> Floats:
        if not self.noncrossing or len(self.trends) == 1:
            return np.stack([self.trends[k].pieces(positions, derivative) for k in members], -1)
        # The constraints hold at the data. Elsewhere, each level takes the curve of its rank.
        values = np.stack([trend.pieces(positions) for trend in self.trends], -1)
        ranking = values.argsort(axis=-1, kind="stable")[..., members]
        if derivative:
            values = np.stack([trend.pieces(positions, derivative) for trend in self.trends], -1)
        return np.take_along_axis(values, ranking, -1)

    def at_rows(self, members: list[int]) -> Floats:
        series = self.series
        values = np.stack([self.trends[k].values for k in members], -1)
        if series.merged_into is None:
            return values
        site = series.rows.site[series.merged_into]
        left_out = np.flatnonzero(series.merged_into < 0)
        positions = series.positions[left_out]
        site[left_out] = np.minimum(series.x.searchsorted(positions), len(series.x) - 1)
        between = left_out[series.x[site[left_out]] != positions]
        values = values[site]
        values[between] = self.at(series.positions[between], members)
        return values

    def predict(self, x: Any, members: list[int], derivative: Any, taus: Floats | None) -> Any:
        """With `taus` None there is one member, and no last axis."""
        if not isinstance(derivative, Integral) or int(derivative) < 0:
            raise ValueError(
                f"derivative is {derivative!r}; give 0 for the curve, 1 for its slope…"
            )
        shape = np.shape(x)
        flat = x if len(shape) == 1 else np.ravel(x) if shape else [x]
        values = self.at(self.series.axis.positions(flat), members, int(derivative))
        values = values.reshape(shape if taus is None else (*shape, len(members)))
        return float(values) if values.ndim == 0 else Container.of(x).wrap(values, taus)
