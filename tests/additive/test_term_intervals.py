import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import qtrend as qt
from qtrend._additive.intervals import summary
from qtrend._select.resampling import Scores


def test_terms_cover_their_centred_curves_whatever_the_order_of_rows(rng):
    X = pd.DataFrame({"age": rng.random(400), "hour": rng.integers(0, 24, 400)})
    truths = {"age": 4 * np.abs(X["age"] - 0.4), "hour": 50 * np.cos(X["hour"] * np.pi / 12)}
    y = sum(truths.values()) + 0.3 * rng.normal(size=400)
    options = {"periodic": {"hour": 24}, "lam": {"age": 0.3, "hour": 0.1}}
    fit, backwards = qt.additive(X, y, **options), qt.additive(X[::-1], y[::-1], **options)
    for name, truth in truths.items():
        lower, upper = fit.terms[name].interval()
        assert (truth - truth.mean()).between(lower, upper).mean() > 0.85
        # The mean of so large a season would vary by 2 under the random weights.
        assert (upper - lower).mean() < 0.5
    np.testing.assert_allclose(fit.terms["age"].interval(0.5), backwards.terms["age"].interval(0.5))
    lower, upper = fit.terms["age"].interval(0.8, derivative=1)
    assert 0 < lower < 4 < upper


def test_correlated_noise_widens_only_the_coefficients_that_it_touches(rng):
    n = 2000
    X = pd.DataFrame({"time": np.linspace(-(3**0.5), 3**0.5, n), "dose": rng.normal(size=n)})
    X["site"] = rng.choice(["north", "south"], n)
    y = X["dose"] + lfilter([0.8], [1, -0.6], rng.normal(size=n))
    table = summary(qt.additive(X, y, linear=["time", "dose"])._source, 0, 0.95)
    inflation = 1 + 4 / np.pi * np.arcsin(0.6 ** np.arange(1, 50)).sum()
    textbook = np.sqrt(np.array([inflation, 1, 4]) * np.pi / 2 / n)
    assert list(table.index) == ["time", "dose", "site[south]"]
    np.testing.assert_allclose(table["std_error"], textbook, rtol=0.3)


@pytest.mark.parametrize(("run", "expected"), [(1, 1.0), (1000, 10.0)])
def test_slow_noise_cancels_between_groups_that_take_turns(rng, run, expected):
    scores = Scores(rng.normal(size=4000).repeat(10), np.ones(40_000), 0.5, 1)
    groups = np.arange(40_000) // run % 2
    assert scores.inflation_between(groups, 10.0) == pytest.approx(expected, rel=0.2)
