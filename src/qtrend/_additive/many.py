"""Decompositions of many series."""

from functools import cached_property
from typing import Any

from qtrend._additive.decomposition import Decomposition, Decompositions
from qtrend._core.many import Many


class ManyDecompositions(Many[Decomposition | Decompositions]):
    """What `decompose` returns, for each series that could be fitted, by name.

    Its curves are laid out like y, with NaN for a series that failed, and several tau add a last
    axis. `failures` holds the error of each one that could not be fitted.
    """

    @cached_property
    def trend(self) -> Any:
        return self._join("trend")

    @cached_property
    def seasonal(self) -> Any:
        return self._join("seasonal")

    @cached_property
    def fitted(self) -> Any:
        return self._join("fitted")

    @cached_property
    def residuals(self) -> Any:
        return self._join("residuals")
