"""An additive model on fixed data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from qtrend._additive.solvers import rounds
from qtrend._additive.solvers.layout import require_room
from qtrend._additive.solvers.sites import Design, Sites
from qtrend._additive.terms import Curve, Spec, Sum
from qtrend._core.arrays import Floats, Ints
from qtrend._core.axis import NumberAxis
from qtrend._core.series import Positions, read_series
from qtrend._trend.problem import TrendProblem

_LONG, _THINNING = 16_000, 8
"""From this many rows, a fit starts from that to a sample, so that no round needs them all."""


class AdditiveProblem:
    """`columns`, `y` and `weights` are in the caller's order. Rows with a missing y or no weight
    are left out. The rest are sorted and merged, so that their order changes nothing."""

    def __init__(
        self,
        specs: Sequence[Spec],
        columns: Sequence[Floats],
        y: Floats,
        weights: Floats | None = None,
    ) -> None:
        self.specs = list(specs)
        weights = np.ones(len(y)) if weights is None else weights
        used = np.flatnonzero(~np.isnan(y) & (weights > 0.0))
        if len(used) == 0:
            raise ValueError("y has no usable value: every row is missing or has weight 0")
        sites = [Sites.of(spec, each[used]) for spec, each in zip(specs, columns, strict=True)]
        keys = Positions(None, NumberAxis(), _ranks(sites).astype(np.float64), False)
        series = read_series(y[used], keys, weights[used])
        chosen = np.empty(len(series.rows.y), np.int64)
        chosen[series.merged_into] = np.arange(len(used))
        for term, each in enumerate(sites):
            sites[term] = replace(each, of_row=each.of_row[chosen])
        self.sites, self.rows = sites, series.rows
        self.design = Design(sites, series.rows)
        self.weight = self.design.weight
        self._require_room([spec.kind == "categorical" for spec in specs])

    def _require_room(self, is_free: Iterable[bool]) -> None:
        """Before any time is spent on a sample. A free term has a coefficient at every site."""
        counts = [len(s.x) if free else 1 for s, free in zip(self.sites, is_free, strict=True)]
        require_room(self.sites, counts, int(np.argmax(counts)))

    def sample(self, count: int) -> "AdditiveProblem":
        """About `count` of the merged rows, with the same total weight."""
        rows = self.rows
        chances = np.minimum(count * rows.weight / self.weight, 1.0)
        drawn = np.flatnonzero(np.random.default_rng(0).random(len(rows.y)) < chances)
        columns = [sites.at_rows[drawn] for sites in self.sites]
        weights = rows.weight[drawn] / chances[drawn]
        return AdditiveProblem(self.specs, columns, rows.y[drawn], weights)

    def solve(
        self,
        tau: float,
        lams: Sequence[float] | Floats,
        start: Sum | None = None,
        approximate: bool = False,
    ) -> Sum:
        """The certified optimum, or with `approximate` a cheaper fit that is only near it.

        `start` is a fit of the same terms, to any rows and at any tau and lams.
        """
        kinds, count = np.array([spec.kind for spec in self.specs]), len(self.rows.y)
        prices = np.where(kinds == "smooth", np.asarray(lams, np.float64), 0.0)
        in_effect = np.where(kinds == "linear", np.inf, prices)
        self._require_room(in_effect == 0.0)
        if found := _as_trend(self.design, tau, in_effect):
            return replace(found, curves=self.centred(found))
        if start is None and count >= _LONG:
            # Its heavier rows are noisier, and at the same lams would cause many more knots.
            stiffer = prices * _THINNING**0.6
            start = self.sample(count // _THINNING).solve(tau, stiffer, approximate=True)
        curves = None
        if start is not None:
            curves = [_raised(start.curves[0], start.base - self.design.base), *start.curves[1:]]
        found = rounds.solve(self.design, tau, in_effect, curves, approximate)
        return replace(found, lams=prices, curves=self.centred(found))

    def centred(self, found: Sum) -> list[Curve]:
        """Each has a mean of 0 over the rows, but a trend takes up the means and the base."""
        means = [
            float(self.design.by_site(term, self.rows.weight) @ sites.values(curve)) / self.weight
            for term, (curve, sites) in enumerate(zip(found.curves, self.sites, strict=True))
        ]
        for term in [term for term, spec in enumerate(self.specs) if spec.is_trend][:1]:
            means[term] = -found.base - sum(means[:term] + means[term + 1 :])
        return [
            replace(curve, centre=mean) for curve, mean in zip(found.curves, means, strict=True)
        ]


def _as_trend(design: Design, tau: float, lams: Floats) -> Sum | None:
    """One polyline is a plain trend, whose simplex method is quicker and is not slowed by ties."""
    sites = design.sites[0]
    is_polyline = sites.order == 2 and not (sites.period or sites.spec.sign)
    if not (len(lams) == 1 and is_polyline and 0.0 < lams[0] < np.inf and len(sites.x) > 2):
        return None
    rows = replace(design.rows, y=design.centred)
    trend = TrendProblem(sites.x, rows, 2, {}).solve(tau, float(lams[0]))
    low, high = map(float, sites.x[[0, -1]])
    curve = Curve(trend.pieces, low, high, is_held=sites.spec.is_held)
    return Sum(
        tau=tau,
        lams=lams,
        base=design.base,
        curves=[curve],
        loss=trend.loss,
        gap=trend.gap,
        solver=trend.solver,
        steps=trend.steps,
    )


def _ranks(sites: list[Sites]) -> Ints:
    """Of the rows, in the order of their first column, then their second, and so on."""
    ranks, count = sites[0].of_row, len(sites[0].x)
    for each in sites[1:]:
        if count < len(ranks):
            distinct, ranks = np.unique(ranks * len(each.x) + each.of_row, return_inverse=True)
            count = len(distinct)
    return ranks


def _raised(curve: Curve, amount: float) -> Curve:
    derivatives = curve.pieces.derivatives.copy()
    derivatives[:, 0] += amount
    return replace(curve, pieces=replace(curve.pieces, derivatives=derivatives))
