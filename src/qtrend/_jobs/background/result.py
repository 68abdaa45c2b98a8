"""The result of `background`."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend._core.lattice import Cells

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Background:
    """The light under the spots, as returned by `background`. As an array, it is `corrected`.

    Attributes
    ----------
    baseline
        The background, a float64 array in the shape of the image. It fills in missing values,
        unless a whole plane is missing.
    window
        As given.
    direction
        Which way the spots point: ``"up"`` or ``"down"``.
    """

    def __init__(self, cells: Cells, surface: Floats, window: float, direction: str) -> None:
        self._cells, self.baseline, self.window, self.direction = cells, surface, window, direction

    @cached_property
    def corrected(self) -> Floats:
        """``image - baseline``, which is NaN where the image is missing."""
        return self._cells.y - self.baseline

    @cached_property
    def ratio(self) -> Floats:
        """``corrected / baseline``, which is NaN where the baseline is not above 0."""
        return self.corrected / np.where(self.baseline > 0.0, self.baseline, np.nan)

    @cached_property
    def noise(self) -> float:
        """The standard deviation of the noise, from the side of 0 that spots do not reach."""
        depths = -self.corrected if self.direction == "up" else self.corrected
        depths = depths[depths >= 0.0]
        return float(np.median(depths)) / 0.6745 if len(depths) else 0.0

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
        """Draw the image, its background, and the corrected image close to 0, on three axes."""
        from qtrend._jobs.background.plots import plot_background

        return plot_background(self._cells, self.baseline, self.noise, self.window, axes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.corrected, dtype) if copy else np.asarray(self.corrected, dtype)

    def __repr__(self) -> str:
        shape = self.baseline.shape
        return f"Background(shape={shape}, window={self.window:.10g}, peaks={self.direction})"
