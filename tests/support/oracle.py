"""The estimators as plain linear programs for HiGHS. Shares no code with the package."""

import math

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

SIGNS = {"increasing": 1, "decreasing": -1, "convex": 1, "concave": -1}


def divided_differences(sites, level):
    matrix = sparse.identity(len(sites), format="csr")
    for k in range(1, level + 1):
        if matrix.shape[0] <= 1:
            return sparse.csr_matrix((0, len(sites)))
        matrix = sparse.diags(1 / (sites[k:] - sites[:-k])) @ (matrix[1:] - matrix[:-1])
    return matrix.tocsr()


def penalty_matrix(sites, order):
    slopes = math.factorial(order - 1) * divided_differences(sites, order - 1)
    return slopes[1:] - slopes[:-1] if slopes.shape[0] else slopes


def check_loss(y, fitted, tau, weights=1.0):
    residuals = np.asarray(y, float) - fitted
    return float(np.nansum(weights * np.maximum(tau * residuals, (tau - 1) * residuals)))


def optimum(y, x=None, tau=0.5, order=2, lam=None, bound=None, weights=None, **shapes):
    """The least objective, over curves that do not cross."""
    y = np.asarray(y, float)
    x = np.arange(len(y), dtype=float) if x is None else np.asarray(x, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    used = ~np.isnan(y) & (weights > 0)
    y, weights = y[used], weights[used]
    sites, site = np.unique(x[used], return_inverse=True)
    taus = np.atleast_1d(tau)
    amounts = np.broadcast_to(lam if bound is None else bound, taus.shape)[taus.argsort()]
    taus = np.sort(taus)

    # Each curve has the unknowns: values, rows above, rows below, jumps up, jumps down.
    n, m, penalty = len(y), len(sites), penalty_matrix(sites, order)
    j, eye, each = penalty.shape[0], sparse.identity, sparse.identity(len(taus))
    pick = sparse.csr_matrix((np.ones(n), (np.arange(n), site)), (n, m))
    equal = sparse.bmat(
        [[pick, eye(n), -eye(n), None, None], [penalty, None, None, -eye(j), eye(j)]]
    )
    values = sparse.eye(m, m + 2 * n + 2 * j)
    jumps = np.r_[np.zeros(m + 2 * n), np.ones(2 * j)]
    costs = [
        np.r_[np.zeros(m), t * weights, (1 - t) * weights, np.zeros(2 * j)]
        + (amount if bound is None else 0) * jumps
        for t, amount in zip(taus, amounts, strict=True)
    ]
    below = [sparse.kron(-np.diff(np.eye(len(taus)), axis=0), values)]
    for level, name in enumerate(["monotone", "curvature"], 1):
        if shapes.get(name):
            rows = -SIGNS[shapes[name]] * divided_differences(sites, level) @ values
            below.append(sparse.kron(each, rows))
    limits = np.zeros(sum(block.shape[0] for block in below))
    if bound is not None:
        below.append(sparse.kron(each, jumps[None, :]))
        limits = np.r_[limits, amounts]
    result = linprog(
        np.concatenate(costs),
        sparse.vstack(below),
        limits,
        sparse.kron(each, equal),
        np.tile(np.r_[y, np.zeros(j)], len(taus)),
        ([(None, None)] * m + [(0, None)] * (2 * n + 2 * j)) * len(taus),
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert result.success, result.message
    return result.fun


def polynomial_optimum(y, tau, order):
    """The least loss of one polynomial of degree order-1, from the dual linear program."""
    design = np.vander(np.linspace(-1, 1, len(y)), order)
    return -linprog(-y, A_eq=design.T, b_eq=np.zeros(order), bounds=(tau - 1, tau)).fun
