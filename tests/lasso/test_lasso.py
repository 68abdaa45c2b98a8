"""The quantile lasso's optimum, against HiGHS and scikit-learn."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import oracle_lasso as oracle
import pandas as pd
import pytest
from scipy import sparse

import qtrend as qt
from qtrend._lasso.rows import read_regression


def problem(n, p, seed=0, used=3):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    return X, 1 + X[:, :used] @ np.resize([2.0, -1.0], used) + rng.standard_t(2, n)


def assert_optimal(X, y, fit, weights=None, intercept=True):
    lam = fit.lam if fit.bound is None else 0.0
    spreads = X.std(axis=0) if fit.standardized else 1.0
    X, coef = X / spreads, fit.coef * spreads
    best = oracle.optimum(X, y, fit.tau, lam, fit.bound, weights, intercept)
    mine = oracle.objective(X, y, coef, fit.intercept, fit.tau, lam, weights)
    assert fit.objective == pytest.approx(mine, rel=1e-10, abs=1e-9)
    assert fit.objective == pytest.approx(best, rel=1e-8, abs=1e-8)
    assert fit.roughness == pytest.approx(abs(coef).sum())
    assert 0 <= fit.duality_gap <= 1e-8 * len(y)
    np.testing.assert_allclose(fit.fitted, fit.intercept + X @ coef, atol=1e-9)


@pytest.fixture(params=["whole", "in parts"])
def route(request, monkeypatch):
    """Also send small problems down the route of large ones, where the oracle can still follow."""
    if request.param == "in parts":
        for name, value in {"_SMALL_TABLE": 0, "_NEW_COLUMNS": 3, "_FEW_ROWS": 4}.items():
            monkeypatch.setattr(f"qtrend._lasso.solvers.sifting.{name}", value)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("form", ["lam", "bound"])
@pytest.mark.parametrize("seed", range(20))
def test_both_forms_agree_with_highs(seed, form):
    rng = np.random.default_rng(seed)
    X, y = problem(*[(20, 90), (300, 6), (60, 40), (4, 3)][seed % 4], seed)
    if seed % 3 == 0:
        X, y = X.round(), y.round()
    weights = rng.exponential(size=len(y)) if seed % 5 < 2 else None
    intercept, amount = bool(rng.random() < 0.7), rng.choice([0, 0.1, 1, 3, 100])
    tau = rng.choice([0.01, 0.3, 0.5, 0.95])
    fit = qt.lasso(X, y, tau=tau, weights=weights, intercept=intercept, **{form: amount})
    assert_optimal(X, y, fit, weights, intercept)
    assert intercept or fit.intercept == 0
    assert form == "lam" or fit.roughness <= amount * (1 + 1e-12)


@pytest.mark.parametrize(("n", "p", "tau"), [(50, 120, 0.5), (400, 12, 0.21), (90, 90, 0.83)])
def test_coefficients_and_their_zeros_are_scikit_learns(n, p, tau):
    from sklearn.linear_model import QuantileRegressor

    X, y = problem(n, p)
    weights = np.random.default_rng(1).uniform(0.5, 2, n)
    fit = qt.lasso(X, y, tau=tau, lam=5.3, weights=weights)
    peer = QuantileRegressor(quantile=tau, alpha=5.3 / weights.sum()).fit(X, y, weights)
    np.testing.assert_allclose(fit.coef, peer.coef_, atol=1e-8)
    np.testing.assert_array_equal(fit.coef == 0, abs(peer.coef_) < 1e-10)
    assert fit.intercept == pytest.approx(peer.intercept_)


def mostly_zeros(rng, kind):
    n, p = (60, 150) if kind == "wide" else (500, 60)
    if kind == "groups":  # Each set of columns adds up to the intercept.
        return np.eye(p)[(20 * (np.arange(3) + rng.random((n, 3)) ** 2)).astype(int)].sum(axis=1)
    X = (rng.random((n, p)) < 0.05) * rng.integers(1, 4, (n, p)) * 1.0
    return np.c_[X, X[:, 0], X[:, 1] - X[:, 2], np.zeros(n)]


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("options", [{"lam": 0}, {"lam": 1.5}, {"bound": 4}])
@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("kind", ["tall", "wide", "groups"])
def test_the_sparse_method_agrees_with_highs(rng, kind, is_tied, options):
    X = mostly_zeros(rng, kind)
    y = X[:, :8] @ np.resize([2.0, -1.0], 8) + rng.standard_t(2, len(X))
    y, weights = (np.maximum(y.round(), 0), None) if is_tied else (y, rng.uniform(0.1, 3, len(y)))
    fit = qt.lasso(sparse.csr_array(X), y, tau=0.6, weights=weights, **options)
    assert_optimal(X, y, fit, weights)


@pytest.mark.parametrize("lam", [0, 30])
def test_a_start_from_a_sample_that_misses_a_column(monkeypatch, lam):
    monkeypatch.setattr("qtrend._lasso.solvers.sifting._SAMPLE_PER_COLUMN", 1)
    X, y = problem(6000, 6)
    X[3:, 5], y[:3] = 0, 1000
    assert_optimal(X, y, qt.lasso(X, y, tau=0.8, lam=lam))


def test_rows_whose_hashes_differ_only_in_the_last_bits(monkeypatch, rng):
    X, y = rng.integers(0, 5, (300, 1)), rng.integers(0, 4, 300)
    monkeypatch.setattr("qtrend._lasso.rows.row_hashes", lambda X: X[:, 0].astype(np.uint64))
    rows, chosen = read_regression(X, y, None, True)[2:4]
    distinct, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    np.testing.assert_array_equal(np.c_[X[chosen], rows.y, rows.weight], np.c_[distinct, counts])


def test_a_bound_when_a_light_row_carries_all_the_loss():
    X, y, weights = np.array([[0.0], [1.0], [0.0]]), np.array([0.0, -2.0, 0.0]), [900, 0.01, 500]
    fit = qt.lasso(X, y, tau=0.999, weights=weights, bound=1)
    assert (fit.coef[0], fit.loss) == pytest.approx((-1, 1e-5))


def test_the_multiplier_of_a_bound_gives_the_same_optimum():
    X, y = problem(80, 30)
    fit = qt.lasso(X, y, bound=2)
    assert fit.roughness == pytest.approx(2)
    assert qt.lasso(X, y, lam=fit.lam).objective == pytest.approx(fit.loss + 2 * fit.lam)
    assert qt.lasso(X, y, bound=1e6).lam == 0


@pytest.mark.parametrize("seed", range(8))
def test_a_bound_that_leaves_room_to_interpolate(seed):
    X, y = problem(8, 40, seed)
    X *= 2.0 ** np.random.default_rng(seed).integers(-8, 9, 40)
    bound = 2 * qt.lasso(X, y, lam=1e-6).roughness
    fit = qt.lasso(X, y, bound=bound)
    assert (fit.loss, fit.lam) == pytest.approx((0, 0), abs=1e-10)
    assert fit.roughness <= bound * (1 + 1e-12)


def hard_problems():
    rng = np.random.default_rng(0)
    X, y = problem(1500, 8)
    groups = np.eye(12)[np.minimum(rng.geometric(0.4, 1500), 11)]
    yield "dependent columns", np.c_[X, X[:, 0], -X[:, 1], X[:, 0] + X[:, 2]], y
    yield "constant columns", np.c_[np.zeros(1500), X, np.full(1500, 0.1)], y
    yield "mostly zero y", X, np.maximum(y - 3, 0)
    yield "constant y", X, np.full(1500, 0.3)
    yield "rare groups, tied y", np.c_[groups, X.round()], (y + 3 * groups[:, 9]).round()
    yield "heavy tails in X", X + rng.standard_cauchy(X.shape), y
    yield "wide and tied", rng.integers(0, 3, (40, 900)) * 1.0, rng.integers(0, 3, 40) * 1.0


@pytest.mark.parametrize("lam", [0, 2])
@pytest.mark.parametrize(
    ("X", "y"), [pytest.param(*rest, id=name) for name, *rest in hard_problems()]
)
def test_degenerate_problems(X, y, lam):
    assert_optimal(X, y, qt.lasso(X, y, tau=0.7, lam=lam))


@pytest.mark.parametrize(("n", "p", "outliers"), [(60, 500, 0), (5000, 20, 0), (5000, 20, 1000)])
def test_an_exact_fit_has_exact_zeros(n, p, outliers):
    X = problem(n, p)[0]
    y = 1 + 2 * X[:, 0] - X[:, 1]
    y[:outliers] = 1e30 * (-1) ** np.arange(outliers)
    fit = qt.lasso(X, y, lam=0.5)
    np.testing.assert_allclose(fit.coef, np.r_[2, -1, np.zeros(p - 2)], rtol=1e-12)
    assert not fit.residuals[outliers:].any()


def test_columns_of_any_scale_and_offset():
    X, y = problem(3000, 6)
    X, scales = (X * 1024).round() / 1024, 2.0 ** np.array([-200, -30, 0, 10, 30, 200])
    wanted = qt.lasso(X, y, lam=0)
    for kind in (np.asarray, sparse.csr_array):
        fit = qt.lasso(kind((X + 2.0**40) * scales), y, lam=0)
        np.testing.assert_allclose(fit.coef * scales, wanted.coef, rtol=1e-9)
        np.testing.assert_allclose(fit.fitted, wanted.fitted, atol=1e-9)


def test_columns_that_are_dependent_but_for_float32s_rounding():
    X, y = problem(4000, 6)
    wider = np.c_[X, X[:, :3] + X[:, 3:]].astype("f4")
    assert 0 <= qt.lasso(wider[:, :6], y, lam=0).loss - qt.lasso(wider, y, lam=0).loss < 20


@pytest.mark.parametrize("lam", [0, 3, "auto", "bic", "cv"])
@pytest.mark.parametrize(("n", "p"), [(40, 300), (3000, 15)])
def test_row_order_layout_and_repeats_change_no_bit(rng, n, p, lam):
    X, y = (each.round() for each in problem(n, p))
    weights = rng.integers(0, 3, n)
    wanted = qt.lasso(X, y, lam=lam, weights=weights)
    rows = rng.permutation(np.repeat(np.arange(n), weights))
    for given in (X[rows], np.asfortranarray(X[rows]), X[rows].astype("f4")):
        fit = qt.lasso(given, y[rows], lam=lam)
        assert (fit.lam, fit.intercept) == (wanted.lam, wanted.intercept)
        np.testing.assert_array_equal(fit.coef, wanted.coef)
        np.testing.assert_array_equal(fit.fitted, wanted.fitted[rows])


def test_the_threads_of_blas_change_no_bit():
    code = (
        "import numpy as np, qtrend as qt; X = np.random.default_rng(0).normal(size=(400, 900));"
        "fit = qt.lasso(X, X[:, :9].sum(1) + X[:, 9] ** 3); print(fit.lam, fit.coef.tolist())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"OPENBLAS_NUM_THREADS": n}
        )
        for n in "12"
    )
    assert first == second


@pytest.mark.parametrize(("n", "p"), [(30, 200), (2500, 14)])
def test_each_fit_of_a_path_is_the_optimum(n, p):
    X, y = problem(n, p)
    path = qt.lasso_path(X, y, tau=0.3)
    assert path.coef.shape == (50, p)
    assert not path.coef[0].any()
    assert path.coef[1].any()
    for fit in path[1::12]:
        assert_optimal(X, y, fit)


def test_a_path_keeps_the_order_of_lams_and_levels():
    X, y = problem(51, 5)
    path = qt.lasso_path(X, y, tau=[0.8, 0.3], lams=[1.1, np.inf, 0])
    for lam, coef in zip([1.1, np.inf, 0], path.coef, strict=True):
        wanted = [qt.lasso(X, y, tau=tau, lam=lam).coef for tau in (0.8, 0.3)]
        np.testing.assert_allclose(coef.T, wanted, atol=1e-12)
    np.testing.assert_array_equal(path.intercept[1], np.sort(y)[[40, 15]])


@pytest.mark.parametrize("options", [{}, {"lam": "cv"}, {"lam": [3, 1]}, {"bound": [1, 2]}])
def test_several_levels_are_separate_fits(options):
    X, y = problem(70, 9)
    fits = qt.lasso(X, y, tau=[0.9, 0.2], **options)
    for k, tau in enumerate(fits):
        own = {name: value if value == "cv" else value[k] for name, value in options.items()}
        alone = qt.lasso(X, y, tau=tau, **own)
        np.testing.assert_array_equal(fits.coef[:, k], alone.coef)
        np.testing.assert_array_equal(fits.residuals[:, k], alone.residuals)
        np.testing.assert_array_equal(fits.predict(X[:3])[:, k], alone.predict(X[:3]))


@pytest.mark.parametrize("tau", [0.5, 0.1, 0.001])
def test_auto_keeps_noise_out_nine_times_in_ten(rng, tau):
    X = 100 + rng.exponential(size=(80, 60)) * rng.uniform(1, 30, 60)
    used = [qt.lasso(X, rng.standard_cauchy(80), tau=tau).coef.any() for _ in range(100)]
    assert sum(used) <= 20
    assert tau < 0.1 or sum(used) >= 2


def test_auto_is_the_pivots_quantile_for_weights_too(rng):
    X, y = problem(150, 40)[0], np.zeros(150)
    weights = rng.uniform(0.1, 30, 150)
    pulls = weights * (0.2 - (rng.random((5000, 150)) < 0.2))
    for intercept in (True, False):
        columns = X + 1 - intercept * np.average(X + 1, axis=0, weights=weights)
        wanted = np.quantile(abs(pulls @ columns).max(axis=1), 0.9)
        for given in (X + 1, sparse.csr_array(X + 1)):
            fit = qt.lasso(
                given, y, tau=0.2, weights=weights, intercept=intercept, standardize=False
            )
            assert fit.lam == pytest.approx(wanted, rel=0.12)


@pytest.mark.parametrize(("rule", "most"), [("auto", 12), ("bic", 15), ("cv", 80)])
def test_the_rules_find_the_columns_in_any_units_of_y(rule, most):
    X, y = problem(300, 500)
    fit, scaled = qt.lasso(X, y, lam=rule), qt.lasso(X, 255 * y + 1000, lam=rule)
    np.testing.assert_array_equal(np.sign(fit.coef[:3]), [1, -1, 1])
    assert np.count_nonzero(fit.coef) <= most
    assert scaled.lam == fit.lam
    np.testing.assert_allclose(scaled.coef, 255 * fit.coef, rtol=1e-9)


@pytest.mark.parametrize("rule", ["auto", "bic", "cv"])
@pytest.mark.parametrize("n", [2, 3, 7])
def test_the_rules_serve_tiny_and_flat_data(rule, n):
    X, y = problem(n, 4)
    assert_optimal(X, y, qt.lasso(X, y, lam=rule))
    assert qt.lasso(np.ones((n, 2)), y, lam=rule).roughness == 0
    np.testing.assert_array_equal(qt.lasso(X, np.full(n, 0.1), lam=rule).fitted, 0.1)


@pytest.mark.parametrize("shape", [(100_000, 50), (400, 25_000)])
def test_x_is_not_copied(shape):
    X, y = problem(*shape)
    qt.lasso(X[:500, :20].copy(), y[:500])
    tracemalloc.start()
    qt.lasso(X, y, lam=len(y) / 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * X.nbytes


@pytest.mark.parametrize("name", ["eyedata.csv.gz", "barro.csv"])
def test_recorded_data_as_they_are(data_file, name):
    X = pd.read_csv(data_file(name)).select_dtypes("number")
    y = X.pop(X.columns[0]).to_numpy()
    for lam in ("auto", 0.3):
        assert_optimal(X.to_numpy(), y, qt.lasso(X.to_numpy(), y, tau=0.25, lam=lam))


@pytest.mark.parametrize("tau", [0.5, 0.8])
def test_long_tied_counts_agree_with_highs_alone_and_on_a_path(rng, tau):
    X = rng.integers(1, 4, (4000, 12)) * (rng.random((4000, 12)) < 0.3)
    y = rng.poisson(1 + X[:, 0] + 0.3 * X[:, 1]).astype(float)
    for fit in qt.lasso(X, y, tau=tau, lam=20), qt.lasso_path(X, y, tau=tau, lams=[200, 5])[1]:
        assert_optimal(X, y, fit)


def test_counts_on_a_sparse_design_take_few_steps_and_few_false_columns():
    rng = np.random.default_rng(0)
    X = sparse.random_array((30_000, 300), density=0.01, format="csr", random_state=rng)
    X.data = np.ceil(3 * X.data)
    y = rng.poisson(np.exp(0.3 * (X[:, :20] @ np.resize([1.0, -1.0, 1.0], 20))))
    fit = qt.lasso(X, y)
    assert np.count_nonzero(fit.coef[20:]) <= 20
    assert np.count_nonzero(fit.coef[:20]) >= 18
    assert fit.steps < 500
