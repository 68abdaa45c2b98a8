"""The caller's X as terms, and the options that name its columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qtrend._additive.terms import Spec
from qtrend._core import options
from qtrend._core.arrays import Flags, Floats
from qtrend._core.axis import read_axis
from qtrend._core.columns import Container, is_pandas
from qtrend._core.matrix import is_sparse

MAX_ORDER, MAX_TERMS = 3, 500


@dataclass(frozen=True)
class Table:
    specs: list[Spec]
    columns: list[Floats]
    """Positions, which are NaN in a row that is left out and cannot be predicted."""
    container: Container
    is_named: bool


def read_table(
    X: Any,
    linear: Any = (),
    periodic: Any = None,
    order: Any = 2,
    monotone: Any = None,
    used: Flags | None = None,
) -> Table:
    """Only the `used` rows must be complete, and only they have a say in the kinds of term."""
    given, container, is_named = split_columns(X)
    if len(given) > MAX_TERMS:
        raise ValueError(f"X has {len(given):,} columns; give at most {MAX_TERMS}, or use lasso")
    count = len(next(iter(given.values())))
    if used is not None and len(used) != count:
        raise ValueError(f"X has {count} rows but y has {len(used)}; give one row for each y")
    used = np.ones(count, np.bool_) if used is None else used
    if periodic is not None and not isinstance(periodic, Mapping):
        raise ValueError(f"periodic is {periodic!r}; give periods by column, as in {{'hour': 24}}")
    is_one = isinstance(linear, str) or (np.ndim(linear) == 0 and not isinstance(linear, set))
    lines = by_column("linear", dict.fromkeys([linear] if is_one else linear, True), given, False)
    periods, orders = by_column("periodic", periodic, given), by_column("order", order, given, 2)
    shapes = by_column("monotone", monotone, given)
    specs, columns = [], []
    for name, values in given.items():
        sign = options.read_shapes(monotone=shapes[name]).get(1, 0)
        wanted = Spec(
            name,
            "linear" if lines[name] else "smooth",
            order=options.read_order(orders[name], MAX_ORDER),
        )
        spec, column = _read_column(wanted, values, periods[name], used)
        is_ordered = spec.kind != "categorical" or getattr(values.dtype, "ordered", False)
        if sign and isinstance(monotone, Mapping) and (spec.period or not is_ordered):
            raise ValueError(
                f"{spec.label} is {'periodic' if spec.period else 'categorical'}, so it has no "
                "order to be monotone in; take it out of monotone"
            )
        specs.append(replace(spec, sign=sign if is_ordered and not spec.period else 0))
        columns.append(column)
    return Table(specs, columns, container, is_named)


def by_column(option: str, value: Any, names: Any, default: Any = None) -> dict[Any, Any]:
    """From one value for all columns, or a mapping for some."""
    if not isinstance(value, Mapping) and not is_pandas(value, "Series"):
        return dict.fromkeys(names, value)
    for name, _ in value.items():
        if name not in names:
            known = ", ".join(map(repr, list(names)[:12])) + "…" * (len(names) > 12)
            raise ValueError(f"{option} names {name!r}, which is no column of X; give {known}")
    return {name: value.get(name, default) for name in names}


def read_lams(lam: Any, specs: Sequence[Spec], taus: Floats) -> Floats:
    """A row for each tau and a column for each term, with NaN for those to be chosen."""
    columns = []
    for value in by_column("lam", lam, [spec.name for spec in specs], "auto").values():
        if isinstance(value, str) and value != "auto":
            raise ValueError(f"lam is {value!r}; give 'auto', a number, or a mapping by column")
        if isinstance(value, str):
            columns.append(np.full(len(taus), np.nan))
        elif len(amounts := options.read_amounts("lam", value)) in (1, len(taus)):
            columns.append(amounts * np.ones(len(taus)))
        else:
            raise ValueError(
                f"lam has {len(amounts)} values for {len(taus)} tau; give one, one for each tau, "
                "or a mapping by column"
            )
    return np.column_stack(columns)


def read_new_rows(X: Any, specs: Sequence[Spec], is_named: bool) -> tuple[list[Floats], Container]:
    """Where both have names, those pick the columns."""
    given, container, has_names = split_columns(X)
    if is_named and has_names:
        if absent := [spec.name for spec in specs if spec.name not in given]:
            raise ValueError(f"X has no column {absent[0]!r}; give the columns that were fitted")
        columns = [given[spec.name] for spec in specs]
    elif len(columns := list(given.values())) != len(specs):
        raise ValueError(
            f"X has {len(columns)} column{'s' * (len(columns) > 1)}; give rows of shape "
            f"(m, {len(specs)}), as fitted"
        )
    for spec, values in zip(specs, columns, strict=True):
        _refuse_missing(spec, _is_missing(values), "fill it in, or drop the row")
    return [spec.positions(each) for spec, each in zip(specs, columns, strict=True)], container


def split_columns(X: Any) -> tuple[dict[Any, Any], Container, bool]:
    """Each column by name, the rows' labels, and whether the names are the caller's."""
    if is_sparse(X):
        raise ValueError("X is sparse; give X.toarray(), or use lasso for a linear model")
    if is_pandas(X, "Series"):
        return {0 if X.name is None else X.name: X}, Container(X.index), X.name is not None
    if isinstance(X, Mapping):
        names = list(X)
    elif hasattr(X, "column_names") or hasattr(X, "columns"):  # Arrow; pandas and polars
        names = list(getattr(X, "column_names", None) or X.columns)
    else:
        names = list(getattr(getattr(X, "dtype", None), "names", None) or ())
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"X has more than one column named {repeated!r}; rename or drop one")
    if names:
        columns = {name: _as_column(X[name]) for name in names}
        if len({np.shape(each) for each in columns.values()}) > 1 or np.ndim(X[names[0]]) != 1:
            raise ValueError("the columns of X differ in shape; give each one value for each row")
        indexes = [each.index for each in columns.values() if is_pandas(each, "Series")]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise ValueError("the columns of X have different indexes; align them")
        return columns, Container(indexes[0] if indexes else None), True
    array = _as_column(X)
    if np.ndim(array) == 1:
        return {0: array}, Container(), False
    if np.ndim(array) != 2 or array.shape[1] == 0:
        raise ValueError(f"X has shape {np.shape(X)}; give rows and columns, of shape (n, p)")
    return dict(enumerate(array.T)), Container(), False


def _as_column(values: Any) -> Any:
    """A list as objects if it has text, which would turn its numbers into text too."""
    if (hasattr(values, "dtype") and not hasattr(values, "to_arrow")) or is_pandas(values, "Index"):
        return values
    if hasattr(values, "to_arrow") or hasattr(values, "to_pandas"):  # polars, Arrow
        zone = getattr(getattr(values, "dtype", None), "time_zone", None)
        if (zone := zone or getattr(getattr(values, "type", None), "tz", None)) is not None:
            import pandas as pd

            return pd.DatetimeIndex(np.asarray(values), tz="UTC").tz_convert(zone)
        return np.asarray(values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError("the rows of X differ in length; give shape (n, p)") from None
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


def _is_missing(values: Any) -> Flags:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return np.isnan(np.asarray(values)) | np.ma.getmask(values)  # type: ignore[no-any-return]
    import pandas as pd

    return np.asarray(pd.isna(values))


def _refuse_missing(spec: Spec, is_missing: Flags, remedy: str) -> None:
    if is_missing.any():
        raise ValueError(f"{spec.label} is missing at position {is_missing.argmax()}; {remedy}")


def _holds_labels(values: Any) -> bool:
    if values.dtype.kind in "biufcmM":
        return False
    import pandas as pd

    kind = pd.api.types.infer_dtype(values)
    is_calendar = hasattr(np.asarray(values)[0], "calendar")
    return kind in ("categorical", "string", "bytes", "mixed", "mixed-integer", "interval") and (
        not is_calendar
    )


def _read_column(spec: Spec, values: Any, period: Any, used: Flags) -> tuple[Spec, Floats]:
    is_missing = _is_missing(values)
    remedy = "fill it in, or leave the row out with a weight of 0"
    _refuse_missing(spec, is_missing & used, remedy)
    if _holds_labels(values):
        if period is not None:
            raise ValueError(f"{spec.label} holds categories, so it has no period; give numbers")
        import pandas as pd

        coded = pd.Categorical(values)
        seen = np.unique(coded.codes[used])
        codes = np.full(len(coded.categories) + 1, np.nan)  # The last is for missing values.
        codes[seen] = np.arange(len(seen))
        levels = tuple(coded.categories[seen].tolist())
        return replace(spec, kind="categorical", levels=levels), codes[coded.codes]
    column = np.full(len(used), np.nan)
    try:
        axis, column[~is_missing] = read_axis(values[~is_missing] if is_missing.any() else values)
    except ValueError as error:
        raise ValueError(f"in {spec.label}, {error}") from None
    if period is not None:
        if spec.kind == "linear":
            raise ValueError(f"{spec.label} is both linear and periodic; choose one")
        name = f"the period of {spec.label}"
        return replace(
            spec, axis=axis, period=axis.length(name, options.read_extent(name, period))
        ), column
    own = column[used]
    has_two = bool(((own == own.min()) | (own == own.max())).all())
    return replace(spec, axis=axis, kind="linear" if has_two else spec.kind), column
