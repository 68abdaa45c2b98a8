"""Additive quantile regression."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend._additive.fit import AdditiveFit, AdditiveFits
from qtrend._additive.optima import Data, Optima
from qtrend._additive.table import read_lams, read_table
from qtrend._core import options
from qtrend._core.columns import (
    Container,
    as_floats,
    require_in_range,
    require_index,
    require_same_rows,
)
from qtrend._core.request import SeveralTaus, Taus
from qtrend._core.series import read_weights
from qtrend._core.transform import Transform, TransformName

_Lam = ArrayLike | Literal["auto"]
_Shape = Literal["increasing", "decreasing"] | None


class _Options(TypedDict, total=False):
    order: int | Mapping[Any, int]
    lam: _Lam | Mapping[Any, _Lam]
    linear: Collection[Hashable]
    periodic: Mapping[Any, Any] | None
    monotone: _Shape | Mapping[Any, _Shape]
    transform: TransformName
    weights: ArrayLike | None


@overload
def additive(
    X: Any, y: ArrayLike, *, tau: float = ..., **options: Unpack[_Options]
) -> AdditiveFit: ...
@overload
def additive(
    X: Any, y: ArrayLike, *, tau: SeveralTaus, **options: Unpack[_Options]
) -> AdditiveFits: ...
def additive(
    X: Any,
    y: ArrayLike,
    *,
    tau: Taus = 0.5,
    order: int | Mapping[Any, int] = 2,
    lam: _Lam | Mapping[Any, _Lam] = "auto",
    linear: Collection[Hashable] = (),
    periodic: Mapping[Any, Any] | None = None,
    monotone: _Shape | Mapping[Any, _Shape] = None,
    transform: TransformName = None,
    weights: ArrayLike | None = None,
) -> AdditiveFit | AdditiveFits:
    """Fit a quantile of y as a sum of curves, one for each column of X, exactly.

    Minimises the weighted check loss of ``y - intercept - sum(f[j](X[:, j]))``, plus each term's
    `lam` times its roughness, which is that of `trend_filter`.

    Parameters
    ----------
    X
        Of shape (n, p): an array, a pandas, polars or Arrow table, or a mapping of columns. Numbers
        and times give smooth terms. Text, categories and columns of two values are not penalised.
        Options name a column by its name, or by its position if it has none.
    y
        Of shape (n,). Rows with a missing y are left out of the fit and predicted by it.
    tau
        The quantile level, strictly between 0 and 1, or a sequence of them, each fitted alone.
    order
        1 for steps, 2 for straight pieces, 3 for quadratic ones; or a mapping by column.
    lam
        The price of roughness, or one for each tau; or a mapping of those by column. ``"auto"``,
        which also serves the columns that a mapping omits, chooses one for each term and level.
    linear
        The columns whose terms are straight lines.
    periodic
        The period of each column that wraps round, as in ``{"hour": 24}``.
    monotone
        ``"increasing"`` or ``"decreasing"``, for every term that can be; or a mapping by column.
    transform
        ``"log"``, ``"log1p"`` or ``"sqrt"``: the scale of y on which the terms add up. `fitted` and
        `predict` are in the units of y.
    weights
        One per row. A weight of 2 counts the row twice, and 0 leaves it out.

    Returns
    -------
    An `AdditiveFit`, or `AdditiveFits` if `tau` is a sequence.

    Raises
    ------
    ValueError
        For input that has no meaning, such as a missing covariate.
    ConvergenceError
        If double precision cannot certify the optimum.

    Examples
    --------
    >>> X = {"dose": [0, 1, 2, 3, 4, 5] * 2, "arm": list("aaaaaabbbbbb")}
    >>> fit = additive(X, [0, 1, 2, 3, 3, 3, 2, 3, 90, 5, 5, 5], lam=0.9)
    >>> fit.terms["dose"].knots, fit.coef.round(6).to_dict()
    (array([3.]), {'arm[b]': 2.0})
    """
    taus, scale = options.read_taus(tau), Transform.read(transform)
    values = as_floats("y", y)
    require_in_range("y", values)
    masses = np.ones(len(values)) if weights is None else read_weights(weights)
    require_same_rows("weights", weights, len(masses), y, len(values))
    used = ~np.isnan(values) & (masses > 0.0)
    if not used.any():
        raise ValueError("y has no usable value: it is empty, or missing or of weight 0 throughout")
    table = read_table(X, linear, periodic, order, monotone, used)
    require_index(table.container.index, y=y, weights=weights)
    container = Container.of(y)
    data = Data(table.specs, table.columns, values, masses, scale, container, table.is_named)
    rising = taus.argsort()
    optima = Optima.of(data, taus[rising].tolist(), read_lams(lam, table.specs, taus)[rising])
    fits = [AdditiveFit(optima, member) for member in rising.argsort().tolist()]
    return AdditiveFits(fits) if np.ndim(tau) else fits[0]
