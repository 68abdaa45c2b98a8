"""Order 1 at prices that keep more steps in its queue than the sorted ends hold."""

import numpy as np
import oracle
import pytest

import qtrend as qt

N = 900
TIMES = np.arange(N)
SIGNALS = {
    "noise": np.zeros(N),
    "rise": TIMES / 3,
    "fall": -3.0 * TIMES,
    "plateaus": 9.0 * (TIMES // 300 % 2),
    "fan": TIMES * (-1.0) ** TIMES,
}


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize(
    "options", [{"lam": 70}, {"lam": 110, "tau": 0.3}, {"lam": 1, "monotone": "increasing"}]
)
def test_long_queues_agree_with_highs(rng, signal, options):
    y, weights = SIGNALS[signal] + rng.normal(size=N).round(1), rng.uniform(0.1, 1.5, N)
    fit = qt.trend_filter(y, order=1, weights=weights, **options)
    assert fit.solver == "dynamic programming"
    best = oracle.optimum(y, order=1, weights=weights, **options)
    assert fit.objective == pytest.approx(best, rel=1e-9)
