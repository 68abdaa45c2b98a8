"""The last resort for a trend: the whole program, with as many digits as its data call for."""

import math
from decimal import Context, Decimal, localcontext

import numpy as np

from qtrend._core.arrays import EPSILON, Floats
from qtrend._core.tolerance import RELATIVE_GAP
from qtrend._trend.solvers.decimal_hinges import (
    DecimalInteriorPoint,
    Decimals,
    Hinges,
    as_decimals,
)
from qtrend._trend.solvers.spline import Spline
from qtrend._trend.task import Task, Trend, TrendData

MOST_VALUES, _MOST_WORK = 20_000, 10_000_000
"""Rows times levels, and that times the band's width squared. Either takes some minutes."""
_NEGLIGIBLE = Decimal("1e-18")
"""Of the noise: a residual or a knot that moves the curve by less than this is 0."""
_MARGIN = Decimal("1e-10")
"""How much smaller again the gap in each hinge is made, so that those that close fall under it."""


def solve_in_decimals(data: TrendData, task: Task) -> list[Trend] | None:
    values = len(data.rows.y) * len(task.taus)
    if values > MOST_VALUES or values * (data.order * len(task.taus)) ** 2 > _MOST_WORK:
        return None
    with localcontext(Context(prec=40)) as context:
        context.prec = _Program(data, task).digits()
        return _Program(data, task).solve()


class _Program:
    """The unknowns are the curves' values, site by site, in units of the mean weight."""

    def __init__(self, data: TrendData, task: Task) -> None:
        self._data, self._task, self._curves = data, task, len(task.taus)
        self._x, self._y = as_decimals(data.x), as_decimals(data.rows.y)
        self._unit = Decimal(data.weight / len(data.x))
        self._weight = as_decimals(data.rows.weight) / self._unit
        self._span = self._x[-1] - self._x[0] or Decimal(1)
        self._lever = self._span ** (data.order - 1) / math.factorial(data.order - 1)
        self._negligible = _NEGLIGIBLE * Decimal(data.local_scale)
        most = data.largest_lam(self._curves)
        self._prices = [Decimal(min(lam, most)) / self._unit for lam in task.lams]
        side = Decimal(min(task.taus[0], 1.0 - task.taus[-1]))
        self._weakest = min(
            [side * self._weight.min(), *(p / self._lever for p in self._prices if p)]
        )
        self._first_mu = (np.abs(self._y) * self._weight).max() + Decimal(data.local_scale)
        self._last_mu = _MARGIN * self._negligible * self._weakest / len(data.x)
        shortest = min([self._span, *np.diff(self._x)])
        self._leverage = (2 * self._span / shortest) ** max(data.order, 2)

    def digits(self) -> int:
        """The normal equations square the range of the weights, and that of the differences."""
        return 30 + 2 * int((self._first_mu / self._last_mu * self._leverage).adjusted())

    def solve(self) -> list[Trend] | None:
        data, curves, blocks, penalties = self._data, self._curves, self._losses(), {}
        for k, price in enumerate(self._prices):
            if price and len(data.x) > data.order:
                penalties[k] = len(blocks)
                blocks.append(self._penalty(k, price))
        soft = len(blocks)
        blocks += self._constraints()
        method = DecimalInteriorPoint(blocks, curves * len(data.x), self._first_mu)
        method.minimise(self._last_mu)

        residuals, hard = method.residuals(), slice(method.spans[soft - 1].stop, None)
        if (residuals[hard] > self._negligible).any():
            return None
        lo, hi, dual = method.lo, method.hi.copy(), method.dual
        hi[hard] = dual[hard]
        gap = np.maximum((hi - dual) * residuals, (lo - dual) * residuals).sum()
        gap += (
            method.imbalance() * len(method.theta) * (np.abs(method.theta).max() + self._first_mu)
        )
        lams = list(self._task.lams)
        for k, place in penalties.items():
            if (bound := blocks[place].bound) is not None:
                span = method.spans[place]
                spare, price = bound - np.abs(residuals[span]).sum(), hi[span][0]
                gap += price * abs(spare)
                is_slack = spare > _NEGLIGIBLE * bound + self._negligible / self._lever
                lams[k] = 0.0 if is_slack else float(price * self._unit)
        allowance = RELATIVE_GAP * data.weight * data.local_scale
        if not float(gap * self._unit) <= allowance:
            return None

        trends = []
        for k, (tau, lam) in enumerate(zip(self._task.taus, lams, strict=True)):
            values, spline = self._round(method.theta[k::curves])
            rounding = EPSILON * float(np.abs(data.by_row(values)) @ data.rows.weight)
            share = float(gap * self._unit) / curves + rounding
            trend = data.trend_of(tau, lam, values, spline, 8.0 * float(self._negligible))
            trends.append(trend.certified(share, share + allowance / curves, method.steps))
        return trends

    def _losses(self) -> list[Hinges]:
        weight, site, ones = self._weight, self._data.rows.site, 0 * self._y + 1
        return [
            Hinges(self._curves * site + k, 1, [ones], self._y, (tau - 1) * weight, tau * weight)
            for k, tau in enumerate(map(Decimal, self._task.taus))
        ]

    def _differences(self, level: int) -> list[Decimals]:
        """The entries of the steps in the divided differences of the level below."""
        x, entries = self._x, [0 * self._x + 1]
        for k in range(level):
            entries = [each / (x[k:] - x[:-k]) for each in entries] if k else entries
            blank = 0 * entries[0]
            pairs = zip([blank, *entries], [*entries, blank], strict=True)
            entries = [later[1:] - earlier[:-1] for later, earlier in pairs]
        return entries

    def _penalty(self, curve: int, price: Decimal) -> Hinges:
        order, bound = self._data.order, self._task.bounds[curve]
        entries = [math.factorial(order - 1) * each for each in self._differences(order)]
        first = self._curves * np.arange(len(entries[0])) + curve
        if bound is not None:  # A row of zeros takes up what is not spent.
            first, entries = np.append(first, curve), [np.append(e, 0 * e[:1]) for e in entries]
        zeros, most = 0 * entries[0], None if bound is None else Decimal(bound)
        return Hinges(first, self._curves, entries, zeros, zeros - price, zeros + price, most)

    def _constraints(self) -> list[Hinges]:
        """Each is a hinge too steep to be worth breaking."""
        curves, sites = self._curves, np.arange(len(self._x))
        ones = 0 * self._x + 1
        rows = [(curves * sites + k, 1, [-ones, ones]) for k in range(curves - 1)]
        for level, sign in self._data.signs.items():
            entries = self._differences(level)
            entries = [sign * each / entries[-1] for each in entries]
            rows += [(curves * sites[:-level] + k, curves, entries) for k in range(curves)]
        steep = self._leverage**2 * len(self._y) ** 3 * curves * 1000
        zeros = [0 * entries[0] for _, _, entries in rows]
        return [Hinges(*row, z, z, z + steep) for row, z in zip(rows, zeros, strict=True)]

    def _round(self, theta: Decimals) -> tuple[Floats, Spline]:
        x, order, site = self._x, self._data.order, self._data.rows.site
        table = [theta]
        for k in range(1, order):
            table.append((table[-1][1:] - table[-1][:-1]) / (x[k:] - x[:-k]))
        table = [each if len(each) else 0 * theta[:1] for each in table]
        jumps = np.diff(table[-1], prepend=table[-1][:1])
        is_knot = np.abs(jumps) * self._span ** (order - 1) > self._negligible
        is_knot[0] = True
        starts = np.flatnonzero(is_knot)
        states = np.column_stack([each[starts].astype(float) for each in table])
        values, is_met = theta.astype(float), np.abs(self._y - theta[site]) <= self._negligible
        values[site[is_met]] = self._data.rows.y[is_met]
        return values, Spline(starts, states, jumps[starts].astype(float))
