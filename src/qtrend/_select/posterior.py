"""The likeliest curve through a short series.

A few dozen rows cannot settle whether a wiggle is trend or correlated noise, and a rule that bets
on one answer is often far out. So each of many Gaussian models has a say, in proportion to its
restricted likelihood: a cubic spline or a lone bump under AR(1) noise, or a random walk under
independent noise. The priors were set on the simulations of `benchmarks/accuracy.py`, with other
seeds.
"""

import math
from functools import lru_cache

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._select.cycles import cycle_in, period

FEWEST_SITES, MOST_SITES = 12, 256
"""Fewer rows cannot show up an outlier. With more, a pilot measures the correlation well enough,
and the work here grows with the cube."""
_MEMORIES = np.array([0.0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8])
"""Slower dependence counts as trend."""
_MEMORY_PRIOR = 2.0 * (_MEMORIES == 0.0) - np.arctanh(_MEMORIES)
"""Log odds: two series in three are independent, and a long memory is the rarer."""
_BENDS, _WALKS = 20, 10
"""How many sizes are tried for the spline, and for the random walk."""
_STRAIGHT_PRIOR = 2.2
"""The log odds of a straight line against any one size of spline."""
_WIDTHS, _NARROWEST = (0.03, 0.06, 0.12, 0.24), 1.5
"""Those of a lone bump, as shares of the range of x, and the least in rows."""
_HEIGHT = 25.0
"""A bump's prior variance, in that of its estimate: it is about five standard errors high."""
_CLIP, _FAR, _MOST_FAR = 3.0, 4.0, 0.03
"""In deviations. Rows are drawn in to the first; no more than that share may pass the second."""
_JUMP = 4.0
"""In deviations: an innovation that normal noise does not make."""
_MEDIAN_SIZE = 0.6745


class _Smoother:
    """In the eigenvectors of the spline's covariance, which nearly diagonalise the noise's too."""

    def __init__(self, x: Floats) -> None:
        x = (x - x[0]) / (x[-1] - x[0])
        lines = np.linalg.qr(np.column_stack([np.ones(len(x)), x]))[0]
        spline = np.abs(np.subtract.outer(x, x)) ** 3
        spline -= lines @ (lines.T @ spline)
        spline -= (spline @ lines + lines) @ lines.T  # The lines come first, at -1.
        sizes, basis = np.linalg.eigh(spline)
        sizes, self._basis = np.maximum(sizes[2:], 0.0), basis[:, 2:].copy()
        # Each vector is close to a wave, whose frequency its lag-1 product gives.
        cosine = 1.0 - np.square(np.diff(self._basis, axis=0)).sum(axis=0) / 2.0
        memory = _MEMORIES[:, None]
        noise = (1.0 - memory**2) / (1.0 - 2.0 * memory * cosine + memory**2)
        # From less than noise in the longest wave, to more than noise in most of the waves.
        sizes = sizes / sizes[-1]
        middle = min(max(sizes[len(sizes) // 2], 1e-12), 0.1)
        bends = np.append(0.0, np.geomspace(0.25, 4.0 / middle, _BENDS))
        walks = np.geomspace(2.0, 1.0 / math.sqrt(middle), _WALKS)
        trends = [np.tile(np.outer(bends, sizes), (len(noise), 1)), np.outer(walks, np.sqrt(sizes))]
        noises = np.vstack([noise.repeat(len(bends), axis=0), np.ones_like(trends[1])])
        variances = noises + np.vstack(trends)
        self._precisions, self._noise_shares = 1.0 / variances, noises / variances
        prior = np.add.outer(_MEMORY_PRIOR, _STRAIGHT_PRIOR * (bends == 0.0))
        self._log_odds = np.append(prior, np.zeros(_WALKS)) - np.log(variances).sum(axis=1) / 2.0

        centres = [(c, w) for w in _WIDTHS for c in np.arange(w, 1.0 - w / 2.0, w / 2.0)]
        bumps = [np.exp(-np.square((x - c) / w)) for c, w in centres if w * len(x) >= _NARROWEST]
        self._bumps = np.reshape(bumps, (-1, len(x))) @ self._basis
        self._straight = slice(0, len(noise) * len(bends), len(bends))
        self._energies = np.square(self._bumps) @ self._precisions[self._straight].T + 1e-300
        odds = self._log_odds[self._straight] - math.log(
            (len(bumps) or 1) * math.sqrt(1.0 + _HEIGHT)
        )
        self._log_odds = np.append(self._log_odds, np.tile(odds, len(bumps)))

    def noise(self, y: Floats) -> Floats:
        """The posterior mean of what is not trend."""
        waves = y @ self._basis
        misfits = self._precisions @ np.square(waves)
        matches = self._bumps @ (self._precisions[self._straight] * waves).T
        heights = matches / self._energies * (_HEIGHT / (1.0 + _HEIGHT))
        all_misfits = np.append(misfits, misfits[self._straight] - heights * matches)
        log_odds = self._log_odds - len(waves) / 2.0 * np.log(np.maximum(all_misfits, 1e-300))
        odds = np.exp(log_odds - log_odds.max())
        smooth, bumpy = odds[: len(misfits)], odds[len(misfits) :].reshape(heights.shape)
        kept = waves * (smooth @ self._noise_shares + bumpy.sum())
        kept -= (bumpy * heights).sum(axis=1) @ self._bumps
        noise: Floats = self._basis @ kept / odds.sum()
        return noise


@lru_cache(maxsize=4)
def _smoother(x: bytes) -> _Smoother:
    """Many series often share their x."""
    return _Smoother(np.frombuffer(x))


def _deviation(values: Floats) -> float:
    return float(np.sort(np.abs(values))[len(values) // 2]) / _MEDIAN_SIZE


def likeliest_centre(x: Floats, pilot: Floats, residuals: Floats) -> tuple[Floats, float] | None:
    """The curve, and the period of any cycle in it, from a median fit that shows up the outliers.

    None if there are jumps, bursts or heavy tails, which no Gaussian model has.
    """
    if not (missed := residuals[residuals != 0.0]).size:
        return None
    unit, level = _deviation(missed), np.sort(pilot)[len(x) // 2]
    far = np.sign(residuals) * (np.abs(residuals) > _FAR * unit)
    if np.count_nonzero(far) > 1.0 + _MOST_FAR * len(x) or (far[1:] * far[:-1] > 0.0).any():
        return None
    if not np.abs(pilot - level).max() < 1e9 * unit:
        return None
    tamed = (pilot - level + residuals.clip(-_CLIP * unit, _CLIP * unit)) / unit
    noise = (smoother := _smoother(x.tobytes())).noise(tamed)
    if cycle := period(noise):
        # The trend may have taken a part of it, so its size comes from the series' own steps.
        steps = np.diff(wave := cycle_in(noise, float(tamed.var())))
        noise = smoother.noise(tamed - wave * (np.diff(tamed) @ steps) / (steps @ steps or 1.0))
    steps = np.diff(noise)
    if np.abs(steps).max() > _JUMP * math.sqrt(steps @ steps / len(steps)):
        return None
    return level + unit * (tamed - noise), cycle


def likeliest_spread(x: Floats, sizes: Floats) -> Floats:
    """The usual size of the residuals at each site, up to a factor."""
    if not (unit := _deviation(sizes)):
        return np.ones(len(x))
    roots = (np.minimum(sizes, _CLIP * unit) / unit) ** (2.0 / 3.0)  # About normal.
    spread: Floats = np.maximum(roots - _smoother(x.tobytes()).noise(roots), 0.2) ** 1.5
    return spread
