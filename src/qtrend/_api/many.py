"""Many series at once: on all cores, and with each failure kept to its own series."""

import warnings
from collections.abc import Hashable
from itertools import islice
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from qtrend._api.trend import TrendPlan
from qtrend._errors import ConvergenceError
from qtrend._inputs.options import read_word
from qtrend._inputs.series import Positions, Series
from qtrend._inputs.stack import Stack, read_stack
from qtrend._results.many import ManyFits
from qtrend._threads import in_threads

OnFailure = Literal["warn", "raise", "record"]
Result_co = TypeVar("Result_co", covariant=True)
Result = TypeVar("Result")

_LARGEST_BATCH = 16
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
    plan, stack = TrendPlan(**options), read_stack(y, x, weights, axis)
    request = plan.request
    taus = np.array(request.taus)[request.members] if request.is_collection else None
    return ManyFits(*fit_each(plan, stack, on_failure), stack.layout, taus)


def fit_each(
    plan: Plan[Result], stack: Stack, on_failure: OnFailure
) -> tuple[dict[Hashable, Result], dict[Hashable, Exception]]:
    """The results and the failures, each in the order of the stack."""
    read_word("on_failure", on_failure, ("warn", "raise", "record"))
    if isinstance(stack.x, Positions):
        plan.check(stack.x)

    def attempt(name: Hashable) -> Result | Exception:
        try:
            return plan.fit(stack.read(name))
        except (ValueError, ConvergenceError) as error:
            if on_failure == "raise":
                raise type(error)(f"series {name!r}: {error}") from None
            return error.with_traceback(None)  # Its frames would keep the solver's arrays alive.

    # Handing over short series one at a time would keep the threads waiting for the GIL.
    names = list(stack.y)
    size = min(len(names) // 64 + 1, _LARGEST_BATCH)
    batches = [names[start : start + size] for start in range(0, len(names), size)]
    outcomes = in_threads(lambda batch: [(name, attempt(name)) for name in batch], batches)

    results: dict[Hashable, Result] = {}
    failures: dict[Hashable, Exception] = {}
    for name, outcome in (pair for batch in outcomes for pair in batch):
        if isinstance(outcome, Exception):
            failures[name] = outcome
        else:
            results[name] = outcome
    if failures and on_failure == "warn":
        _announce(failures, len(names))
    return results, failures


def _announce(failures: dict[Hashable, Exception], count: int) -> None:
    reasons = "".join(f"\n  {name!r}: {error}" for name, error in islice(failures.items(), _NAMED))
    if len(failures) == count:
        raise type(next(iter(failures.values())))(f"no series could be fitted:{reasons}")
    warnings.warn(
        f"{len(failures):,} of {count:,} series could not be fitted, and are NaN; "
        f"the result's `failures` lists them all:{reasons}",
        RuntimeWarning,
        stacklevel=4,
    )
