"""General solvers on the same problems. Each returns its seconds and its curves, or None."""

import importlib.util
import math
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def penalty(n, order, x=None):
    """The matrix whose 1-norm is the roughness, for distinct rising x."""
    x, matrix = np.arange(float(n)) if x is None else x, sparse.identity(n, format="csr")
    for k in range(1, order):
        matrix = sparse.diags(1 / (x[k:] - x[:-k])) @ (matrix[1:] - matrix[:-1])
    return (math.factorial(order - 1) * (matrix[1:] - matrix[:-1])).tocsr().sorted_indices()


def quantreg(y, taus, order, lam, x=None):
    """The time is that of `rq.fit.sfn` alone; with several lams, their total."""
    with tempfile.TemporaryDirectory() as folder:
        given, fitted = Path(folder, "y"), Path(folder, "fit")
        np.r_[y, penalty(len(y), order, x).data].tofile(given)
        repeats = 5 if len(y) * np.size(lam) <= 10**4 else 1
        script = Path(__file__).with_name("quantreg.R")
        arguments = map(str, (script, given, fitted, order, *taus, repeats, *np.atleast_1d(lam)))
        if subprocess.run(["Rscript", *arguments], capture_output=True, check=False).returncode:
            return None
        result = np.fromfile(fitted)
    return result[0], result[1:, None]


def _hinges(y, taus, order, lam):
    """Minimise Σ max(lo·e, hi·e) with e = b - Aθ, subject to Gθ ≥ 0."""
    n = len(y)
    one = sparse.vstack([sparse.identity(n), penalty(n, order)])
    a = sparse.block_diag([one] * len(taus), format="csc")
    b = np.tile(np.r_[y, np.zeros(n - order)], len(taus))
    hi = np.concatenate([np.r_[np.full(n, tau), np.full(n - order, lam)] for tau in taus])
    lo = np.concatenate([np.r_[np.full(n, tau - 1), np.full(n - order, -lam)] for tau in taus])
    return a, b, lo, hi, sparse.kron(np.diff(np.eye(len(taus)), axis=0), sparse.identity(n))


def clarabel(y, taus, order, lam):
    import clarabel as solver

    a, b, lo, hi, gaps = _hinges(y, taus, order, lam)
    # With t ≥ max(e, 0), a hinge is (hi - lo)·t + lo·e.
    eye = sparse.identity(len(b))
    rows = sparse.bmat([[-a, -eye], [None, -eye], [-gaps, None]], format="csc")
    limits, cost = np.r_[-b, np.zeros(rows.shape[0] - len(b))], np.r_[-a.T @ lo, hi - lo]
    settings = solver.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    flat, cones = sparse.csc_matrix((len(cost),) * 2), [solver.NonnegativeConeT(len(limits))]
    start = time.perf_counter()
    solution = solver.DefaultSolver(flat, cost, rows, limits, cones, settings).solve()
    seconds = time.perf_counter() - start
    if "Infeasible" in str(solution.status):
        return None
    return seconds, np.reshape(solution.x[: a.shape[1]], (len(taus), -1)).T


def highs(y, taus, order, lam):
    """On the dual, which is the faster form for it."""
    a, b, lo, hi, _ = _hinges(y, taus, order, lam)
    start = time.perf_counter()
    result = linprog(
        -b, A_eq=a.T, b_eq=np.zeros(len(y)), bounds=np.c_[lo, hi], options={"time_limit": 60}
    )
    return (
        (time.perf_counter() - start, -result.eqlin.marginals[:, None]) if result.success else None
    )


def installed():
    found = {"HiGHS": highs}
    if importlib.util.find_spec("clarabel"):
        found["Clarabel"] = clarabel
    probe = ["Rscript", "-e", "library(quantreg)"]
    if (
        shutil.which("Rscript")
        and not subprocess.run(probe, capture_output=True, check=False).returncode
    ):
        found["quantreg"] = quantreg
    return found


def objective(y, curves, taus, order, lam, x=None):
    residuals = np.asarray(y, float)[:, None] - curves
    loss = np.maximum(np.multiply(taus, residuals), np.subtract(taus, 1) * residuals).sum()
    return loss + lam * abs(penalty(len(y), order, x) @ curves).sum()
