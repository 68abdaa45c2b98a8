"""Exact, certified quantile trend filtering.

>>> import qtrend as qt
>>> qt.trend_filter([1, 2, 90, 4, 5], lam=1).fitted.round(6)
array([1., 2., 3., 4., 5.])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from qtrend._core.errors import ConvergenceError
from qtrend._core.progress import progress

if TYPE_CHECKING:
    from qtrend import datasets, theory
    from qtrend._cart.fit import CartFit, CartFits
    from qtrend._cart.function import dyadic_cart
    from qtrend._convex.fit import SequenceFit, SequenceFits
    from qtrend._convex.function import quantile_sequence
    from qtrend._core.cell_fit import ImageFit, ImageFits
    from qtrend._core.fit import Fit, Fits
    from qtrend._core.huber import huber_error
    from qtrend._core.many import trend_filter_many
    from qtrend._core.selection import Selection
    from qtrend._graph.graph import denoise_graph
    from qtrend._graph.graph_fit import GraphFit, GraphFits
    from qtrend._graph.image import denoise
    from qtrend._graph.neighbour_fit import NeighbourFit, NeighbourFits
    from qtrend._graph.neighbours import denoise_neighbours
    from qtrend._jobs.baseline.function import baseline
    from qtrend._jobs.baseline.result import Baseline, Baselines
    from qtrend._lasso.fit import LassoFit, LassoFits, LassoPath
    from qtrend._lasso.function import lasso, lasso_path
    from qtrend._trend.fit import TrendFit
    from qtrend._trend.fits import QuantileFits, TrendPath
    from qtrend._trend.function import trend_filter, trend_path
    from qtrend._trend.many import ManyFits
    from qtrend._trend.variation import total_variation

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
    "Baseline": "_jobs.baseline.result",
    "Baselines": "_jobs.baseline.result",
    "CartFit": "_cart.fit",
    "CartFits": "_cart.fit",
    "Fit": "_core.fit",
    "Fits": "_core.fit",
    "GraphFit": "_graph.graph_fit",
    "GraphFits": "_graph.graph_fit",
    "ImageFit": "_core.cell_fit",
    "ImageFits": "_core.cell_fit",
    "LassoFit": "_lasso.fit",
    "LassoFits": "_lasso.fit",
    "LassoPath": "_lasso.fit",
    "ManyFits": "_trend.many",
    "NeighbourFit": "_graph.neighbour_fit",
    "NeighbourFits": "_graph.neighbour_fit",
    "QuantileFits": "_trend.fits",
    "Selection": "_core.selection",
    "SequenceFit": "_convex.fit",
    "SequenceFits": "_convex.fit",
    "TrendFit": "_trend.fit",
    "TrendPath": "_trend.fits",
    "baseline": "_jobs.baseline.function",
    "denoise": "_graph.image",
    "denoise_graph": "_graph.graph",
    "denoise_neighbours": "_graph.neighbours",
    "dyadic_cart": "_cart.function",
    "huber_error": "_core.huber",
    "lasso": "_lasso.function",
    "lasso_path": "_lasso.function",
    "quantile_sequence": "_convex.function",
    "total_variation": "_trend.variation",
    "trend_filter": "_trend.function",
    "trend_filter_many": "_core.many",
    "trend_path": "_trend.function",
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
