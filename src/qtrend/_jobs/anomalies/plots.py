"""Pictures of anomalies."""

import numpy as np
from matplotlib.axes import Axes

from qtrend._core.arrays import Floats, Ints
from qtrend._core.plots import coordinates, finish, frame_the_bulk, mark_rows, new_axes
from qtrend._core.series import Series


def plot_events(series: Series, expected: Floats, rows: Ints, first: Ints, ax: Axes | None) -> Axes:
    """`rows` are flagged, and an event begins at each of the `first` among them."""
    ax = new_axes(ax)
    along, rising = coordinates(series.axis, series.positions), series.positions.argsort()
    dot = float(np.clip(60.0 / len(rising) ** 0.4, 1.5, 6.0))
    ax.plot(along[rising], expected[rising], color="C0", linewidth=0.7, label="expected")
    ax.plot(along, series.y, ".", color="0.4", ms=dot, mew=0, rasterized=True, label="data")
    note = frame_the_bulk(ax, series.y[~np.isnan(series.y)], expected)
    starts, ends = along[rows[first]], along[rows[first + np.diff(first, append=len(rows)) - 1]]
    if len(first):
        spans = list(zip(starts, ends - starts, strict=True))
        height = ax.get_xaxis_transform()
        ax.broken_barh(spans, (0.0, 1.0), transform=height, color="C1", alpha=0.25, zorder=0)
    mark_rows(ax, along, series.y, np.isin(np.arange(len(along)), rows))
    return finish(ax, series, f"Anomalies: {len(first):,} event{'s' * (len(first) != 1)}", note)
