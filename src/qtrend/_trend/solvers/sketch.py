"""Fits for a search over lam, where the work around a short solve would outweigh the solve."""

import math

import numpy as np

from qtrend._core.arrays import EPSILON
from qtrend._core.losses import check_loss, snap
from qtrend._trend.solvers.polyline import Vertex
from qtrend._trend.solvers.program import SMALLEST_LAM, Program
from qtrend._trend.solvers.spline import Spline
from qtrend._trend.task import Task, Trend, TrendData

_ROUNDING = 1e-11
"""Relative to the noise. A row this near the curve lies on it."""


def sketch(data: TrendData, task: Task) -> list[Trend] | None:
    """The simplex method's vertex, with no certificate."""
    if not (task.approximate and task.is_plain and data.order == 2) or data.signs:
        return None
    scaled, polylines = data.scaled, data.polylines
    tau, lam, chain = task.taus[0], task.lams[0], scaled.chain
    near = task.starts[0].warm_start if task.starts else None
    price = max(min(lam, data.largest_lam(1)) / scaled.lam_unit(2), SMALLEST_LAM)
    length = Program(chain, (tau,), 2).length(tau, price)
    found = polylines.descend(tau, price, length, near if isinstance(near, Vertex) else None)
    return found and rough_trend(data, task, polylines.spline_of(found[0]), found[0], "sketch")


def rough_trend(
    data: TrendData, task: Task, found: Spline, warm_start: object, solver: str
) -> list[Trend] | None:
    """From a spline in the solvers' units, unless rounding has broken it."""
    scaled, rows, tau = data.scaled, data.rows, task.taus[0]
    spline = scaled.restore(found.trimmed())
    values = spline.differences(data.x, len(data.x))
    rounding = np.abs(values)
    rounding *= 64.0 * EPSILON
    rounding += _ROUNDING * scaled.scale
    snap(rows.site, rows.y, rows.weight, values, rounding)
    loss = check_loss(rows.y, rows.weight, tau, data.by_row(values))
    roughness = math.factorial(data.order - 1) * float(np.add.reduce(np.abs(spline.jumps)))
    if not loss + roughness < np.inf:
        return None
    trend = Trend(
        tau=tau,
        lam=task.lams[0],
        loss=loss,
        roughness=roughness,
        gap=np.inf,
        freedom=len(spline.starts) + data.order - 1,
        x=data.x,
        values=values,
        spline=spline,
        scale=scaled.scale,
        solver=solver,
        warm_start=warm_start,
    )
    return [trend]
