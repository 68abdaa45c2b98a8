"""Pictures of trends."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qtrend._core import plots
from qtrend._core.band import read_fence
from qtrend._core.options import read_strictness
from qtrend._trend.changes.table import change_sites
from qtrend._trend.contents import Contents, FittedContents
from qtrend._trend.forecast import forecast
from qtrend._trend.intervals import interval

_POINTS_ON_CURVE = 2000
_MOST_SEARCHED = 100_000
"""Rows. Beyond this, finding the changes would take longer than the fit and the picture."""


class Picture:
    """The curves of some rising `members`, and what is drawn with them."""

    def __init__(self, contents: Contents, members: list[int], ax: Axes | None) -> None:
        self._contents, self._members, self._ax = contents, members, plots.new_axes(ax)
        model, last = contents.model, contents.last
        low, high = model.pieces[0].edges[0], last
        if isinstance(contents, FittedContents):
            positions = contents.curves.series.positions
            low, high = positions.min(), positions.max()
        breaks = [model.held(k, last).breaks.clip(low, high) for k in members]
        self._grid = np.unique(np.concatenate([np.linspace(low, high, _POINTS_ON_CURVE), *breaks]))
        self._along = plots.coordinates(model.axis, self._grid)
        self._values = model.in_y(self._grid, members)
        self._colours = [plots.fan_colour(column, len(members)) for column in range(len(members))]
        self._in_frame = [self._values]
        self._is_stepped = model.form.order == 1

    def shade_fan(self) -> None:
        for outer in range(len(self._members) // 2):
            self._shade(self._values[:, outer], self._values[:, -1 - outer], "C0", 0.16, None)

    def shade_intervals(self, level: float, simultaneous: bool) -> None:
        curves = self._contents.with_rows("interval").curves
        for member, colour in zip(self._members, self._colours, strict=True):
            lower, upper = interval(curves, member, self._grid, level, 0, simultaneous)
            self._in_frame += [lower, upper]
            label = f"{100 * level:.10g}% {'simultaneous band' if simultaneous else 'interval'}"
            self._shade(lower, upper, colour, 0.25, label if member == self._members[0] else None)

    def draw_forecast(self, horizon: Any) -> None:
        contents, ax = self._contents, self._ax
        table = forecast(contents.model, contents.forecaster, horizon, self._members)
        values = table.to_numpy()
        along = plots.coordinates(contents.axis, contents.axis.positions(table.index))
        ax.fill_between(along, values[:, 0], values[:, -1], color="C0", alpha=0.08, lw=0)
        for column, colour in enumerate(self._colours):
            label = "forecast" if column == len(self._members) // 2 else None
            ax.plot(along, values[:, column], "--", color=colour, linewidth=1.1, label=label)
        self._in_frame.append(values)

    def draw_rows(self, outliers: bool, fence: float | None) -> str:
        """Returns a note for the title. A saved model has no rows to draw."""
        if not isinstance(contents := self._contents, FittedContents):
            return ""
        series, ax = contents.curves.series, self._ax
        shown = np.flatnonzero(~np.isnan(series.y) & (series.weights > 0.0))
        x, y = plots.coordinates(series.axis, series.positions[shown]), contents.y[shown]
        dot = float(np.clip(60.0 / len(y) ** 0.4, 1.0, 6.0))
        ax.plot(x, y, ".", color="0.6", ms=dot, markeredgewidth=0, rasterized=True, zorder=1)
        curves = np.concatenate(self._in_frame, axis=None)
        ax.update_datalim([(0.0, curves.min()), (0.0, curves.max())], updatex=False)
        note = plots.frame_the_bulk(ax, y, curves)
        is_flagged = np.zeros(len(y), bool)
        if outliers and len(self._members) > 1:
            read_fence(fence, np.array([each.tau for each in contents.solutions]))
            is_flagged = contents.flags(fence)[shown]
        plots.mark_rows(ax, x, y, is_flagged)
        return note

    def mark_changes(self, is_wanted: bool | None, strictness: float) -> str:
        """On the middle curve for the level, and the outermost for the spread. Returns a note."""
        contents, count, label = self._contents, len(self._members), "change"
        if is_wanted is None and count == 1 and isinstance(contents, FittedContents):
            if len(contents.y) > _MOST_SEARCHED:
                return "; changes are not marked"
        elif not is_wanted:
            return ""
        curves, strictness = contents.with_rows("changes").curves, read_strictness(strictness)
        for column in dict.fromkeys([count // 2, 0, count - 1]):
            member = self._members[column]
            positions = curves.series.x[change_sites(curves, member, strictness)]
            if len(positions):
                x = plots.coordinates(contents.axis, positions)
                y, edge = curves.model.in_y(positions, [member])[:, 0], self._colours[column]
                self._ax.scatter(x, y, 30, "white", marker="D", ec=edge, zorder=5, label=label)
                label = ""
        return ""

    def finish(self, x_name: Any, y_name: Any, title: str) -> Axes:
        for column, member in reversed(list(enumerate(self._members))):
            tau = self._contents.solutions[member].tau
            self._ax.plot(
                self._along,
                self._values[:, column],
                color=self._colours[column],
                linewidth=1.8 if len(self._members) == 1 or tau == 0.5 else 1.1,
                drawstyle="steps-post" if self._is_stepped else "default",
                label=f"τ = {tau:.10g}",
            )
        return plots.caption(self._ax, self._contents.axis, x_name, y_name, title)

    def _shade(self, low: Any, high: Any, colour: Any, alpha: float, label: str | None) -> None:
        step: Any = "post" if self._is_stepped else None
        self._ax.fill_between(
            self._along, low, high, step=step, color=colour, alpha=alpha, lw=0, label=label
        )
