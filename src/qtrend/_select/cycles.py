"""Whether a fit's residuals rise and fall with a period."""

import math

import numpy as np

from qtrend._core.arrays import Floats

_SAMPLE = 8192
"""Rows from the middle: 64 of the longest cycles."""
_LONGEST = 128
"""In rows. Longer cycles take so few knots that they are found like any other trend."""
_SHORTEST = 3.5
"""In a shorter cycle, a row's neighbours say less about it than the trend does."""
_CLIP = 1.5
"""In median sizes. Nearly as safe from outliers as signs are, and nearly as keen as the values."""
_CLEAR, _ERRORS = 0.35, 3.5
"""The autocorrelation when a cycle is nearly half of the variance, and the standard errors that
allow for the many lags tried."""
_PASSBAND = 1.7
"""A curve that follows a cycle also follows the noise up to this multiple of its frequency."""
_SURPRISE = 5.5
"""Minus the log of the chance that noise alone has so high a peak at any frequency."""
_BAND, _MOST_BANDS = 24, 16
"""The least number of frequencies for a median, and enough bands to follow correlated noise."""
_STANDS_OUT = 2.8
"""Times the median amplitude. Noise gets 3% of its variance past this."""
_JAGGED = 4.5
"""Shorter waves can be followed only by passing through every row, which leaves no trend to see. So
they count only if they are most of the series."""


def period(residuals: Floats) -> float:
    """That of the strongest cycle, in rows, or 0 if there is none."""
    middle = residuals[max(len(residuals) - _SAMPLE, 0) // 2 :][:_SAMPLE]
    count, longest = len(middle), min(len(middle) // 3, _LONGEST)
    sizes = np.abs(middle)
    sizes.partition(count // 2)
    reach = _CLIP * sizes[count // 2]
    if longest < 3 or not reach:
        return 0.0
    clipped = np.minimum(np.maximum(middle, -reach), reach) / reach
    clipped -= clipped.sum() / count
    length = 1 << (2 * count - 1).bit_length()
    power = np.square(np.abs(np.fft.rfft(clipped, length)))
    covariances = np.fft.irfft(power)[: longest + 1]
    if not (variance := float(covariances[0])) > 0.0:
        return 0.0
    correlations, slowest = covariances / variance, length // longest
    peak = slowest + int(power[slowest:].argmax())
    share, angle = 2.0 * power[peak] / variance / count, 2.0 * math.pi * peak / length
    is_cycle = _is_steady(share, angle, correlations[1], count) or _recurs(correlations, count)
    return length / peak if is_cycle and length / peak > _SHORTEST else 0.0


def _is_steady(share: float, angle: float, correlation: float, count: int) -> bool:
    """Whether one sinusoid with this `share` of the variance stands far above AR(1) noise.

    It must also outweigh the noise that following it would let in.
    """
    share = min(share, 0.9)  # Clipping leaves the rest in the harmonics.
    memory = min(max((correlation - share * math.cos(angle)) / (1.0 - share), 0.0), 0.95)
    half = min(_PASSBAND * angle, math.pi) / 2.0
    let_in = math.atan2((1.0 + memory) * math.sin(half), (1.0 - memory) * math.cos(half))
    # The likelihood ratio, from the variance of the innovations without the sinusoid and with it.
    before, after = 1.0 - max(correlation, 0.0) ** 2, (1.0 - share) * (1.0 - memory**2)
    is_sure = count / 2.0 * math.log(before / after) > math.log(count) + _SURPRISE
    return is_sure and share / (1.0 - share) > 2.0 / math.pi * let_in


def _recurs(correlations: Floats, count: int) -> bool:
    """A cycle of any shape, even one that drifts, brings the autocorrelation back from below 0."""
    turn = int((correlations < 0.0).argmax())
    if not turn or (highest := correlations[turn:].max()) <= _CLEAR:
        return False
    squares = 2.0 * float(np.square(correlations[:turn]).sum()) - 1.0
    return bool(highest > _ERRORS * math.sqrt(squares / count))  # Bartlett's standard error.


def cycle_in(residuals: Floats, variance: float) -> Floats:
    """The waves that stand far above their neighbours, in a series of this whole `variance`."""
    count, reach = len(residuals), 2.0 * np.quantile(np.abs(residuals), 0.95)
    waves = np.fft.rfft(residuals.clip(-reach, reach))
    sizes = np.abs(waves)
    bands = np.array_split(sizes, min(max(len(sizes) // _BAND, 1), _MOST_BANDS))
    usual = np.concatenate([np.full(len(band), np.median(band)) for band in bands])
    waves *= sizes > _STANDS_OUT * usual
    fastest = waves[math.ceil(count / _JAGGED) :]
    if 2.0 * np.square(np.abs(fastest) / count).sum() < variance / 2.0:
        fastest[:] = 0.0
    return np.fft.irfft(waves, count)
