"""The results of many series, and the failures among them."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from qtrend._core.arrays import Floats
from qtrend._core.stack import Layout
from qtrend._trend.fit import TrendFit
from qtrend._trend.fits import QuantileFits

Result = TypeVar("Result")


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
        values = {name: getattr(result, attribute) for name, result in self._results.items()}
        return self._layout.join(values, self._taus)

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


class ManyFits(Many[TrendFit | QuantileFits]):
    """What `trend_filter` returns, for each series that could be fitted, by name.

    `failures` holds the error of each one that could not.
    """

    @cached_property
    def fitted(self) -> Any:
        """Laid out like y, with NaN for a series that failed. Several tau add a last axis."""
        return self._join("fitted")

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, laid out like `fitted`."""
        return self._join("residuals")
