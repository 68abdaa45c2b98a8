"""Checks on the arguments that are not data."""

import math
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.axis import DURATION_TYPES, as_duration
from qtrend._core.columns import as_floats
from qtrend._core.series import Series

MAX_ORDER = 6
MAX_LEVELS = 999
MAX_DERIVATIVE = 100
NO_LIMITS = -math.inf, math.inf
SHAPES = {
    "monotone": (1, {"increasing": 1, "decreasing": -1}),
    "curvature": (2, {"convex": 1, "concave": -1}),
}


def read_order(order: Any, highest: int = MAX_ORDER) -> int:
    if isinstance(order, bool) or not isinstance(order, Integral) or not 1 <= int(order) <= highest:
        raise ValueError(
            f"order is {order!r}; give an integer from 1 to {highest} "
            "(1 is piecewise constant, 2 linear, 3 quadratic)"
        )
    return int(order)


def read_derivative(derivative: Any) -> int:
    if not isinstance(derivative, Integral) or not 0 <= int(derivative) <= MAX_DERIVATIVE:
        raise ValueError(
            f"derivative is {derivative!r}; give 0 for the curve, 1 for its slope, "
            f"and so on up to {MAX_DERIVATIVE}"
        )
    return int(derivative)


def read_limits(limits: Any) -> tuple[float, float]:
    if limits is None:
        return NO_LIMITS
    with suppress(TypeError, ValueError):
        low, high = (
            open_end if end is None else end
            for end, open_end in zip(limits, NO_LIMITS, strict=True)
        )
        if isinstance(low, Real) and isinstance(high, Real) and low < high:
            return float(low), float(high)
    raise ValueError(
        f"limits is {limits!r}; give a lower and a higher number, or None for no limit, "
        "as in (0, None)"
    )


def read_extent(name: str, value: Any) -> Any:
    """A length in x, as a float, or a duration as given. Only an axis can tell which it needs."""
    wanted = "above 0, in the units of x, or a duration such as '10min'"
    if not isinstance(value, DURATION_TYPES):
        return read_number(name, value, wanted, lambda length: length > 0.0)
    if not as_duration(name, value).value > 0:
        raise ValueError(f"{name} is {value!r}; give one number {wanted}")
    return value


def read_number(name: str, value: Any, wanted: str, is_allowed: Callable[[float], bool]) -> float:
    """One finite number. `wanted` says in words which ones are allowed."""
    if not (isinstance(value, Real) and math.isfinite(value) and is_allowed(float(value))):
        raise ValueError(f"{name} is {value!r}; give one number {wanted}")
    return float(value)


def read_strictness(strictness: Any) -> float:
    return read_number("strictness", strictness, "above 0, such as 2", lambda each: each > 0.0)


def read_taus(tau: Any) -> Floats:
    taus = as_floats("tau", np.atleast_1d(tau)).tolist()
    if len(taus) > MAX_LEVELS:
        raise ValueError(f"tau has {len(taus):,} levels; give at most {MAX_LEVELS}")
    if len(taus) == 0 or not all(0.0 < each < 1.0 for each in taus):
        raise ValueError(f"tau is {tau!r}; give levels strictly between 0 and 1, such as 0.5")
    if len(set(taus)) < len(taus):
        raise ValueError(f"tau is {tau!r}; give each level once")
    return np.array(taus)


def read_amounts(name: str, value: Any) -> Floats:
    amounts = as_floats(name, np.atleast_1d(value)).tolist()
    if len(amounts) == 0 or not all(each >= 0.0 for each in amounts):
        raise ValueError(f"{name} is {value!r}; give numbers that are 0 or more")
    return np.array(amounts)


def read_per_tau(name: str, value: Any, taus: Floats) -> Floats:
    amounts = read_amounts(name, value)
    if len(amounts) not in (1, len(taus)):
        raise ValueError(
            f"{name} has {len(amounts)} values for {len(taus)} tau; give one, or one for each tau. "
            "For a sequence of lam, use trend_path or lasso_path"
        )
    return amounts.repeat(len(taus) // len(amounts))


def read_shapes(**choices: Any) -> dict[int, int]:
    """The sign that each constrained level of divided difference must have."""
    signs = {}
    for name, choice in choices.items():
        level, meanings = SHAPES[name]
        if choice is None:
            continue
        signs[level] = meanings[read_word(name, choice, meanings)]
    return signs


def read_word(name: str, word: Any, words: Collection[str]) -> str:
    if not isinstance(word, str) or word not in words:
        raise ValueError(f"{name} is {word!r}; give {' or '.join(map(repr, words))}")
    return word


def read_splits(splits: Any, series: Series) -> list[tuple[Floats, Floats]]:
    """Training and test weights on the merged rows, from the caller's splits of its own rows."""
    count = len(series.y)
    if hasattr(splits, "get_n_splits"):
        splits = splits.split(series.positions[:, None], series.y)
    wanted = f"give pairs (train, test) of row numbers from 0 to {count - 1}, or of masks"
    try:
        pairs = [(_row_numbers(train, count), _row_numbers(test, count)) for train, test in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(f"cv_splits cannot be used ({error}); {wanted}") from None
    folds = [(series.merged_weights(train), series.merged_weights(test)) for train, test in pairs]
    if not folds or not all(train.any() and test.any() for train, test in folds):
        raise ValueError(
            f"cv_splits has a split with no data on one side, or none at all; {wanted}"
        )
    return folds


def _row_numbers(chosen: Iterable[int], count: int) -> Ints:
    numbers: Ints = np.arange(count)[np.atleast_1d(np.asarray(chosen))]
    return numbers
