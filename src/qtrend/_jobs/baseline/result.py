"""Baselines under peaks."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.arrays import Flags, Floats, sum_by
from qtrend._core.many import Many
from qtrend._jobs.baseline.survey import Jumps
from qtrend._trend.contents import FittedContents
from qtrend._trend.curves import Curves
from qtrend._trend.fit import TrendFit

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, slots=True)
class Findings:
    """What a baseline knows beside its fit. Of y, it keeps only what the fit does not hold."""

    marks: Any
    """Two bits for each of the caller's rows: whether it was mended, and whether it is quiet."""
    originals: Floats
    jumps: Jumps
    width: float
    window: Any
    direction: str

    @classmethod
    def of(
        cls,
        y: Floats,
        mended: Floats,
        is_quiet: Flags,
        jumps: Jumps,
        width: float,
        window: Any,
        direction: str,
    ) -> "Findings":
        is_changed = y != mended
        marks = np.packbits([is_changed, is_quiet], axis=1)
        return cls(marks, y[is_changed], jumps, width, window, direction)

    def is_quiet(self, rows: int) -> Flags:
        """Whether each row is in use, and in no peak or dip."""
        return np.unpackbits(self.marks[1], count=rows).view(np.bool_)

    def restored(self, mended: Floats) -> Floats:
        y = mended.copy()
        y[np.unpackbits(self.marks[0], count=len(y)).view(np.bool_)] = self.originals
        return y


class Baseline:
    """The background of one series, as returned by `baseline`. As an array, it is `corrected`.

    Attributes
    ----------
    window
        As given.
    direction
        Which way the peaks point: ``"up"`` or ``"down"``.
    """

    def __init__(self, curves: Curves, findings: Findings) -> None:
        self._curves, self._findings = curves, findings
        self.window, self.direction = findings.window, findings.direction

    @cached_property
    def fit(self) -> TrendFit:
        """The certified trend of y with its peaks bridged and its `jumps` taken out."""
        return TrendFit(FittedContents(self._curves, self._curves.series.y, [None], None), 0)

    @cached_property
    def baseline(self) -> Any:
        """The background at every row of y, in its order and container."""
        return self._curves.series.container.wrap(self._baseline)

    @cached_property
    def corrected(self) -> Any:
        """``y - baseline``, which is NaN where y is missing."""
        return self._curves.series.container.wrap(self._corrected)

    @cached_property
    def ratio(self) -> Any:
        """``corrected / baseline``, which is ΔF/F. It is NaN where the baseline is not above 0."""
        return self._curves.series.container.wrap(self._ratio)

    @cached_property
    def noise(self) -> float:
        """The standard deviation of `corrected` away from peaks and dips."""
        from qtrend._jobs.baseline.peaks import deviation

        corrected = self._corrected
        return deviation(np.sort(corrected[self._findings.is_quiet(len(corrected))]))

    @property
    def jumps(self) -> Any:
        """The first x after each jump in the background."""
        return self._curves.series.axis.labels(self._findings.jumps.positions)

    def peaks(self) -> "pd.DataFrame":
        """A row for each peak that stands five times the local noise clear of the baseline.

        Its `start`, `end` and `position` are in x. Peaks that overlap are parted at the valley.
        `height` and `area` are those of `corrected`, so dips have negative ones. Over dates or
        durations, an area counts x in seconds.
        """
        import pandas as pd

        from qtrend._jobs.baseline.peaks import find_extents

        series, findings = self._curves.series, self._findings
        x, sign = series.x, 1.0 if self.direction == "up" else -1.0
        used = np.flatnonzero(~np.isnan(series.y) & (series.weights > 0.0))
        site, weights = x.searchsorted(series.positions[used]), series.weights[used]
        y = sum_by(site, weights * self._corrected[used]) / sum_by(site, weights)
        is_quiet = sum_by(site, findings.is_quiet(len(series.y))[used].astype(np.float64)) > 0.0
        rounding = 1e-7 * float(np.abs(self._baseline[used]).max()) + 1e-12 * np.abs(y).max()
        starts, ends = find_extents(x, sign * y, is_quiet, findings.width, rounding)
        spans = [slice(start, end + 1) for start, end in zip(starts, ends, strict=True)]
        tops = np.array([span.start + (sign * y[span]).argmax() for span in spans], np.int64)
        areas = np.array([np.diff(x[span]) @ (y[span][1:] + y[span][:-1]) / 2.0 for span in spans])
        unit = 1.0 if series.axis.unit is None else series.axis.unit / pd.Timedelta(seconds=1)
        places = {"start": starts, "end": ends, "position": tops}
        labels = {name: series.axis.labels(x[rows]) for name, rows in places.items()}
        return pd.DataFrame({**labels, "height": y[tops], "area": areas * unit})

    def predict(self, x: Any) -> Any:
        """The background anywhere."""
        curve, jumps = self.fit.predict(x), self._findings.jumps
        if len(jumps.sizes) == 0:
            return curve
        return curve + jumps(self._curves.model.positions(x)).reshape(np.shape(x))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data and the baseline, and under them the corrected data close to 0."""
        from qtrend._jobs.baseline.plots import plot_baseline

        title = f"Baseline, window {self._width}"
        return plot_baseline(self._curves.series, self._y, self._baseline, self.noise, title, ax)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self._corrected, dtype)

    # A stack reads these, which keep nothing.

    @property
    def _y(self) -> Floats:
        return self._findings.restored(self._curves.series.y)

    @property
    def _baseline(self) -> Floats:
        curve, jumps = self._curves.at_rows([0])[:, 0], self._findings.jumps
        return curve + jumps(self._curves.series.positions) if len(jumps.sizes) else curve

    @property
    def _corrected(self) -> Floats:
        return self._y - self._baseline

    @property
    def _ratio(self) -> Floats:
        baseline = self._baseline
        return (self._y - baseline) / np.where(baseline > 0.0, baseline, np.nan)

    @property
    def _width(self) -> str:
        return f"{self.window:.10g}" if isinstance(self.window, float) else str(self.window)

    def __repr__(self) -> str:
        jumps = f", jumps={count}" if (count := len(self._findings.jumps.sizes)) else ""
        return (
            f"Baseline(window={self._width}, peaks={self.direction}, {self.fit.description}, "
            f"knots={len(self.fit.knots)}{jumps})"
        )


class Baselines(Many[Baseline]):
    """The `Baseline` of each series that could be fitted, by name. As an array, it is `corrected`.

    `failures` holds the error of each one that could not.
    """

    @cached_property
    def baseline(self) -> Any:
        """Laid out like y, with NaN for a series that failed."""
        return self._join("_baseline")

    @cached_property
    def corrected(self) -> Any:
        """``y - baseline``, laid out like y."""
        return self._join("_corrected")

    @cached_property
    def ratio(self) -> Any:
        """``corrected / baseline``, laid out like y."""
        return self._join("_ratio")

    @cached_property
    def noise(self) -> Any:
        """That of each series: laid out like y, less the axis that they run along."""
        return self._layout.one_each({name: each.noise for name, each in self.items()})

    def peaks(self) -> "pd.DataFrame":
        """The tables of all the series in one, with their names in a first column, `series`."""
        import pandas as pd

        if not self:
            raise ValueError("no series could be fitted; see `failures`")
        tables = [each.peaks() for each in self.values()]
        names = [name for name, table in zip(self, tables, strict=True) for _ in table.index]
        joined = pd.concat(tables, ignore_index=True)
        joined.insert(0, "series", pd.Series(names))
        return joined

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw up to 20 series, evenly spread through the stack, as `Baseline.plot` does one."""
        from qtrend._jobs.baseline.plots import MOST_SERIES, plot_stack

        if not self:
            raise ValueError("no series could be fitted; see `failures`")
        results = list(self.values())
        places = np.linspace(0, len(self) - 1, min(len(self), MOST_SERIES)).round().astype(int)
        shown = [results[place] for place in places]
        part = f"{len(shown)} of " * (len(shown) < len(self))
        title = f"Baselines of {part}{len(self):,} series, window {shown[0]._width}"
        curves = [(each._curves.series, each._y, each._baseline) for each in shown]
        return plot_stack(curves, max(each.noise for each in shown), title, ax)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        rows = self.corrected
        if isinstance(rows, dict):
            raise TypeError("these series were given one by one, and form no array; use .corrected")
        return np.array(rows, dtype) if copy else np.asarray(rows, dtype)
