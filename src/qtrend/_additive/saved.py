"""Additive models in a saved file. docs/saved-models.md describes each field."""

from typing import Any

import numpy as np

from qtrend._additive.fit import AdditiveFit, AdditiveFits
from qtrend._additive.model import AdditiveModel
from qtrend._additive.table import MAX_ORDER, MAX_TERMS
from qtrend._additive.terms import Curve, Spec, Sum
from qtrend._core import saving, transform
from qtrend._core.options import MAX_LEVELS
from qtrend._core.saved_axis import axis_fields, read_saved_axis
from qtrend._core.saving import Fields, Record
from qtrend._trend.saved import pieces_fields, read_pieces

_KINDS = "smooth", "linear", "categorical"


def additive_fields(model: AdditiveModel, tau: Any, y_name: Any) -> Fields:
    return {"y_name": saving.title_field(y_name), "tau": tau, **model_fields(model)}


def read_additive(record: Record) -> AdditiveFit | AdditiveFits:
    model, tau = read_model(record), record.label("tau")
    taus, wanted = [each.tau for each in model.sums], tau if isinstance(tau, tuple) else (tau,)
    is_sound = 0 < len(set(wanted)) == len(wanted) and set(wanted) <= set(taus)
    record.require("tau", is_sound, "among those of the levels")
    fits = [AdditiveFit(model, taus.index(each)) for each in wanted]
    result = AdditiveFits(fits) if isinstance(tau, tuple) else fits[0]
    for each in result, *fits:
        each.y_name = record.label("y_name")
    return result


def model_fields(model: AdditiveModel) -> Fields:
    return {
        "transform": model.transform.name,
        "named": model.is_named,
        "least_width": model.least_width,
        "terms": list(map(_spec_fields, model.specs)),
        "levels": list(map(_sum_fields, model.sums)),
    }


def read_model(record: Record) -> AdditiveModel:
    specs = list(map(_read_spec, record.records("terms", 1, 2 * MAX_TERMS)))
    record.require("terms", len({spec.name for spec in specs}) == len(specs), "named differently")
    sums = [_read_sum(each, specs) for each in record.records("levels", 1, MAX_LEVELS)]
    taus = [each.tau for each in sums]
    record.require("levels", taus == sorted(set(taus)), "in order of tau")
    name = record.text("transform", transform.NAMES) if record.has("transform") else None
    least = record.number("least_width", 0.0)
    return AdditiveModel(specs, sums, transform.Transform(name), record.flag("named"), least)


def _spec_fields(spec: Spec) -> Fields:
    return {
        "name": saving.label_field(spec.name),
        "kind": spec.kind,
        "axis": axis_fields(spec.axis),
        "order": spec.order,
        "period": spec.period,
        "sign": spec.sign,
        "categories": saving.label_field(spec.levels),
        "trend": spec.is_trend,
    }


def _read_spec(record: Record) -> Spec:
    kind: Any = record.text("kind", _KINDS)
    levels = tuple(record.labels("categories"))
    is_sound = len(set(levels)) == len(levels) and bool(levels) == (kind == "categorical")
    record.require("categories", is_sound, "distinct, and only those of a categorical term")
    period = record.number("period") if record.has("period") else None
    record.require("period", period is None or period > 0.0, "above 0")
    return Spec(
        record.label("name"),
        kind,
        read_saved_axis(record.record("axis")),
        record.integer("order", 1, MAX_ORDER),
        period,
        record.integer("sign", -1, 1),
        levels,
        record.flag("trend"),
    )


def _sum_fields(found: Sum) -> Fields:
    return {
        "tau": found.tau,
        "loss": found.loss,
        "duality_gap": found.gap,
        "steps": found.steps,
        "base": found.base,
        "curves": [_curve_fields(*each) for each in zip(found.curves, found.lams, strict=True)],
    }


def _read_sum(record: Record, specs: list[Spec]) -> Sum:
    tau, curves = record.number("tau"), record.records("curves", len(specs), len(specs))
    record.require("tau", 0.0 < tau < 1.0, "between 0 and 1")
    return Sum(
        tau=tau,
        lams=np.array([each.number("lam", 0.0, endless=True) for each in curves]),
        base=record.number("base"),
        curves=[_read_curve(*each) for each in zip(curves, specs, strict=True)],
        loss=record.number("loss", endless=True),
        gap=record.number("duality_gap", endless=True),
        steps=record.integer("steps"),
    )


def _curve_fields(curve: Curve, lam: float) -> Fields:
    return {
        "lam": lam,
        "order": curve.order,
        "low": curve.low,
        "high": curve.high,
        "blur": curve.blur,
        "centre": curve.centre,
        **pieces_fields(curve.pieces),
    }


def _read_curve(record: Record, spec: Spec) -> Curve:
    low = record.number("low")
    return Curve(
        read_pieces(record, record.integer("order", 1, MAX_ORDER)),
        low,
        record.number("high", low),
        spec.period or 0.0,
        record.number("blur", 0.0),
        spec.is_held,
        record.number("centre"),
    )
