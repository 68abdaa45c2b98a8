"""The lam of each term of a decomposition, from fits of that term to what the others leave."""

import math
from collections.abc import Sequence

import numpy as np

from qtrend._additive.cycles import Cycle
from qtrend._core.arrays import Floats, Ints
from qtrend._core.problem import Rows
from qtrend._core.series import Series, usual_step
from qtrend._trend.function import TrendPlan
from qtrend._trend.problem import TrendProblem

_SAMPLED_SITES = 4000
_WAVE_SHARE, _FEWEST_TURNS, _MOST_TURNS = 1.0 / 16.0, 1.5, 4.0
"""A trend follows no wave shorter than this share of the series, kept between so many periods.

Stiffness flattens real peaks, so a series of few turns gets little more than excludes the season.
A long one can afford enough that its last slope is not that of one odd turn.
"""
_FEWEST_STEPS = 6.0
_MOST_ROWS = 80_000
"""Beyond this, a season's lam is chosen on some of its turns."""
_MANY_ROWS = 3000
"""From here two folds judge as well as four."""


def stiff_lam(x: Floats, weight: float, length: float, order: int, tau: float = 0.5) -> float:
    """A lam at which a trend follows no wave shorter than about three times `length`.

    Per unit of x, following a wave of height 1 and frequency ω saves about 4τ(1-τ)/π times the
    weight there, and its roughness is 2ωʳ/π.
    """
    density = weight / len(x) / usual_step(x)
    return 2.0 * tau * (1.0 - tau) * density * (3.0 * length / (2.0 * math.pi)) ** order


def stiff_median(x: Floats, y: Floats, length: float) -> Floats:
    """A quick trend that is too stiff for this period, at the rising `x`, which may repeat."""
    count = max(_SAMPLED_SITES, int(8.0 * (x[-1] - x[0]) / length))
    kept = np.arange(len(x))
    if len(x) > 2 * count:  # At random, since even steps could keep to one phase.
        kept = np.unique(np.random.default_rng(0).integers(len(x), size=count))
    problem = _pose(x[kept], y[kept], np.ones(len(kept)), 2)
    return problem.solve(0.5, stiff_lam(problem.x, len(kept), length, 2)).pieces(x)


class Stiffness:
    """`orders` are the trend's and then each cycle's. The rows of `series` hold nothing else."""

    def __init__(self, series: Series, cycles: Sequence[Cycle], orders: Sequence[int]) -> None:
        self._series, self._order, rows = series, orders[0], series.rows
        self._longest = max((cycle.length for cycle in cycles), default=0.0)
        self._seasons: dict[int, _Season] = {}
        self._rest = rows.y
        if not cycles:
            return
        # Uneven rows can show a period shorter than their steps, which a trend could follow.
        self._longest = max(self._longest, _FEWEST_STEPS * usual_step(series.x))
        self._rest = rest = rows.y - stiff_median(series.x[rows.site], rows.y, self._longest)
        for k in sorted(range(len(cycles)), key=lambda k: cycles[k].length):
            self._seasons[k] = season = _Season(series, cycles[k], orders[k + 1], rest)
            rest = rest - season.fitted(rest, 0.5)

    def trend_lam(self, tau: float) -> float:
        """That of `trend_filter` without the seasons, or more if it could then follow one."""
        series, into = self._series, self._series.merged_into
        seasonal = np.zeros(len(self._rest))
        for season in self._seasons.values():  # At this level, since the spread has seasons too.
            seasonal += season.fitted(self._rest - seasonal, tau)
        y = series.y - (seasonal if into is None else seasonal[into])
        chosen = TrendPlan(tau, self._order).fit(series.with_rows(y, series.weights)).lam
        weight = float(series.rows.weight.sum())
        share, period = _WAVE_SHARE * float(np.ptp(series.x)), self._longest
        wave = min(max(share, _FEWEST_TURNS * period), _MOST_TURNS * period)
        return max(float(chosen), stiff_lam(series.x, weight, wave / 3.0, self._order, tau))

    def season_lams(self, tau: float) -> list[float]:
        lams = {k: season.lam(tau) for k, season in self._seasons.items()}
        # A week can draw the same day seven times. The day's own term must be far the cheaper way.
        for short, inner in reversed(self._seasons.items()):
            for long, outer in self._seasons.items():
                times = outer.length / inner.length
                if times > 1.5 and abs(times - round(times)) < 1e-6 and inner.order == outer.order:
                    lams[short] = min(lams[short], 0.5 * math.sqrt(times) * lams[long])
        return [lams[k] for k in sorted(lams)]


class _Season:
    """`y` folded onto one turn. Whole turns are held out, since neighbours share their noise."""

    def __init__(self, series: Series, cycle: Cycle, order: int, y: Floats) -> None:
        self.length, self.order, rows = cycle.length, order, series.rows
        self._y, self._weight = y, rows.weight
        self._phases = cycle.phases(series.axis, series.x)[rows.site]
        readings = cycle.readings(series.axis, series.x)
        turns = (readings - readings.min()) / cycle.length + 1e-9
        if turns.max() < 1.4:  # With one turn, stretches of it must serve.
            turns = 17.0 * turns
        turn = np.unique(turns.astype(np.int64), return_inverse=True)[1][rows.site]
        count = int(turn.max()) + 1
        wanted = min(count, max(int(count * _MOST_ROWS / len(y)), 4))
        numbers = np.full(count, -1)
        numbers[np.linspace(0, count - 1, wanted).round().astype(np.int64)] = np.arange(wanted)
        turn = numbers[turn]
        folds = min(wanted, 2 if len(y) > _MANY_ROWS else 4)
        self._sample = np.flatnonzero(turn >= 0)
        fold = turn[self._sample] % folds
        self._folds = [
            (self._folded(y, self._sample[fold != k]), self._sample[fold == k])
            for k in range(folds)
        ]
        self._lams: dict[float, float] = {}
        self._share = (folds - 1) / folds * len(self._sample) / len(y)

    def fitted(self, y: Floats, tau: float) -> Floats:
        """This season of `y`, at each row."""
        lam = self.lam(tau) * math.sqrt(len(self._sample) / len(y))
        return self._folded(y, self._sample).solve(tau, lam).pieces(self._phases)

    def lam(self, tau: float) -> float:
        if tau not in self._lams:
            # The pull of noise on a knot, which lam must resist, grows as the root of the rows.
            self._lams[tau] = self._cross_validated(tau) / math.sqrt(self._share)
        return self._lams[tau]

    def _cross_validated(self, tau: float) -> float:
        first = self._folds[0][0]
        lowest, step = first.lam_range(tau)[0] / 4.0, max(first.lam_step, 3.0)
        highest = stiff_lam(first.x, first.weight, self.length / 2.0, self.order, tau)
        lams = np.geomspace(highest, lowest, max(int(math.log(highest / lowest, step)), 0) + 2)
        losses = np.zeros(len(lams))
        for problem, held in self._folds:
            fit = None
            for k, lam in enumerate(lams):
                fit = problem.solve(tau, float(lam), fit, approximate=True)
                errors = self._y[held] - fit.pieces(self._phases[held])
                losses[k] += (self._weight[held] * errors * (tau - (errors < 0.0))).sum()
        return float(lams[np.argmax(losses <= losses.min() * (1.0 + 1e-9))])

    def _folded(self, y: Floats, chosen: Ints) -> TrendProblem:
        """Each end has a copy of the other beyond it, which stands in for the circle."""
        phases = np.concatenate([self._phases[chosen] + k * self.length for k in (-1, 0, 1)])
        sites = len(np.unique(self._phases[chosen]))
        margin = self.length * max(1.0 / 16.0, (self.order + 0.5) / sites)
        near = np.flatnonzero((phases >= -margin) & (phases < self.length + margin))
        rows = chosen[near % len(chosen)]
        return _pose(phases[near], y[rows], self._weight[rows], self.order)


def _pose(x: Floats, y: Floats, weights: Floats, order: int) -> TrendProblem:
    rising = np.lexsort((y, x)) if (x[1:] <= x[:-1]).any() else slice(None)
    is_new = np.diff(x[rising], prepend=-np.inf) > 0.0
    rows = Rows(y[rising], weights[rising], is_new.cumsum() - 1)
    return TrendProblem(x[rising][is_new], rows, order, {})
