"""Which segments suit a series: level ones, parallel ones, or polynomials of the fit's order."""

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.problem import Rows
from qtrend._trend.changes.merging import Context, Segments
from qtrend._trend.changes.polynomials import fit_curve, fit_nodes
from qtrend._trend.solvers.steps import fit_steps

_CLOSE = 2.6
"""The lam, per min(τ, 1-τ), of steps that follow any excursion of six rows, and none of five."""
_SWINGS, _RUN = 6.0, 8
"""Three times up and down is a cycle, and this many segments span at least one turn of it."""
_UNDOING = 0.9
"""Of the steps of a sawtooth. Steps of either sign seldom have this share of one."""
_SHORT, _LONG = 12, 100
"""Rows: so few that most such blocks hold no step, and so many that a slope hides none."""
_NEARLY_WHITE = 4.0
"""The inflation of level segments that still follow a slope closely."""
_LEAST_BLOCKS, _MOST_ROUNDS = 16, 6
_MANY_ROWS = 5000
"""With fewer, one or two steps on a slope are hard to tell from a curve."""


def close_steps(rows: Rows, tau: float) -> Floats:
    lam = _CLOSE * min(tau, 1.0 - tau) * float(rows.weight.mean())
    return fit_steps(rows.site, rows.y, rows.weight, tau, lam, lam)


def level_segments(context: Context) -> Segments:
    return _pruned(context, 1, np.flatnonzero(np.diff(close_steps(context.rows, context.tau))) + 1)


def best_segments(context: Context, order: int, sites: Ints) -> Segments:
    """Those that are more than noise, from candidate `sites`."""
    parallel = _parallel_segments(context) if order > 1 else None
    if parallel and parallel.leaves_nothing_to(order):
        return parallel
    best = _pruned(context, 1, sites)
    if order == 1 or best.leaves_nothing_to(order):
        return best
    if parallel and parallel.is_better_than(best):
        best = parallel
    lengths = np.diff(best.edges)
    is_close = len(lengths) > _LONG and best.yardstick.inflation < _NEARLY_WHITE
    if is_close and np.median(lengths) > _LONG:  # These cuts include all that lines would need.
        sites = context.rows.site[best.edges[1:-1]]
    # Segments so short that their polynomials pass through every row would show no noise.
    sites = sites[np.unique(sites // (2 * order + 1), return_index=True)[1]]
    sloping = _pruned(context, order, sites)
    # Sloping segments can take a flight of steps for a ramp, so they must earn their place.
    if not sloping.is_better_than(best):
        return best
    if _is_cycle(sloping):
        return _pruned(context, order, context.rows.site[sloping.edges[_RUN:-1:_RUN]])
    return sloping


def _edges(context: Context, sites: Ints) -> Ints:
    return np.concatenate([[0], context.rows.site.searchsorted(sites), [len(context.x)]])


def _pruned(context: Context, order: int, sites: Ints) -> Segments:
    return Segments(context, order, _edges(context, sites)).pruned()


def _parallel_segments(level: Context) -> Segments | None:
    """Steps on one slope, if any. Lines with slopes of their own keep a quarter of the evidence."""
    if (rough := _rough_slope(level)) is None:
        return None
    context = level.tilted(rough[0])
    for _ in range(2 if rough[1] == _SHORT else 0):  # Steps within blocks pull the slope their way.
        jumps = np.abs(np.diff(close_steps(context.rows, context.tau)))
        context = _retilted(context, _edges(context, np.flatnonzero(jumps > context.jitter) + 1))
    found = level_segments(context)
    for _ in range(_MOST_ROUNDS):  # Cuts soak up some of the slope that is left.
        count = len(found.edges)
        found = Segments(_retilted(found.context, found.edges), 1, found.edges).pruned()
        if len(found.edges) == count:
            break

    steps = np.diff(found.curve[found.edges[:-1]])
    if len(steps) < _RUN // 2 and len(level.x) < _MANY_ROWS:
        return None
    if len(steps) > _RUN and np.mean(steps * found.context.tilt < 0.0) > _UNDOING:
        return None
    is_earned = found.leaves_independent_noise and found.is_better_than(
        Segments(level, 1, found.edges)
    )
    return found if is_earned else None


def _rough_slope(context: Context) -> tuple[float, int] | None:
    """The usual slope in the shortest blocks that show one all along, and their length."""
    x, length = context.x, _SHORT
    while len(x) >= _LEAST_BLOCKS * length:
        slopes = _slopes(context, np.union1d(x.searchsorted(x[::length]), [len(x)]))[0]
        if len(slopes) < _LEAST_BLOCKS:
            break
        slope = float(np.median(slopes))
        # Sign tests, in standard errors: of all the blocks, and of each quarter of them.
        signs = np.sign(slopes) * np.sign(slope)
        whole, *parts = (
            each.sum() / len(each) ** 0.5 for each in [signs, *np.array_split(signs, 4)]
        )
        if min(parts) < -3.0:
            break
        if whole > (1.0 if len(x) < _MANY_ROWS else 3.5):  # A short series costs little to try.
            return slope, length
        length *= 4
    return None


def _slopes(context: Context, edges: Ints) -> tuple[Floats, Floats]:
    """Between the two halves of each segment, and how precise each is."""
    x, halves = context.x, np.column_stack([edges[:-1], (edges[:-1] + edges[1:]) // 2, edges[1:]])
    halves = halves[(x[halves[:, 2] - 1] > x[halves[:, 0]])]
    rises = np.diff(context.rows.y[fit_nodes(context.sample(1), halves)[..., 0]]).ravel()
    runs = np.diff(x[halves[:, :-1]] + x[halves[:, 1:] - 1]).ravel() / 2.0
    return rises / runs, runs * np.sqrt(halves[:, 2] - halves[:, 0])


def _retilted(context: Context, edges: Ints) -> Context:
    slopes, weights = _slopes(context, edges)
    if len(slopes) == 0:
        return context
    return context.tilted(float(np.quantile(slopes, 0.5, weights=weights, method="inverted_cdf")))


def _is_cycle(found: Segments) -> bool:
    """Whether the segments sweep the same range over and over. That is noise to longer ones."""
    edges, curve = found.edges, found.curve
    if len(edges) <= _RUN + 1:
        return False
    whole, runs = (
        curve - fit_curve(found.context.sample(2), each)
        for each in (edges[[0, -1]], np.append(edges[:-1:_RUN], edges[-1]))
    )
    travel = np.abs(whole[edges[1:] - 1] - whole[edges[:-1]]).sum()
    low, high = np.quantile(whole, [0.05, 0.95])
    return bool(travel > _SWINGS * (high - low) and runs.var() > whole.var() / 2.0)
