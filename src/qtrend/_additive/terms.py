"""The terms of an additive model: what each must be like, its curve, and their sum."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.axis import Axis, NumberAxis
from qtrend._trend.pieces import Pieces

Kind = Literal["smooth", "linear", "categorical"]


@dataclass(frozen=True)
class Spec:
    """What a term must be like, whatever the data."""

    name: Any
    kind: Kind = "smooth"
    axis: Axis = field(default_factory=NumberAxis)
    order: int = 2
    period: float | None = None
    """In positions on the axis."""
    sign: int = 0
    """1 for an increasing term, and -1 for a decreasing one."""
    levels: tuple[Any, ...] = ()
    is_trend: bool = False
    """A trend carries the intercept, and continues beyond the data."""

    @property
    def label(self) -> str:
        return f"column {self.name!r} of X"

    @property
    def is_held(self) -> bool:
        """Whether it keeps its end values beyond the data."""
        return self.kind == "smooth" and not self.is_trend

    def positions(self, x: Any) -> Floats:
        """On the axis, or among the levels."""
        if self.kind != "categorical":
            try:
                return self.axis.positions(x)
            except ValueError as error:
                raise ValueError(f"in {self.label}, {error}") from None
        import pandas as pd

        values = np.asarray(x, dtype=object)
        codes = pd.Index(self.levels, dtype=object, tupleize_cols=False).get_indexer(
            pd.Index(values, dtype=object)
        )
        if (codes < 0).any():
            place, known = int(codes.argmin()), ", ".join(map(repr, self.levels[:8]))
            raise ValueError(
                f"{self.label} is {values[place]!r} at position {place}, a category that was not "
                f"fitted; give one of {known}{'…' * (len(self.levels) > 8)}"
            )
        return codes.astype(np.float64)


def phases(positions: Floats, period: float, blur: float) -> Floats:
    """From 0 up to `period`. What is within `blur` of a whole period is rounding, and so is 0."""
    within = np.mod(positions, period)
    return np.where(within >= period - blur, 0.0, within)


@dataclass(frozen=True)
class Curve:
    """One fitted term. Of a periodic one, the first piece is the last one a period earlier."""

    pieces: Pieces
    low: float
    high: float
    """The first and last position in the data, or phase."""
    period: float = 0.0
    blur: float = 0.0
    """How far rounding may have moved a phase."""
    is_held: bool = True
    centre: float = 0.0
    """Kept apart from the pieces: one huge value in a mean would round away all the others."""

    def __call__(self, positions: Floats, derivative: int = 0) -> Floats:
        values = self.raw(positions, derivative)
        return values if derivative else values - self.centre

    def raw(self, positions: Floats, derivative: int = 0) -> Floats:
        if self.period:
            within = phases(positions, self.period, self.blur)
            within += self.blur if self.order == 1 else 0.0
            return self.pieces(within + self.period * (within < self.low), derivative)
        if not self.is_held:
            return self.pieces(positions, derivative)
        inside = np.clip(positions, self.low, self.high)
        values = self.pieces(inside, derivative)
        return np.where(inside == positions, values, 0.0) if derivative else values

    @property
    def order(self) -> int:
        return int(self.pieces.derivatives.shape[1])

    @property
    def jumps(self) -> Floats:
        """In the highest derivative, at each edge but the first."""
        return np.diff(self.pieces.derivatives[:, -1])

    @property
    def knots(self) -> Floats:
        edges = self.pieces.edges[1:][self.jumps != 0.0]
        return np.sort(phases(edges, self.period, self.blur)) if self.period else edges

    @property
    def slope(self) -> float:
        """Of a linear term."""
        return float(self.pieces(np.array([self.low]), 1)[0])


@dataclass(frozen=True, kw_only=True)
class Sum:
    """The terms at one quantile level, on the scale that was fitted."""

    tau: float
    lams: Floats
    """One for each term, and 0 for those that are not penalised."""
    base: float
    """What the raw curves are added to."""
    curves: list[Curve]
    loss: float = 0.0
    gap: float = 0.0
    solver: str = "interior point"
    steps: int = 0

    def at(self, columns: Sequence[Floats]) -> Floats:
        total = np.zeros(len(columns[0]))
        for curve, positions in zip(self.curves, columns, strict=True):
            total += curve.raw(positions)
        return total + self.base

    @property
    def intercept(self) -> float:
        """What the centred curves are added to."""
        return self.base + sum(curve.centre for curve in self.curves)

    @property
    def roughnesses(self) -> Floats:
        return np.array([np.abs(curve.jumps).sum() for curve in self.curves])

    @property
    def objective(self) -> float:
        roughnesses = self.roughnesses
        return self.loss + float(self.lams[roughnesses > 0.0] @ roughnesses[roughnesses > 0.0])

    @property
    def freedom(self) -> int:
        """The number of free coefficients."""
        return 1 + sum(
            max(len(curve.knots) - 1, 0) if curve.period else len(curve.knots) + curve.order - 1
            for curve in self.curves
        )
