"""Many series at once: on all cores, and with each failure kept to its own series."""

import warnings
from collections.abc import Hashable
from functools import partial
from itertools import chain, islice
from operator import length_hint
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from qtrend._core.errors import ConvergenceError
from qtrend._core.options import read_word
from qtrend._core.parallel import on_all_cores
from qtrend._core.series import Positions, Series
from qtrend._core.stack import Stack, read_stack
from qtrend._trend.function import TrendPlan
from qtrend._trend.many import ManyFits

OnFailure = Literal["warn", "raise", "record"]
Result_co = TypeVar("Result_co", covariant=True)
Result = TypeVar("Result")

_LARGEST_BATCH = 64
_NAMED = 5


class Plan(Protocol[Result_co]):
    """Options that have been checked as far as they can be without data."""

    def check(self, x: Positions) -> None:
        """Raise if the options suit no series at these positions."""

    def fit(self, series: Series) -> Result_co: ...


def trend_filter_many(
    y: Any,
    *,
    x: Any = None,
    weights: Any = None,
    axis: int = 0,
    on_failure: OnFailure = "warn",
    parallel: bool = True,
    **options: Any,
) -> ManyFits:
    """Run `trend_filter` on each of many series, on all cores.

    Parameters
    ----------
    y
        An array, a table (pandas, polars or Arrow), a mapping from names to series, or a list of
        series. The series of an array or list are named by position.
    x, weights
        One for all the series, or one for each, laid out like `y`.
    axis
        The axis of an array or pandas DataFrame that each series runs along: with 0, each column
        is a series.
    on_failure
        What a series that cannot be fitted does. With ``"warn"`` the others are returned, and a
        `RuntimeWarning` names it; if none is left, its error is raised. ``"raise"`` stops at the
        first. ``"record"`` leaves it to you to read `failures`.
    parallel
        Whether to use all cores, or `QTREND_THREADS` of them. The results are the same.
    **options
        Those of `trend_filter`. A rule chooses `lam` for each series separately. An option that no
        series could use raises at once.

    Returns
    -------
    `ManyFits`: a mapping from names to fits, with `fitted`, `residuals` and `failures`.

    Examples
    --------
    >>> many = trend_filter_many({"a": [1, 2, 90, 4, 5], "b": [7, 7, 7]}, lam=1)
    >>> many.fitted["a"].round(6), many["b"].loss
    (array([1., 2., 3., 4., 5.]), 0.0)
    """
    plan = TrendPlan(**options)
    stack, layout = read_stack(y, x, weights, axis)
    request = plan.request
    taus = np.array(request.taus)[request.members] if request.is_collection else None
    return ManyFits(*fit_each(plan, stack, on_failure, parallel), layout, taus)


def fit_each(
    plan: Plan[Result], stack: Stack, on_failure: OnFailure, parallel: bool
) -> tuple[dict[Hashable, Result], dict[Hashable, Exception]]:
    """The results and the failures, each in the order of the stack."""
    read_word("on_failure", on_failure, ("warn", "raise", "record"))
    if isinstance(stack.x, Positions):
        plan.check(stack.x)

    # Handing over short series one at a time would cost as much as fitting them.
    names = list(stack.y)
    size = min(len(names) // 128 + 1, _LARGEST_BATCH)
    batches = [stack.part(names[start : start + size]) for start in range(0, len(names), size)]
    work = partial(_fit_batch, plan, on_failure == "raise")
    rows = int(np.median([length_hint(each) for each in stack.y.values()]))
    outcomes = on_all_cores(work, batches, rows) if parallel else map(work, batches)

    results: dict[Hashable, Result] = {}
    failures: dict[Hashable, Exception] = {}
    for name, outcome in zip(names, chain.from_iterable(outcomes), strict=True):
        if isinstance(outcome, Exception):
            failures[name] = outcome
        else:
            results[name] = outcome
    if failures and on_failure == "warn":
        _announce(failures, len(names))
    return results, failures


def _fit_batch(plan: Plan[Result], stops: bool, batch: Stack) -> list[Result | Exception]:
    outcomes: list[Result | Exception] = []
    for name in batch.y:
        try:
            outcomes.append(plan.fit(batch.read(name)))
        except (ValueError, ConvergenceError) as error:
            if stops:
                raise _like(error, f"series {name!r}: {error}") from None
            outcomes.append(_like(error, str(error)))
    return outcomes


def _like(error: Exception, message: str) -> Exception:
    """Of the same kind, but without the traceback, whose frames hold the solver's arrays."""
    return (ConvergenceError if isinstance(error, ConvergenceError) else ValueError)(message)


def _announce(failures: dict[Hashable, Exception], count: int) -> None:
    reasons = "".join(f"\n  {name!r}: {error}" for name, error in islice(failures.items(), _NAMED))
    if len(failures) == count:
        raise _like(next(iter(failures.values())), f"no series could be fitted:{reasons}")
    warnings.warn(
        f"{len(failures):,} of {count:,} series could not be fitted, and are NaN; "
        f"the result's `failures` lists them all:{reasons}",
        RuntimeWarning,
        stacklevel=4,
    )
