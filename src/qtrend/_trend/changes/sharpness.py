"""Whether a cut is a break, or one of the joints that segments need to follow a smooth curve.

About each cut, a polynomial with a step or a kink competes with the polynomial alone, and with one
whose step or kink is rounded off. The odds are averaged over the degree and the place.
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._select.dependence import autocorrelation
from qtrend._trend.changes.merging import Segments
from qtrend._trend.changes.smoothness import smooth_lead
from qtrend._trend.changes.summary import Summary, summarise

_POINTS, _LEAST_POINTS, _TERMS = 64, 6, 7
_REACH = 3
"""In lengths of the shorter segment. Over a far longer side, no polynomial could turn in time."""
_TERM_PRICE = 5.0
"""In twice the log-likelihood: Schwarz's price for some hundred rows."""
_PLACES = np.linspace(-0.4, 0.4, 13)[:, None]
_WIDTHS = np.array([0.25, 0.5])[:, None, None]
"""Both in lengths of the shorter segment. A sine is a square wave rounded off by about 0.3."""
_LEAST_MEMORY, _MOST_MEMORY, _SOAKED = 0.15, 0.9, 0.1
"""Autocorrelations: above chance, at most, and what a fit to so few points takes off."""
_SUDDEN, _LEAP = 3.0, 3.0
"""In median second differences, five deviations of independent noise; and its log-odds."""
_BEYOND_JOINTS = 30.0
"""A smooth curve that gave one step such evidence would have had more steps."""
FIRM = 3.0
"""Short segments soak up correlation, so such noise often earns a cut up to this evidence."""
_SURE, _SURE_IF_RAGGED = np.array([7.0, 3.0]), np.array([7.0, 9.0])
"""The log-odds of a step and of a kink that a joint hardly ever reaches; a walk has corners."""
_LEANING = -0.5
"""Under these log-odds, a cut between sloping segments is a joint whatever the others are."""
_CERTAIN, _SEVERAL = 30.0, 8
"""The most log-odds that a cut counts for, and how many plain steps are taken on trust."""
_FAVOURED = 1.0
"""The log-odds above which one or two lone steps need no trial against a whole curve."""
_SMOOTHER = 4.0
"""The log-odds of a whole smooth curve that faint but true steps seldom give."""
_KINDS = np.array(
    [
        [0.97, 0.005, 0.025],
        [0.005, 0.96, 0.035],
        [0.001, 0.001, 0.998],
        [0.15, 0.01, 0.84],
        [0.01, 0.2, 0.79],
    ]
)
"""Of series: the shares of steps, kinks and joints among their cuts."""
_LEVEL, _SLOPING = np.log([0.75, 0.02, 0.17, 0.05, 0.01]), np.log([0.15, 0.3, 0.3, 0.1, 0.15])
"""The weight of each kind. Where the rows cannot tell, faint steps stand and kinks do not."""
_OUTER_PRICE = 1.5
"""In log-odds, for a step at the outermost levels, whose few rows often leap by chance."""


def are_breaks(found: Segments, evidence: Floats) -> Flags:
    """For each cut. `evidence` is against no cut at all, at a strictness of 1."""
    if len(evidence) == 0:
        return np.zeros(0, np.bool_)
    sample, curve, is_white = found.sample, found.curve, found.leaves_independent_noise
    # Rows that share an x are sorted by y, and from one x to the next any curve leaps.
    near = np.clip(found.edges[1:-1] + np.arange(-2, 2)[:, None], 0, len(curve) - 1)
    is_single = np.diff(sample.x[near], axis=0).all(axis=0)
    is_sudden, is_level = is_single & _are_sudden(found, near), sample.order == 1
    # Where most of many steps are beyond doubt, examining them would only take time.
    is_plain = is_single & (is_sudden | (evidence > _BEYOND_JOINTS))
    is_plain &= is_level and is_white and is_plain.sum() > max(len(evidence) / 2, _SEVERAL)
    odds = np.outer(is_plain, [_CERTAIN, 0.0])
    odds[~is_plain] = _log_odds(found, np.flatnonzero(~is_plain))
    odds[:, 0] += _LEAP * is_sudden - _OUTER_PRICE * abs(2.0 * sample.tau - 1.0)
    best, is_sure = odds.max(axis=1), (odds > (_SURE if is_white else _SURE_IF_RAGGED)).any(axis=1)
    if is_level:
        is_break = _pooled(odds, _LEVEL)
    else:  # Sloping segments that leave correlated residuals only approximate the series.
        is_break = is_sure | _pooled(odds, _SLOPING) & (best > _LEANING) & is_white

    chance = max(_LEAST_MEMORY, 2.0 / np.sqrt(len(curve)))
    is_correlated = autocorrelation(np.sign(sample.y - curve)) > chance
    if is_sudden.any() and (is_correlated or not is_white):
        # Beside far plainer steps, a faint or gradual one is a swing of the noise.
        faint = min(FIRM, np.median(evidence[is_sudden])) / 2.0
        is_break &= is_sudden | (best > 0.0) & (evidence > faint)
    is_seen_whole = is_level and is_white and len(best) <= 2 and best.sum() > _FAVOURED
    if is_break.any() and not (is_sure.any() or is_seen_whole):
        # A wave seen whole is plainer than each of its slopes.
        lead = smooth_lead(sample, curve, found.edges, is_correlated)
        is_break &= lead - best.sum() / 2.0 < _SMOOTHER
    return is_break


def _are_sudden(found: Segments, near: Ints) -> Flags:
    """Whether, net of the slope on either side, the rows `near` leap where the polynomials do."""
    y, cuts, context = found.sample.y, found.edges[1:-1], found.context
    leap, jump = (np.array([0.5, -1.5, 1.5, -0.5]) @ each[near] for each in (y, found.curve))
    size = np.minimum(leap * np.sign(jump), np.abs(jump))
    is_sudden: Flags = size > _SUDDEN * np.maximum(context.bends[cuts], context.rounding)
    return is_sudden


def _log_odds(found: Segments, cuts: Ints) -> Floats:
    """At each of these cuts, of a step and of a kink against a smooth curve."""
    x, residuals, odds = found.sample.x, found.sample.y - found.curve, np.zeros((len(cuts), 2))
    for k, (start, cut, stop) in enumerate(found.edges[cuts[:, None] + np.arange(3)].tolist()):
        reach = _REACH * min(cut - start, stop - cut)
        start, stop = max(start, cut - reach), min(stop, cut + reach)
        near = summarise(found.sample, residuals, np.array([start, cut, stop]), _POINTS)
        if len(near.x) >= _LEAST_POINTS:
            middle = (x[cut - 1] + x[cut]) / 2.0
            shorter = min(middle - x[start], x[stop - 1] - middle)
            odds[k] = _odds_about_zero(near._replace(x=(near.x - middle) / shorter))
    return odds


def _pooled(odds: Floats, log_weights: Floats) -> Flags:
    """One cut says little, but the cuts of a series tend to be of one kind."""
    ratios = np.exp(np.column_stack([odds.clip(-_CERTAIN, _CERTAIN), np.zeros(len(odds))]))
    likelihoods = _KINDS @ ratios.T
    logs = log_weights + np.log(likelihoods).sum(axis=1)
    kinds = np.exp(logs - np.logaddexp.reduce(logs))
    is_break: Flags = kinds @ (_KINDS[:, 2:] / likelihoods) < 0.5
    return is_break


def _odds_about_zero(points: Summary) -> Floats:
    x, root = points.x, points.root
    terms, past = min(_TERMS, len(x) // 3), x - _PLACES
    powers = legvander(np.interp(x, x[[0, -1]], [-1.0, 1.0]), terms - 1).T
    soft = past / _WIDTHS
    shapes = np.array([past > 0.0, np.abs(past), *np.tanh(soft), *np.logaddexp(soft, -soft)])
    columns = root * points.y, root * powers, root * shapes
    alone, shaped, memory = _log_likelihoods(*columns)
    if memory > _LEAST_MEMORY:
        memory = min(memory + _SOAKED, _MOST_MEMORY)
        alone, shaped, _ = _log_likelihoods(*(_innovations(each, memory) for each in columns))
    rounded = np.logaddexp.reduce(shaped[2:]) - np.log(len(_WIDTHS))
    odds: Floats = shaped[:2] - np.logaddexp(rounded, alone) + [points.doubt, 0.0]
    return odds


def _innovations(values: Floats, memory: float) -> Floats:
    """Along the last axis, scaled so that AR(1) noise becomes white."""
    first = np.sqrt(1.0 - memory**2) * values[..., :1]
    return np.concatenate([first, values[..., 1:] - memory * values[..., :-1]], axis=-1)


def _log_likelihoods(y: Floats, powers: Floats, shapes: Floats) -> tuple[float, Floats, float]:
    """Of the polynomial alone and with each shape, and the autocorrelation that the best leaves."""
    basis, prices = np.linalg.qr(powers.T)[0], _TERM_PRICE * np.arange(len(powers))
    # The misfit of the polynomial's first 1, 2… terms, and what each shape at each place takes off.
    along, own = shapes @ basis, y @ basis
    alone = np.maximum(y @ y - np.cumsum(own**2), 1e-12)
    shared = (shapes @ y)[..., None] - np.cumsum(along * own, -1)
    size = np.square(shapes).sum(-1, keepdims=True) - np.cumsum(along**2, -1) + 1e-9
    misfits = np.log(np.maximum(alone - shared**2 / size, 1e-12))

    best = np.unravel_index((len(y) * misfits + prices).argmin(), misfits.shape)
    left, used = y - shared[best] / size[best] * shapes[best[:2]], basis[:, : best[2] + 1]
    spare = len(y) - best[2] - 3
    shaped = -(spare * misfits + prices + _TERM_PRICE) / 2.0 - np.log(len(_PLACES))
    return (
        np.logaddexp.reduce(-(spare * np.log(alone) + prices) / 2.0),
        np.logaddexp.reduce(shaped.reshape(len(shapes), -1), axis=1),
        autocorrelation(left - used @ (left @ used)),
    )
