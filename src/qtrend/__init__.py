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
    from qtrend import datasets, theory
    from qtrend._api.baseline import baseline
    from qtrend._api.cart import dyadic_cart
    from qtrend._api.denoise import denoise
    from qtrend._api.graph import denoise_graph
    from qtrend._api.huber import huber_error
    from qtrend._api.lasso import lasso, lasso_path
    from qtrend._api.many import trend_filter_many
    from qtrend._api.neighbours import denoise_neighbours
    from qtrend._api.sequence import quantile_sequence
    from qtrend._api.trend import trend_filter, trend_path
    from qtrend._api.variation import total_variation
    from qtrend._results.base import Fit, Fits
    from qtrend._results.baseline import Baseline, Baselines
    from qtrend._results.cart import CartFit, CartFits
    from qtrend._results.denoised import ImageFit, ImageFits
    from qtrend._results.graphs import GraphFit, GraphFits
    from qtrend._results.lasso import LassoFit, LassoFits, LassoPath
    from qtrend._results.many import ManyFits
    from qtrend._results.neighbours import NeighbourFit, NeighbourFits
    from qtrend._results.selection import Selection
    from qtrend._results.sequence import SequenceFit, SequenceFits
    from qtrend._results.trend import TrendFit
    from qtrend._results.trends import QuantileFits, TrendPath

__all__ = [
    "Baseline",
    "Baselines",
    "CartFit",
    "CartFits",
    "ConvergenceError",
    "Fit",
    "Fits",
    "GraphFit",
    "GraphFits",
    "ImageFit",
    "ImageFits",
    "LassoFit",
    "LassoFits",
    "LassoPath",
    "ManyFits",
    "NeighbourFit",
    "NeighbourFits",
    "QuantileFits",
    "Selection",
    "SequenceFit",
    "SequenceFits",
    "TrendFit",
    "TrendPath",
    "baseline",
    "datasets",
    "denoise",
    "denoise_graph",
    "denoise_neighbours",
    "dyadic_cart",
    "huber_error",
    "lasso",
    "lasso_path",
    "progress",
    "quantile_sequence",
    "theory",
    "total_variation",
    "trend_filter",
    "trend_filter_many",
    "trend_path",
]

# Numba is slow to import, so whatever needs it loads on first use.
_HOMES = {
    "Baseline": "_results.baseline",
    "Baselines": "_results.baseline",
    "CartFit": "_results.cart",
    "CartFits": "_results.cart",
    "Fit": "_results.base",
    "Fits": "_results.base",
    "GraphFit": "_results.graphs",
    "GraphFits": "_results.graphs",
    "ImageFit": "_results.denoised",
    "ImageFits": "_results.denoised",
    "LassoFit": "_results.lasso",
    "LassoFits": "_results.lasso",
    "LassoPath": "_results.lasso",
    "ManyFits": "_results.many",
    "NeighbourFit": "_results.neighbours",
    "NeighbourFits": "_results.neighbours",
    "QuantileFits": "_results.trends",
    "Selection": "_results.selection",
    "SequenceFit": "_results.sequence",
    "SequenceFits": "_results.sequence",
    "TrendFit": "_results.trend",
    "TrendPath": "_results.trends",
    "baseline": "_api.baseline",
    "denoise": "_api.denoise",
    "denoise_graph": "_api.graph",
    "denoise_neighbours": "_api.neighbours",
    "dyadic_cart": "_api.cart",
    "huber_error": "_api.huber",
    "lasso": "_api.lasso",
    "lasso_path": "_api.lasso",
    "quantile_sequence": "_api.sequence",
    "total_variation": "_api.variation",
    "trend_filter": "_api.trend",
    "trend_filter_many": "_api.many",
    "trend_path": "_api.trend",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("datasets", "theory"):
            return import_module(f"qtrend.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'qtrend' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"qtrend.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
