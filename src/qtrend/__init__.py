"""Exact, certified quantile trend filtering.

>>> import qtrend as qt
>>> qt.trend_filter([1, 2, 90, 4, 5], lam=1).fitted.round(6)
array([1., 2., 3., 4., 5.])
"""

import lazy_loader

# Numba is slow to import, so each name listed in __init__.pyi loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
