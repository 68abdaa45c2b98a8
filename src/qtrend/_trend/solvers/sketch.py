"""Order 2 for a search over lam, where the work around a short solve would outweigh the solve."""

import numpy as np

from qtrend._core.arrays import EPSILON, Floats
from qtrend._core.compiled import kernel
from qtrend._core.losses import check_loss, snap
from qtrend._trend.solvers.polyline import Vertex
from qtrend._trend.solvers.program import SMALLEST_LAM
from qtrend._trend.task import Task, Trend, TrendData

_ROUNDING = 1e-11
"""Relative to the noise. A row this near the curve lies on it."""


def sketch(data: TrendData, task: Task) -> list[Trend] | None:
    """The simplex method's vertex, with no certificate."""
    if not (task.approximate and task.is_plain and data.order == 2) or data.signs:
        return None
    scaled, polylines, rows = data.scaled, data.polylines, data.rows
    tau, lam, chain = task.taus[0], task.lams[0], scaled.chain
    near = task.starts[0].warm_start if task.starts else None
    price = max(min(lam, data.largest_lam(1)) / scaled.lam_unit(2), SMALLEST_LAM)
    # As `Program.lengths`, without its arrays.
    length = (price / chain.step / (tau * (1.0 - tau)) ** 0.5) ** 0.5
    length = min(max(length, 1.0), max(chain.sites / 16.0, 1.0))
    found = polylines.descend(tau, price, length, near if isinstance(near, Vertex) else None)
    if found is None:
        return None
    vertex = found[0]
    spline = scaled.restore(polylines.spline_of(vertex).trimmed())
    values = polyline_at(data.x[spline.starts], spline.states, data.x)
    rounding = _ROUNDING * scaled.scale + 64.0 * EPSILON * np.abs(values)
    snap(rows.site, rows.y, rows.weight, values, rounding)
    loss = check_loss(rows.y, rows.weight, tau, data.by_row(values))
    roughness = float(np.abs(spline.jumps).sum())
    if not loss + roughness < np.inf:
        return None
    trend = Trend(
        tau=tau,
        lam=lam,
        loss=loss,
        roughness=roughness,
        gap=np.inf,
        freedom=len(spline.starts) + 1,
        x=data.x,
        values=values,
        spline=spline,
        scale=scaled.scale,
        warm_start=vertex,
    )
    return [trend]


@kernel
def polyline_at(edges: Floats, states: Floats, x: Floats) -> Floats:
    """At rising `x`, from the value and slope at the edge where each piece begins."""
    values, piece = np.empty(len(x)), 0
    for i in range(len(x)):
        while piece + 1 < len(edges) and edges[piece + 1] <= x[i]:
            piece += 1
        values[i] = states[piece, 0] + states[piece, 1] * (x[i] - edges[piece])
    return values
