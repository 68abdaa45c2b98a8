"""A baseline in two steps: prepare a series and its lam, then solve one exact trend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qtrend._core import options
from qtrend._core.arrays import Flags, Floats
from qtrend._core.axis import Axis
from qtrend._core.problem import Company
from qtrend._core.series import Positions, Series, usual_step
from qtrend._jobs.baseline import stiffness
from qtrend._jobs.baseline.filters import white_noise
from qtrend._jobs.baseline.result import Baseline, Findings
from qtrend._jobs.baseline.survey import NO_JUMPS, Trace, survey
from qtrend._trend.curves import Curves, pose
from qtrend._trend.model import Form

_ANCHOR_WEIGHT = 10.0
"""In the exact fit. It halves the width of the bends that the fit can follow there."""
_DITHER = 0.5
"""In deviations of the noise. A bridge with none would be traced with a knot at every few rows."""


@dataclass(frozen=True)
class Prepared:
    """The baseline is the `tau` trend of `series` at `lam`, plus the jumps in `findings`."""

    series: Series
    tau: float
    lam: float
    findings: Findings


class BaselinePlan:
    """The options of `baseline`, checked once for any number of series."""

    def __init__(
        self, window: Any, tau: Any, order: Any, peaks: Any, centre: bool, anchors: Any
    ) -> None:
        wanted = "above 0 and up to 0.5; for peaks that point down, add peaks='down'"
        self._tau = options.read_number("tau", tau, wanted, lambda tau: 0.0 < tau <= 0.5)
        self.form = Form(options.read_order(order, stiffness.HIGHEST_ORDER), {}, False)
        self._direction = options.read_word("peaks", peaks, ("up", "down"))
        self._window = options.read_extent("window", window)
        self._is_centred = centre and self._tau < 0.5
        self._anchors = _read_anchors(anchors)
        if self._anchors and not self._is_centred:
            raise ValueError("anchors need a centred baseline; leave out centre=False and tau=0.5")

    def check(self, x: Positions) -> None:
        sites = np.unique(x.values)
        self._width(x.axis, sites, usual_step(sites))
        self._anchored(x.axis, sites)

    def fit(self, series: Series) -> Baseline:
        return self.start(series, [])()

    def start(self, series: Series, company: Company) -> Callable[[], Baseline]:
        job = self.prepare(series)
        problem = pose(job.series, self.form)
        problem.expect(job.tau, job.lam, company)

        def finish() -> Baseline:
            trend = problem.solve(job.tau, job.lam)
            return Baseline(Curves.of(job.series, self.form, problem, [trend]), job.findings)

        return finish

    def prepare(self, series: Series) -> Prepared:
        rows, order, is_up = series.rows, self.form.order, self._direction == "up"
        step = usual_step(series.x)
        width = self._width(series.axis, series.x, step)
        factors, density = stiffness.evening(series.x, rows, width, step)
        x = series.x if len(series.x) == len(rows.y) else series.x[rows.site]
        is_anchor = self._anchored(series.axis, x)
        found = survey(Trace(x, rows.y if is_up else -rows.y, rows.weight, is_anchor), width, step)
        jumps, mended = NO_JUMPS, series
        if self._is_centred:
            jumps = found.jumps if is_up else replace(found.jumps, sizes=-found.jumps.sizes)
            bridge = found.pilot + _DITHER * white_noise(rows.y) * _even_scatter(len(x))
            y = np.where(found.is_background, rows.y, bridge if is_up else -bridge)
            mended = _with_values(series, y - jumps(x) if len(jumps.sizes) else y)
            bandwidth = min(found.bandwidth, max(width, 10.0 * step))
            tau, lam = 0.5, stiffness.lam_for_bandwidth(bandwidth, density, step, order)
        else:
            tau = self._tau if is_up else 1.0 - self._tau
            lam = stiffness.lam_for_width(width, density, self._tau, order)
        if self._anchors:
            factors = np.where(is_anchor, _ANCHOR_WEIGHT, 1.0) * (1 if factors is None else factors)
        if factors is not None:
            mended = mended.with_rows(mended.y, series.weights * _at_all_rows(series, factors))
        is_quiet = _at_all_rows(series, found.is_background)
        findings = Findings.of(
            series.y, mended.y, is_quiet, jumps, width, self._window, self._direction
        )
        return Prepared(mended, tau, lam, findings)

    def _width(self, axis: Axis, x: Floats, step: float) -> float:
        width = axis.length("window", self._window)
        if len(x) > 1 and width <= 2.0 * step:
            raise ValueError(
                f"window is {self._window!r}, which is {width / step:.3g} usual steps of x; give "
                "the width of the widest peak in the units of x, and more than 2 steps"
            )
        # Far beyond the range of x, every width gives one polynomial.
        return min(width, 100.0 * float(x[-1] - x[0])) if len(x) > 1 else 4.0

    def _anchored(self, axis: Axis, x: Floats) -> Flags:
        is_anchor = np.zeros(len(x), np.bool_)
        for pair in self._anchors:
            try:
                start, end = np.sort(axis.positions(list(pair)))
            except (TypeError, ValueError) as error:
                raise ValueError(f"anchors has {pair!r}, which is not like x: {error}") from None
            first, last = x.searchsorted(start), x.searchsorted(end, "right")
            if first == last:
                raise ValueError(
                    f"anchors has {pair!r}, where y has no value; give stretches in the units of x"
                )
            is_anchor[first:last] = True
        return is_anchor


def _read_anchors(anchors: Any) -> list[tuple[Any, ...]]:
    table = np.array([] if anchors is None else anchors, dtype=object)
    if table.size and (table.ndim not in (1, 2) or table.shape[-1] != 2):
        raise ValueError(f"anchors is {anchors!r}; give pairs of x, as in [(200, 250), (900, 950)]")
    if not table.size:
        return []
    return [tuple(pair) for pair in ([anchors] if table.ndim == 1 else anchors)]


def _even_scatter(count: int) -> Floats:
    """From -1/2 to 1/2, by the golden ratio, so that even a short run has a median near 0."""
    turns = np.arange(count) * 0.6180339887498949
    return np.asarray(turns - np.rint(turns))


def _at_all_rows(series: Series, values: Any) -> Any:
    """From a value for each merged row. A row that was left out gets 0."""
    into = series.merged_into
    return values if into is None else np.where(into >= 0, values[into], values.dtype.type(0))


def _with_values(series: Series, values: Floats) -> Series:
    """With a new y for each merged row."""
    if series.merged_into is None:  # x, the weights and the row numbers stay shared.
        return replace(series, y=values, rows=replace(series.rows, y=values))
    y = np.where(series.merged_into >= 0, values[series.merged_into], series.y)
    return series.with_rows(y, series.weights)
