"""Trends in a saved model. docs/saved-models.md describes each field."""

import math
from typing import Any

import numpy as np

from qtrend._core import saving, transform
from qtrend._core.axis import TimeAxis
from qtrend._core.columns import LARGEST, Container
from qtrend._core.options import MAX_LEVELS, MAX_ORDER, SHAPES, read_shapes
from qtrend._core.saved_axis import axis_fields, read_saved_axis
from qtrend._core.saving import Fields, Record
from qtrend._core.stack import MappingLayout
from qtrend._select.forecasting import Forecaster
from qtrend._trend.contents import Contents, SavedContents
from qtrend._trend.fit import TrendFit
from qtrend._trend.fits import QuantileFits
from qtrend._trend.many import ManyFits
from qtrend._trend.model import Form, TrendModel
from qtrend._trend.outliers import Fences
from qtrend._trend.pieces import Pieces


def trend_fields(contents: Contents, tau: Any, x_name: Any, y_name: Any) -> Fields:
    """Every level is kept, even for one `tau`: beyond the data it takes the curve of its rank."""
    model = contents.model
    return {
        "x_name": saving.title_field(x_name),
        "y_name": saving.title_field(y_name),
        "tau": tau,
        **_form_fields(model.form),
        "axis": axis_fields(model.axis),
        "last": contents.last,
        "levels": [
            saving.fit_fields(TrendFit(contents, k)) | pieces_fields(pieces)
            for k, pieces in enumerate(model.pieces)
        ],
        "fences": contents.fences and _fences_fields(contents.fences),
        "forecast": forecaster_fields(contents.forecaster),
    }


def read_trend(record: Record) -> TrendFit | QuantileFits:
    form, levels = _read_form(record), record.records("levels", 1, MAX_LEVELS)
    solutions, bounds = zip(*map(saving.read_fit, levels), strict=True)
    taus = [each.tau for each in solutions]
    record.require("levels", taus == sorted(set(taus)), "in order of tau")
    pieces, last = [read_pieces(each, form.order) for each in levels], record.number("last")
    is_after = all(each.edges[-1] <= last for each in pieces)
    record.require("last", is_after and last <= LARGEST, "where the last piece ends")
    axis, ahead = read_saved_axis(record.record("axis")), record.record("forecast")
    is_dated = isinstance(axis, TimeAxis) and axis.is_dated
    ahead.require("frequency", is_dated or not ahead.text("frequency"), "empty without dates")
    contents = SavedContents(
        TrendModel(pieces, axis, form),
        solutions,
        bounds,
        last,
        record.label("x_name"),
        record.label("y_name"),
        _read_fences(record.record("fences")) if len(taus) > 1 else None,
        read_forecaster(ahead, np.array(taus)),
    )
    tau = record.label("tau")
    if not isinstance(tau, tuple):
        record.require("tau", tau in taus, "that of one of the levels")
        return TrendFit(contents, taus.index(tau))
    record.require("tau", len(tau) == len(taus) and set(tau) == set(taus), "those of the levels")
    return QuantileFits(contents, list(map(taus.index, tau)))


def read_trends(record: Record) -> ManyFits:
    series = record.records("series")
    fits = {each.label("name"): read_trend(each) for each in series}
    record.require("series", len(fits) == len(series), "named differently")
    levels = {np.asarray(fit.tau).tobytes() for fit in fits.values()}
    record.require("series", len(levels) == 1, "at the same levels")
    layout = MappingLayout(dict.fromkeys(fits, Container()), dict.fromkeys(fits, 0))
    many = ManyFits(fits, {}, layout)
    many.by_name = record.label("by_name")
    return many


def pieces_fields(pieces: Pieces) -> Fields:
    return {
        "edges": pieces.edges,
        "derivatives": pieces.derivatives,
        "continued": np.flatnonzero(~pieces.is_break),
    }


def read_pieces(record: Record, order: int) -> Pieces:
    edges = record.rising("edges")
    record.require("edges", np.abs(edges).max() <= LARGEST, f"within ±{LARGEST:g}")
    is_break = np.ones(len(edges), np.bool_)
    is_break[record.indices("continued", len(edges))] = False
    record.require("continued", is_break[0], "without the first edge")
    return Pieces(edges, record.floats("derivatives", len(edges), order), is_break)


def _form_fields(form: Form) -> Fields:
    shapes = {
        name: next((word for word, sign in words.items() if sign == form.signs.get(level)), None)
        for name, (level, words) in SHAPES.items()
    }
    return {
        "order": form.order,
        **shapes,
        "noncrossing": form.noncrossing,
        "transform": form.transform.name,
        "lower_limit": form.limits[0],
        "upper_limit": form.limits[1],
    }


def _read_form(record: Record) -> Form:
    shapes = {key: record.text(key, words) for key, (_, words) in SHAPES.items() if record.has(key)}
    name = record.text("transform", transform.NAMES) if record.has("transform") else None
    low, high = (record.number(key, endless=True) for key in ("lower_limit", "upper_limit"))
    record.require("upper_limit", high > max(low, 0.0 if name else -math.inf), "above the lower")
    order, noncrossing = record.integer("order", 1, MAX_ORDER), record.flag("noncrossing")
    return Form(order, read_shapes(**shapes), noncrossing, transform.Transform(name), (low, high))


def _fences_fields(fences: Fences) -> Fields:
    mended = {"mended": fences.mended} if len(fences.mended) else {}
    return {"usual": fences.usual, "places": fences.places, "least": fences.least, **mended}


def _read_fences(record: Record) -> Fences:
    places = record.rising("places")
    least = record.floats("least", len(places))
    record.require("least", (least >= 0.0).all(), "widths from 0")
    mended = record.floats("mended", None, 4) if record.has("mended") else np.empty((0, 4))
    record.require("mended", (np.diff(mended[:, 0]) >= 0.0).all(), "stretches in rising order")
    return Fences(record.number("usual", 0.0), places, least, mended)


def forecaster_fields(ahead: Forecaster) -> Fields:
    return {
        "last": ahead.last,
        "step": ahead.step,
        "frequency": ahead.frequency,
        "leads": ahead.leads,
        "centres": ahead.centres,
        "offsets": ahead.offsets.reshape(len(ahead.leads), len(ahead.taus)),
        "powers": ahead.powers,
        "slope": ahead.slope,
        "growth": ahead.growth,
    }


def read_forecaster(record: Record, taus: Any) -> Forecaster:
    leads, step = record.floats("leads"), record.number("step")
    record.require("leads", (np.diff(leads, prepend=0.0) > 0.0).all(), "rising from above 0")
    record.require("step", step > 0.0, "above 0")
    if record.text("frequency"):
        from pandas.tseries.frequencies import to_offset

        offset = record.parsed("frequency", to_offset, "a frequency of pandas, such as 'MS'")
        record.require("frequency", offset.n > 0, "a step forwards")
    return Forecaster(
        last=record.number("last"),
        step=step,
        frequency=record.text("frequency"),
        taus=taus,
        leads=leads,
        centres=record.floats("centres", len(leads)),
        offsets=record.floats("offsets", len(leads), len(taus)).ravel(),
        powers=record.floats("powers", len(leads)),
        slope=record.number("slope"),
        growth=record.number("growth", 0.0),
    )
