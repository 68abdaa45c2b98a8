"""A panel for each term."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qtrend._additive.model import AdditiveModel
from qtrend._additive.optima import Optima
from qtrend._additive.terms import Curve, Spec
from qtrend._core import plots, saving
from qtrend._core.arrays import Floats

_MOST_POINTS, _MOST_LABELS, _MOST_PANELS, _GRID = 4000, 30, 48, 400


def read_panels(
    specs: Sequence[Spec], names: Sequence[Any] | None, axes: Any
) -> tuple[list[int], list[Axes] | None]:
    """The terms to draw, and the caller's axes for them."""
    known = [spec.name for spec in specs]
    names = known if names is None else [names] if isinstance(names, str) else list(names)
    if absent := [name for name in names if name not in known]:
        listed = ", ".join(map(repr, known[:12])) + "…" * (len(known) > 12)
        raise ValueError(f"terms names {absent[0]!r}, which is no term of the fit; give {listed}")
    if not names or (axes is None and len(names) > _MOST_PANELS):
        raise ValueError(f"there are {len(names)} terms to draw; name 1 to {_MOST_PANELS} in terms")
    panels = None if axes is None else list(np.ravel(axes))[: len(names)]
    if panels is not None and len(panels) < len(names):
        raise ValueError(f"ax has {len(panels)} axes for {len(names)} terms; give one for each")
    return [known.index(name) for name in names], panels


def plot_terms(
    source: Optima | AdditiveModel,
    members: list[int],
    indexes: list[int],
    axes: list[Axes] | None,
    interval: bool,
) -> list[Axes]:
    panels = axes or _new_panels(len(indexes))
    for index, ax in zip(indexes, panels, strict=True):
        plot_term(source, members, index, ax, interval)
    if len(members) > 1:
        panels[0].legend(frameon=False, fontsize="small")
    return panels


def _new_panels(count: int) -> list[Axes]:
    import matplotlib.pyplot as plt

    across = 2 if count == 4 else min(count, 3)
    down = -(-count // across)
    figure = plt.figure(figsize=(max(3.8 * across, 7.0), 0.6 + 2.9 * down), layout="constrained")
    return [figure.add_subplot(down, across, k + 1) for k in range(count)]


def plot_term(
    source: Optima | AdditiveModel, members: list[int], index: int, ax: Axes | None, interval: bool
) -> Axes:
    model = source.model if isinstance(source, Optima) else source
    if interval and not isinstance(source, Optima):
        raise ValueError(saving.needs_rows("interval"))
    spec, curves = model.specs[index], [model.sums[k].curves[index] for k in members]
    ax, grid = plots.new_axes(ax), _grid(spec, curves)
    values = np.array([curve(grid) for curve in curves])
    for column, member in enumerate(members):
        colour = plots.fan_colour(column, len(members))
        shift = 0.5 * (column + 0.5) / len(members) - 0.25 if spec.levels else 0.0
        x = plots.coordinates(spec.axis, grid + shift)
        style = "o" if spec.levels else "-"
        steps = "steps-post" if curves[column].order == 1 else "default"
        label = f"τ = {model.sums[member].tau:g}"
        ax.plot(x, values[column], style, color=colour, drawstyle=steps, label=label, zorder=3)
        if interval and isinstance(source, Optima):
            from qtrend._additive.intervals import term_interval

            low, high = term_interval(source, member, index, grid, 0.95, 0, False)
            if spec.levels:
                ax.vlines(x, low, high, color=colour)
            else:
                ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0, zorder=2)
    note = ""
    if isinstance(source, Optima):
        positions, partial = _partial_residuals(source, members[len(members) // 2], index)
        ax.scatter(plots.coordinates(spec.axis, positions), partial, 6, "0.72", linewidths=0)
        note = plots.frame_the_bulk(ax, partial, values).removeprefix("; ")
    ax.set_title(note, loc="right", fontsize="x-small", color="0.4")
    scale = f"effect on the {model.transform.name} scale" if model.transform.name else "effect"
    plots.label_axes(ax, spec.axis, spec.name if model.is_named else f"column {spec.name}", scale)
    if 0 < len(spec.levels) <= _MOST_LABELS:
        labels = [str(level) for level in spec.levels]
        is_long = sum(map(len, labels)) > 30
        ax.set_xticks(grid, labels, parse_math=False, rotation=90 if is_long else 0)
    return ax


def _grid(spec: Spec, curves: list[Curve]) -> Floats:
    if spec.levels:
        return np.arange(float(len(spec.levels)))
    low, high = (0.0, spec.period) if spec.period else (curves[0].low, curves[0].high)
    return np.unique(np.concatenate([np.linspace(low, high, _GRID), *(c.knots for c in curves)]))


def _partial_residuals(optima: Optima, member: int, index: int) -> tuple[Floats, Floats]:
    problem, found, rng = optima.problem, optima.sums[member], np.random.default_rng(0)
    count, spec = len(problem.rows.y), problem.specs[index]
    rows = rng.choice(count, min(count, _MOST_POINTS), replace=False)
    columns = [sites.at_rows[rows] for sites in problem.sites]
    partial = problem.rows.y[rows] - found.at(columns) + found.curves[index](columns[index])
    return columns[index] + (rng.uniform(-0.3, 0.3, len(rows)) if spec.levels else 0.0), partial
