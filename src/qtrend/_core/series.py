"""One series as the solvers need it: checked, sorted and merged, with the way back to its rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.axis import Axis, NumberAxis, index_as_x, read_axis
from qtrend._core.columns import (
    LARGEST,
    Container,
    as_floats,
    checked_weights,
    require_in_range,
    require_same_rows,
)
from qtrend._core.problem import Rows


@dataclass(frozen=True)
class Series:
    y: Floats
    positions: Floats
    weights: Floats
    """These three are in the caller's order."""
    x: Floats
    """The distinct positions of the rows in use, rising."""
    rows: Rows
    """The rows in use, sorted by position and then y, with equal rows merged into one."""
    merged_into: Ints | None
    """For each of the caller's rows, its index in `rows` or -1; None if they are the same."""
    axis: Axis
    container: Container
    x_name: Any

    def merged_weights(self, chosen: Ints) -> Floats:
        """The weights of `rows` when only the caller's `chosen` rows count."""
        into = chosen if self.merged_into is None else self.merged_into[chosen]
        return sum_by(into[into >= 0], self.weights[chosen][into >= 0], len(self.rows.y))

    def at_merged_rows(self, values: Floats) -> Floats:
        """A value for each of `rows`, from one for each of the caller's."""
        if self.merged_into is None:
            return values
        used, merged = self.merged_into >= 0, np.empty(len(self.rows.y))
        merged[self.merged_into[used]] = values[used]
        return merged

    def reweighted(self, factors: Floats) -> "Series":
        """With the weight of each of `rows` multiplied by its factor, which may be 0."""
        if (factors == 1.0).all():
            return self
        weights = self.weights * (
            factors if self.merged_into is None else factors[self.merged_into]
        )
        return self.with_rows(self.y, weights)

    def with_rows(self, y: Floats, weights: Floats) -> "Series":
        """Other values and weights at the same positions, both in the caller's order."""
        x, rows, merged_into = _sort_and_merge(self.positions, y, weights)
        return replace(self, y=y, weights=weights, x=x, rows=rows, merged_into=merged_into)


class Positions:
    """The caller's x, read once for all the series that share it."""

    def __init__(self, given: Any, axis: Axis, values: Floats, is_rising: bool) -> None:
        self.given, self.axis, self.values, self.is_rising = given, axis, values, is_rising
        self.ones, self.row_numbers = np.ones(len(values)), np.arange(len(values))

    @classmethod
    def read(cls, x: Any, count: int) -> "Positions":
        """Without `x`, the positions are 0 … count-1."""
        axis, values = (NumberAxis(), np.arange(float(count))) if x is None else read_axis(x)
        is_rising = x is None or bool((values[1:] > values[:-1]).all())
        return cls(x, axis, values, is_rising)


def read_series(y: Any, x: Any, weights: Any, name: str = "y") -> Series:
    values = as_floats(name, y)
    count = len(values)
    if count == 0:
        raise ValueError(f"{name} is empty; give at least one value")
    complete = bool(values.min() >= -LARGEST and values.max() <= LARGEST)
    if not complete:
        require_in_range(name, values)

    if not isinstance(x, Positions):
        x = Positions.read(index_as_x(y) if x is None else x, count)
    require_same_rows("x", x.given, len(x.values), y, count)

    masses = x.ones if weights is None else read_weights(weights)
    if weights is not None:
        require_same_rows("weights", weights, len(masses), y, count)
        complete = complete and bool(masses.all())

    merged: tuple[Floats, Rows, Ints | None]
    if complete and x.is_rising:
        merged = x.values, Rows(values, masses, x.row_numbers), None
    else:
        merged = _sort_and_merge(x.values, values, masses)
    x_name = getattr(x.given, "name", None)
    return Series(values, x.values, masses, *merged, x.axis, Container.of(y), x_name)


def usual_step(x: Floats) -> float:
    """The median distance between sites, over short runs. A mean would be that of one long gap."""
    if len(x) == 1:
        return 1.0
    stride = len(x) // 64 + 1
    steps = np.sort(x[stride::stride] - x[:-stride:stride])
    return float(steps[len(steps) // 2]) / stride


def read_weights(weights: Any) -> Floats:
    return checked_weights(as_floats("weights", weights))


def _sort_and_merge(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Rows, Ints | None]:
    """Shuffled rows, and repeats in place of integer weights, come out bit for bit the same."""
    used = np.flatnonzero(~np.isnan(y) & (weights > 0.0))
    if len(used) == 0:
        raise ValueError("y has no usable value: every row is missing or has weight 0")
    if (np.diff(x[used]) < 0.0).any():
        used = used[np.argsort(x[used])]
    new_site = np.diff(x[used], prepend=-np.inf) > 0.0
    shared = ~new_site
    shared[:-1] |= shared[1:]
    tied = used[shared]
    used[shared] = tied[np.lexsort((weights[tied], y[tied], x[tied]))]
    new_row = new_site | (np.diff(y[used], prepend=-np.inf) != 0.0)
    merged_into = np.full(len(y), -1)
    merged_into[used] = np.cumsum(new_row) - 1
    totals = np.add.reduceat(weights[used], np.flatnonzero(new_row))
    rows = Rows(y[used[new_row]], totals, np.cumsum(new_site[new_row]) - 1)
    return x[used[new_site]], rows, merged_into
