"""Pictures of regression coefficients."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from qtrend._core.arrays import Floats, Ints
from qtrend._core.plots import fan_colour, new_axes

_MOST_BARS, _MOST_NAMED = 25, 10


def plot_coefficients(
    coef: list[Floats], taus: list[float], names: list[Any] | None, ax: Axes | None
) -> Axes:
    ax, sizes = new_axes(ax), np.abs(coef).max(axis=0)
    used = np.count_nonzero(sizes)
    shown = np.argsort(-sizes, kind="stable")[: min(used, _MOST_BARS)]
    places, height = np.arange(len(shown)), 0.8 / len(taus)
    for rank, k in enumerate(np.argsort(taus)):
        offset, colour = (rank + 0.5) * height - 0.4, fan_colour(rank, len(taus))
        ax.barh(places + offset, coef[k][shown], height, color=colour, label=f"τ = {taus[k]:.10g}")
    ax.set_yticks(places, [_name(names, column) for column in shown], parse_math=False)
    ax.set(xlabel="coefficient", ylim=(max(len(shown), 1) - 0.4, -0.6))
    ax.axvline(0.0, color="0.6", linewidth=0.8)
    note = f"; the largest {len(shown)} are shown" if used > len(shown) else ""
    title = f"Quantile lasso, {used:,} of {len(sizes):,} columns in use{note}"
    ax.set_title(title, loc="left", fontsize="medium")
    if used:
        ax.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), frameon=False)
    return ax


def plot_path(
    lams: Floats, coef: Floats, columns: Ints, tau: float, names: list[Any] | None, ax: Axes | None
) -> Axes:
    """The first columns to come in are named, and the rest are grey."""
    ax, falling = new_axes(ax), np.argsort(-lams)
    lams, coef = lams[falling], coef[falling]
    ranking = np.lexsort((-np.abs(coef).sum(axis=0), (coef != 0.0).argmax(axis=0)))
    named, others = ranking[:_MOST_NAMED], ranking[_MOST_NAMED:]
    ax.plot(lams, coef[:, others], color="0.75", linewidth=0.7)
    lines = ax.plot(lams, coef[:, named], linewidth=1.6, marker="o" if len(lams) == 1 else "")
    if lams[-1] > 0.0:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    else:
        ax.set_xscale("symlog", linthresh=lams[lams > 0.0].min(initial=max(lams[0], 1.0)))
    ax.xaxis.set_inverted(True)
    ax.set(xlabel="lam", ylabel="coefficient")
    ax.set_title(f"Quantile lasso path, τ = {tau:.10g}", loc="left", fontsize="medium")
    if lines:
        labels = [_name(names, column) for column in columns[named]]
        legend = ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


def _name(names: list[Any] | None, column: int) -> str:
    return f"column {column}" if names is None else str(names[column])
