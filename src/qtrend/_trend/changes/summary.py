"""A stretch of rows summed up in a few points, to which least squares can safely be applied."""

from typing import NamedTuple

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._select.local import bursts
from qtrend._trend.changes.polynomials import Sample, fit_nodes

_LEAST_POINTS = 16
_FAR = 2.0
"""In median steps between points: about two deviations of normal noise."""
_NOISIER = 1.5
"""Than the median, for a local spread that is more than chance."""
_DOUBT = 20.0
"""Times the share of wild points. Cauchy noise has a tenth, and its steps lose about 2."""


class Summary(NamedTuple):
    rows: Ints
    x: Floats
    y: Floats
    """Shifted and scaled to about unit size."""
    root: Floats
    """The square root of each point's weight."""
    spread: Floats
    """Of the noise near each point, over the usual one. It is at least 1."""
    doubt: float
    """The log-odds owed to a step, which wild points cost more than they do its rival."""

    @property
    def weighted_by_spread(self) -> "Summary":
        return self._replace(root=self.root / self.spread)


def summarise(sample: Sample, residuals: Floats, edges: Ints, most: int) -> Summary:
    """The row with the quantile residual in each of about `most` bins, which meet at the `edges`.

    Each point is a row of the data, so none takes after the curve that left `residuals`.
    """
    x, (start, stop), side = sample.x, edges[[0, -1]], min(sample.tau, 1.0 - sample.tau)
    # A bin needs a row or so beyond its quantile.
    count = min(most, stop - start, max((stop - start) * 2.0 * side, _LEAST_POINTS))
    before = np.append(0.0, np.ceil(np.diff(edges) * count / (stop - start)).cumsum())
    even = np.interp(np.arange(before[-1]), before, edges).round().astype(np.int64)
    bins = np.union1d(x.searchsorted(x[even]), [stop])
    rows = fit_nodes(sample._replace(y=residuals, order=1), bins[None]).ravel()

    left, sizes = residuals[rows], np.diff(bins)
    off = np.abs(left - running_median(left))
    bends = bursts(left) + 1e-300
    spread = (bends / (_NOISIER * np.median(bends))).clip(1.0, 1e6)
    # A curve through most of the points leaves no steps, but their bins still show the noise.
    within = np.abs(residuals[bins[:-1] + sizes // 4] - left) / np.sqrt(sizes)
    usual = np.median(np.abs([np.diff(left, append=left[0]), within]), axis=1).max()
    far = _FAR * spread * usual + 1e-300
    root = np.sqrt(sizes * len(rows) / (stop - start)) * far / np.maximum(far, off)
    y = sample.y[rows] - np.median(sample.y[rows])
    doubt = _DOUBT * float(np.mean(off > 2.0 * far))
    return Summary(rows, x[rows], y / (np.abs(root * y).max() or 1.0), root, spread, doubt)


def running_median(values: Floats) -> Floats:
    """Of five, which sheds one or two outliers, and keeps steps and slopes."""
    around = np.arange(len(values))[:, None] + np.arange(5)
    medians: Floats = np.sort(np.pad(values, 2, "reflect")[around])[:, 2]
    return medians
