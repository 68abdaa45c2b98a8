"""Many series at once: on all cores, and with each failure kept to its own series."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from operator import length_hint
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.errors import ConvergenceError
from qtrend._core.options import read_word
from qtrend._core.parallel import LONG_ROWS, on_all_cores
from qtrend._core.problem import Company
from qtrend._core.series import Positions, Series
from qtrend._core.stack import Layout, Stack

OnFailure = Literal["warn", "raise", "record"]
Result_co = TypeVar("Result_co", covariant=True)
Result = TypeVar("Result")

_LARGEST_BATCH = 64
_ABREAST = 4
"""So many short series are started before the first is finished."""
_NAMED = 5


class Plan(Protocol[Result_co]):
    """Options that have been checked as far as they can be without data."""

    def check(self, x: Positions) -> None:
        """Raise if the options suit no series at these positions."""

    def fit(self, series: Series) -> Result_co: ...


@runtime_checkable
class StagedPlan(Protocol[Result_co]):
    """A plan whose solves can share their instructions with those of other series."""

    def start(self, series: Series, company: Company) -> Callable[[], Result_co]:
        """Say what will be solved, and return the rest of the fit."""


class _Attributes(Mapping[Hashable, Any]):
    """One attribute of each result, read only when asked for, so that no second copy piles up."""

    def __init__(self, results: Mapping[Hashable, Any], attribute: str) -> None:
        self._results, self._attribute = results, attribute

    def __getitem__(self, name: Hashable) -> Any:
        return getattr(self._results[name], self._attribute)

    def __contains__(self, name: object) -> bool:
        return name in self._results

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)


class Many(Mapping[Hashable, Result]):
    """The result for each series that could be fitted, by name.

    `failures` holds the error of each one that could not.
    """

    def __init__(
        self,
        results: dict[Hashable, Result],
        failures: dict[Hashable, Exception],
        layout: Layout,
        taus: Floats | None = None,
    ) -> None:
        self._results, self.failures, self._layout, self._taus = results, failures, layout, taus

    def _join(self, attribute: str) -> Any:
        return self._layout.join(_Attributes(self._results, attribute), self._taus)

    def __getitem__(self, name: Hashable) -> Result:
        if name in self.failures:
            raise KeyError(f"series {name!r} could not be fitted: {self.failures[name]}")
        return self._results[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        names = ", ".join(map(repr, islice(self.failures, 3))) + ", …" * (len(self.failures) > 3)
        failed = f", {len(self.failures):,} failed: {names}" if self.failures else ""
        return f"{type(self).__name__}({len(self):,} series fitted{failed})"


def fit_each(
    plan: Plan[Result], stack: Stack, on_failure: OnFailure, parallel: bool
) -> tuple[dict[Hashable, Result], dict[Hashable, Exception]]:
    """The results and the failures, each in the order of the stack."""
    read_word("on_failure", on_failure, ("warn", "raise", "record"))
    if isinstance(stack.x, Positions):
        plan.check(stack.x)

    # Handing over short series one at a time would cost as much as fitting them.
    names, rows = list(stack.y), int(np.median([length_hint(each) for each in stack.y.values()]))
    abreast = _ABREAST if isinstance(plan, StagedPlan) and rows < LONG_ROWS else 1
    size = min(len(names) // (128 * abreast) + 1, _LARGEST_BATCH // abreast) * abreast
    batches = [stack.part(names[start : start + size]) for start in range(0, len(names), size)]
    work = partial(_fit_batch, plan, on_failure == "raise", abreast)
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


def _fit_batch(
    plan: Plan[Result], stops: bool, abreast: int, batch: Stack
) -> list[Result | Exception]:
    def start(name: Hashable, company: Company) -> Callable[[], Result]:
        series = batch.read(name)
        return staged.start(series, company) if staged else partial(plan.fit, series)

    staged = plan if isinstance(plan, StagedPlan) else None
    names = list(batch.y)
    outcomes: list[Result | Exception] = []
    for first in range(0, len(names), abreast):
        some = names[first : first + abreast]
        company: Company = []
        started = [_attempt(partial(start, name, company)) for name in some]
        for name, rest in zip(some, started, strict=True):
            outcome = rest if isinstance(rest, Exception) else _attempt(rest)
            if stops and isinstance(outcome, Exception):
                raise _like(outcome, f"series {name!r}: {outcome}")
            outcomes.append(outcome)
    return outcomes


def _attempt(work: Callable[[], Result]) -> Result | Exception:
    try:
        return work()
    except (ValueError, ConvergenceError) as error:
        return _like(error, str(error))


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
