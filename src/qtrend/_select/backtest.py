"""How forecasts would have fared in a series' own past, and so how to make the next one.

The centre of a forecast is a weighted mean of simple ones: the last value, and levels and lines
through windows of every length. The weights for each lead are those that erred least, so the share
of the lines is what damps the slope. Each simple forecast sees only the rows up to its origin. The
end of a fitted curve could not be tested so, because elsewhere the curve has seen what came next.
"""

import math
from dataclasses import dataclass

import numpy as np

from qtrend._core.arrays import Floats, Ints, sum_by
from qtrend._core.problem import Rows

_TARGETS = 2500
"""Past forecasts for each lead. Their 5% quantile is then right to about half a point."""
_GOLDEN = (math.sqrt(5.0) - 1.0) / 2.0
_RUNG = math.sqrt(2.0)
"""The ratio between the leads that are tested."""
_RECENCY = 0.6
"""The later half of the series then gives two thirds of the errors, and they lose a sixth of their
worth as a sample."""
_FENCE = 3.0
"""Tukey's outer fence. A value beyond it is drawn in before it enters a level or a line."""
_SCALE_WINDOWS = 32, 128, 512
"""Rows over which to measure the noise of late. Fewer would measure it to worse than 15%."""
_JUDGED_LEVELS = np.array([0.05, 0.25, 0.75, 0.95])


@dataclass(frozen=True)
class Outlook:
    """The forecast at one lead."""

    centre: float
    slope: float
    offsets: Floats
    usual_error: float
    power: float
    """That of the seasonal spread, by which the offsets are still to be multiplied."""


@dataclass(frozen=True)
class _Trials:
    """Past forecasts at one lead: a row for each, and a column for each simple forecast."""

    origins: Ints
    sites: Ints
    errors: Floats


class Backtest:
    """`x` counts steps and ends at 0. `spread` is the relative size of the noise at each site."""

    def __init__(self, x: Floats, rows: Rows, spread: Floats | None) -> None:
        self._x, self._rows, self._spread, count = x, rows, spread, len(x)
        tame = _tamed(sum_by(rows.site, rows.weight * rows.y) / sum_by(rows.site, rows.weight))
        self._tame, self._zero = tame, float(tame[-1])
        self._sums = [np.append(0.0, np.cumsum(each)) for each in (x, tame - self._zero)]
        self._windows = np.append(3 ** np.arange(1, math.ceil(math.log(count / 2, 3))), count)
        self._shares = np.append(0.0, np.cumsum(rows.weight))
        self._steps = self._moves(1)
        self.count, self.row_count, self.span = count, len(rows.y), 1.0 - float(x[0])
        # The middles of the first and last quarter are three quarters of the series apart.
        self.travel = float(np.ptp([np.median(each) for each in np.array_split(tame, 4)])) / 0.75
        """How far the level has moved."""
        longest = max(min(count, -x[0]) / 4.0, 1.0)
        self.leads = np.unique(np.rint(_RUNG ** np.arange(int(math.log(longest, _RUNG)) + 1)))

    def outlooks(self, taus: Floats) -> list[Outlook]:
        trials = [self._trials(lead) for lead in self.leads]
        mixes = np.array([_best_mix(each.errors) for each in trials])
        # Long leads have few independent errors, and share what they learn with their neighbours.
        padded = np.vstack([mixes, mixes[-1]])
        mixes[3:] = (padded[2:-2] + 2.0 * padded[3:-1] + padded[4:]) / 4.0
        each = zip(self.leads, trials, mixes, strict=True)
        return [self._outlook(lead, trial, mix, taus) for lead, trial, mix in each]

    def _trials(self, lead: float) -> _Trials:
        """Rows are drawn by weight. Their leads scatter, lest they resonate with a cycle."""
        x, rows = self._x, self._rows
        # The first origins have too little behind them to be like the last.
        warm = len(x) // 10 + 1
        first = rows.site.searchsorted(min(x.searchsorted(x[warm] + lead - 0.5), len(x) - 2))
        size = min(_TARGETS, max(len(rows.y) - int(first), 200))
        low, high = self._shares[first], self._shares[-1]
        drawn = (
            self._shares.searchsorted(
                low + ((np.arange(size) + 0.5) / size) ** _RECENCY * (high - low)
            )
            - 1
        )
        sites = rows.site[drawn]
        leads = np.rint(lead * _RUNG ** (np.arange(size) * _GOLDEN % 1.0 - 0.5))
        origins = np.clip(x.searchsorted(x[sites] - leads + 0.5) - 1, 0, sites - 1)
        # A forecast across a gap in x is one at a much longer lead.
        if (is_near := x[sites] - x[origins] <= 2.0 * lead + 1.0).mean() > 0.25:
            drawn, sites, origins = drawn[is_near], sites[is_near], origins[is_near]
        levels, slopes = self._states(origins)
        guesses = levels + slopes * (x[sites] - x[origins])[:, None]
        return _Trials(origins, sites, rows.y[drawn, None] - guesses)

    def _states(self, origins: Ints) -> tuple[Floats, Floats]:
        """The level at each origin and the slope from it, of each simple forecast."""
        end = origins[:, None] + 1
        start = np.maximum(end - self._windows, 0)
        middle = (start + end) // 2

        def means(first: Ints, last: Ints) -> list[Floats]:
            return [(s[last] - s[first]) / np.maximum(last - first, 1) for s in self._sums]

        (x, y), (x0, y0), (x1, y1) = means(start, end), means(start, middle), means(middle, end)
        slope = np.divide(y1 - y0, x1 - x0, out=np.zeros_like(y), where=middle > start)
        y += self._zero
        line = y + slope * (self._x[origins, None] - x)
        last = self._tame[origins, None]
        # The last column is a random walk with the drift of the whole past.
        levels = np.hstack([last, y, line, last])
        return levels, np.hstack([np.zeros_like(last), np.zeros_like(y), slope, slope[:, -1:]])

    def _moves(self, lag: int) -> Floats:
        """The running total of the series' moves over `lag` sites, which are 1 on average."""
        moves = np.abs(self._tame[lag:] - self._tame[:-lag])
        moves /= 1.0 if self._spread is None else self._spread[lag:]
        return np.append(0.0, np.cumsum(np.append(np.ones(lag - 1), moves / (moves.mean() or 1.0))))

    def _scales(self, lead: float, origins: Ints) -> list[Floats]:
        """Measures of how lively the series was before each origin, drawn towards their mean of 1.

        Moves as long as the lead say more of it than single steps do, but a window holds fewer.
        """
        scales = []
        for lag in sorted({1, int(lead)}):
            moves, prior = self._steps if lag == 1 else self._moves(lag), 2.0 * lag
            for window in _SCALE_WINDOWS:
                if lead / 2.0 <= window <= len(self._x) / 4.0:
                    start = np.maximum(origins - window, 0)
                    total = moves[origins] - moves[start]
                    scales.append((total + prior) / (origins - start + prior))
        return scales

    def _outlook(self, lead: float, trials: _Trials, mix: Floats, taus: Floats) -> Outlook:
        now = np.array([len(self._x) - 1])
        errors = trials.errors @ mix
        bias = float(np.median(errors))
        errors -= bias
        power, recent, scale = 0.0, 1.0, np.ones(len(errors))
        if self._spread is not None:
            spread = self._spread[trials.sites]
            power = min((0.0, 0.5, 1.0), key=lambda p: _band_loss(errors, spread**p))
            scale = spread**power
        scales = self._scales(lead, np.append(trials.origins, now))
        losses = [_band_loss(errors, scale * each[:-1]) for each in scales]
        # The best of several gains a little by chance.
        if losses and min(losses) < 0.99 * _band_loss(errors, scale):
            best = scales[int(np.argmin(losses))]
            scale, recent = scale * best[:-1], float(best[-1])
        offsets = recent * np.quantile(errors / scale, taus, method="weibull")
        usual = float(np.quantile(np.abs(errors), 0.8))
        level, slope = (float(each[0] @ mix) for each in self._states(now))
        return Outlook(level + slope * lead + bias, slope, offsets, usual, power)


def _tamed(values: Floats) -> Floats:
    """Each spike is drawn towards the median of the last five values, unless spikes mostly last."""
    from scipy.ndimage import median_filter

    guide = median_filter(values, 5, mode="nearest", origin=2)
    guide[:4] = np.median(values[:5])
    away = values - guide
    low, high = np.quantile(away, [0.1, 0.9])
    reach = _FENCE * (high - low) / 2.0
    tame: Floats = guide + np.clip(away, low - reach, high + reach)
    wild = np.flatnonzero(np.abs(values - tame)[:-2] > reach)
    later = values[wild + 2]
    lasting = np.count_nonzero(np.abs(later - values[wild]) < np.abs(later - tame[wild]))
    # Even among jumps, one fill value would swamp the sums.
    is_jumpy = lasting > max(0.75 * len(wild), 4)
    return np.clip(values, tame.min(), tame.max()) if is_jumpy else tame


def _best_mix(errors: Floats) -> Floats:
    """Weights from 0 that sum to 1, with about the least absolute error, by reweighted squares."""
    from scipy.optimize import nnls

    count = errors.shape[1]
    sizes = np.abs(errors)
    usual = np.quantile(sizes, 0.75, axis=0)
    mix: Floats = np.eye(count)[usual.argmin()]
    if (unit := usual.min()) <= 1e-9 * usual.max():
        return mix
    errors = np.clip(errors / unit, -1e3, 1e3)  # A fill value must not swamp the sums.
    for _ in range(4):
        weight = 1.0 / np.maximum(np.abs(errors @ mix), 0.3) / len(errors)
        gram = (errors.T * weight) @ errors
        gram += np.diag(1e-3 * np.diag(gram))
        # Scaled to sum to 1, the solution of this problem is that of the constrained one.
        system = np.vstack([np.linalg.cholesky(gram).T, np.ones(count)])
        mix = nnls(system, np.eye(count + 1)[-1], maxiter=30 * count)[0]
        mix /= mix.sum()
    return mix


def _band_loss(errors: Floats, scale: Floats) -> float:
    """The check loss of bands in proportion to `scale`."""
    ranks = (_JUDGED_LEVELS * len(errors)).astype(np.int64)
    missed = errors - np.sort(errors / scale)[ranks, None] * scale
    return float((missed * (_JUDGED_LEVELS[:, None] - (missed < 0.0))).sum())
