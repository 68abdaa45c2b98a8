"""Whether one smooth curve explains a whole stretch better than segments, or a ragged walk, do.

Each is a Gaussian process under white noise, so that its likelihood pays for its freedom.
"""

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._trend.changes.polynomials import Sample, fit_nodes
from qtrend._trend.changes.summary import Summary, summarise

_POINTS, _LEAST_POINTS = 100, 8
_SCALES = np.geomspace(0.02, 0.6, 8)
"""Of the smooth curves, as shares of the stretch."""
_LEAST_SCALE = 0.15
"""In mean lengths of a segment. A curve with many more turns than there are cuts is a walk."""
_SIGNALS = np.geomspace(1e-2, 1e10, 50)[:, None, None]
"""The variance of a process over that of the noise."""
_PLACE_PRICE, _MOVE_PRICE = 3.5, 2.0
"""In log-odds: about what a cut in a smooth curve gains by its best place among rows, and bins."""
_BENDING_PRICE = 4.0
"""A walk of the slope comes close to any smooth curve, so it must be clearly better."""
_SMOOTH = 2.0
"""The log-odds by which the best of several rivals may beat a true smooth curve by chance."""


def smooth_lead(sample: Sample, curve: Floats, edges: Ints, is_correlated: bool) -> float:
    """The log-odds of a smooth curve against the segments in `curve`, where they can be told."""
    edges = _about_bump(sample, edges)
    points = summarise(sample, sample.y - curve, edges, _POINTS).weighted_by_spread
    is_blurred = len(edges) > _POINTS // 4 and np.count_nonzero(np.diff(sample.x)) > _POINTS
    if len(points.x) < _LEAST_POINTS or is_blurred:
        return -np.inf
    rivals = _broken(sample, points, edges)[: 1 + is_correlated]
    return _lead(points, _SCALES, rivals, (_PLACE_PRICE - points.doubt) * (len(edges) - 2))


def is_smooth(sample: Sample, edges: Ints) -> bool:
    """Whether the rows neither wander, nor break at the inner `edges`."""
    edges = _about_bump(sample, edges)
    points = summarise(sample, sample.y, edges, _POINTS)
    if len(points.x) < _LEAST_POINTS:
        return False
    apart, places = _apart(points), _MOVE_PRICE * (len(edges) - 2)
    walks = [np.exp(-apart), (1.0 + 3.0 * apart) * np.exp(-3.0 * apart)]
    rivals = np.concatenate([_broken(sample, points, edges), walks])
    prices = np.array([places, places, 0.0, _BENDING_PRICE])
    scales = _SCALES[_SCALES * (len(edges) - 1) > _LEAST_SCALE]
    # A ragged part can pass for loud noise, and with one spread for all it can be outvoted.
    weightings = points, points.weighted_by_spread
    return all(_lead(each, scales, rivals, prices) > -_SMOOTH for each in weightings)


def _about_bump(sample: Sample, edges: Ints) -> Ints:
    """The edges, less the plain about a narrow rise and fall. No one scale would suit both."""
    x, span, close = sample.x, edges[-2] - edges[1], edges.copy()
    close[0] = x.searchsorted(x[max(edges[1] - span, edges[0])])
    close[-1] = x.searchsorted(x[min(edges[-2] + span, edges[-1]) - 1], "right")
    if span == 0 or 2 * (close[-1] - close[0]) > edges[-1] - edges[0]:
        return edges
    levels = sample.y[fit_nodes(sample._replace(order=1), close[None]).ravel()]
    return close if 2.0 * abs(levels[-1] - levels[0]) < np.ptp(levels) else edges


def _apart(points: Summary) -> Floats:
    apart: Floats = np.abs(points.x - points.x[:, None]) / (points.x[-1] - points.x[0])
    return apart


def _broken(sample: Sample, points: Summary, edges: Ints) -> Floats:
    """The covariances of independent polynomials, without and with some correlated noise."""
    segment = edges.searchsorted(points.rows, "right")
    low, high = sample.x[edges[segment - 1]], sample.x[edges[segment] - 1]
    place = (2.0 * points.x - low - high) / (high - low + 1e-300)
    broken = (segment == segment[:, None]) * (1.0 + np.outer(place, place)) ** (sample.order - 1)
    return np.array([broken, broken + 0.1 * np.exp(-12.0 * _apart(points))])


def _lead(points: Summary, scales: Floats, rivals: Floats, prices: Floats | float) -> float:
    smooth = _log_likelihoods(points, np.exp(-0.5 * (_apart(points) / scales[:, None, None]) ** 2))
    return float(smooth.max() - (_log_likelihoods(points, rivals) - prices).max())


def _log_likelihoods(points: Summary, covariances: Floats) -> Floats:
    """For each covariance, at the best sizes of the process and of the noise."""
    root = points.root
    sizes, axes = np.linalg.eigh(covariances * np.outer(root, root))
    squares = ((root * (points.y - np.average(points.y, weights=root**2))) @ axes) ** 2
    variances = 1.0 + _SIGNALS * np.maximum(sizes, 0.0)
    misfits = (squares / variances).sum(-1) + 1e-300
    logs: Floats = -(np.log(variances).sum(-1) + len(root) * np.log(misfits)).min(axis=0) / 2.0
    return logs
