"""Confidence intervals for a trend and its derivatives."""

from functools import partial

from qtrend._core.arrays import Floats
from qtrend._select.resampling import Spread, resample
from qtrend._trend.curves import Curves, pose


def interval(
    curves: Curves,
    member: int,
    positions: Floats,
    level: float,
    derivative: int,
    simultaneous: bool,
) -> tuple[Floats, Floats]:
    """The lower and upper ends at `positions`, in the units of y."""
    trend, problem = curves.trends[member], pose(curves.series, curves.form)

    def refit(weight: Floats) -> partial[Floats]:
        pieces = problem.reweight(weight).solve(trend.tau, trend.lam / 2.0).pieces
        return partial(pieces, derivative=derivative)

    return Spread(resample(refit, problem.rows.weight)).bounds(positions, level, simultaneous)
