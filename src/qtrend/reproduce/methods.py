"""The five methods that the tables compare, each along its grid of lam."""

from collections.abc import Iterable

import numpy as np

import qtrend as qt
from qtrend._core.arrays import Floats
from qtrend.reproduce.rivals.mean_trend import mean_trend_path
from qtrend.reproduce.rivals.smoothing_spline import smoothing_spline_path

METHODS = ("PQTF1", "PQTF2", "QS", "TF1", "TF2")


def grid(method: str, count: int) -> Floats:
    """The paper's grid. It gives none for QS, whose range here is bandwidths of 5 to 1,500 points.

    Each runs the way that its solver prefers.
    """
    return np.logspace(2.0, 12.0, count) if method == "QS" else np.logspace(4.5, 1.0, count)


def curves(method: str, y: Floats, tau: float, lams: Floats) -> Iterable[Floats]:
    if method == "QS":
        return smoothing_spline_path(y, tau, lams)
    order = int(method[-1])
    if method.startswith("TF"):
        return mean_trend_path(y, order, lams)
    return (fit.fitted for fit in qt.trend_path(y, tau=tau, order=order, lams=lams))
