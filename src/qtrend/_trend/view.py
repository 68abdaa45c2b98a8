"""The calls that the fit of one level and the fits of several have in common."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core import saving
from qtrend._core.arrays import Floats
from qtrend._core.columns import Container
from qtrend._core.options import read_derivative
from qtrend._trend.contents import Contents

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHAPES = ("constant", "linear", "quadratic", "cubic", "quartic", "quintic")


class TrendView:
    """Some `members` of the contents. With `taus` None there is one, and results lack its axis."""

    def __init__(self, contents: Contents, members: list[int], taus: Floats | None) -> None:
        self._contents, self._members, self._taus = contents, members, taus
        self.order, self.transform = contents.form.order, contents.form.transform.name
        self.x_name, self.y_name = contents.x_name, contents.y_name

    @property
    def description(self) -> str:
        """The order, and any transform, in words."""
        scale = f" in {self.transform} y" if self.transform else ""
        return f"order {self.order} (piecewise {_SHAPES[self.order - 1]}{scale})"

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value of a curve, which are infinite unless given."""
        return self._contents.form.limits

    @property
    def x_unit(self) -> Any:
        """For dates and times, the `pandas.Timedelta` that counts as 1 in x; otherwise None."""
        return self._contents.axis.unit

    @cached_property
    def fitted(self) -> Any:
        """The curve at every row of y, in its order and container; a column for each of several."""
        return self._like_y(self._contents.with_rows("fitted").at_rows(self._members))

    @cached_property
    def residuals(self) -> Any:
        """``y - fitted``, which is NaN where y is missing."""
        y = self._contents.with_rows("residuals").y
        return self._like_y(y[:, None] - np.asarray(self.fitted).reshape(len(y), -1))

    def predict(self, x: Any, derivative: int = 0) -> Any:
        """The curve, or a derivative per unit of x, anywhere. At a knot the next piece counts.

        Several levels run along a last axis.
        """
        model, order = self._contents.model, read_derivative(derivative)
        return self._like_x(x, model.in_y(model.positions(x), self._members, order))

    def interval(
        self, x: Any = None, *, level: float = 0.95, derivative: int = 0, simultaneous: bool = False
    ) -> tuple[Any, Any]:
        """The lower and upper ends of a confidence interval for the true quantile curve.

        They are laid out like ``predict(x, derivative)``, or without `x` like `fitted`. With
        `simultaneous`, the chance is `level` that the whole curve lies between them. The
        resampling is seeded, and allows for correlated noise.
        """
        from qtrend._trend.intervals import interval

        curves, order = self._contents.with_rows("interval").curves, read_derivative(derivative)
        positions = curves.series.positions if x is None else curves.model.positions(x)
        ends = [interval(curves, k, positions, level, order, simultaneous) for k in self._members]
        lower, upper = (np.stack(side, -1) for side in zip(*ends, strict=True))
        if x is None:
            return self._like_y(lower), self._like_y(upper)
        return self._like_x(x, lower), self._like_x(x, upper)

    def forecast(self, horizon: Any) -> Any:
        """Quantiles of the next observations, over `horizon` steps or a duration such as "2h".

        The result is a Series over the future x, or for several levels a DataFrame. Where
        `predict` follows the last piece, this damps the slope and widens with the horizon.
        """
        from qtrend._trend.forecast import forecast

        contents = self._contents
        table = forecast(contents.model, contents.forecaster, horizon, self._members, self.x_name)
        return table.iloc[:, 0].rename(self.y_name) if self._taus is None else table

    def save(self, path: saving.FilePath) -> None:
        """Write the model, without its rows, as JSON that `load` reads in any later release."""
        saving.save(path, "trend", self._fields())

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        interval: bool = False,
        level: float = 0.95,
        simultaneous: bool = False,
        horizon: Any = None,
        changes: bool | None = None,
        strictness: float = 1.0,
        outliers: bool = True,
        fence: float | None = None,
    ) -> "Axes":
        """Draw the data and the curve, or a fan of several.

        `interval` shades each curve's confidence interval, and `horizon` adds the forecast.
        `outliers` rings those of a fan. `changes` marks the change points: by default, those of a
        single curve of up to 100,000 rows. The other options go to the calls that find these.
        """
        from qtrend._trend.plots import Picture

        picture = Picture(self._contents, sorted(self._members), ax)
        if interval:
            picture.shade_intervals(level, simultaneous)
        else:
            picture.shade_fan()
        if horizon is not None:
            picture.draw_forecast(horizon)
        note = picture.draw_rows(outliers, fence) + picture.mark_changes(changes, strictness)
        return picture.finish(self.x_name, self.y_name, f"Quantile trend, {self.description}{note}")

    def _fields(self) -> saving.Fields:
        from qtrend._trend.saved import trend_fields

        tau = self._contents.solutions[self._members[0]].tau if self._taus is None else self._taus
        return trend_fields(self._contents, tau, self.x_name, self.y_name)

    def _like_y(self, values: Floats) -> Any:
        container = self._contents.with_rows("fitted").curves.series.container
        return container.wrap(values[:, 0] if self._taus is None else values, self._taus)

    def _like_x(self, x: Any, values: Floats) -> Any:
        levels = () if self._taus is None else (len(self._taus),)
        values = values.reshape((*np.shape(x), *levels))
        return float(values) if values.ndim == 0 else Container.of(x).wrap(values, self._taus)
