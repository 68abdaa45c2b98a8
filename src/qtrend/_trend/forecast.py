"""Forecasts of the series that a trend was fitted to."""

from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._select.forecasting import Forecaster, forecast_table
from qtrend._trend.curves import Curves
from qtrend._trend.model import TrendModel

if TYPE_CHECKING:
    import pandas as pd


def forecaster(curves: Curves) -> Forecaster:
    series, taus = curves.series, np.array([trend.tau for trend in curves.trends])
    return Forecaster.of(series.x, series.rows, series.axis, taus)


def forecast(
    model: TrendModel, ahead: Forecaster, horizon: Any, members: list[int], x_name: Any = None
) -> "pd.DataFrame":
    """A table of the future x by the levels of `members`, in the units of y."""
    labels, positions = ahead.future(model.axis, horizon)
    values = model.form.to_y(ahead.at(positions)[:, members])
    return forecast_table(labels, values, ahead.taus[members], x_name)
