"""The pilot: a quick penalised spline that settles under the peaks, and tells which cells they are.

It starts flexible and stiffens, so that it comes down on the background from above. From below, it
could not tell a bend that it had missed from a peak. The marginal likelihood then sets the
stiffness, so that the window limits it only where the curve climbs into a peak.

A stiffness is a bandwidth in knot intervals: the spline halves waves 2 pi times as long.
The constants were set by simulation; `benchmarks/baselines.py` checks them on other spectra.
"""

import math

import numpy as np

from qtrend._core.arrays import EPSILON, Flags, Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._jobs.baseline import filters, marks, spline
from qtrend._jobs.baseline.marks import KNOTS

_DESCENT, _GROWTH, _TRIMMING = 6, 3, 2
"""Rounds: with a set stiffness, then with the likeliest, then with whole peaks left out."""
_FIRST, _LAST = 0.6, 1.2
"""The bandwidths of the descent. A Gaussian peak as wide as the window has a deviation of 1.5."""
_NARROWEST, _WIDEST = 0.75, 32.0
"""The first follows a steep end at three times the right window. Rounding sets the second."""
_CAUTION = 1.4
"""Peaks that are still kept ask for too little stiffness, so the first choices get this factor."""
_HUMP, _MOST_HUMP, _HUMP_TENSION = 1.65, 3.75, 10.0 / KNOTS**2
"""The least bandwidth over a hump, which grows while it lasts; and a pull towards its chord."""
_MISFIT = 30.0
"""The most spread, over the white noise, that counts. At 3 the curve sinks under real spectra."""
_QUIET_SHARE = 0.2
"""A dip has background beside it. A valley between two clusters has not."""


@kernel
def _start(knot: Ints, basis: Floats, y: Floats, noise: Floats) -> tuple[Flags, Flags]:
    """The cells that touch the floor under narrow peaks, and those that may be in dips."""
    half, size, heights = KNOTS // 2, len(noise), filters.mean_of_three(y)
    least = filters.minima(knot, heights)
    floor = filters.opening(filters.opening(least, half, 1.0, half), half, -1.0, half)
    steps = np.empty(len(y))
    for i in range(len(y)):
        steps[i] = floor[at(knot[i])]
    # On a slope a dip is no lower than the floor further down, so a stiff trend is taken out.
    system, zeros = spline.normal_equations(knot, basis, steps, np.ones(len(y))), np.zeros(size)
    prices = np.full(size, len(y) / len(least) * 2.25**6)
    trend = spline.evaluate(knot, basis, spline.solve(system, prices, zeros, zeros)[0])
    is_dip = marks.find_dips(knot, heights - trend, noise)
    is_broad = marks.find_broad_peaks(knot, heights, trend, noise[0])
    floor, is_kept = filters.opening(least, 1, 1.0, 1), np.empty(len(y), np.bool_)
    for i in range(len(y)):
        is_low = heights[i] - floor[at(knot[i])] < 2.5 * noise[0]
        is_kept[i] = is_low and not (is_dip[i] or is_broad[i])
    return is_kept, is_dip


@kernel
def _likeliest(
    system: Floats, unit: Floats, floors: Floats, tension: Floats, start: Floats, width: float
) -> float:
    """The bandwidth nearest to `width` at which the marginal likelihood has a maximum."""
    best = spline.solve(system, np.maximum(floors, unit * width**6), tension, start)[2]
    for factor in (1.2, 1.0 / 1.2):
        before = width
        while width * factor >= _NARROWEST and width * factor <= _WIDEST:
            trial = width * factor
            score = spline.solve(system, np.maximum(floors, unit * trial**6), tension, start)[2]
            if not score < best:
                break
            best, width = score, trial
        if width != before:
            break
    return width


@kernel
def _hold_anchors(
    anchors: Floats, holds: Floats, residuals: Floats, knot: Ints, white: Floats
) -> None:
    """Raise the hold of each anchored stretch that the curve has missed."""
    sums = np.zeros(len(knot))
    for i in range(len(knot)):
        sums[i] = residuals[i] if anchors[i] else 0.0
    misses = filters.near_mean(sums, np.minimum(anchors, 1.0), len(knot) / (knot[-1] + 1) + 3.0)
    for i in range(len(knot)):
        if abs(misses[i]) > white[at(knot[i])]:
            anchors[i] *= 3.0
            holds[at(knot[i])] = max(holds[at(knot[i])], anchors[i])


@kernel
def _settle(
    knot: Ints,
    basis: Floats,
    y: Floats,
    weights: Floats,
    anchors: Floats,
    least: float,
    first_noise: Floats,
    is_kept: Flags,
    may_dip: Flags,
) -> tuple[Floats, Flags, float]:
    count, intervals = len(y), knot[-1] + 1
    size, cells = intervals + 3 + spline.PAD, count / intervals
    counts, is_real = np.zeros(size), np.zeros(size)
    for i in range(count):
        counts[at(knot[i])] += 1.0
    is_real[:intervals] = 1.0
    density = filters.near_mean(counts, is_real, float(KNOTS))
    white = spread = first_noise
    is_dip, has_dips, has_anchors = may_dip, may_dip.any(), anchors.any()

    coefficients, humps, residuals = np.zeros(size), np.zeros(size), y.copy()
    precision, floors, tension = np.empty(size), np.empty(size), np.empty(size)
    holds = np.ones(size)  # They divide the prices, so that the curve bends within an anchor.
    trust, is_support = np.ones(count), np.zeros(count, np.bool_)
    width, memory, rounds = _FIRST, 1.0, _DESCENT + _GROWTH + _TRIMMING
    for turn in range(rounds + 1):
        is_descent, usual = turn < _DESCENT, 0.0
        if is_descent:
            width = _FIRST * (_LAST / _FIRST) ** (turn / (_DESCENT - 1))
        for j in range(intervals):
            usual += math.sqrt(spread[j]) / intervals
        usual *= usual
        for j in range(size):
            # A stretch with no noise at all must not outweigh the rest.
            precision[j] = 1.0 / memory / (usual if is_descent else max(spread[j], usual / 4)) ** 2
            narrowest = max(humps[j], width if is_descent else _NARROWEST)
            floors[j] = density[j] * narrowest**6 * precision[j] / holds[j]
            tension[j] = _HUMP_TENSION if humps[j] > 0.8 * _HUMP else 0.0
        forces = np.empty(count)
        for i in range(count):
            j = at(knot[i])
            force = trust[i] if is_kept[i] | is_support[i] else 0.0
            if turn and residuals[i] < -3.0 * spread[j]:  # Huber's weight, for heavy tails.
                force *= -3.0 * spread[j] / residuals[i]
            forces[i] = max(force, anchors[i]) * weights[i] * precision[j]
        system, prices = spline.normal_equations(knot, basis, residuals, forces), floors
        if not is_descent:
            unit = cells / memory / usual**2 / holds
            width = _likeliest(system, unit, floors, tension, coefficients, width)
            caution = _CAUTION if turn < _DESCENT + 2 else 1.0
            prices = np.maximum(floors, unit * (caution * width) ** 6)
        step, factors, _ = spline.solve(system, prices, tension, coefficients)
        coefficients += step
        if turn == rounds:
            break

        residuals = y - spline.evaluate(knot, basis, coefficients)
        heights = filters.mean_of_three(residuals)
        doubt = np.zeros(size) if is_descent else spline.variances(factors)
        if has_dips:
            is_dip = marks.find_dips(knot, heights, spread)
            share = marks.kept_share(knot, is_kept, size, KNOTS / 2.0)
            for i in range(count):
                is_dip[i] &= may_dip[i] & (share[at(knot[i])] > _QUIET_SHARE)
        white, spread = marks.noise_levels(knot, residuals, is_kept, is_dip, size, least)
        # Far more spread than white noise is activity, and the curve should sink to its floor.
        noise = np.sqrt(white * spread)
        for j in range(size):  # Nor may misfit widen the doubt, which would let in more peaks.
            doubt[j] *= min(_MISFIT * white[j] / spread[j], 1.0) ** 2
        if turn >= _DESCENT - 1:  # The cells that are worth one independent one, as for AR(1).
            memory = max(min(2.0 * filters.median(spread / white) ** 2 - 1.0, cells), 1.0)
        if turn < _DESCENT + _GROWTH:
            share_of_noise = min(memory / 3.0, 1.0) if turn >= _DESCENT - 1 else 1.0
            for i in range(count):
                j = at(knot[i])
                limit = 2.0 * math.sqrt(share_of_noise * noise[j] ** 2 + 4.0 * doubt[j])
                is_kept[i] = (heights[i] < limit) & ~is_dip[i]
        else:
            is_peak = marks.find_peaks(knot, residuals, heights, noise, spread, doubt)
            is_kept = ~(is_peak | is_dip)
            is_kept &= ~marks.find_weak_peaks(knot, residuals, is_kept, noise, doubt, memory)
            trust = marks.beside_peaks(knot, residuals, is_peak, spread)
        if has_anchors:
            _hold_anchors(anchors, holds, residuals, knot, white)
        is_support = marks.supports(knot, heights, is_kept, is_dip)
        if turn:
            share = marks.kept_share(knot, is_kept, size, 0.5)
            is_hump = marks.find_humps(coefficients, white, share, intervals + 3)
            for j in range(size):
                grown = min(max(1.25 * humps[j], _HUMP), _MOST_HUMP)
                humps[j] = grown if is_hump[j] else 0.85 * humps[j]
    return coefficients, is_kept, width


def fit_pilot(
    positions: Floats, y: Floats, weights: Floats, anchors: Floats
) -> tuple[Floats, Flags, float]:
    """The spline's coefficients, which cells are background, and the bandwidth.

    There are at least five cells. `positions` rise from 0, in knot intervals, and `anchors`
    is 1 for a cell that is known to be background.
    """
    # One kernel for all this would take seconds longer to compile.
    knot, basis = spline.basis(positions, int(positions[-1]))
    scaled, relative, is_repaired, centre, unit = _standardised(knot, y, weights)
    rounding = 1e-9 + 64.0 * EPSILON * abs(centre) / unit
    noise = np.full(knot[-1] + 4 + spline.PAD, filters.white_noise(scaled) + rounding)
    given = knot, basis, scaled, relative, anchors.copy(), rounding, noise
    coefficients, is_kept, width = _settle(*given, *_start(knot, basis, scaled, noise))
    return centre + unit * coefficients, (is_kept & ~is_repaired) | (anchors > 0.0), width


@kernel
def _standardised(
    knot: Ints, y: Floats, weights: Floats
) -> tuple[Floats, Floats, Flags, float, float]:
    """y and the weights at about unit size, the dips that were mended, and y's centre and unit."""
    repaired = filters.without_spikes(y, False)
    least = filters.minima(knot, repaired)
    floor = filters.opening(filters.opening(least, 2, 1.0, 2), KNOTS // 2, -1.0, 0)
    centre, unit, largest = filters.median(floor), 0.0, 1e-200
    for value in floor:
        unit = max(unit, abs(value - centre))
    for value in y:
        largest = max(largest, abs(value - centre))
    unit = max(unit, 1e-5 * abs(centre)) or largest
    scaled, is_repaired = np.empty(len(y)), np.empty(len(y), np.bool_)
    for i in range(len(y)):
        scaled[i] = min(max((repaired[i] - centre) / unit, -1e12), 1e12)
        is_repaired[i] = repaired[i] != y[i]
    relative = weights / filters.near_mean(weights, np.ones(len(y)), KNOTS * len(y) / len(least))
    return scaled, relative, is_repaired, centre, unit
