"""L1 quantile regression as a plain linear program for HiGHS. It shares no code with qtrend."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def loss(residuals, tau, weights=1.0):
    return float(np.sum(weights * np.maximum(tau * residuals, (tau - 1) * residuals)))


def solve(X, y, tau=0.5, lam=0.0, bound=None, weights=None, intercept=True):
    """The coefficients and the intercept."""
    n, p = X.shape
    X, eye = sparse.csc_matrix(X, dtype=float), sparse.identity(n)
    w = np.ones(n) if weights is None else np.asarray(weights, float)
    ones = np.full((n, 1), float(intercept))
    size = np.r_[np.ones(2 * p), np.zeros(2 * n + 2)]
    result = linprog(
        lam * size + np.r_[np.zeros(2 * p + 2), tau * w, (1 - tau) * w],
        A_eq=sparse.hstack([X, -X, ones, -ones, eye, -eye]),
        b_eq=y,
        A_ub=None if bound is None else size[None],
        b_ub=None if bound is None else [bound],
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not result.success:
        return None
    return result.x[:p] - result.x[p : 2 * p], (result.x[2 * p] - result.x[2 * p + 1]) * intercept


def objective(X, y, coef, constant, tau=0.5, lam=0.0, weights=None):
    residuals = y - constant - X @ coef
    return loss(residuals, tau, 1.0 if weights is None else weights) + lam * np.abs(coef).sum()


def optimum(X, y, tau=0.5, lam=0.0, bound=None, weights=None, intercept=True):
    return objective(X, y, *solve(X, y, tau, lam, bound, weights, intercept), tau, lam, weights)
