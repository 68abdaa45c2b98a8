"""The additive model as a plain linear program for HiGHS. Shares no code with the package."""

import math

import numpy as np
from oracle import SIGNS, divided_differences, penalty_matrix
from scipy import sparse
from scipy.optimize import linprog


def circular_penalty(sites, order, period):
    """The penalty over the sites and the `order` that follow them round the circle."""
    turns, places = np.divmod(np.arange(len(sites) + order), len(sites))
    wrap = sparse.identity(len(sites), format="csr")[places]
    return penalty_matrix(sites[places] + period * turns, order) @ wrap


def additive_optimum(
    X, y, tau=0.5, order=2, lam=1.0, linear=(), periodic=None, monotone=None, weights=None
):
    """The least objective. X maps names to columns, and columns of text are categories."""
    y = np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    used = ~np.isnan(y) & (weights > 0)
    y, weights = y[used], weights[used]

    def option(value, name, default=None):
        return value.get(name, default) if isinstance(value, dict) else value

    picks, penalties, shapes, prices = [], [], [], []
    for name in X:
        column, period = np.asarray(X[name])[used], option(periodic, name)
        is_text = column.dtype.kind in "OUS"
        sites, site = np.unique(column % period if period else column, return_inverse=True)
        pick = sparse.identity(len(sites), format="csr")[site]
        penalty, shape = sparse.csr_matrix((0, len(sites))), sparse.csr_matrix((0, len(sites)))
        sign = 0 if is_text or period else SIGNS.get(option(monotone, name), 0)
        if name in linear:
            pick = sparse.csr_matrix(np.c_[np.ones(len(y)), column - column.mean()])
            penalty, shape = sparse.csr_matrix((0, 2)), sparse.csr_matrix([[0.0, -sign]])
        elif period:
            penalty = circular_penalty(sites, option(order, name, 2), period)
        elif not is_text:
            if len(sites) > 2:
                penalty = penalty_matrix(sites, option(order, name, 2))
            if sign:
                shape = -sign * divided_differences(sites, 1)
        picks.append(pick), penalties.append(penalty), shapes.append(shape)
        prices += [option(lam, name)] * penalty.shape[0]

    # The unknowns: values, rows above, rows below, jumps up, jumps down.
    pick, penalty = sparse.hstack(picks), sparse.block_diag(penalties)
    n, m, j, eye = len(y), pick.shape[1], len(prices), sparse.identity
    equal = sparse.bmat(
        [[pick, eye(n), -eye(n), None, None], [penalty, None, None, -eye(j), eye(j)]]
    )
    below = sparse.block_diag(shapes) @ sparse.eye(m, m + 2 * n + 2 * j)
    jumps = [(0, 0 if math.isinf(price) else None) for price in prices]
    prices = np.nan_to_num(np.array(prices, float), posinf=0.0)
    result = linprog(
        np.r_[np.zeros(m), tau * weights, (1 - tau) * weights, prices, prices],
        below,
        np.zeros(below.shape[0]),
        equal,
        np.r_[y, np.zeros(j)],
        [(None, None)] * m + [(0, None)] * (2 * n) + jumps * 2,
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
        | {"time_limit": 0.03 * n + 2},  # It can cycle.
    )
    assert result.success, result.message
    return result.fun


def random_model(seed, most_rows=120):
    """Columns, y and options that mix every kind of term with ties, weights and missing rows."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([3, 8, 30, most_rows // 2, most_rows]))
    X, signal = {}, np.zeros(n)
    options = {"order": {}, "lam": {}, "linear": [], "periodic": {}, "monotone": {}}
    for name in "abcd"[: rng.integers(1, 5)]:
        kind = rng.choice(["smooth", "smooth", "periodic", "linear", "text", "copy"])
        column = rng.integers(0, rng.choice([2, 5, 20, 400]), n) * rng.choice([0.25, 1.0])
        if kind == "copy" and X and X["a"].dtype.kind == "f":
            column = X["a"] * rng.choice([1.0, -2.0])
        signal += np.sin(5 * column / (np.ptp(column) + 1) + rng.normal()) * rng.choice([0, 1, 4])
        X[name] = np.array([f"k{each % 7}" for each in column]) if kind == "text" else column
        if kind == "linear":
            options["linear"].append(name)
        elif kind == "periodic":
            options["periodic"][name] = float(rng.choice([2, 7, 24.5]))
        if kind not in ("text", "periodic") and rng.random() < 0.3:
            options["monotone"][name] = str(rng.choice(["increasing", "decreasing"]))
        if kind not in ("text", "linear"):
            options["order"][name] = order = int(rng.integers(1, 4))
            lever = (np.ptp(column) / 10 + 0.1) ** (order - 1)
            lam = rng.choice([0, np.inf, 10 ** rng.uniform(-2.5, 1)], p=[0.05, 0.05, 0.9])
            options["lam"][name] = float(lam * lever)
    y = signal + rng.standard_t(2, n) * rng.choice([0.1, 1])
    y = np.round(y) if rng.random() < 0.35 else y
    y[2:][rng.random(n - 2) < rng.choice([0, 0.1])] = np.nan
    if rng.random() < 0.4:
        options["weights"] = rng.choice([0.5, 1, 3, 0.01], n)
    return X, y, options | {"tau": float(rng.choice([0.5, 0.5, 0.1, 0.75, 0.97]))}
