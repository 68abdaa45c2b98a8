"""Data with their spikes filled in."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qtrend._core.arrays import Flags, Floats
from qtrend._core.columns import is_pandas
from qtrend._core.lattice import Cells

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Despiked:
    """The result of `despike`. As an array it is `cleaned`.

    Attributes
    ----------
    cleaned
        y with its spikes filled in, and every other cell exactly as it was. An array keeps its
        type, so repairs among integers are rounded.
    mask
        True at the cells that were filled in, laid out like y.
    """

    def __init__(self, y: Any, cells: Cells, axes: list[int], filled: Floats, mask: Flags) -> None:
        self._y, self._axes, self._filled, self._mask = cells.y, axes, filled, mask
        self._container = cells.container
        self.cleaned: Any = _repaired(y, filled, mask)
        self.mask: Any = mask
        if is_pandas(y, "DataFrame"):
            self.cleaned, self.mask = (
                type(y)(each, y.index, y.columns) for each in (self.cleaned, mask)
            )
        else:
            self.cleaned, self.mask = map(cells.container.wrap, (self.cleaned, mask))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the cleaned data and mark the spikes. A stack shows its member with the most."""
        from qtrend._jobs.despike.plots import plot_spikes

        return plot_spikes(self._y, self._filled, self._mask, self._axes, self._container, ax)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.cleaned, dtype) if copy else np.asarray(self.cleaned, dtype)

    def __repr__(self) -> str:
        return f"Despiked(shape={self._y.shape}, filled={np.count_nonzero(self._mask)})"


def _repaired(y: Any, filled: Floats, mask: Flags) -> NDArray[Any]:
    cleaned: NDArray[Any] = np.array(y, subok=np.ma.isMaskedArray(y))
    if cleaned.dtype.kind not in "iuf":
        return filled
    repairs = filled[mask]
    if cleaned.dtype.kind != "f":
        ends = np.iinfo(cleaned.dtype)
        repairs = repairs.round().clip(ends.min, np.nextafter(ends.max + 1.0, 0.0))
    cleaned[mask] = repairs
    return cleaned
