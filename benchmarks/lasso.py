"""The quantile lasso beside scikit-learn and quantreg, on the same inputs in the same run."""

import importlib.util
import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from measure import DATA, best_time, header, once, row, show
from scipy import sparse

import qtrend as qt

BOTH = ("scikit-learn", "quantreg")


def simulate(n, p, used=10, correlation=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if correlation:
        X = (1 - correlation) ** 0.5 * X + correlation**0.5 * rng.standard_normal((n, 1))
    return X, X @ truth(p, used) + rng.standard_t(3, n)


def truth(p, used=10):
    return np.r_[np.resize([1.0, -1.0, 1.0], used), np.zeros(p - used)]


def counts(n, p, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=density, format="csr", rng=rng)
    X.data = np.ceil(3 * X.data)
    return X, X @ truth(p, 50) + 0.3 * rng.standard_t(3, n)


def recorded(name, standardise=True):
    X = pd.read_csv(DATA / f"{name}.csv.gz")
    y, X = X.pop("y").to_numpy(), X.to_numpy()
    return (X - X.mean(0)) / X.std(0) if standardise else X, y


def problems():
    """A label, the data, tau, and the peers that are not known to be far the slower."""
    if (DATA / "eyedata.csv.gz").exists():
        yield "eyedata", *recorded("eyedata"), 0.5, BOTH
        yield "eyedata, not standardised", *recorded("eyedata", False), 0.25, BOTH
        yield "riboflavin", *recorded("riboflavin"), 0.5, BOTH[:1]
    yield "Gaussian", *simulate(500, 2000), 0.5, BOTH[:1]
    yield "Gaussian", *simulate(20_000, 100), 0.5, BOTH[1:]
    yield "Gaussian, every column in use", *simulate(20_000, 100, 100), 0.9, BOTH[1:]
    yield "correlation 0.7", *simulate(1000, 500, 10, 0.7), 0.5, BOTH
    yield "correlation 0.3", *simulate(200, 1000, 10, 0.3), 0.1, BOTH
    yield "Gaussian", *simulate(2000, 20), 0.5, BOTH
    X, y = simulate(10_000, 40)
    yield "whole numbers, tied y", X.round(), y.round(), 0.5, BOTH[1:]


def largest_lam(X, y, tau=0.5):
    pulls = tau - (y < np.quantile(y, tau))
    return abs(X.T @ (pulls - pulls.mean())).max()


def scikit_learn(X, y, tau, lam):
    if not importlib.util.find_spec("sklearn"):
        return None
    from sklearn.linear_model import QuantileRegressor

    model = QuantileRegressor(quantile=tau, alpha=lam / len(y))
    times = [once(lambda: model.fit(X, y))[0]]
    while len(times) < 5 and sum(times) < 1:
        times.append(once(lambda: model.fit(X, y))[0])
    return min(times), model.intercept_, model.coef_


def quantreg(X, y, tau, lam):
    if "quantreg" not in INSTALLED:
        return None
    with tempfile.TemporaryDirectory() as folder:
        given, fitted = Path(folder, "data"), Path(folder, "fit")
        np.vstack([y, X.T]).tofile(given)
        arguments = Path(__file__).with_name("lasso.R"), given, fitted, len(y), tau, lam
        subprocess.run(["Rscript", *map(str, arguments)], check=True)
        result = np.fromfile(fitted)
    return result[0], result[1], result[2:]


def shape(X):
    return f"{X.shape[0]:,} × {X.shape[1]:,}"


def against(names, X, y, fit, seconds):
    """A cell for each peer, and the time of the faster."""
    tau, lam = fit.tau, fit.lam
    cells, fastest = [], np.inf
    for name, peer in zip(BOTH, (scikit_learn, quantreg), strict=True):
        if name not in names or (result := peer(X, y, tau, lam)) is None:
            cells.append("")
            continue
        time, constant, coef = result
        errors = y - constant - X @ coef
        excess = errors @ (tau - (errors < 0)) + lam * abs(coef).sum() - fit.objective
        ratio = time / seconds
        cells.append(f"{show(time)}, **{ratio:.{int(ratio < 10)}f}×**, {excess:+.1g}")
        fastest = min(fastest, time)
    return cells, fastest


def compare(label, X, y, tau, names):
    top = largest_lam(X, y, tau)
    lam, lams = top / 5, top * np.geomspace(1, 0.1, 50)
    seconds, fit = best_time(lambda: qt.lasso(X, y, tau=tau, lam=lam))
    path = best_time(lambda: qt.lasso_path(X, y, tau=tau, lams=lams))[0]
    cells, fastest = against(names, X, y, fit, seconds)
    cost = f"{show(path)}, **{path / fastest:.2f}**" if fastest < np.inf else show(path)
    row(label, shape(X), tau, np.count_nonzero(fit.coef), show(seconds), *cells, cost)


def fits(largest):
    header("Data", "n × p", "τ", "Nonzero", "qtrend", *BOTH, "Path of 50")
    for label, X, *others in problems():
        if np.prod(X.shape) <= largest:
            compare(label, X, *others)


def closest(largest):
    """Where the peers are at their best."""
    from qtrend.sklearn import QuantileLasso

    header("Data", "n × p", "lam", "qtrend", *BOTH, "`QuantileLasso`")
    for label, (X, y), share, names in [
        ("Gaussian", simulate(200, 10), 0.2, BOTH),
        ("Gaussian", simulate(min(largest // 10, 10**5), 10), 0, BOTH[1:]),
        ("Gaussian", simulate(min(largest // 10, 10**6), 10), 0, BOTH[1:]),
        ("sparse, 1% filled", counts(min(largest // 100, 5000), 2000, 0.01), 0.2, BOTH[:1]),
    ]:
        lam = share * largest_lam(X, y)
        qt.lasso(X, y, lam=lam)  # Or loading the kernels would leave 3 runs against the peer's 20.
        seconds, fit = best_time(partial(qt.lasso, X, y, lam=lam))
        wrapped = best_time(partial(QuantileLasso(lam=lam).fit, X, y))[0]
        cells = against(names, X, y, fit, seconds)[0]
        row(label, shape(X), "a fifth" if share else 0, show(seconds), *cells, show(wrapped))


def forms(largest):
    header("n × p", "`lam=`", "`bound=`", '`"auto"`', '`"bic"`', '`"cv"`', "Default path", "3 τ")
    for n, p in [(100, 20), (120, 200), (500, 2000), (20_000, 100)]:
        if n * p <= largest:
            row(f"{n:,} × {p:,}", *time_forms(*simulate(n, p)))


def time_forms(X, y):
    fit = qt.lasso(X, y)
    choices = [{"lam": fit.lam}, {"bound": 5}, {}, {"lam": "bic"}, {"lam": "cv"}]
    calls = [lambda each=each: qt.lasso(X, y, **each) for each in choices]
    calls += [lambda: qt.lasso_path(X, y), lambda: qt.lasso(X, y, tau=[0.1, 0.5, 0.9])]
    return [show(best_time(call)[0]) for call in calls]


def containers(largest):
    header("n × p", "C order", "Fortran order", "float32", "DataFrame", "CSR")
    for n, p in [(120, 200), (71, 4088), (20_000, 100)]:
        if n * p <= largest:
            X, y = simulate(n, p)
            lam = largest_lam(X, y) / 5
            kinds = X, np.asfortranarray(X), X.astype("f4"), pd.DataFrame(X), sparse.csr_array(X)
            calls = [lambda X=each, y=y, lam=lam: qt.lasso(X, y, lam=lam).coef for each in kinds]
            row(shape(X), *(show(best_time(call)[0]) for call in calls))


def rules(largest):
    names = "auto", "bic", "cv"
    header("n × p", "Correlation", "τ", *(f'`"{name}"`' for name in names))
    for n, p, correlation, tau in [
        (100, 20, 0, 0.5),
        (200, 1000, 0, 0.5),
        (200, 1000, 0.5, 0.5),
        (500, 200, 0, 0.9),
        (2000, 50, 0.5, 0.1),
        (400, 200, 0.8, 0.5),
    ]:
        if n * p > largest:
            continue
        scores = []
        for seed in range(8):
            X, y = simulate(n, p, 5, correlation, seed)
            coef = np.array([qt.lasso(X, y, tau=tau, lam=name).coef for name in names])
            lams = largest_lam(X, y, tau) * np.geomspace(1, 0.01, 30)
            best = np.linalg.norm(
                qt.lasso_path(X, y, tau=tau, lams=lams).coef - truth(p, 5), axis=1
            )
            errors = np.linalg.norm(coef - truth(p, 5), axis=1) / best.min()
            scores.append([errors, (coef[:, :5] != 0).sum(1), (coef[:, 5:] != 0).sum(1)])
        cells = (f"{a:.2f}, {b:.1f}, {c:.1f}" for a, b, c in np.mean(scores, axis=0).T)
        row(f"{n:,} × {p:,}", correlation, tau, *cells)


def ties(largest):
    header("Sparse X", "Continuous y", "Counts as y")
    X, y = counts(min(largest // 1000, 10**5), 1000, 0.005)
    tied = np.random.default_rng(1).poisson(np.exp(0.3 * (X @ truth(1000, 50))))
    row(shape(X), *(show(best_time(lambda y=each: qt.lasso(X, y))[0]) for each in (y, tied)))


def traced(X, y, lam):
    """The seconds, the peak of memory and the fit."""
    tracemalloc.start()
    seconds, fit = once(lambda: qt.lasso(X, y, lam=lam))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak, fit


def awkward(n):
    """A label, the data and lam."""
    rng, (X, y) = np.random.default_rng(1), simulate(n, 10)
    yield "continuous y", X, y, 0
    yield "y in two clusters", X, y + 30 * rng.integers(2, size=n), 0
    yield "y 60% zeros", X, np.maximum(y - 1, 0), 0
    yield "X of 0 and 1, whole y", 1.0 * (X > 0), ((X > 0).sum(1) + y / 3).round(), 0
    X, y = counts(n // 4, 200, 0.01)
    yield "sparse X, continuous y", X, y, "auto"
    yield "sparse X, counts as y", X, rng.poisson(np.exp(0.3 * (X @ truth(200, 50)))), "auto"


def growth(largest):
    header("Data", "n × p", "lam", "Time", "Over a tenth's", "Peak beside X", "Over a tenth's")
    n = min(largest // 100, 10**5)
    for (label, *small), (_, X, y, lam) in zip(awkward(n), awkward(10 * n), strict=True):
        before, least = best_time(partial(qt.lasso, *small[:2], lam=lam))[0], traced(*small)[1]
        seconds, peak = once(partial(qt.lasso, X, y, lam=lam))[0], traced(X, y, lam)[1]
        cells = show(seconds), f"{seconds / before:.1f}×", f"{peak / 1e6:.0f} MB"
        row(label, shape(X), lam, *cells, f"{peak / least:.1f}×")


def measure_large(label, X, y, lam):
    size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    seconds, peak, fit = traced(X, y, lam)
    cells = np.count_nonzero(fit.coef), show(seconds), f"{size / 1e6:.0f} MB"
    choice = lam if lam == "auto" else "a fifth"
    row(label, shape(X), choice, *cells, f"{peak / 1e6:.0f} MB", f"**{1 + peak / size:.2f}**")


def large(largest):
    header("X", "n × p", "lam", "Nonzero", "Time", "Size of X", "Peak beside X", "In all, over X")
    for n, p in [(1000, 50_000), (10**6, 50)]:
        if n * p <= largest:
            X, y = simulate(n, p)
            lam = largest_lam(X, y) / 5
            measure_large("C order", X, y, lam)
            measure_large("C order", X, y, "auto")
            measure_large("Fortran order", np.asfortranarray(X), y, lam)
            measure_large("float32", X.astype("f4"), y, lam)
    if largest >= 10**7:
        measure_large("sparse, 0.1% filled", *counts(10**5, 10**5, 0.001), "auto")


INSTALLED = peers.installed()
SECTIONS = [fits, closest, forms, containers, rules, ties, growth, large]
