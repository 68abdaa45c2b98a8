"""Exact, certified quantile trend filtering.

>>> import qtrend as qt
>>> qt.trend_filter([1, 2, 90, 4, 5], lam=1).fitted.round(6)
array([1., 2., 3., 4., 5.])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from qtrend._errors import ConvergenceError
from qtrend._progress import progress

if TYPE_CHECKING:
    from qtrend import datasets
    from qtrend._api.trend import trend_filter, trend_path
    from qtrend._api.variation import total_variation
    from qtrend._results.collections import QuantileFits, TrendPath
    from qtrend._results.fit import TrendFit
    from qtrend._results.selection import Selection

__all__ = [
    "ConvergenceError",
    "QuantileFits",
    "Selection",
    "TrendFit",
    "TrendPath",
    "datasets",
    "progress",
    "total_variation",
    "trend_filter",
    "trend_path",
]

# Numba is slow to import, so whatever needs it loads on first use.
_HOMES = {
    "QuantileFits": "_results.collections",
    "Selection": "_results.selection",
    "TrendFit": "_results.fit",
    "TrendPath": "_results.collections",
    "total_variation": "_api.variation",
    "trend_filter": "_api.trend",
    "trend_path": "_api.trend",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "datasets":
            return import_module("qtrend.datasets")
        if name not in _HOMES:
            raise AttributeError(f"module 'qtrend' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"qtrend.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
