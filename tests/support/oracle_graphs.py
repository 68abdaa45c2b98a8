"""Fits on lattices and graphs as plain linear programs. Shares no code with the package."""

import itertools

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def lattice_edges(shape, spacing=1.0, channel_axis=None):
    """The pairs of cells that share a face, and each face's area."""
    axes = [axis for axis in range(len(shape)) if axis != channel_axis]
    sides = dict(zip(axes, np.broadcast_to(spacing, len(axes)), strict=True))
    number = {cell: k for k, cell in enumerate(np.ndindex(*shape))}
    edges, areas = [], []
    for cell, axis in itertools.product(number, axes):
        beside = tuple(index + (each == axis) for each, index in enumerate(cell))
        if beside in number:
            edges.append((number[cell], number[beside]))
            areas.append(np.prod(list(sides.values())) / sides[axis])
    return np.array(edges, int).reshape(-1, 2), np.array(areas)


def differences(nodes, edges, edge_weights=None, order=1):
    """The matrix whose product with a fit has the roughness as its 1-norm."""
    signs = np.zeros((len(edges), nodes))
    for row, (first, second) in enumerate(edges):
        signs[row, first] += 1.0
        signs[row, second] -= 1.0
    weighted = signs if edge_weights is None else np.asarray(edge_weights)[:, None] * signs
    matrix = np.linalg.matrix_power(signs.T @ weighted, order // 2)
    return weighted @ matrix if order % 2 else matrix


def _observed(y, weights):
    y = np.ravel(y).astype(float)
    weights = np.ones(len(y)) if weights is None else np.ravel(weights)
    return np.nan_to_num(y), np.where(np.isnan(y), 0.0, weights)


def loss_and_roughness(y, fitted, matrix, tau, weights=None):
    (y, weights), fitted = _observed(y, weights), np.nan_to_num(np.ravel(fitted))
    loss = weights @ np.maximum(tau * (y - fitted), (tau - 1.0) * (y - fitted))
    return loss, np.abs(matrix @ fitted).sum()


def optimum(y, matrix, tau, lam=0.0, bound=None, weights=None, node=None):
    """The least objective. Row i of y lies at `node[i]`, or else at node i."""
    y, weights = _observed(y, weights)
    (edges, nodes), rows = matrix.shape, len(y)
    at = np.eye(nodes)[np.arange(rows) if node is None else node]
    hinges = sparse.eye(rows + edges)
    equations = sparse.hstack([sparse.csr_array(np.vstack([at, matrix])), hinges, -hinges])
    free, zero, one = np.zeros(nodes), np.zeros(rows), np.ones(edges)
    spent = np.concatenate([free, zero, one, zero, one])
    result = linprog(
        np.concatenate([free, tau * weights, lam * one, (1.0 - tau) * weights, lam * one]),
        A_eq=equations,
        b_eq=np.concatenate([y, 0.0 * one]),
        A_ub=None if bound is None else [spent],
        b_ub=None if bound is None else [bound],
        bounds=[(None, None)] * nodes + [(0.0, None)] * (2 * (rows + edges)),
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert result.status == 0, result.message
    return result.fun
