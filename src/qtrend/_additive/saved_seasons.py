"""Decompositions in a saved file. docs/saved-models.md describes each field."""

from typing import Any, get_args

import numpy as np

from qtrend._additive.cycles import MOST_PERIODS, Clock, Cycle, has_dates
from qtrend._additive.decomposition import Decomposition, Decompositions
from qtrend._additive.fit import AdditiveFits
from qtrend._additive.forecast import SeasonalForecaster
from qtrend._additive.saved import additive_fields, read_additive
from qtrend._additive.seasons import Seasons
from qtrend._core import saving
from qtrend._core.axis import TimeAxis
from qtrend._core.saving import Fields, Record


def decomposition_fields(seasons: Seasons, tau: Any, x_name: Any, y_name: Any) -> Fields:
    return {
        "x_name": saving.title_field(x_name),
        **additive_fields(seasons.model, tau, y_name),
        "cycles": [{"clock": cycle.clock} for cycle in seasons.cycles],
        "forecast": seasons.forecaster.fields(),
    }


def read_decomposition(record: Record) -> Decomposition | Decompositions:
    plain = read_additive(record)
    model = plain._model
    trend, *others = model.specs
    record.require("terms", trend.is_trend and trend.kind == "smooth", "led by the trend")
    is_dated = isinstance(trend.axis, TimeAxis) and trend.axis.is_dated
    clocks = [
        c
        for c in get_args(Clock)
        if c == "x" or (is_dated if c == "wall" else has_dates(trend.axis))
    ]
    cycles, saved = [], record.records("cycles", 0, min(len(others), MOST_PERIODS))
    for each, spec in zip(saved, others, strict=False):
        record.require("terms", spec.period, "periodic, for each of the cycles")
        clock: Any = each.text("clock", clocks)
        cycles.append(Cycle(spec.name, float(spec.period or 0.0), clock))
    ahead, taus = record.record("forecast"), np.array([each.tau for each in model.sums])
    ahead.require("frequency", is_dated or not ahead.text("frequency"), "empty without dates")
    seasons = Seasons(model, cycles, None, SeasonalForecaster.read(ahead, taus, len(cycles)))
    fits = [Decomposition(seasons, member) for member in plain._members]
    result = Decompositions(fits) if isinstance(plain, AdditiveFits) else fits[0]
    for fit in result, *fits:
        fit.x_name, fit.y_name = record.label("x_name"), plain.y_name
    return result
