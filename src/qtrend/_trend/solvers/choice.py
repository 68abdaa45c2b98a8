"""The trend solvers, quickest first. Each returns None for a task that it cannot certify."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qtrend._core.errors import ConvergenceError
from qtrend._core.losses import snap
from qtrend._core.problem import Company
from qtrend._core.tolerance import Tolerance
from qtrend._trend.solvers import rounds, windows
from qtrend._trend.solvers.extended import MOST_VALUES, solve_in_decimals
from qtrend._trend.solvers.lanes.company import Entry
from qtrend._trend.solvers.polyline import Vertex
from qtrend._trend.solvers.program import SMALLEST_LAM, Program
from qtrend._trend.solvers.sketch import rough_trend, sketch
from qtrend._trend.solvers.spline import Spline
from qtrend._trend.solvers.steps import certify_steps, fit_steps
from qtrend._trend.task import Task, Trend, TrendData

_SLACK, _SHAPE_ROUNDING = 1e-3, 1e-11
"""A bound with this share unspent does not bind. The certificate holds shapes to the second."""
_MANY_LEVELS = 7
"""From about here, the recursion's cube costs more than building sparse matrices."""

Solver = Callable[[TrendData, Task], list[Trend] | None]


def solve_task(data: TrendData, task: Task) -> list[Trend]:
    for name, solver in SOLVERS.items():
        if trends := solver(data, task):
            return [
                each if each.solver else replace(each, solver=name)
                for each in _in_shape(data, trends)
            ]
    raise ConvergenceError(
        "no fit could be certified: the duality gap did not close. Double precision runs out when "
        "the fit passes through a huge outlier, or when the steps in x span many decades at a high "
        f"order, and extended precision takes at most {MOST_VALUES:,} rows times levels. Mark fill "
        "values as NaN, or try a lower order, or fit each side of a long gap in x on its own."
    )


def _by_dynamic_programming(data: TrendData, task: Task) -> list[Trend] | None:
    tau, lam, rows, sign = task.taus[0], task.lams[0], data.rows, data.signs.get(1, 0)
    if not (task.is_plain and (data.is_stepwise or (lam == 0.0 and 2 not in data.signs))):
        return None
    price = min(lam, 2.0 * data.weight) if data.order == 1 else 0.0
    down, up = math.inf if sign > 0 else price, math.inf if sign < 0 else price
    trend = data.trend_of(tau, lam, fit_steps(rows.site, rows.y, rows.weight, tau, down, up))
    if task.approximate:
        return [trend]
    tolerance = Tolerance.of(rows.site, rows.y, data.weight, trend.values, data.local_scale)
    reach = data.weight if sign else max(price, float(rows.weight.max()))
    fault = certify_steps(rows.site, rows.y, rows.weight, tau, down, up, trend.values) / reach
    gap = tolerance.gap(0.0, fault, trend.loss + price * trend.roughness)
    is_optimal = fault < 1e-6 and gap <= tolerance.allowance
    return [trend.certified(gap, tolerance.allowance, 1)] if is_optimal else None


def _by_simplex(data: TrendData, task: Task) -> list[Trend] | None:
    if not task.is_plain or data.signs or data.order != 2:
        return None
    posed, start = _Posed(data, task), task.starts[0].warm_start if task.starts else None
    near = start if isinstance(start, Vertex) else None
    vertex, outcome = data.polylines.solve(posed.program, posed.prices, near)
    return posed.restore(outcome, vertex)


def _by_windows(data: TrendData, task: Task) -> list[Trend] | None:
    if not task.is_plain or data.signs or len(data.x) < windows.FEWEST_SITES:
        return None
    posed = _Posed(data, task)
    return posed.restore(windows.solve(posed.program, posed.prices, task.approximate))


def expect(data: TrendData, task: Task, company: Company) -> None:
    """If lanes suit `task`, it waits in `company` to share the solve of another."""
    if not (task.is_plain and 2 < data.order < len(data.x)) or data.signs:
        return
    key = task.taus[0], task.lams[0], task.approximate
    if key in data.expected:
        entry = data.expected[key][0]
    else:
        posed = _Posed(data, task)
        # The route must not depend on who else waits.
        if not posed.program.suits_lanes(float(posed.prices[0])):
            return
        entry = Entry(posed.program, posed.prices, task.approximate)
    company.append(entry)
    data.expected[key] = entry, company


def _by_lanes(data: TrendData, task: Task) -> list[Trend] | None:
    key = task.taus[0], task.lams[0], task.approximate
    if key not in data.expected:
        expect(data, task, [])
    if not task.is_plain or key not in data.expected:
        return None
    entry, company = data.expected.pop(key)
    if not task.approximate:
        return _Posed(data, task).restore(entry.certified(company))
    pair = entry.solve(company)
    return rough_trend(data, task, pair.splines[0], pair.splines[0], "lanes")


def _by_layers(data: TrendData, task: Task) -> list[Trend] | None:
    # Eliminating a bound cancels two large steps, which needs the recursion's digits.
    is_suited = len(task.taus) >= _MANY_LEVELS and not any(task.bounds)
    is_suited = is_suited and data.order <= 2 < len(data.x)
    return _by_interior_point(data, task, is_layered=True) if is_suited else None


def _by_interior_point(data: TrendData, task: Task, is_layered: bool = False) -> list[Trend] | None:
    posed = _Posed(data, task)
    program = replace(posed.program, is_layered=True) if is_layered else posed.program
    held = (each.warm_start for each in task.starts)
    splines = [each.spline if isinstance(each, Vertex) else each for each in held]
    starts = [s for s in splines if isinstance(s, Spline) and s.order == posed.program.order]
    start = starts if len(starts) == len(task.taus) else None
    try:
        outcome = rounds.solve(program, posed.prices, posed.bounds, start, task.approximate)
    except np.linalg.LinAlgError:
        return None
    return posed.restore(outcome)


SOLVERS: dict[str, Solver] = {
    "dynamic programming": _by_dynamic_programming,
    # A breakdown in floating point shows in the gap.
    "sketch": np.errstate(all="ignore")(sketch),
    "simplex": np.errstate(all="ignore")(_by_simplex),
    "windows": np.errstate(all="ignore")(_by_windows),
    "lanes": np.errstate(all="ignore")(_by_lanes),
    "layers": np.errstate(all="ignore")(_by_layers),
    "interior point": np.errstate(all="ignore")(_by_interior_point),
    "extended precision": solve_in_decimals,
}


class _Posed:
    """A task as a `Program` in the compiled solvers' units, and the way back."""

    def __init__(self, data: TrendData, task: Task) -> None:
        self._data, self._task, scaled = data, task, data.scaled
        # Without a penalty the order plays no part, and the lowest that holds the shapes is best.
        is_free = len(data.x) <= data.order or not (any(task.lams) or any(task.bounds))
        order = max(data.signs, default=1) if is_free else data.order
        self.program = Program(scaled.chain, tuple(task.taus), order, data.signs)
        self._lam_unit, most = scaled.lam_unit(order), data.largest_lam(len(task.taus))
        lams = (min(lam, 0.0 if is_free else most) / self._lam_unit for lam in task.lams)
        self.prices = np.array([max(lam, SMALLEST_LAM) for lam in lams])
        unit = scaled.roughness_unit(order)
        self.bounds = {k: b / unit for k, b in enumerate(task.bounds) if b and not is_free}

    def restore(
        self, outcome: rounds.Outcome | None, vertex: Vertex | None = None
    ) -> list[Trend] | None:
        if outcome is None:
            return None
        data, task, scaled, report = self._data, self._task, self._data.scaled, outcome.report
        is_near = task.approximate and np.isfinite(report.roughness).all()
        if not (is_near or outcome.gap <= report.allowance):
            return None
        share, rows, trends = scaled.weight * scaled.scale / len(task.taus), data.rows, []
        for k, own in enumerate(outcome.pair.splines):
            values = report.values[k] * scaled.scale + scaled.centre
            rise = snap(rows.site, rows.y, rows.weight, values, report.rounding[k] * scaled.scale)
            spline = scaled.restore(own.trimmed()) if own.order == data.order else None
            lam, least = self._lam(outcome, k), report.noise * scaled.scale
            trend = data.trend_of(task.taus[k], lam, values, spline, least)
            if (bound := task.bounds[k]) and trend.roughness < (1.0 - _SLACK) * bound:
                # With no price on them, the jumps that the shapes hold at 0 are left as rounding.
                least += _SHAPE_ROUNDING * report.scale * scaled.scale
                plain = data.trend_of(task.taus[k], lam, values, None, least)
                trend = plain if plain.roughness <= bound else trend
            excused = share * report.excused + rise
            trend = replace(
                trend,
                gap=share * outcome.gap + excused,
                allowance=share * report.allowance + excused,
                steps=outcome.steps,
                warm_start=vertex or own,
            )
            trends.append(trend)
        return trends

    def _lam(self, outcome: rounds.Outcome, curve: int) -> float:
        if curve not in self.bounds:
            return 0.0 if self._task.bounds[curve] else self._task.lams[curve]
        bound, multiplier = self.bounds[curve], outcome.pair.lams[curve]
        spare = bound - outcome.report.roughness[curve]
        # A curve is bounded alone only where that binds.
        binds = len(self._task.taus) == 1 or spare <= max(1e-6 * bound, multiplier)
        return float(multiplier * self._lam_unit) if binds else 0.0


def _in_shape(data: TrendData, trends: list[Trend]) -> list[Trend]:
    """Exactly monotone, where the certificate has shown them so to within their rounding."""
    if not (sign := data.signs.get(1)):
        return trends
    return [data.nudged(each, sign * np.maximum.accumulate(sign * each.values)) for each in trends]
