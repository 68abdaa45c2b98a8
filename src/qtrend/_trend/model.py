"""Fitted curves without their data: all that predicting needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.axis import Axis
from qtrend._core.options import NO_LIMITS
from qtrend._core.transform import Transform
from qtrend._trend.pieces import Pieces


@dataclass(frozen=True)
class Form:
    """What a curve must be like, whatever the data."""

    order: int
    signs: dict[int, int]
    """That required of the first (monotone) and second (convex) divided differences."""
    noncrossing: bool
    transform: Transform = field(default_factory=Transform)
    limits: tuple[float, float] = NO_LIMITS
    """In the units of y. Like the transform, they apply after the fit."""

    @property
    def is_plain(self) -> bool:
        """Whether the scale of the fit is that of y."""
        return self.transform.name is None and self.limits == NO_LIMITS

    @property
    def fitted_limits(self) -> tuple[float, float]:
        """On the scale of the fit."""
        low, high = self.transform.unchecked(np.array(self.limits))
        return max(low, self.transform.floor), high

    def to_y(self, values: Floats) -> Floats:
        return values if self.is_plain else np.clip(self.transform.inverse(values), *self.limits)

    def derivative_in_y(self, derivatives: Sequence[Floats]) -> Floats:
        """Derivative k in the units of y, from 0 … k on the scale of the fit."""
        if len(derivatives) == 1:
            return self.to_y(derivatives[0])
        low, high = self.fitted_limits
        is_held = (derivatives[0] < low) | (derivatives[0] > high)
        return np.where(is_held, 0.0, self.transform.inverse_derivative(derivatives))


@dataclass(frozen=True)
class TrendModel:
    """`pieces` rise in tau. Each method answers for the `members` asked for, on a last axis."""

    pieces: list[Pieces]
    axis: Axis
    form: Form

    def at(self, positions: Floats, members: list[int], derivative: int = 0) -> Floats:
        """On the scale of the fit."""
        if not self.form.noncrossing or len(self.pieces) == 1:
            return np.stack([self.pieces[k](positions, derivative) for k in members], -1)
        # The constraints hold at the data. Elsewhere, each level takes the curve of its rank.
        values = np.stack([each(positions) for each in self.pieces], -1)
        ranking = values.argsort(axis=-1, kind="stable")[..., members]
        if derivative:
            values = np.stack([each(positions, derivative) for each in self.pieces], -1)
        return np.take_along_axis(values, ranking, -1)

    def in_y(self, positions: Floats, members: list[int], derivative: int = 0) -> Floats:
        if self.form.is_plain:
            return self.at(positions, members, derivative)
        orders = range(derivative + 1)
        return self.form.derivative_in_y([self.at(positions, members, k) for k in orders])

    def positions(self, x: Any) -> Floats:
        """Flat, for x of any shape."""
        dimensions = np.ndim(x)
        return self.axis.positions(x if dimensions == 1 else np.ravel(x) if dimensions else [x])

    def held(self, member: int, last: float) -> Pieces:
        """One curve on the scale of the fit, with a level piece wherever a limit holds it."""
        low, high = self.form.fitted_limits
        pieces = self.pieces[member]
        return pieces.within(low, high, last) if low > -math.inf or high < math.inf else pieces
