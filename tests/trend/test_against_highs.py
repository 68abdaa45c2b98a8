"""Seeded property tests: every form of the estimator against an independent linear program."""

import numpy as np
import pytest
from problems import assert_optimal, random_data, random_options

pytestmark = pytest.mark.parametrize("form", ["lam", "bound"])
every_order = pytest.mark.parametrize("order", [1, 2, 3, 4, 5])


def check(order, form, count, sizes, curves=1, shaped=False):
    for seed in range(count):
        rng = np.random.default_rng([seed, order, curves, shaped])
        data = random_data(rng, int(rng.integers(*sizes)))
        assert_optimal(data, random_options(rng, data, order, form, curves, shaped))


@every_order
def test_one_quantile(order, form):
    check(order, form, 40, (8, 90))


@every_order
def test_about_as_few_points_as_the_order(order, form):
    check(order, form, 20, (1, 9))
    check(order, form, 10, (1, 9), curves=2, shaped=True)


@every_order
def test_shapes(order, form):
    check(order, form, 20, (8, 70), shaped=True)


@every_order
@pytest.mark.parametrize("shaped", [False, True])
def test_joint_quantiles(order, form, shaped):
    check(order, form, 10, (8, 60), curves=3, shaped=shaped)


@pytest.mark.usefixtures("always_shrink")
@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize(("curves", "shaped"), [(1, False), (1, True), (2, False), (2, True)])
def test_shrunken_problems(order, form, curves, shaped):
    check(order, form, 6, (150, 350), curves, shaped)
