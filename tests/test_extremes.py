"""Tiny trends at the limits of double precision, against rational arithmetic."""

import numpy as np
import oracle
import oracle_exact
import pytest
from extremes import assert_exact, draw
from problems import wave

import qtrend as qt


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_two_oracles_agree(order):
    problem = {"y": wave(9), "x": np.arange(9.0) ** 1.5 // 2, "weights": np.arange(1.0, 10)}
    problem |= {"tau": 0.3, "order": order, "lam": 1.7}
    assert float(oracle_exact.optimum(**problem)) == pytest.approx(oracle.optimum(**problem))


@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param([730, 1100, 1132, 1444, 165, 537], id="a tiny bound is not overspent"),
        pytest.param([453, 504, 586, 456, 479, 45, 849, 802], id="a bound keeps its multiplier"),
        pytest.param([2, 8, 78, 267, 686, 977, 498, 499], id="a bound below rounding"),
        pytest.param([660, 1649, 1786], id="a bound at an extreme tau"),
        pytest.param([115, 452], id="steps over six decades"),
    ],
)
def test_the_optimum_is_reached(seeds):
    for seed in seeds:
        assert_exact(*draw(np.random.default_rng(seed)))


def test_a_runaway_curve_is_not_excused_by_its_own_rounding():
    with pytest.raises(qt.ConvergenceError):
        assert_exact(*draw(np.random.default_rng(2210)))
