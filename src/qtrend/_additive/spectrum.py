"""Lines in a spectrum: what a cycle leaves there, and neither noise nor a wandering level does.

Each ordinate of the periodogram is set against an order statistic of its neighbours. For any
smooth spectrum the ratio has a known law, which turns it into a surprise: minus the logarithm of
its tail probability. Without a cycle, surprises are independent standard exponentials.
"""

import math

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.ndimage import convolve1d
from scipy.special import gammaln

from qtrend._core.arrays import Flags, Floats, Ints, sum_by
from qtrend._select.dependence import autocorrelation

_NEIGHBOURS = 16
"""On each side. With more, a bend in the spectrum would pass for a line."""
_PADDING, _REACH = 4, 128
_MOST_HARMONICS = 256
_LONGEST_MULTIPLE = 64
_CLEAR = 7.0
"""The surprise of one chance in a thousand."""


def whitened(cells: Ints, values: Floats, count: int) -> tuple[Floats, float]:
    """`values` on an even grid of `count` cells, less their slope and their AR(1) memory."""
    filled = np.flatnonzero(rows := np.bincount(cells, minlength=count))
    along = np.arange(count) - (count - 1) / 2.0
    grid = np.interp(np.arange(count), filled, sum_by(cells, values, count)[filled] / rows[filled])
    grid -= grid.mean() + along * (np.einsum("i,i", along, grid) / np.einsum("i,i", along, along))
    grid /= np.abs(grid).max() or 1.0
    memory = max(autocorrelation(grid), 0.0)
    grid[1:] -= memory * grid[:-1]
    grid[0] = grid[1:].mean()
    return grid - grid[0], memory


def harmonic_surprises(grid: Floats, turns: int) -> Floats:
    """The surprise at each harmonic of a cycle that `grid` holds a whole number of times."""
    power = np.abs(rfft(grid)) ** 2
    lines = np.arange(turns, len(power), turns)[:_MOST_HARMONICS]
    others = power[np.arange(len(power)) % turns > 0]
    below = lines - lines // turns
    return _surprises(power[lines], *_background(others, below))


def evidence(surprises: Floats) -> float:
    """The surprise of the first 1, 2, 4… together, for whichever number has the most."""
    if len(surprises) == 0:
        return 0.0
    counts = np.unique(np.minimum(2 ** np.arange(9), len(surprises)))
    totals = np.maximum(surprises.cumsum()[counts - 1], 1e-9)
    # The tail of the gamma law, summed in logarithms, since it underflows for any strong cycle.
    k = np.arange(counts[-1])
    terms = np.where(k < counts[:, None], k * np.log(totals)[:, None] - gammaln(k + 1), -np.inf)
    return float((totals - np.logaddexp.reduce(terms, axis=1)).max() - math.log(len(counts)))


def is_own(surprises: Floats, is_new: Flags) -> bool:
    """Whether the `is_new` harmonics show a cycle, and not just one far shorter that divides it."""
    if evidence(surprises[is_new]) < _CLEAR:
        return False
    first = int(np.argmax(is_new & (surprises >= 0.5 * surprises[is_new].max()))) + 1
    is_other = np.arange(1, len(surprises) + 1) % first > 0
    return first <= 4 or evidence(surprises[is_new & is_other]) >= _CLEAR


class Lines:
    """The spectrum of `grid` at every frequency, in turns over its whole length."""

    def __init__(self, grid: Floats, memory: float) -> None:
        size = next_fast_len(_PADDING * len(grid), real=True)
        self._power = np.abs(rfft(grid, size)) ** 2
        self._step, self._top = len(grid) / size, len(grid) / 2.0
        self._turns: Floats = np.arange(len(self._power), dtype=np.float64) * self._step
        gain = 1.0 + memory**2 - 2.0 * memory * np.cos(np.pi * self._turns / self._top)
        self._unwhitened = self._power / (gain + 1e-12)
        self._ordinates = self._power[self._index(np.arange(1.0, self._top))]
        # Without noise, a line's leakage into the frequencies between them would pass for more.
        away = np.abs(np.arange(-_REACH, _REACH + 1))
        leaks = convolve1d(
            self._ordinates, (away > 1) / (np.pi * np.maximum(away, 1)) ** 2, mode="constant"
        )
        self._leaks = 2.0 * leaks + 1e-4 * self._ordinates.mean()

    def strongest(self, known: list[float]) -> list[tuple[float, float]]:
        """The turns, and their standard error, of the clearest cycle beside the `known` ones.

        If most of it is a shorter cycle within it, as days are in a week, that one comes first.
        """
        turns, power = self._turns, self._power
        # Under three turns, a cycle cannot be told from a bend in the trend.
        is_open = (turns >= 2.9) & (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
        peaks = turns[is_open & _is_apart(turns, known)]
        if len(peaks) == 0:
            return []
        surprises = self._surprises(peaks)
        threshold = _CLEAR + math.log(2.0 * self._top)
        is_clear = surprises >= min(threshold, surprises.max())
        is_clear &= peaks <= _LONGEST_MULTIPLE / 2 * peaks[is_clear][0]
        sizes = self._unwhitened[self._index(peaks)]
        line = self._refined(float(peaks[is_clear][sizes[is_clear].argmax()]), 1)[0]

        multiple, most = 1, evidence(self._harmonics(line))
        for each in self._likely_multiples(line):
            surprises = self._harmonics(line / each)
            k = np.arange(1, len(surprises) + 1)
            # One high harmonic could be a cycle of its own that happens to divide this one.
            added = evidence(np.minimum(surprises, np.where(k > 4, _CLEAR, np.inf))[k % each > 0])
            if added > _CLEAR + math.log(_LONGEST_MULTIPLE) and evidence(surprises) > most:
                multiple, most = each, evidence(surprises)
        if most < threshold:
            return []
        whole, error = self._refined(line / multiple, _MOST_HARMONICS)
        if not _is_apart(np.array([whole]), known)[0]:
            return []
        sizes = self._unwhitened[self._index(self._multiples(whole))]
        is_nested = multiple > 2 and sizes[multiple - 1 :: multiple].sum() > 0.5 * sizes.sum()
        return [(whole * multiple, error * multiple)] * int(is_nested) + [(whole, error)]

    def _likely_multiples(self, line: float) -> list[int]:
        """The harmonics that `line` may be, judged by the first other lines of each such cycle."""
        multiples = np.arange(2, min(int(line / 2.9), _LONGEST_MULTIPLE) + 1)
        k = np.arange(1, 9)
        is_other = k % multiples[:, None] > 0
        first = np.full(is_other.shape, np.inf)
        first[is_other] = self._surprises((line / multiples[:, None] * k)[is_other])
        rising, counts, rows = np.sort(first), is_other.sum(axis=1), np.arange(len(multiples))
        medians = (rising[rows, (counts - 1) // 2] + rising[rows, counts // 2]) / 2.0
        # The lowest line of a jagged season may be missing, but then most of the next are not.
        return list(map(int, multiples[(first[:, 0] >= _CLEAR / 2.0) | (medians >= _CLEAR)]))

    def _index(self, turns: Floats) -> Ints:
        return np.minimum(np.rint(turns / self._step).astype(np.int64), len(self._power) - 1)

    def _multiples(self, turns: float) -> Floats:
        return turns * np.arange(1.0, min(int((self._top + 0.5) / turns), _MOST_HARMONICS) + 1)

    def _harmonics(self, turns: float) -> Floats:
        return self._surprises(self._multiples(turns))

    def _surprises(self, turns: Floats) -> Floats:
        return _surprises(self._power[self._index(turns)], *self._background(turns))

    def _background(self, turns: Floats) -> tuple[Floats, Ints, Ints]:
        below = np.rint(turns).astype(np.int64) - 1
        levels, ranks, counts = _background(self._ordinates, below, 1)
        leaks = self._leaks[np.minimum(below, len(self._leaks) - 1)]
        return np.maximum(levels, leaks), ranks, counts

    def _refined(self, turns: float, harmonics: int) -> tuple[float, float]:
        """Each clear harmonic in turn sharpens the estimate, the higher ones the most."""
        total, around = 0.0, np.arange(-2, 3)
        for k in range(1, min(len(self._multiples(turns)), harmonics) + 1):
            near = np.minimum(self._index(np.array([k * turns])) + around, len(self._power) - 2)
            peak = int(near[self._power[near].argmax()])
            level, *counts = self._background(np.array([k * turns]))
            # A high harmonic outweighs the rest, so it must be surer not to be noise.
            if _surprises(self._power[[peak]], level, *counts)[0] < _CLEAR + 2.0 * math.log(k):
                continue
            before, top, after = np.sqrt(self._power[peak - 1 : peak + 2])
            bend = 2.0 * top - before - after
            shift = np.clip(0.5 * (after - before) / bend, -1.0, 1.0) if bend > 0.0 else 0.0
            # The Cramér-Rao bound, down to what leakage from other lines allows.
            weight = k * k / (0.152 * level[0] / self._power[peak] + 0.02**2)
            total += weight
            turns += weight / total * ((peak + shift) * self._step / k - turns)
        return float(turns), 1.0 / math.sqrt(total) if total else 0.15


def _is_apart(turns: Floats, known: list[float]) -> Flags:
    """From each harmonic of the `known` cycles, and the side lines of one that changes in size."""
    is_apart = np.ones(len(turns), np.bool_)
    for each in known:
        nearest = np.maximum(np.rint(turns / each), 1.0) * each
        is_apart &= np.abs(turns - nearest) > max(0.02 * each, 2.0)
    return is_apart


def _background(ordinates: Floats, below: Ints, own: int = 0) -> tuple[Floats, Ints, Ints]:
    """For lines with `below` ordinates under them: a neighbour's power, its rank, and their number.

    `own` is 1 if each line is itself among the ordinates. Near frequency 0 the window narrows, and
    the rank is high enough that a spectrum may fall as steeply as it likes.
    """
    left = np.minimum(below, _NEIGHBOURS)
    counts = np.minimum(2 * left + 2, len(ordinates) - own)
    starts = np.clip(below - left, 0, len(ordinates) - own - counts)
    ranks = np.maximum(counts - np.minimum(left, (counts - 1) // 2), 1)
    along = np.arange(counts.max(initial=0) + own)
    windows = ordinates.take(starts[:, None] + along, mode="clip")
    windows[along >= (counts + own)[:, None]] = np.inf
    windows.sort()
    return windows[np.arange(len(windows)), ranks - 1] + 1e-20, ranks, counts


def _surprises(power: Floats, levels: Floats, ranks: Ints, counts: Ints) -> Floats:
    """P(X > t·X₍ₖ₎) = Π (m-i) / (m-i+t) over i < k, for m + 1 independent exponentials."""
    ratio, rest = np.minimum(power / levels, 1e9), counts - ranks + 1
    surprises: Floats = gammaln(counts + 1 + ratio) - gammaln(rest + ratio)
    surprises -= gammaln(counts + 1) - gammaln(rest)
    return surprises
