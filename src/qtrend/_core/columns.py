"""One column of the caller's numbers, and the container it came in."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from qtrend._core.arrays import Flags, Floats

LARGEST = 1e100
"""The solver squares its inputs, so they must stay well inside the range of a float."""


def is_pandas(values: object, *kinds: str) -> bool:
    """Whether `values` is one of pandas's `kinds`, without importing pandas to find out."""
    pandas = sys.modules.get("pandas")
    if pandas is None or isinstance(values, np.ndarray):
        return False
    return isinstance(values, tuple(getattr(pandas, kind) for kind in kinds))


def as_floats(name: str, values: Any) -> Floats:
    """A new one-dimensional array, with NaN for whatever is missing."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype == object:
            import pandas as pd

            array = np.where(pd.isna(array), np.nan, array)
        floats: Floats = array.astype(np.float64, order="C")
        if type(floats) is not np.ndarray:
            floats = np.asarray(np.ma.filled(floats, np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers ({error}); convert it first") from None
    if floats.ndim != 1:
        raise ValueError(f"{name} has shape {floats.shape}; give one column, of shape (n,)")
    return floats


def refuse(name: str, values: Any, bad: Flags, remedy: str) -> None:
    """Raise for the first `bad` entry."""
    if bad.any():
        place = [int(each) for each in np.unravel_index(bad.argmax(), bad.shape)]
        value, where = (values[place[0]], place[0]) if bad.ndim == 1 else (values[*place], place)
        raise ValueError(f"{name} is {value} at position {where}; {remedy}")


def require_in_range(name: str, y: Floats) -> None:
    remedy = f"keep {name} within ±{LARGEST:g}, and write a missing value as NaN"
    refuse(name, y, np.abs(y) > LARGEST, remedy)


def checked_weights(weights: Floats, name: str = "weights", most: float = LARGEST) -> Floats:
    remedy = f"give weights from 0, which leaves one out, to {most:g}"
    refuse(name, weights, ~((weights >= 0.0) & (weights <= most)), remedy)
    return weights


def require_index(index: Any, **columns: Any) -> None:
    """A Series among `columns` must have the `index` of X, if that has one."""
    for name, given in columns.items():
        if index is not None and is_pandas(given, "Series") and not index.equals(given.index):
            raise ValueError(
                f"X and {name} have different indexes; align them, or pass {name}.to_numpy() to "
                "pair them by position"
            )


def require_same_rows(name: str, values: Any, length: int, y: Any, rows: int) -> None:
    if length != rows:
        raise ValueError(f"{name} has {length} values but y has {rows}; give one for each row of y")
    if is_pandas(values, "Series") and is_pandas(y, "Series") and not values.index.equals(y.index):
        raise ValueError(
            f"{name} and y are Series with different indexes; align them, or pass "
            f"{name}.to_numpy() to pair them by position"
        )


@dataclass(frozen=True)
class Container:
    """How to hand values back: as they are, or under a pandas index and name."""

    index: Any = None
    name: Any = None

    @classmethod
    def of(cls, values: Any) -> "Container":
        return cls(values.index, values.name) if is_pandas(values, "Series") else cls()

    def wrap(self, values: Floats | Flags, taus: Floats | None = None) -> Any:
        """With `taus`, the last axis of `values` runs over them."""
        if self.index is None:
            return values
        import pandas as pd

        if taus is None:
            return pd.Series(values, index=self.index, name=self.name, copy=False)
        return pd.DataFrame(values, index=self.index, columns=pd.Index(taus, name="tau"))
