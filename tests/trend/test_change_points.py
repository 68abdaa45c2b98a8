import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import check_loss, polynomial_optimum
from scipy.signal import lfilter

import qtrend as qt
from qtrend._trend.changes.polynomials import Sample, fit_curve

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "correlated": lambda rng, n: lfilter([0.6], [1, -0.8], rng.normal(size=n)),
    "counts": lambda rng, n: rng.poisson(2.67, n),  # The median is 2 as often as 3.
    "widening": lambda rng, n: rng.standard_t(3, n) * np.linspace(0.1, 2, n),
}
T = np.arange(1000)


def changes(y, **options):
    return qt.trend_filter(y, lam=np.inf, **options).changepoints()


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("tau", [0.05, 0.5, 0.8])
def test_a_segment_gets_its_best_polynomial(rng, order, tau):
    y = rng.standard_t(2, 90)
    sample = Sample(np.linspace(0, 1, 90), y, np.ones(90), tau, order)
    curve = fit_curve(sample, np.array([0, 11, 90]))
    for part in slice(11), slice(11, 90):
        least = polynomial_optimum(y[part], tau, order)
        assert check_loss(y[part], curve[part], tau) == pytest.approx(least, rel=1e-8)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("noise", NOISES)
def test_steps_are_found_once_each_and_noise_gives_none(rng, noise, order):
    steps = np.repeat([0, 4, 1, 6], [300, 200, 350, 150])
    for _ in range(3):
        y = NOISES[noise](rng, 1000)
        assert len(qt.trend_filter(y, order=order).changepoints()) == 0
        found = qt.trend_filter(y + steps, order=order).changepoints()
        assert_allclose(found, [300, 500, 850], atol=10)


def test_from_order_two_a_slope_is_no_change_but_a_jump_or_a_bend_is(rng):
    y = T / 100 + rng.normal(size=1000)
    assert len(qt.trend_filter(y).changepoints()) == 0
    assert_allclose(qt.trend_filter(y + 3 * (T >= 400)).changepoints(), [400], atol=3)
    assert_allclose(qt.trend_filter(y - np.maximum(T - 600, 0) / 30).changepoints(), [600], atol=40)
    assert len(qt.trend_filter(y + (T / 200) ** 2, order=3).changepoints()) == 0


@pytest.mark.parametrize("lam", [0, 5, "auto", np.inf])
def test_a_short_tall_segment_counts_at_any_lam_and_two_spikes_do_not(rng, lam):
    y = rng.normal(size=500)
    y[100:102], y[300:308] = 1e9, y[300:308] + 10
    assert_array_equal(qt.trend_filter(y, order=1, lam=lam).changepoints(), [300, 308])
    assert_array_equal(qt.trend_filter(y + T[:500] / 20, lam=lam).changepoints(), [300, 308])


@pytest.mark.parametrize("order", [1, 2])
def test_a_flight_of_short_steps_is_not_taken_for_a_ramp(rng, order):
    y = np.repeat(rng.choice([-6, 6, 6], 40).cumsum(), 10) + rng.normal(size=400)
    assert_allclose(qt.trend_filter(y, order=order).changepoints(), T[10:400:10], atol=1)


def test_data_without_noise_give_their_changes():
    y = np.repeat([0, 5, 2, 2.001], [3, 40, 10, 100])
    for order in 1, 2:
        assert_array_equal(qt.trend_filter(y, order=order).changepoints(), [3, 43, 53])
    assert_allclose(qt.trend_filter(abs(T[:50] - 20)).changepoints(), [20], atol=1)
    spiky = np.repeat([0.0, 1.0], 100) + 1e4 * (T[:200] % 23 == 5)
    assert_array_equal(qt.trend_filter(spiky).changepoints(), [100])
    for y in [1.0], np.zeros(30), 0.1 * T:
        assert len(qt.trend_filter(y).changepoints()) == 0


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_heavy_weights_do_not_pass_for_evidence(rng, scale):
    for _ in range(3):
        y, weights = rng.normal(size=400), scale * rng.integers(200, 900, 400)
        assert len(qt.trend_filter(y, weights=weights).changepoints()) == 0
        fit = qt.trend_filter(y + 4 * (T[:400] >= 150), weights=weights)
        assert_allclose(fit.changepoints(), [150], atol=2)


@pytest.mark.parametrize("quiet", [0, 0.05])
def test_a_burst_of_noise_does_not_move_the_median(rng, quiet):
    for length in 30, 100:
        y = rng.normal(size=1000) * np.where(abs(T - 400) < length / 2, 1, quiet)
        assert len(qt.trend_filter(y, order=1).changepoints()) == 0


def test_a_change_in_spread_shows_in_an_outer_quantile(rng):
    y = rng.normal(size=1000) * np.where(T < 500, 1, 3)
    assert len(qt.trend_filter(y, order=1).changepoints()) == 0
    assert_allclose(qt.trend_filter(y, order=1, tau=0.9).changepoints(), [500], atol=30)


def test_changes_are_in_the_callers_times_whatever_the_order_of_the_rows(rng):
    times = pd.date_range("2024-03-30", periods=300, freq="h", tz="Europe/Berlin")
    y = pd.Series(rng.normal(size=300) + 8 * (T[:300] >= 120), times).sample(frac=1, random_state=0)
    fit = qt.trend_filter(y)
    assert list(fit.changepoints()) == [times[120]]
    assert len(fit.changepoints(strictness=100)) == 0
    with pytest.raises(ValueError, match="strictness is 0; give one number above 0"):
        fit.changepoints(strictness=0)


@pytest.mark.parametrize("order", [1, 2])
def test_the_well_log_gives_its_annotated_changes(data_file, order):
    y = pd.read_csv(data_file("well_log.csv"))["response"]
    annotated = np.array([1074, 1530, 1686, 1872, 2058, 2412, 2478, 2532, 2592])
    found = qt.trend_filter(y, order=order).changepoints()
    # The annotators saw every sixth row, and agree to within one of those.
    assert abs(found[:, None] - annotated).min(axis=0).max() <= 12
    assert len(found) <= 9 + 4


def test_copy_number_changes_are_found_short_and_tall_or_long_and_shallow(data_file):
    tall = qt.trend_filter(pd.read_csv(data_file("cgh_gbm29.csv"))["GBM29"], order=1)
    assert {81, 96, 123, 133} <= set(tall.changepoints()) <= {81, 85, 89, 96, 123, 133}
    shallow = qt.trend_filter(pd.read_csv(data_file("cgh_gbm31.csv"))["GBM31"], order=1)
    assert_allclose(shallow.changepoints(), [538], atol=6)


@pytest.mark.parametrize(("tau", "order"), [(0.5, 2), (0.1, 3)])
def test_a_long_segment_gets_all_but_its_best_polynomial(rng, tau, order):
    x = np.linspace(0, 1, 12_000)
    y = 5 * x + (1 + x) * rng.standard_t(3, len(x))
    curve = fit_curve(Sample(x, y, np.ones(len(x)), tau, order), np.array([0, len(x)]))
    least = qt.trend_filter(y, tau=tau, order=order, lam=np.inf).loss
    assert check_loss(y, curve, tau) == pytest.approx(least, abs=0.1)


@pytest.mark.parametrize("noise", [0, 1e-4, 1e-2])
def test_a_smooth_curve_has_no_changes_but_a_step_on_it_is_one(rng, noise):
    t = T / 1000
    for curve in np.exp(3 * t) / 10, np.sin(11 * t), np.tanh(6 * t - 2), np.sin(70 * t):
        assert len(changes(curve + noise * rng.normal(size=1000))) == 0
    assert_array_equal(changes(np.sin(11 * t) + (T >= 400) + noise * rng.normal(size=1000)), [400])


CURVES = {
    "wave": lambda t: np.sin(10 * t),
    "chirp": lambda t: np.sin(30 * t**2),
    "bump": lambda t: 2 * np.exp(-50 * (t - 0.45) ** 2),
    "narrow bump": lambda t: 9 * np.exp(-2000 * (t - 0.45) ** 2),
    "logistic": lambda t: 1 + np.tanh(6 * t - 3),
    "exponential": lambda t: 2 * np.exp(4 * t - 4),
}


@pytest.mark.parametrize(("order", "tau"), [(1, 0.5), (2, 0.5), (3, 0.5), (2, 0.9)])
@pytest.mark.parametrize("curve", CURVES)
def test_a_noisy_smooth_curve_has_no_changes(rng, curve, order, tau):
    for n, scale in (300, 0.02), (3000, 0.2):
        y = CURVES[curve](np.arange(n) / n) + scale * rng.standard_t(3, n)
        assert len(changes(y, order=order, tau=tau)) == 0


def test_a_wave_under_cauchy_noise_has_no_changes():
    for seed in range(10):
        assert len(changes(qt.datasets.scenario(5, 2000, rng=seed)[0])) == 0


def test_the_sides_of_a_faint_tent_are_not_two_steps():
    assert len(changes(qt.datasets.scenario(4, 600, rng=4)[0])) == 0


def test_a_wave_measured_at_few_x_has_no_changes_but_a_step_is_one(rng):
    for _ in range(4):
        x, noise = rng.integers(0, 40, 1000) / 4, 0.05 * rng.normal(size=1000)
        assert len(changes(np.sin(x) + noise, x=x)) == 0
        assert_array_equal(changes((x >= 6) + noise, x=x), [6])


def test_a_step_and_a_kink_are_found_on_a_noisy_curve(rng):
    t, noise = T / 1000, rng.normal(size=1000)
    assert_allclose(changes(np.sin(10 * t) + 2 * (T >= 400) + 0.3 * noise), [400], atol=3)
    assert_allclose(changes(np.sin(7 * t) + 9 * abs(t - 0.55) + 0.03 * noise), [550], atol=15)


@pytest.mark.parametrize("rows", [5, 20, 50])
def test_a_quick_fall_from_one_level_to_another_is_a_change(rng, rows):
    found = changes(np.interp(T, [600, 600 + rows], [10, 0]) + rng.normal(size=1000))
    assert 1 <= len(found) <= 2
    assert_allclose(found, 600 + rows / 2, atol=rows / 2 + 10)


def test_a_short_walk_seldom_has_a_change(rng):
    walks = lfilter([1], [1, -0.97], rng.normal(size=(40, 200)))[:, 100:]
    assert sum(len(changes(walk)) > 0 for walk in walks) <= 4


@pytest.mark.parametrize("slope", [0.1, -1])
def test_steps_on_a_steep_slope_are_found_with_that_slope(rng, slope):
    steps = np.repeat(rng.choice([-4, 4], 20).cumsum(), 50)
    y = steps + slope * T + rng.normal(size=1000)
    table = qt.trend_filter(y, x=2.0 * T, lam=np.inf).changes()
    assert_allclose(table.x / 2, T[50::50], atol=3)
    assert_allclose(table[["slope_before", "slope_after"]], slope / 2, atol=0.005)
    assert_allclose(table.level_after, (steps + slope * T)[50::50], atol=1.5)


def test_the_fall_of_the_krona_is_a_change(data_file):
    rates = pd.read_csv(data_file("as-saved/ert_bil_eur_m_1_Data.csv"), na_values=":").dropna(
        subset="Value"
    )
    krona = rates.Value[rates.CURRENCY == "Icelandic krona"].to_numpy()
    assert changes(krona) == pytest.approx([116], abs=6)


def test_a_crash_is_a_change_in_a_wandering_series(rng):
    for _ in range(5):
        walk = rng.normal(size=1000).cumsum() - np.interp(T, [600, 612, 800], [0, 90, 0])
        found = changes(walk)
        assert abs(found - 606).min() <= 10
        assert len(found) <= 6


def test_the_oil_crash_of_2008_is_a_change(data_file):
    path = data_file("as-saved/Europe_Brent_Spot_Price_FOB_Daily.csv")
    found = changes(pd.read_csv(path, skiprows=4, index_col=0, parse_dates=True).iloc[:, 0])
    assert ((found > "2008-07") & (found < "2009-01")).any()
    assert len(found) <= 5


def test_a_sawtooth_is_a_cycle_and_a_square_wave_is_steps(rng):
    noise = 0.3 * rng.normal(size=1000)
    assert len(changes(T % 25 / 5 + noise)) == 0
    assert_array_equal(changes(T // 25 % 2 * 5 + noise), T[25::25])


@pytest.mark.parametrize("slope", [0, 0.01])
def test_many_small_steps_are_found_in_a_long_series(rng, slope):
    t = np.arange(20_000)
    y = np.repeat(rng.choice([-4, 4], 100).cumsum(), 200) + slope * t + rng.normal(size=len(t))
    assert_allclose(changes(y), t[200::200], atol=3)


def test_a_change_in_spread_is_found_on_a_trend_and_only_in_its_own_tail(rng):
    noise = rng.normal(size=1000)
    y = T / 100 + noise * np.where((T >= 500) & (noise > 0), 3, 1)
    assert_allclose(changes(y, tau=0.9), [500], atol=40)
    assert len(changes(y, tau=0.1)) == 0


def test_the_table_gives_the_segments_on_either_side(rng):
    x = 7 + 3.0 * T
    y = np.where(T < 400, 10 + 0.02 * T, 40 - 0.03 * T) + 0.1 * rng.normal(size=1000)
    fit = qt.trend_filter(y, x=x, lam=np.inf)
    (row,) = fit.changes().itertuples()
    assert row.x == x[400]
    assert_allclose([row.level_before, row.level_after], [17.98, 28], atol=0.05)
    assert_allclose([row.slope_before, row.slope_after], [0.02 / 3, -0.01], rtol=0.02)
    assert row.evidence > 10


def test_the_table_gives_counts_without_their_dither_and_may_be_empty(rng):
    table = qt.trend_filter(rng.poisson(np.where(T < 300, 3, 20)), lam=1).changes()
    assert table.iloc[:, :5].to_numpy().tolist() == [[300, 3, 20, 0, 0]]
    empty = qt.trend_filter(rng.normal(size=50), lam=1).changes()
    assert (len(empty), list(empty)) == (0, list(table))
