import pickle

import matplotlib.pyplot as plt
import numpy as np
import oracle_graphs as oracle
import pandas as pd
import pytest
from scipy.ndimage import median_filter

import qtrend as qt
from qtrend._graph.solvers import guess, levels

SHAPES = [(9,), (6, 7), (1, 8), (3, 4, 3), (2, 3, 2, 3)]


def disc(side):
    rows, columns = np.indices((side, side)) / side
    return 0.3 + 0.4 * ((rows - 0.5) ** 2 + (columns - 0.4) ** 2 < 0.08) + 0.2 * rows


def error(fitted, truth):
    return np.sqrt(np.mean((fitted - truth) ** 2))


@pytest.mark.parametrize("form", ["lam", "bound"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_highs(seed, shape, form):
    rng = np.random.default_rng(seed)
    y = rng.standard_cauchy(shape).round(8 * (seed % 2))
    y.flat[1 :: 3 + 20 * (seed % 3)] = np.nan
    weights = rng.uniform(0.1, 3.0, shape) if seed > 2 else None
    channel_axis = len(shape) - 1 if seed == 4 and len(shape) > 2 else None
    spacing = rng.uniform(0.5, 2.0, len(shape) - (channel_axis is not None)) if seed > 3 else 1.0
    matrix = oracle.differences(y.size, *oracle.lattice_edges(shape, spacing, channel_axis))
    tau, lam = [0.5, 0.1, 0.75][seed % 3], [0.25, 0.0, 0.5, 0.1, 0.3, 2.0][seed]
    amount = {form: lam if form == "lam" else 20.0 * lam}

    fit = qt.denoise(
        y, tau=tau, weights=weights, spacing=spacing, channel_axis=channel_axis, **amount
    )

    loss, roughness = oracle.loss_and_roughness(y, fit.fitted, matrix, tau, weights)
    assert (fit.loss, fit.roughness) == pytest.approx((loss, roughness), abs=1e-9)
    best = oracle.optimum(y, matrix, tau, weights=weights, **amount)
    assert fit.objective == pytest.approx(best, abs=1e-7)
    assert fit.duality_gap < 1e-7
    assert roughness <= amount.get("bound", np.inf) + 1e-9
    if form == "bound":  # Its lam is a multiplier.
        priced = oracle.optimum(y, matrix, tau, lam=fit.lam, weights=weights)
        assert loss + fit.lam * roughness == pytest.approx(priced, abs=1e-6)


def test_a_line_is_the_trend_of_order_1(rng):
    y = rng.standard_cauchy(300).round()
    trend = qt.trend_filter(y, order=1, lam=2).fitted
    assert np.array_equal(qt.denoise(y, lam=2).fitted, trend)


def test_ties_are_settled_without_bias_or_direction(rng):
    y = rng.integers(0, 4, (20, 30))
    fitted = qt.denoise(y, lam=0.25).fitted
    assert np.array_equal(qt.denoise(-y, lam=0.25).fitted, -fitted)
    assert np.array_equal(qt.denoise(y.T[::-1], lam=0.25).fitted, fitted.T[::-1])


@pytest.mark.parametrize("threads", ["1", "3"])
def test_how_the_work_is_shared_out_changes_nothing(rng, monkeypatch, threads):
    y = (10.0 * disc(60) + rng.standard_cauchy((60, 60))).round()
    whole = qt.denoise(y, lam=0.5).fitted
    monkeypatch.setenv("QTREND_THREADS", threads)
    monkeypatch.setattr(levels, "_BATCH", 50)
    monkeypatch.setattr(levels, "_VISITS", 100)
    assert np.array_equal(qt.denoise(y, lam=0.5).fitted, whole)


def awkward_image(seed):
    """Ties, gaps and weights, and a lam at which many small regions are exactly in balance."""
    rng = np.random.default_rng(seed)
    shape = [(50, 45), (14, 13, 12), (30, 28, 3)][seed % 3]
    y = (rng.standard_cauchy(shape) + 0.5 * np.indices(shape)[0]).round(8 * (seed % 2))
    y[rng.random(shape) < 0.1 * (seed % 4 == 1)] = np.nan
    weights = rng.uniform(0.5, 2.0, shape) if seed % 5 == 4 else None
    lam, tau = [0.2, 0.25, 0.4, 1.0][seed % 4], 0.3 if seed > 7 else 0.5
    return lambda: qt.denoise(y, lam=lam, tau=tau, weights=weights).fitted


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("guessed", ["well", "wildly", "wildly, and given up"])
def test_the_guess_changes_nothing(monkeypatch, guessed, seed):
    fit, rng, made = awkward_image(seed), np.random.default_rng(seed), []
    monkeypatch.setattr(levels, "guess_fit", lambda *_: None)
    plain = fit()

    def spoiled(*arguments):
        made.append(found := guess.guess_fit(*arguments))
        if guessed != "well":
            found.rank[:] += rng.normal(0.0, 0.3, found.rank.shape)
            found.share[:] = rng.normal(0.0, 2.0, found.share.shape).clip(-1.0, 1.0)
        return found

    monkeypatch.setattr(levels, "guess_fit", spoiled)
    monkeypatch.setattr(levels, "_PATIENCE", 0 if "given up" in guessed else 10**6)
    monkeypatch.setattr(levels, "_BATCH", 50 if seed % 2 else 2**14)
    assert np.array_equal(fit(), plain)
    assert made[0] is not None


def test_the_guess_is_near_the_fit(monkeypatch):
    calls = []
    monkeypatch.setattr(levels, "guess_fit", lambda *arguments: calls.append(arguments))
    fitted = awkward_image(3)().ravel()
    found, y = guess.guess_fit(*calls[0]), calls[0][1]
    rank = 1.0 + np.searchsorted(np.sort(y), fitted) / len(y)
    assert np.median(np.abs(found.rank - rank)) < 0.002


def test_a_wrong_fit_is_not_certified(rng, monkeypatch):
    def nudged(*arguments):
        values, flow = levels.fit_levels(*arguments)
        values[17] += 1e-3
        return values, flow

    monkeypatch.setattr("qtrend._graph.problem.fit_levels", nudged)
    with pytest.raises(qt.ConvergenceError, match="out of balance"):
        qt.denoise(rng.normal(size=(8, 8)), lam=0.4)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["image", "chain"])
def test_solving_only_between_two_fits_finds_the_same_bounded_optimum(monkeypatch, kind, seed):
    rng = np.random.default_rng(seed)
    y = (10.0 * disc(40) + rng.standard_cauchy((40, 40))).round(8 * (seed % 2))
    y[rng.random(y.shape) < 0.1] = np.nan
    x, bound = rng.integers(0, 1200, y.size) if seed > 2 else None, 300.0 + 70.0 * seed

    def fit():
        if kind == "image":
            return qt.denoise(y, tau=0.4, bound=2.0 * bound)
        return qt.trend_filter(y.ravel(), x=x, tau=0.4, order=1, bound=bound)

    plain = fit()
    monkeypatch.setattr("qtrend._select.patches._FEWEST_NODES", 0)
    monkeypatch.setattr("qtrend._select.patches._LARGEST_SHARE", 1.0)
    quick = fit()
    assert quick.loss == pytest.approx(plain.loss, abs=1e-5)
    assert quick.roughness == pytest.approx(plain.roughness)


def test_a_tiny_bound_is_not_overspent():
    assert qt.denoise([[0.0, 1e9]], bound=1e-3).roughness == pytest.approx(1e-3, abs=1e-6)


def test_a_bound_just_under_the_roughness_of_the_data(rng):
    y = rng.normal(size=(4, 5))
    bound = np.nextafter(qt.denoise(y, lam=0).roughness, 0.0)
    np.testing.assert_allclose(qt.denoise(y, bound=bound).fitted, y, atol=1e-12)


def test_a_speck_goes_when_its_side_is_under_8_lam():
    y = np.zeros((12, 12))
    y[4:7, 4:7] = 1e90
    assert not qt.denoise(y, lam=3.01 / 8).fitted.any()
    assert np.array_equal(qt.denoise(y, lam=2.99 / 8).fitted[5], y[5])


def test_lam_0_fills_gaps_and_keeps_the_rest_whatever_its_weight():
    y = np.ma.masked_equal([[9, 1, 9], [2, 0, 4], [9, 8, 9]], 0)
    fit = qt.denoise(y, lam=0, weights=np.logspace(-40, 40, 9).reshape(3, 3))
    assert np.array_equal(fit.fitted, y.filled(3))
    assert np.isnan(fit.residuals[1, 1])


def test_filled_gaps_do_not_cross(rng):
    y = np.where(rng.random((30, 30)) < 0.5, np.nan, rng.normal(size=(30, 30)))
    fits = qt.denoise(y, tau=[0.03, 0.2, 0.35, 0.5, 0.9], lam=0, spacing=[0.1, 0.3])
    assert not np.diff(fits.fitted).any()


def test_channels_are_denoised_apart(rng):
    y = rng.integers(0, 256, (9, 8, 3), np.uint8)
    mask = rng.random((9, 8)) < 0.8
    fit = qt.denoise(y, lam=0.4, weights=mask, channel_axis=-1)
    apart = [qt.denoise(y[..., k].astype(np.float32), lam=0.4, weights=mask) for k in range(3)]
    assert np.array_equal(fit.fitted, np.dstack([each.fitted for each in apart]))


def test_a_channel_without_data_is_nan():
    fitted = qt.denoise([[1.0, np.nan], [2.0, np.nan]], channel_axis=1).fitted
    assert np.isnan(fitted).tolist() == [[False, True], [False, True]]


@pytest.mark.parametrize("lam", [0.25, "auto", "bic", "cv"])
def test_levels_share_a_lam_and_never_cross(rng, lam):
    y = (10.0 * disc(24) + rng.standard_cauchy((24, 24))).round()
    fits = qt.denoise(y, tau=[0.9, 0.25, 0.5, 0.500001], lam=lam)
    assert len(set(fits.lam)) == 1
    assert (np.diff(fits.fitted[..., [1, 2, 3, 0]]) >= 0.0).all()
    assert np.array_equal(fits.residuals[..., 0], y - fits[0.9].fitted)


@pytest.mark.parametrize("noise", ["salt and pepper", "Cauchy", "Gaussian"])
def test_the_default_beats_the_best_median_filter(rng, noise):
    truth = disc(96)
    y = {
        "salt and pepper": np.where(
            rng.random((96, 96)) < 0.4, rng.integers(0, 2, (96, 96)), truth
        ),
        "Cauchy": truth + 0.1 * rng.standard_cauchy(truth.shape),
        "Gaussian": truth + 0.2 * rng.normal(size=truth.shape),
    }[noise]
    rival = min(error(median_filter(y, size), truth) for size in (3, 5, 7, 9))
    assert error(qt.denoise(y).fitted, truth) < rival


@pytest.mark.parametrize("rule", ["auto", "bic", "cv"])
def test_a_chosen_lam_is_good_and_free_of_units(rng, rule):
    truth = 255.0 * disc(48)
    y = (truth + 20.0 * rng.standard_cauchy(truth.shape)).round()
    fit = qt.denoise(y, lam=rule)
    best = min(error(qt.denoise(y, lam=lam).fitted, truth) for lam in np.geomspace(0.2, 2, 8))
    assert (
        error(fit.fitted, truth) < (1.6 if rule == "bic" else 1.3) * best
    )  # BIC asks for few regions.
    assert fit.selection.rule == rule
    assert qt.denoise(y / 255.0 + 7.0, lam=rule).lam == fit.lam
    rescaled = qt.denoise(y, lam=rule, spacing=0.1, weights=np.full(y.shape, 3))
    assert rescaled.lam == pytest.approx(30.0 * fit.lam)


def test_tiles_do_not_erase_an_object_that_they_miss(rng):
    y = rng.normal(size=(340, 340))
    y[:40, 160:180] += 4.0
    assert np.median(qt.denoise(y).fitted[:40, 160:180]) > 3.0


def test_the_default_keeps_clean_shapes_and_single_cells():
    y = np.kron([[0, 7], [3, 1]], np.ones((5, 5)))
    assert np.array_equal(qt.denoise(y).fitted, y)
    assert qt.denoise([[4]]).fitted.tolist() == [[4.0]]


def test_a_listener_can_stop_a_long_fit(rng):
    stages = []

    def stop_at_third(stage):
        stages.append(stage)
        if stages.count("fitting") == 3:
            raise KeyboardInterrupt

    with qt.progress(stop_at_third), pytest.raises(KeyboardInterrupt):
        qt.denoise(rng.normal(size=(256, 256)), lam=0.4)


def test_results_pickle_print_and_keep_a_series():
    y = pd.Series([1.0, 9.0, 1.0], index=list("abc"), name="level")
    fit = pickle.loads(pickle.dumps(qt.denoise(y, lam=1)))
    assert fit.fitted.to_dict() == {"a": 1.0, "b": 1.0, "c": 1.0}
    assert repr(fit).startswith("ImageFit(tau=0.5, shape=(3,), lam=1, regions=1, objective=4,")


@pytest.mark.parametrize(
    ("shape", "channel_axis", "title"),
    [((9,), None, "Data"), ((6, 7, 3), 2, "Data"), ((5, 6, 7), None, "Data, slice 2")],
)
def test_plot_shows_the_data_and_each_fit(rng, shape, channel_axis, title):
    fits = qt.denoise(rng.random(shape), tau=[0.5, 0.9], lam=0.3, channel_axis=channel_axis)
    axes = fits.plot()
    axes[0].figure.canvas.draw()
    plt.close("all")
    assert [ax.get_title("left") for ax in axes] == [
        title,
        "τ = 0.5, lam = 0.3",
        "τ = 0.9, lam = 0.3",
    ]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([[1, np.inf]], {}, r"y is inf at position \[0, 1\]"),
        ([[1, 2], [3]], {}, "rows of one length"),
        ([[1j]], {}, "real numbers"),
        (3.0, {}, "at least one value"),
        ([[np.nan]], {}, "no usable value"),
        ([[1, 2]], {"weights": [1, 2]}, r"weights has shape \(2,\)"),
        ([[1, 2]], {"weights": [[1, -2]]}, "weights is -2"),
        ([[1, 2]], {"spacing": [1, 2, 3]}, "each of the 2 axes"),
        ([[1, 2]], {"spacing": 0}, "spacing is 0"),
        ([[1, 2]], {"channel_axis": 2}, "channel_axis is 2"),
        (np.broadcast_to(0, (10**5, 10**5)), {}, "the limit is 67,108,864"),
        (np.broadcast_to(0, (2,) * 24), {}, "pairs of neighbours"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        qt.denoise(y, **options)


@pytest.mark.parametrize("estimator", [qt.denoise, qt.dyadic_cart])
def test_colours_are_not_smoothed_into_each_other(rng, estimator):
    y, lam = rng.normal([0, 200, 0], 1, (12, 12, 3)), 1 if estimator is qt.denoise else 1e6
    assert np.abs(estimator(y, lam=lam).fitted - [0, 200, 0]).max() < 2
    assert estimator(y, lam=lam, channel_axis=None).fitted.max() < 100
    assert qt.denoise(y, lam=1, spacing=[1, 1, 1]).fitted.max() < 100
