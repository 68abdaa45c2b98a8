"""Many levels at once, by the sparse factor."""

import numpy as np
import pytest
from problems import assert_optimal, random_data, random_options, wave

import qtrend as qt
from qtrend._trend.solvers import choice


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("is_shrunk", [False, True])
def test_agrees_with_highs(rng, monkeypatch, request, order, is_shrunk):
    monkeypatch.setattr(choice, "_MANY_LEVELS", 2)
    if is_shrunk:
        request.getfixturevalue("always_shrink")
    solvers = []
    for shaped in False, False, True:
        data = random_data(rng, 60)
        fits = assert_optimal(data, random_options(rng, data, order, "lam", 7, shaped))
        solvers += [fit.solver for fit in fits.values()]
    assert "layers" in solvers


def test_has_the_optimum_of_the_recursion(monkeypatch):
    options = {"tau": np.arange(1, 25) / 25, "lam": 20}
    fits = qt.trend_filter(wave(600), **options)
    monkeypatch.delitem(choice.SOLVERS, "layers")
    assert fits[0.48].solver == "layers"
    assert fits.objective == pytest.approx(
        qt.trend_filter(wave(600), **options).objective, rel=1e-9
    )
