"""Fitted curves without their data: all that predicting needs."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.axis import Axis
from qtrend._core.columns import Container
from qtrend._trend.pieces import Pieces


@dataclass(frozen=True)
class Form:
    """What a curve must be like, whatever the data."""

    order: int
    signs: dict[int, int]
    """That required of the first (monotone) and second (convex) divided differences."""
    noncrossing: bool


@dataclass(frozen=True)
class TrendModel:
    """`pieces` rise in tau. Each method answers for the `members` asked for, on a last axis."""

    pieces: list[Pieces]
    axis: Axis
    form: Form

    def at(self, positions: Floats, members: list[int], derivative: int = 0) -> Floats:
        if not self.form.noncrossing or len(self.pieces) == 1:
            return np.stack([self.pieces[k](positions, derivative) for k in members], -1)
        # The constraints hold at the data. Elsewhere, each level takes the curve of its rank.
        values = np.stack([each(positions) for each in self.pieces], -1)
        ranking = values.argsort(axis=-1, kind="stable")[..., members]
        if derivative:
            values = np.stack([each(positions, derivative) for each in self.pieces], -1)
        return np.take_along_axis(values, ranking, -1)

    def predict(self, x: Any, members: list[int], derivative: Any, taus: Floats | None) -> Any:
        """With `taus` None there is one member, and no last axis."""
        if not isinstance(derivative, Integral) or int(derivative) < 0:
            raise ValueError(
                f"derivative is {derivative!r}; give 0 for the curve, 1 for its slope…"
            )
        shape = np.shape(x)
        flat = x if len(shape) == 1 else np.ravel(x) if shape else [x]
        values = self.at(self.axis.positions(flat), members, int(derivative))
        values = values.reshape(shape if taus is None else (*shape, len(members)))
        return float(values) if values.ndim == 0 else Container.of(x).wrap(values, taus)
