"""The anomalies of one series, and of many."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._additive.decomposition import Decomposition
from qtrend._core.arrays import Floats, Ints
from qtrend._core.many import Many
from qtrend._core.series import Series, usual_step

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_CALM = 0.5
"""An event lasts until the score falls to this share of the strictness."""
_GAP_STEPS = 25.0
"""A gap in x of this many usual steps ends it too."""


class Anomalies:
    """What is unusual in one series, as returned by `anomalies`.

    Attributes
    ----------
    strictness
        As given.
    periods
        Those given or found.
    fit
        The certified `Decomposition` that says what was `expected`.
    """

    def __init__(
        self, series: Series, fit: Decomposition, scores: Floats, strictness: float
    ) -> None:
        self._series, self._scores = series, scores
        self.fit, self.periods, self.strictness = fit, fit.periods, strictness

    @cached_property
    def flags(self) -> Any:
        """Whether each row of y is anomalous, in its order and container. A missing one is not."""
        return self._series.container.wrap(self._scores > self.strictness)

    @cached_property
    def scores(self) -> Any:
        """The strictness up to which each row is flagged; NaN where y is missing."""
        return self._series.container.wrap(self._scores.copy())

    @property
    def expected(self) -> Any:
        """The trend and seasons at every row."""
        return self.fit.fitted

    def events(self) -> "pd.DataFrame":
        """The flagged rows as events, in the order of x.

        `start` and `end` are the first and last flagged x, and `rows` counts the flags. `peak` is
        the x furthest from what was expected, `size` is y minus that, and `score` is the highest.
        """
        import pandas as pd

        series, (rows, first) = self._series, self._events
        sizes = np.asarray(self.fit.residuals)[rows]
        counts = np.diff(first, append=len(rows))
        peaks = np.lexsort((-np.abs(sizes), np.arange(len(first)).repeat(counts)))[first]
        places = {"start": first, "end": first + counts - 1, "peak": peaks}
        columns = {k: series.axis.labels(series.positions[rows[at]]) for k, at in places.items()}
        highest = np.maximum.reduceat(self._scores[rows], first)
        return pd.DataFrame({**columns, "rows": counts, "size": sizes[peaks], "score": highest})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data, what was expected, and the events."""
        from qtrend._jobs.anomalies.plots import plot_events

        return plot_events(self._series, np.asarray(self.expected), *self._events, ax)

    @cached_property
    def _events(self) -> tuple[Ints, Ints]:
        """The flagged rows in the order of x, and where among them each event begins."""
        series, present = self._series, np.flatnonzero(~np.isnan(self._scores))
        rising = present[np.lexsort((self._scores[present], series.positions[present]))]
        scores, steps = self._scores[rising], np.diff(series.positions[rising], prepend=-np.inf)
        is_last_at_x = np.append(steps[1:] > 0.0, True)
        ends = is_last_at_x & (scores <= _CALM * self.strictness)
        spell = np.cumsum(ends | (steps > _GAP_STEPS * usual_step(series.x)))
        is_flagged = scores > self.strictness
        return rising[is_flagged], np.flatnonzero(np.diff(spell[is_flagged], prepend=-1))

    def __repr__(self) -> str:
        rows, first = self._events
        return (
            f"Anomalies(events={len(first)}, flagged={len(rows)} of {len(self._scores)} rows, "
            f"{self.fit.description})"
        )


class ManyAnomalies(Many[Anomalies]):
    """The `Anomalies` of each series that could be fitted, by name.

    `failures` holds the error of each one that could not.
    """

    @cached_property
    def flags(self) -> Any:
        """Laid out like y. A series that failed has none."""
        flags = self._join("flags")
        return {k: v == 1 for k, v in flags.items()} if isinstance(flags, dict) else flags == 1

    @cached_property
    def scores(self) -> Any:
        """Laid out like y, with NaN for a series that failed."""
        return self._join("scores")

    @cached_property
    def expected(self) -> Any:
        """The trends and seasons, laid out like `scores`."""
        return self._join("expected")

    def events(self) -> "pd.DataFrame":
        """Those of every series, with its name in a first column, `series`."""
        import pandas as pd

        tables = [each.events() for each in self.values()]
        names = [name for name, table in zip(self, tables, strict=True) for _ in range(len(table))]
        events = pd.concat([each for each in tables if len(each)] or tables or [pd.DataFrame()])
        events.insert(0, "series", names)
        return events.reset_index(drop=True)
