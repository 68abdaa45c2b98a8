"""Dyadic CART in exact fractions, sharing no code with the package."""

import itertools
from fractions import Fraction
from functools import cache

import numpy as np


def halves(box):
    for axis, (start, stop) in enumerate(box):
        if stop - start > 1:
            middle = start + (stop - start + 1) // 2
            yield [
                (*box[:axis], part, *box[axis + 1 :]) for part in ((start, middle), (middle, stop))
            ]


@cache
def all_partitions(box):
    found = {frozenset([box])}
    for first, second in halves(box):
        found |= {
            a | b for a, b in itertools.product(all_partitions(first), all_partitions(second))
        }
    return found


def within(box, boxes):
    return {b for b in boxes if all(p <= r < s <= q for (p, q), (r, s) in zip(box, b, strict=True))}


def is_partition(boxes, box):
    for first, second in halves(box):
        left, right = within(first, boxes), within(second, boxes)
        if left and right and left | right == boxes:
            return is_partition(left, first) and is_partition(right, second)
    return boxes == {box}


class Oracle:
    def __init__(self, y, tau, lam, weights=None):
        self.y, self.tau, self.lam = np.asarray(y, float), Fraction(tau), Fraction(lam)
        self.weights = np.ones(self.y.shape) if weights is None else np.asarray(weights, float)
        self.whole = tuple((0, side) for side in self.y.shape)
        self.cost, self.best = cache(self.cost), cache(self.best)

    def cells(self, box):
        part = tuple(slice(*each) for each in box)
        pairs = zip(self.y[part].flat, self.weights[part].flat, strict=True)
        return sorted((Fraction(y), Fraction(w)) for y, w in pairs if w > 0 and not np.isnan(y))

    def loss(self, cells, level):
        return sum(w * (y - level) * (self.tau - (y < level)) for y, w in cells)

    def cost(self, box):
        cells = self.cells(box)
        left = self.tau * sum(w for _, w in cells)
        for y, w in cells:
            if (left := left - w) <= 0:
                return self.loss(cells, y) + self.lam
        return self.lam

    def best(self, box):
        return min([self.cost(box), *(self.best(a) + self.best(b) for a, b in halves(box))])

    def by_brute_force(self):
        return min(sum(map(self.cost, each)) for each in all_partitions(self.whole))

    def check(self, fit, optimum):
        """The boxes are a dyadic partition, `fitted` follows them, and they cost the optimum."""
        table = fit.boxes.to_numpy()
        boxes = [tuple(map(tuple, row[:-1].astype(int).reshape(-1, 2).tolist())) for row in table]
        assert len(set(boxes)) == len(boxes) == fit.roughness
        assert is_partition(set(boxes), self.whole)
        total = 0
        for box, level in zip(boxes, table[:, -1], strict=True):
            assert (np.asarray(fit.fitted)[tuple(slice(*each) for each in box)] == level).all()
            total += self.loss(self.cells(box), Fraction(level)) + self.lam
        assert abs(total - optimum) <= 1e-11 * optimum
        assert abs(Fraction(fit.objective) - optimum) <= 1e-11 * optimum
