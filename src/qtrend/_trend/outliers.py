"""Tukey's fences around a band of quantile curves, mended where outliers pried it open."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from qtrend._core.arrays import EPSILON, Flags, Floats, Ints
from qtrend._core.band import usual_fence
from qtrend._select.noise import resolution
from qtrend._trend.curves import Curves, pose
from qtrend._trend.spikes import Neighbours

_PINCHED, _PREDICTED = 0.7, 1.2
"""The least width, in those of the noise between neighbours: for a stiff band, and for one that
is a prediction or follows the noise, whose own error counts too."""
_OVERFIT = 0.15
"""Curves through this share of the rows follow the noise."""
_PULLED, _FAR_PULLED = 0.25, 2.0
"""In widths: a curve that rows moved by this much was shaped by them, or may hide others."""
_PRIED_OPEN = 1.5
"""Times the band's 95th percentile of width."""
_ABOUT_NEIGHBOURS = 1.25
"""A margin for the error of a local scale. Independent noise seldom makes the band that wide."""
_GLARING, _FEW = 4.0, 3
"""Rows this many times as far out as need be are left out even inside the band, if they are few."""
_HELD = 6
"""With this many rows beyond a curve on either side, leaving out a few would hardly move it."""
_MOST_ROUNDS, _SAMPLE = 6, 20_000
_ROUNDING = 1024.0 * EPSILON
_MOST_KEPT = 128
"""Places, so that a saved model is small at any number of rows."""


def flag_rows(curves: Curves, fence: float | None) -> Flags:
    """For each of the caller's rows, whether it is an outlier."""
    series, band = curves.series, _Band(curves)
    low, high = _ordered(*curves.at_rows([0, len(curves.trends) - 1]).T)
    if band.is_mended.any():
        is_mended = band.is_mended[_sites(series.x, series.positions)]
        for edge, mended in zip((low, high), band.edges, strict=True):
            edge[is_mended] = np.interp(series.positions[is_mended], series.x, mended)
    outside = np.flatnonzero((series.y < low) | (series.y > high))
    site = _sites(series.x, series.positions[outside])
    freedom = (curves.trends[0].freedom + curves.trends[-1].freedom) / len(series.rows.y)
    share = np.interp(freedom, [0.0, _OVERFIT], [_PINCHED, _PREDICTED])
    least = band.least(np.where(band.is_mended[site], _PREDICTED, float(share)), site)
    fence = band.usual if fence is None else fence
    flags = np.zeros(len(low), np.bool_)
    flags[outside] = _beyond(series.y[outside], low[outside], high[outside], least, fence)
    is_spike = band.spikes(fence)
    into = series.merged_into
    return flags | (is_spike if into is None else is_spike[into] & (into >= 0))


def _sites(x: Floats, positions: Floats) -> Ints:
    return np.minimum(x.searchsorted(positions), len(x) - 1)


def _beside(site: Ints, is_chosen: Flags) -> Flags:
    return np.isin(site, site[is_chosen][:, None] + [-1, 1])


@dataclass(frozen=True)
class Fences:
    """What judging new points needs besides the curves."""

    usual: float
    """The default fence."""
    places: Floats
    """Rising, from the first site to the last."""
    least: Floats
    """The least width of the band at each of the `places`."""
    mended: Floats
    """Rising stretches where the curves do not count: first x, last x, low edge, high edge."""

    @classmethod
    def of(cls, curves: Curves) -> "Fences":
        x, band = curves.series.x, _Band(curves)
        kept = np.unique(np.linspace(0, len(x) - 1, _MOST_KEPT).astype(np.int64))
        return cls(band.usual, x[kept], band.least(_PREDICTED, kept), band.stretches())

    def flag(self, positions: Floats, y: Floats, band: Floats, fence: float | None) -> Flags:
        """`band` holds the lowest and the highest curve at `positions`, on a last axis."""
        low, high = band.min(axis=-1), band.max(axis=-1)
        # A curve that was pried open at an end is no guide beyond it either.
        within = positions.clip(self.places[0], self.places[-1])
        first, last, lows, highs = np.vstack([[-np.inf, -np.inf, 0.0, 0.0], self.mended]).T
        stretch = first.searchsorted(within, "right") - 1
        is_mended = within <= last[stretch]
        low, high = (
            np.where(is_mended, lows[stretch], low),
            np.where(is_mended, highs[stretch], high),
        )
        least = np.interp(within, self.places, self.least)
        return _beyond(y, low, high, least, self.usual if fence is None else fence)


def _beyond(y: Floats, low: Floats, high: Floats, least: Floats, fence: float) -> Flags:
    width = np.maximum(high - low, least)
    reach = fence * width + (width - (high - low)) / 2.0
    reach += _ROUNDING * np.maximum(np.abs(low), np.abs(high))
    flags: Flags = (y < low - reach) | (y > high + reach)
    return flags


def _ordered(first: Floats, second: Floats) -> Floats:
    pair = np.empty((2, len(first)))
    np.minimum(first, second, out=pair[0])
    np.maximum(first, second, out=pair[1])
    return pair


class _Band:
    """`edges` are the low and the high edge at each site."""

    def __init__(self, curves: Curves) -> None:
        self._series, self._form = curves.series, curves.form
        self._outer = low, high = curves.trends[0], curves.trends[-1]
        self.usual = usual_fence(low.tau, high.tau)
        self.edges = _ordered(low.values, high.values)
        self.is_mended = np.zeros(len(low.values), np.bool_)

        every = slice(None, None, len(low.values) // _SAMPLE + 1)
        self._rounding = _ROUNDING * float(np.quantile(np.abs(self.edges[:, every]), 0.75))
        self._step = max(resolution(self._series.rows.y), self._rounding)
        self._neighbours = Neighbours.of(self._series, self._step)
        y, site = self._series.rows.y, self._series.rows.site
        near = self._neighbours
        self._standing = np.flatnonzero((y < near.low[site]) | (y > near.high[site]))
        self._scores = NormalDist().inv_cdf(high.tau) - NormalDist().inv_cdf(low.tau)
        self._leave_out_spikes()
        self._narrow, wide = np.quantile(np.ptp(self.edges[:, every], axis=0), [0.1, 0.95])
        self._bridge(wide)

    def least(self, share: Floats | float, sites: Ints) -> Floats:
        """The least width at these sites. Curves can touch, as they do at a small lam."""
        return np.maximum(self._noise_width(share, sites), self._narrow)

    def spikes(self, fence: float) -> Flags:
        """For each fitted row, whether it is an outlier from a band that is too wide for it.

        An outer curve cannot reach into every turn of a short cycle. There the width that counts
        is that of the rows about the line between their neighbours.
        """
        rows, near = self._series.rows, self._neighbours
        least, every = self._step or 1e-300, slice(None, None, len(rows.y) // _SAMPLE + 1)
        site = rows.site[every]
        with np.errstate(over="ignore"):  # Among exact zeros there is no scale.
            errors = (rows.y[every] - near.between[site]) / np.maximum(near.deviation[site], least)
        spread = np.ptp(np.quantile(errors.clip(-1e100, 1e100), [t.tau for t in self._outer]))
        y, site = rows.y[self._standing], rows.site[self._standing]
        width = _ABOUT_NEIGHBOURS * max(spread, self._scores) * np.maximum(near.unrest[site], least)
        (low, high), between = self.edges[:, site], near.between[site]
        is_alone = rows.site.searchsorted(site, "right") - rows.site.searchsorted(site) == 1
        floor = np.minimum(np.minimum(low, between) - fence * width, near.reached[0, site])
        ceiling = np.maximum(np.maximum(high, between) + fence * width, near.reached[1, site])
        flags = np.zeros(len(rows.y), np.bool_)
        flags[self._standing] = ((y < floor) | (y > ceiling)) & (high - low > width) & is_alone
        return flags

    def stretches(self) -> Floats:
        """The mended sites, in few enough runs to be saved."""
        x, sites = self._series.x, np.flatnonzero(self.is_mended)
        if len(sites) == 0:
            return np.empty((0, 4))
        is_first = np.diff(sites, prepend=-2) > 1
        is_first[:: 2 * len(sites) // _MOST_KEPT + 1] = True
        firsts = np.flatnonzero(is_first)
        # The curves leave the mended band somewhere before the next site.
        before = np.maximum(sites - 1, 0)
        after = np.minimum(sites + 1, len(x) - 1)
        near = self.edges[:, [before, sites, after]]
        runs = np.column_stack(
            [
                x[before[firsts]],
                x[np.maximum.reduceat(after, firsts)],
                np.minimum.reduceat(near[0].min(axis=0), firsts),
                np.maximum.reduceat(near[1].max(axis=0), firsts),
            ]
        )
        return runs[np.sort(np.argsort(runs[:, 0] - runs[:, 1], kind="stable")[:_MOST_KEPT])]

    def _noise_width(self, share: Floats | float, sites: Ints | slice = slice(None)) -> Floats:
        return np.maximum(share * self._scores * self._neighbours.deviation[sites], self._step)

    def _leave_out_spikes(self) -> None:
        """Refit without the rows that stand out and that a curve has gone out to meet."""
        rows, near = self._series.rows, self._neighbours
        y, site = rows.y[self._standing], rows.site[self._standing]
        least, most = near.low[site], near.high[site]
        left_out = np.zeros((2, len(rows.y)), np.bool_)
        where = np.ones(len(self.is_mended), np.bool_)
        # A curve that meets one spike can pass just outside another.
        is_hidden = np.abs(2.0 * y - (least + most)) > _GLARING * (most - least)
        tail = min(self._outer[0].tau, 1.0 - self._outer[1].tau)
        is_hidden &= is_hidden.sum() <= _FEW + tail * len(rows.y)
        slack = self._rounding + _ROUNDING * np.abs(y)
        for _ in range(_MOST_ROUNDS):
            low, high = self.edges
            sags, bulges = low[site] < least, high[site] > most
            below = sags & ((y <= low[site] + slack) | (is_hidden & (y < least)))
            above = bulges & ((y >= high[site] - slack) | (is_hidden & (y > most)))
            # Of two side by side, either would hold the curve out without the other.
            below |= sags & (y < least) & _beside(site, below)
            above |= bulges & (y > most) & _beside(site, above)
            is_new = np.zeros_like(left_out)
            is_new[:, self._standing] = where[site] & [below, above] & ~left_out[:, self._standing]
            left_out |= is_new
            if not self._may_pull(is_new, left_out) or left_out.any(axis=0).all():
                return
            others = self._without(left_out)
            width = np.maximum(others[1] - others[0], self._noise_width(_PREDICTED))
            pull = np.maximum(others[0] - low, high - others[1])
            is_pulled, where = pull > _PULLED * width, pull > _FAR_PULLED * width
            self.edges[:, is_pulled] = others[:, is_pulled]
            self.is_mended |= is_pulled

    def _may_pull(self, is_new: Flags, left_out: Flags) -> bool:
        """False if around each new row its curve is level, and few others are left out."""
        site, last = self._series.rows.site, len(self.is_mended) - 1
        for side, (trend, edge) in enumerate(zip(self._outer, self.edges, strict=True)):
            new, out = site[np.flatnonzero(is_new[side])], site[np.flatnonzero(left_out[side])]
            reach = math.ceil(_HELD / min(trend.tau, 1.0 - trend.tau))
            if not len(new):
                continue
            if 4 * reach > last:
                return True
            bulge = np.abs(edge[np.clip([new - reach, new + reach], 0, last)] - edge[new]).max(0)
            crowd = out.searchsorted(new + reach) - out.searchsorted(new - reach)
            width = self._scores * self._neighbours.deviation[new]
            if (bulge > _PULLED * width).any() or crowd.max() > _HELD:
                return True
        return False

    def _without(self, left_out: Flags) -> Floats:
        """The edges at the same lams, without the rows left out below and above."""
        series, weight = self._series, self._series.rows.weight
        problem = pose(series, self._form).reweight(weight * ~left_out.any(axis=0))
        shares = left_out @ weight / weight.sum()
        edges = []
        for side, trend in enumerate(self._outer):
            # Those rows still count as beyond the curve, or a long tail would be trimmed away.
            tail = 1.0 - trend.tau if side else trend.tau
            tail = min(
                max(tail - shares[side], tail / 4.0) / (1.0 - shares.sum()), (1.0 + tail) / 2.0
            )
            edges.append(problem.solve(1.0 - tail if side else tail, trend.lam).pieces(series.x))
        low, high = others = _ordered(*edges)
        # A row at the edge of a jump belongs with one side, and not half way between.
        sites, near = np.unique(series.rows.site[left_out.any(axis=0)]), self._neighbours
        around = np.clip(sites + np.arange(-1, 2)[:, None], 0, len(low) - 1)
        low[sites] = np.clip(near.reached[0, sites], low[around].min(axis=0), low[sites])
        high[sites] = np.clip(near.reached[1, sites], high[sites], high[around].max(axis=0))
        # Beyond the other rows, the last piece may be a poorer guide than its end.
        beyond = np.flatnonzero((series.x < problem.x[0]) | (series.x > problem.x[-1]))
        ends = others[:, series.x.searchsorted(series.x[beyond].clip(problem.x[0], problem.x[-1]))]
        lack = np.maximum(self._noise_width(_PINCHED, beyond) - (ends[1] - ends[0]), 0.0) / 2.0
        low[beyond] = np.minimum(low[beyond], ends[0] - lack)
        high[beyond] = np.maximum(high[beyond], ends[1] + lack)
        return others

    def _bridge(self, wide: float) -> None:
        """The curves also follow a burst of outliers. There, the band on either side counts."""
        widths = self.edges[1] - self.edges[0]
        if widths.max() <= _PRIED_OPEN * wide:
            return
        usual = np.maximum(self._noise_width(_PREDICTED), wide)
        calm, inside = np.flatnonzero(widths <= usual), np.flatnonzero(widths > _PRIED_OPEN * usual)
        after = calm.searchsorted(inside)
        length = np.bincount(after)[after]
        sides = np.clip([after - 1 - length, after - 1, after, after + length], 0, len(calm) - 1)
        low, high = self.edges[:, calm[sides]]
        # A trend may go on moving as it did over the same length beside the burst.
        drift = np.minimum(np.ptp(low, axis=0), np.ptp(high, axis=0)) / 2.0
        bridge = np.array([low.min(axis=0) - drift, high.max(axis=0) + drift])
        is_narrower = bridge[1] - bridge[0] < widths[inside]
        self.edges[:, inside[is_narrower]] = bridge[:, is_narrower]
        self.is_mended[inside[is_narrower]] = True
