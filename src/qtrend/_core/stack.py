"""Many series in one argument: taken apart by name, and their results put back in its layout."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral
from operator import length_hint
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.axis import index_as_x
from qtrend._core.columns import Container, is_pandas, require_same_rows
from qtrend._core.series import Positions, Series, read_series, read_weights

Values = Mapping[Any, Floats]


@dataclass(frozen=True)
class ArrayLayout:
    shape: tuple[int, ...]
    axis: int

    def join(self, values: Values, taus: Floats | None) -> Any:
        """A series that is not in `values` is NaN. With `taus`, a last axis runs over them."""
        joined = np.full(self.shape if taus is None else (*self.shape, len(taus)), np.nan)
        by_series = np.moveaxis(joined, self.axis, len(self.shape) - 1)
        for name, each in values.items():
            by_series[name] = each
        return joined

    def one_each(self, numbers: Mapping[Any, float]) -> Any:
        """A number for each series, or NaN: laid out like y, less the axis that they run along."""
        joined = np.full(self.shape[: self.axis] + self.shape[self.axis + 1 :], np.nan)
        for name, number in numbers.items():
            joined[name] = number
        return joined


@dataclass(frozen=True)
class TableLayout:
    """A pandas DataFrame comes back as one; a table of polars or Arrow as an array."""

    names: Any
    length: int
    axis: int = 0
    index: Any = None
    """The labels along each series."""

    def join(self, values: Values, taus: Floats | None) -> Any:
        numbered = {k: values[name] for k, name in enumerate(self.names) if name in values}
        joined = ArrayLayout((self.length, len(self.names)), 0).join(numbered, taus)
        if self.index is None:
            return joined
        import pandas as pd

        names = self.names
        if taus is not None:
            levels = names.to_frame(index=False).iloc[np.arange(len(names)).repeat(len(taus))]
            names = pd.MultiIndex.from_arrays(
                [*(level for _, level in levels.items()), np.tile(taus, len(names))],
                names=[*names.names, "tau"],
            )
        table = pd.DataFrame(joined.reshape(self.length, -1), self.index, names, copy=False)
        return table.T if self.axis else table

    def one_each(self, numbers: Mapping[Any, float]) -> Any:
        joined = np.array([numbers.get(name, np.nan) for name in self.names])
        return Container(None if self.index is None else self.names).wrap(joined)


@dataclass(frozen=True)
class MappingLayout:
    containers: dict[Hashable, Container]
    lengths: dict[Hashable, int]

    def join(self, values: Values, taus: Floats | None) -> Any:
        joined = {}
        for name, length in self.lengths.items():
            blank = np.full(length if taus is None else (length, len(taus)), np.nan)
            joined[name] = self.containers[name].wrap(np.asarray(values.get(name, blank)), taus)
        return joined

    def one_each(self, numbers: Mapping[Any, float]) -> Any:
        return {name: numbers.get(name, np.nan) for name in self.lengths}


Layout = ArrayLayout | TableLayout | MappingLayout


@dataclass(frozen=True)
class Stack:
    """`x` and `weights` are each shared by all the series, or a dict with one for each."""

    y: dict[Hashable, Any]
    x: Positions | dict[Hashable, Any] | None
    weights: Any

    def part(self, names: list[Hashable]) -> "Stack":
        def pick(each: Any) -> Any:
            return {name: each[name] for name in names} if isinstance(each, dict) else each

        return Stack(pick(self.y), pick(self.x), pick(self.weights))

    def read(self, name: Hashable) -> Series:
        x, weights = (
            each[name] if isinstance(each, dict) else each for each in (self.x, self.weights)
        )
        return read_series(self.y[name], x, weights)


def is_stack(y: Any) -> bool:
    if isinstance(y, list | tuple):
        return len(y) > 0 and np.ndim(y[0]) > 0
    return isinstance(y, Mapping) or len(y.shape if hasattr(y, "shape") else np.shape(y)) > 1


def read_stack(y: Any, x: Any, weights: Any, axis: Any) -> tuple[Stack, Layout]:
    """Whatever all the series share is read and checked here, once."""
    if not is_stack(y):
        raise ValueError(
            "y is not a stack of series; give a 2-D array, a DataFrame or a dict of series, "
            "or use trend_filter for one"
        )
    series, layout = _split("y", y, axis)
    if not series:
        raise ValueError("y holds no series; give at least one")
    first = next(iter(series.values()))
    is_rectangular = not isinstance(layout, MappingLayout)
    if is_rectangular and len(first) == 0:
        raise ValueError(f"y is empty along axis {axis}; give each series at least one value")

    if is_stack(x):
        x = _split_like(series, "x", x, axis)
    elif x is not None or is_rectangular:
        x = Positions.read(index_as_x(first) if x is None else x, length_hint(first))
        if is_rectangular:
            _require_length("x", x.given, len(x.values), first, axis)
    if is_stack(weights):
        weights = _split_like(series, "weights", weights, axis)
    elif weights is not None:
        length = len(read_weights(weights))
        if is_rectangular:
            _require_length("weights", weights, length, first, axis)
    return Stack(series, x, weights), layout


def _require_length(name: str, values: Any, length: int, series: Any, axis: int) -> None:
    if length != len(series):
        raise ValueError(
            f"{name} has {length} values but y has {len(series)} along axis {axis}; give one for "
            "each, or set axis to the one that each series runs along"
        )
    require_same_rows(name, values, length, series, length)


def _split_like(series: dict[Hashable, Any], name: str, values: Any, axis: Any) -> Any:
    own = _split(name, values, axis)[0]
    if lacking := [key for key in series if key not in own]:
        raise ValueError(
            f"{name} has nothing for the series {lacking[0]!r}; give one {name} for all the "
            "series, or lay it out like y"
        )
    if hasattr(values, "shape"):
        if len(own) > len(series):
            raise ValueError(
                f"{name} holds {len(own)} series and y {len(series)}; lay it out like y"
            )
        key = next(iter(series))
        _require_length(name, own[key], len(own[key]), series[key], axis)
    return own


def _split(name: str, stack: Any, axis: Any) -> tuple[dict[Hashable, Any], Layout]:
    if isinstance(stack, list | tuple):  # Each item is a series, whatever their lengths.
        stack, axis = dict(enumerate(stack)), 0 if axis in (1, -1) else axis
    dimensions = 1 if isinstance(stack, Mapping) else len(stack.shape)
    is_columnar = hasattr(type(stack), "schema")
    axis = _read_axis_number(axis, 1 if is_columnar else dimensions)

    if isinstance(stack, Mapping):
        containers = {key: Container.of(each) for key, each in stack.items()}
        lengths = {key: length_hint(each) for key, each in stack.items()}
        return dict(stack), MappingLayout(containers, lengths)
    if is_pandas(stack, "DataFrame"):
        table = stack.T if axis else stack
        names, columns = table.columns, [column for _, column in table.items()]
        layout = TableLayout(names, len(table), axis, table.index)
    elif is_columnar:
        names = getattr(stack, "column_names", None) or stack.columns
        columns = stack.get_columns() if hasattr(stack, "get_columns") else stack.columns
        layout = TableLayout(names, len(stack))
    else:
        array = np.moveaxis(np.asanyarray(stack), axis, -1)
        places = range(len(array)) if dimensions == 2 else np.ndindex(array.shape[:-1])
        return {place: array[place] for place in places}, ArrayLayout(tuple(stack.shape), axis)
    if len(set(names)) < len(names):
        raise ValueError(f"{name} has two series with one name; give each its own")
    return dict(zip(names, columns, strict=True)), layout


def _read_axis_number(axis: Any, dimensions: int) -> int:
    if not isinstance(axis, Integral) or not -dimensions <= int(axis) < dimensions:
        choices = " or ".join(map(str, range(dimensions)))
        raise ValueError(f"axis is {axis!r}; give the axis that each series runs along: {choices}")
    return int(axis) % dimensions
