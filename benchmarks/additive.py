"""Additive models beside qgam and HiGHS, and on long tables."""

import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import DATA, ROOT, afresh, best_time, header, once, peak_memory, row, show

import qtrend as qt

sys.path.append(str(ROOT / "tests" / "support"))
from oracle import check_loss
from oracle_additive import additive_optimum

SHAPES = [
    lambda x: np.sin(2 * np.pi * x),
    lambda x: 4 * np.abs(x - 0.4),
    lambda x: 2 * np.exp(-60 * (x - 0.6) ** 2),
    lambda x: x,
    lambda x: 0 * x,
]


def simulate(n, p):
    """Each column is 0 … n-1 in an order of its own."""
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile(np.arange(float(n)), (p, 1)), axis=1).T
    truth = sum(SHAPES[j % len(SHAPES)](X[:, j] / n) for j in range(p))
    return X, truth + 0.5 * rng.standard_t(2, n), truth


def tables():
    if (path := DATA / "yardsticks" / "regression.json.gz").exists():
        for name, table in json.loads(gzip.decompress(path.read_bytes())).items():
            y = np.array(table["columns"].pop(table["response"]), float)
            yield name, np.array(list(table["columns"].values()), float).T, y, table["qgam"]


def held_out(X, y, tau):
    folds, total = np.arange(len(y)) % 3, 0.0
    for fold in range(3):
        train, test = X[folds != fold], X[folds == fold]
        fit = qt.additive(train, y[folds != fold], tau=tau)
        total += check_loss(
            y[folds == fold], fit.predict(test.clip(train.min(0), train.max(0))), tau
        )
    return total


def accuracy(_largest):
    header("Table", "n × p", "τ = 0.5", "τ = 0.9")
    ratios = []
    for name, X, y, qgam in tables():
        ratios.append([held_out(X, y, tau) / qgam[str(tau)] for tau in (0.5, 0.9)])
        row(name, f"{len(y):,} × {X.shape[1]}", *(f"{each:.3f}" for each in ratios[-1]))
    if ratios:
        row("Geometric mean", "", *(f"**{each:.3f}**" for each in np.exp(np.log(ratios).mean(0))))


def qgam_seconds(X, y):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(given := Path(folder, "table"), np.c_[y, X])
        command = ["Rscript", Path(__file__).with_suffix(".R"), given, "0.5"]
        done = subprocess.run(command, capture_output=True, check=False)
    return None if done.returncode else float(done.stdout)


def qgam(_largest):
    header("Table", "qtrend", "qgam", "Ratio")
    ratios = []
    for name, X, y, _ in tables() if shutil.which("Rscript") else ():
        X, y = X[np.arange(len(y)) % 3 > 0], y[np.arange(len(y)) % 3 > 0]
        if theirs := qgam_seconds(X, y):
            ours = best_time(lambda X=X, y=y: qt.additive(X, y).fitted)[0]
            ratios.append(theirs / ours)
            row(name, show(ours), show(theirs), f"{ratios[-1]:.0f}×")
    if ratios:
        row("Median", "", "", f"**{np.median(ratios):.0f}×**")


def highs(_largest):
    header(
        "n", "Order", "lam", "Knots", "qtrend", "HiGHS", "Ratio", "HiGHS's objective, above ours"
    )
    for n, order, lam in (2000, 1, 4.0), (500, 2, 50.0), (2000, 2, 250.0), (500, 3, 1000.0):
        X, y, _ = simulate(n, 4)
        options = {"order": order, "lam": lam}
        ours, fit = best_time(partial(qt.additive, X, y, **options))
        knots = sum(len(term.knots) for term in fit.terms.values())
        try:
            theirs, best = once(partial(additive_optimum, dict(enumerate(X.T)), y, **options))
            cells = show(theirs), f"**{theirs / ours:.0f}×**", f"{best / fit.objective - 1:+.0e}"
        except AssertionError:
            cells = "fails", "", ""
        row(f"{n:,}", order, f"{lam:g}", knots, show(ours), *cells)


def one_long(n):
    qt.additive(*simulate(20_000, 2)[:2])
    X, y, truth = simulate(n, 10)
    memory, (seconds, fit) = peak_memory(lambda: once(lambda: qt.additive(X, y)))
    knots = sum(len(term.knots) for term in fit.terms.values())
    return (
        show(seconds),
        f"{memory / 1e6:.0f} MB",
        knots,
        f"{qt.huber_error(fit.fitted, truth):.2g}",
    )


def long(largest):
    header("n", "Time", "Memory beyond the data", "Knots", "Error")
    for n in 10**4, 10**5, 10**6:
        if n <= largest:
            row(f"{n:,}", *afresh(one_long, n))


SECTIONS = [accuracy, qgam, highs, long]
