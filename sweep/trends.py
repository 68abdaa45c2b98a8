"""Trends of orders 1 to 4, alone, joint and shaped, in both forms, against HiGHS."""

from problems import assert_optimal, random_data, random_options


def check(rng):
    data = random_data(rng, int(rng.integers(1, 400 if rng.random() < 0.1 else 50)))
    order, form = int(rng.integers(1, 5)), rng.choice(["lam", "bound"])
    curves, shaped = int(rng.choice([1, 1, 1, 2, 3])), rng.random() < 0.3
    assert_optimal(data, random_options(rng, data, order, form, curves, shaped))
