"""The changes of one fitted curve, as sites and as a table."""

from typing import TYPE_CHECKING

import numpy as np

from qtrend._core.arrays import Ints
from qtrend._trend.changes.search import find_changes
from qtrend._trend.curves import Curves

if TYPE_CHECKING:
    import pandas as pd


def change_sites(curves: Curves, member: int, strictness: float) -> Ints:
    """The indices into `curves.series.x` at which new segments begin."""
    series, trend = curves.series, curves.trends[member]
    knots = series.x.searchsorted(trend.pieces.breaks[1:])
    order = trend.spline.order
    return find_changes(series.x, series.rows, trend.values, knots, trend.tau, order, strictness)


def change_table(curves: Curves, member: int, strictness: float) -> "pd.DataFrame":
    """One row for each change."""
    import pandas as pd

    series, pieces = curves.series, curves.trends[member].pieces
    sites = change_sites(curves, member, strictness)
    before, after = series.x[sites - 1], series.x[sites]
    columns = {
        "x": series.axis.labels(after),
        "level_before": pieces(before),
        "level_after": pieces(after),
        "slope_before": pieces(before, 1),
        "slope_after": pieces(after, 1),
        "evidence": np.full(len(sites), np.nan),
    }
    return pd.DataFrame(columns)
