import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import wave
from scipy.signal import lfilter

import qtrend as qt


def regret(draws, **options):
    """The rule's mean squared error over that of the best fixed lam."""
    lams = np.geomspace(1, 1e5, 21)
    fixed = [
        [np.mean((fit.fitted - truth) ** 2) for fit in qt.trend_path(y, lams=lams)]
        for y, truth in draws
    ]
    chosen = [np.mean((qt.trend_filter(y, **options).fitted - truth) ** 2) for y, truth in draws]
    return np.mean(chosen) / np.mean(fixed, axis=0).min()


@pytest.mark.parametrize(("rule", "limit", "draws"), [("auto", 1.4, 30), ("cv", 1.7, 8)])
@pytest.mark.parametrize("number", [2, 5])
def test_auto_and_cv_are_near_the_best_fixed_lam(number, rule, limit, draws):
    assert (
        regret([qt.datasets.scenario(number, 1000, rng=k) for k in range(draws)], lam=rule) < limit
    )


def test_bic_is_the_loss_over_the_noises_scale_plus_freedom_times_log_n():
    y = wave(1500, noise=2.0)
    choice = qt.trend_filter(y, lam="bic").selection
    path = qt.trend_path(y, lams=choice.lams)
    assert_array_equal(choice.freedom, [len(fit.knots) + 2 for fit in path])
    loss_term = choice.criterion - choice.freedom * np.log(len(y))
    scales = 2 * np.diff([fit.loss for fit in path])[:4] / np.diff(loss_term)[:4]
    assert_allclose(scales, scales[0])
    assert scales[0] == pytest.approx(0.25 * 2.0 * np.sqrt(2 * np.pi), rel=0.15)
    assert choice.lam == choice.lams[choice.criterion.argmin()]


@pytest.mark.parametrize("rule", ["auto", "cv"])
def test_correlated_noise_is_not_chased(rng, rule):
    truth = wave(3000, noise=0)
    noises = lfilter([0.6], [1, -0.8], rng.normal(size=(6, 3000)))
    assert regret([(truth + noise, truth) for noise in noises], lam=rule) < 2


@pytest.mark.parametrize("noise", [0.0, 0.05, 1.0])
def test_a_fast_signal_is_not_taken_for_noise(rng, noise):
    truth = np.sin(np.arange(6000) * 2 * np.pi / 90)
    fit = qt.trend_filter(truth + noise * rng.normal(size=len(truth)))
    assert np.std(fit.fitted - truth) < 0.02 + 0.45 * noise


@pytest.mark.parametrize("order", [1, 2])
def test_sparse_spikes_and_tied_counts_are_not_chased(rng, order):
    spikes = (rng.random(4000) < 0.1) * rng.exponential(100, 4000)
    fits = qt.trend_filter(spikes, tau=[0.05, 0.5, 0.95], order=order)
    assert_allclose(fits.fitted[:, :2], 0, atol=1e-9)
    assert len(fits[0.95].knots) < 25
    assert_allclose(qt.trend_filter(rng.poisson(3, 4000), order=order).fitted, 3, atol=1e-9)


@pytest.mark.parametrize("rule", ["auto", "bic", "cv"])
def test_the_choice_can_be_inspected_and_repeated(rule):
    fits = qt.trend_filter(wave(600), tau=[0.1, 0.5, 0.9], lam=rule)
    choice = fits.selection
    assert (choice.rule, choice.lam, choice.criterion.min()) == (rule, fits[0.5].lam, 0)
    assert choice.lams[0] < choice.lam < choice.lams[-1]
    assert choice.freedom[0] > choice.freedom[-1]
    again = qt.trend_filter(wave(600), tau=[0.1, 0.5, 0.9], lam=fits.lam)
    assert again.objective == pytest.approx(fits.objective, rel=1e-9)
    assert again.selection is None


@pytest.mark.parametrize("rule", ["auto", "bic"])
@pytest.mark.parametrize("order", [1, 2, 4])
def test_very_short_series(rule, order):
    for n in range(1, 12):
        fits = qt.trend_filter(wave(n), order=order, lam=rule, tau=[0.1, 0.5])
        best = oracle.optimum(wave(n), order=order, lam=fits.lam, tau=fits.tau)
        assert fits.objective == pytest.approx(best, abs=1e-8)


def test_the_weights_scale_does_not_change_the_curve(rng):
    y, weights = wave(500), rng.uniform(0.5, 2, 500)
    plain, scaled = (qt.trend_filter(y, weights=weights * factor) for factor in (1, 1e-7))
    assert_allclose(scaled.fitted, plain.fitted, atol=1e-8)


def test_the_callers_splits_are_scored_by_their_held_out_loss(rng):
    x, test = rng.uniform(0, 240, 240), np.arange(240) % 4 == 0  # Uneven, so that fits are unique.
    y = np.sin(x / 25) + 0.3 * rng.normal(size=240)
    choice = qt.trend_filter(y, x=x, lam="cv", cv_splits=[(~test, np.flatnonzero(test))]).selection
    path = qt.trend_path(y[~test], x=x[~test], lams=choice.lams * 0.75**0.5)
    losses = np.array([oracle.check_loss(y[test], fit.predict(x[test]), 0.5) for fit in path])
    assert_allclose(choice.criterion, losses - losses.min(), atol=1e-9)


def test_a_splitter_object_is_asked_for_its_splits():
    class Alternating:
        def get_n_splits(self):
            return 2

        def split(self, x, y):
            odd = np.arange(len(x)) % 2 == 1
            return iter([(odd, ~odd), (~odd, odd)])

    y = wave(200)
    asked = qt.trend_filter(y, lam="cv", cv_splits=Alternating())
    assert asked.lam == qt.trend_filter(y, lam="cv", cv_splits=Alternating().split(y, y)).lam


def test_the_block_length_matters_and_may_be_a_duration(rng):
    y = wave(2000, noise=0) + lfilter([0.4], [1, -0.9], rng.normal(size=2000))
    short, long = (qt.trend_filter(y, lam="cv", cv_block=length) for length in (1, 120))
    assert long.lam > 20 * short.lam
    minutes = pd.date_range("2024", periods=2000, freq="min")
    assert_array_equal(qt.trend_filter(y, x=minutes, lam="cv", cv_block="2h").fitted, long.fitted)


@pytest.mark.parametrize("number", range(1, 7))
def test_scenarios_have_the_quantiles_they_claim(number):
    y, truth = qt.datasets.scenario(number, 40_000, tau=0.9, rng=1)
    assert_allclose((y < truth).reshape(4, -1).mean(axis=1), 0.9, atol=0.012)


def test_neither_a_fill_value_nor_large_whole_weights_upset_the_choice(rng):
    y, truth = wave(3000), wave(3000, noise=0)
    spoilt = qt.trend_filter(np.where(np.arange(3000) % 500 == 7, 1e37, y))
    weighted = qt.trend_filter(y, weights=rng.integers(100, 10_000, 3000))
    for fit in spoilt, weighted:
        assert np.std(fit.fitted - truth) < 0.06
