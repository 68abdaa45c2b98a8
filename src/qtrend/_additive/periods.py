"""Finding the periods of a series.

A cycle must pass two tests. Its lines must stand clear of the spectrum around them, which those
of noise or a random walk do not. And its shape in the odd turns must predict the even ones, which
that of a few spikes does not. The calendar's cycles are tried first, then any other length.
"""

import math
from collections.abc import Iterator

import numpy as np

from qtrend._additive.cycles import Cycle, cycle_of, has_dates, name_of
from qtrend._additive.spectrum import Lines, harmonic_surprises, is_own, whitened
from qtrend._additive.stiffness import stiff_median
from qtrend._core.arrays import EPSILON, Floats, Ints, sum_by
from qtrend._core.series import Series

_CALENDAR = ("1h", "1D", "7D", "year")
_FEWEST_ROWS = 12
_FEWEST_PULSES = 24
"""Fewer spikes at even steps, other than the calendar's, are outliers and no season."""
_MOST_FOUND = 4
_LEAST_GAIN = 0.01
"""The share of the absolute error, on turns held out, that a cycle must save to be worth a term."""
_LEFT_OVER = 0.002
"""Removing a cycle leaves about this share of it behind, which is no second cycle."""
_DRIFT, _PREFERENCE = 0.3, 1.05
"""A whole period that ends within this much of a turn wins, unless it errs this many times more."""
_WILD = 30.0
"""In widths of the middle 80% of the rows about a slow trend."""
_CELLS_PER_ROW = 8
"""Long gaps coarsen the grid rather than lengthen it."""


def find_cycles(series: Series) -> list[Cycle]:
    """Shortest first."""
    if len(series.x) < _FEWEST_ROWS:
        return []
    search = _Search(series)
    if has_dates(series.axis):
        for name in _CALENDAR:
            search.try_calendar(cycle_of(name, series.axis, series.x))
    while len(search.found) < _MOST_FOUND and search.try_any_length():
        pass
    return sorted(search.found, key=lambda cycle: cycle.length)


class _Search:
    """`_y` is what the cycles found so far leave, at each distinct x."""

    def __init__(self, series: Series) -> None:
        self.found: list[Cycle] = []
        self._axis, self._x, rows = series.axis, series.x, series.rows
        first = np.flatnonzero(np.diff(rows.site, prepend=-1))
        self._y = rows.y[(first + np.append(first[1:], len(rows.y)) - 1) // 2]  # Each median.
        self._negligible = 1024.0 * EPSILON * float(np.median(np.abs(self._y)))
        steps = np.diff(self._x)
        self._step = float(np.median(steps))
        if (is_usual := np.abs(steps / self._step - 1.0) < 0.2).any():
            self._step = float(steps[is_usual].mean())  # Months, or a clock that jitters.
        self._unit = self._step if self._axis.unit is None else 1.0
        self._slow = self._trend(len(self._x) * self._step / 8.0)
        # Fill values would dwarf whatever a cycle saves. Drawn in, pulses are still pulses.
        if reach := _WILD * float(np.ptp(np.quantile(self._y - self._slow, [0.1, 0.9]))):
            self._y = self._y.clip(self._slow - reach, self._slow + reach)

    def try_calendar(self, cycle: Cycle) -> None:
        per_turn = round(cycle.length / self._step)
        if per_turn < 2 or len(self._x) < 1.4 * per_turn:
            return
        readings = cycle.readings(self._axis, self._x)
        cells = np.rint((readings - readings.min()) * per_turn / cycle.length).astype(np.int64)
        turn, cell = np.divmod(cells, per_turn)
        cells = np.unique(turn, return_inverse=True)[1] * per_turn + cell  # Gaps are closed.
        turns = int((cells.max() + 1) / per_turn + 0.1)
        if turns < 2 or turns * per_turn > 4 * _CELLS_PER_ROW * len(cells):
            return
        inside = cells < turns * per_turn
        for y in self._views():
            grid, _ = whitened(cells[inside], y[inside], turns * per_turn)
            surprises = harmonic_surprises(grid, turns)
            is_new = np.ones(len(surprises), np.bool_)
            for other in self.found:
                ratio = np.arange(1, len(surprises) + 1) * other.length / cycle.length
                is_new &= np.abs(ratio - ratio.round()) * cycle.length / other.length * turns > 1.0
            if is_own(surprises, is_new) and self._accept([cycle]):
                return

    def try_any_length(self) -> bool:
        # One stray x, or one vast gap, would make the grid too coarse for anything.
        cuts = np.flatnonzero(np.diff(self._x) > _CELLS_PER_ROW * len(self._x) * self._step) + 1
        kept = max(np.split(np.arange(len(self._x)), cuts), key=len)
        if len(kept) < _FEWEST_ROWS:
            return False
        x = self._x[kept] - self._x[kept[0]]
        step = max(self._step, x[-1] / (_CELLS_PER_ROW * len(x)))
        cells = np.rint(x / step).astype(np.int64)
        count = int(cells[-1]) + 1
        span = count * step
        for y, fewest in zip(self._views(), (0, _FEWEST_PULSES), strict=False):
            lines = Lines(*whitened(cells, y[kept], count))
            candidates = lines.strongest([span / each.length for each in self.found])
            candidates, before = [each for each in candidates if each[0] > fewest], len(self.found)
            if len(candidates) == 2 and not _is_whole(span, *candidates[0], self._unit):
                del candidates[0]  # A strong harmonic, and no day within a week.
            for turns, error in candidates:
                length, slack = span / turns, span / turns**2
                # A whole number of steps, or of turns of a cycle within it, is the likeliest.
                unit = self.found[-1].length if len(self.found) > before else self._unit
                whole, options = unit * round(length / unit), [self._named(length, slack * error)]
                if _is_whole(span, turns, error, unit):
                    options.insert(0, self._named(whole, 1e-4 * whole * (unit != round(unit))))
                self._accept(options)
            if len(self.found) > before:
                return True
        return False

    def _views(self) -> Iterator[Floats]:
        """With its extremes drawn in, since outliers hide lines; then as it is, for pulses."""
        rest = self._y - self._slow
        low, high = np.quantile(rest, [0.1, 0.9])
        drawn_in = np.clip(rest, low - 0.25 * (high - low), high + 0.25 * (high - low))
        yield self._slow + drawn_in
        if (drawn_in != rest).any():
            yield self._y

    def _named(self, length: float, error: float) -> Cycle:
        """The period with the fewest digits within three standard errors."""
        axis = self._axis
        if has_dates(axis) and (one := cycle_of(1, axis, self._x)).clock == "months":
            return cycle_of(round(length / one.length), axis, self._x)
        options = (float(f"{length:.{digits}g}") for digits in range(1, 18))
        length = next(each for each in options if abs(each - length) <= 3.0 * error)
        if axis.unit is not None:
            return cycle_of(name_of(Cycle(None, length).period(axis)), axis, self._x)
        return Cycle(int(length) if length.is_integer() else length, length)

    def _accept(self, options: list[Cycle]) -> bool:
        """Take one of them out of `_y` if it is worth it: the first, unless another does better."""
        if any(abs(options[0].length / other.length - 1.0) < 0.01 for other in self.found):
            return False
        rest = self._y - self._trend(options[0].length)
        rising = rest.argsort()
        trials = [(cycle, *self._hold_out(cycle, rest, rising)) for cycle in options]
        cycle, error, season = min(trials, key=lambda t: t[1] * (t is trials[0] or _PREFERENCE))
        before = np.abs(rest - np.median(rest))
        cap = np.partition(before, -3)[-3]  # A wild value must not dwarf the saving.
        if before.mean() - error <= _LEAST_GAIN * np.minimum(before, cap).mean() + self._negligible:
            return False
        # The first trend was fitted with the season in, and has some of its shape.
        rest = self._y - stiff_median(self._x, self._y - season, cycle.length)
        self._y = self._y - self._hold_out(cycle, rest, rest.argsort())[1]
        self._slow = self._trend(len(self._x) * self._step / 8.0)
        self._negligible = max(self._negligible, _LEFT_OVER * float(before.mean() - error))
        self.found.append(cycle)
        return True

    def _hold_out(self, cycle: Cycle, rest: Floats, rising: Ints) -> tuple[float, Floats]:
        """The mean error of the odd and even turns as guesses of each other, and the season."""
        readings = cycle.readings(self._axis, self._x)
        turn, phase = np.divmod((readings - readings.min()) / cycle.length + 1e-9, 1.0)
        is_odd = np.unique(turn, return_inverse=True)[1][rising] % 2 == 1
        odd, even = rising[is_odd], rising[~is_odd]
        bins, errors = min(4 * round(cycle.length / self._step), 2**16 - 1), {}
        while bins >= 2 and len(odd):
            errors[bins] = sum(
                np.abs(rest[new] - _profile(phase[old], rest[old], bins, phase[new])).sum()
                for old, new in ((odd, even), (even, odd))
            )
            bins //= 4
        if not errors:
            return math.inf, rest
        bins = min(errors, key=errors.__getitem__)
        return errors[bins] / len(rest), _profile(phase[rising], rest[rising], bins, phase)

    def _trend(self, length: float) -> Floats:
        return stiff_median(self._x, self._y, length)


def _is_whole(span: float, turns: float, error: float, unit: float) -> bool:
    """Whether a period of a whole number of `unit`s would make nearly as many turns."""
    whole = unit * max(round(span / turns / unit), 1)
    return abs(span / whole - turns) <= max(3.0 * error, _DRIFT)


def _profile(phases: Floats, rising: Floats, bins: int, wanted: Floats) -> Floats:
    """The medians of the `rising` values in bins of phase, joined round the circle."""
    labels = (phases * bins).astype(np.uint16)
    counts = np.bincount(labels)
    filled = np.flatnonzero(counts)
    ordered, ends = rising[labels.argsort(kind="stable")], counts.cumsum()[filled]
    starts = ends - counts[filled]
    medians = (ordered[(starts + ends - 1) // 2] + ordered[(starts + ends) // 2]) / 2.0
    centres = sum_by(labels.astype(np.int64), phases)[filled] / counts[filled]
    return np.asarray(np.interp(wanted, centres, medians, period=1.0))
