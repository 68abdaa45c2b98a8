"""The changes of one fitted curve, as sites and as a table."""

from typing import TYPE_CHECKING

from qtrend._core.arrays import Ints
from qtrend._trend.changes.search import Changes, find_changes
from qtrend._trend.curves import Curves

if TYPE_CHECKING:
    import pandas as pd


def _changes(curves: Curves, member: int, strictness: float) -> Changes:
    series, trend = curves.series, curves.trends[member]
    return find_changes(series.x, series.rows, trend.tau, trend.spline.order, strictness)


def change_sites(curves: Curves, member: int, strictness: float) -> Ints:
    """The indices into `curves.series.x` at which new segments begin."""
    return _changes(curves, member, strictness).sites


def change_table(curves: Curves, member: int, strictness: float) -> "pd.DataFrame":
    """One row for each change. Levels and slopes are those of the unpenalised segments."""
    import pandas as pd

    series, found = curves.series, _changes(curves, member, strictness)
    names = ["level_before", "level_after", "slope_before", "slope_after"]
    sides = dict(zip(names, found.sides.T, strict=True))
    x = series.axis.labels(series.x[found.sites])
    return pd.DataFrame({"x": x, **sides, "evidence": found.evidence})
