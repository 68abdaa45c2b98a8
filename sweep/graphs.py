"""Lattices and graphs of each order, against HiGHS."""

from unittest import mock

import numpy as np
import oracle_graphs as oracle

import qtrend as qt
from qtrend._graph.solvers import guess


def draw_y(rng, shape):
    steps = rng.integers(0, 3, shape).astype(float)
    y = [rng.standard_cauchy(shape), rng.normal(size=shape), steps, steps * (steps > 1)][
        rng.integers(4)
    ]
    y = np.round(y * 1024) / 1024  # So that the offset and scale below are exact.
    y[rng.random(shape) < rng.choice([0.0, 0.0, 0.2, 0.7])] = np.nan
    y.flat[rng.integers(y.size)] = 1.0
    return y


def draw_weights(rng, y):
    spread = 10.0 ** rng.uniform(-2, 2, y.shape)
    weights = [np.ones(y.shape), rng.integers(0, 4, y.shape) * 1.0, spread][rng.integers(3)]
    weights[y == 1.0] += not weights[~np.isnan(y)].any()
    return weights


def draw_lattice(rng):
    shape = tuple(rng.integers(1, [12, 7, 4, 3][(axes := rng.integers(4))] + 1, axes + 1))
    channel_axis = int(rng.integers(len(shape))) if axes and rng.random() < 0.3 else None
    spacing = rng.choice([1.0, 1.0, 0.1, 3.0], len(shape) - (channel_axis is not None))
    matrix = oracle.differences(np.prod(shape), *oracle.lattice_edges(shape, spacing, channel_axis))
    options = {"spacing": spacing, "channel_axis": channel_axis}
    return shape, matrix, lambda y, **more: qt.denoise(y, **options, **more)


def draw_graph(rng):
    nodes, order = int(rng.integers(1, 25)), int(rng.choice([1, 1, 2, 3, 4]))
    edges = np.argwhere(np.triu(rng.random((nodes, nodes)) < rng.choice([0.08, 0.2, 0.9]), 1))
    weights = 10.0 ** rng.uniform(-1, 1, len(edges)) if rng.random() < 0.5 else None
    options = {"edges": edges, "edge_weights": weights, "order": order}
    matrix = oracle.differences(nodes, edges, weights, order)
    return (nodes,), matrix, lambda y, **more: qt.denoise_graph(y, **options, **more)


def check(rng):
    shape, matrix, solve = (draw_lattice, draw_graph)[rng.integers(2)](rng)
    y = draw_y(rng, shape)
    weights = draw_weights(rng, y)
    tau = rng.choice([0.5, 0.5, 0.25, 0.9, 0.01, 0.999, rng.uniform()])
    scale, heavy = 2.0 ** rng.choice([0, 0, -200, 40], 2)
    offset = rng.choice([0.0, 0.0, 2.0**20])
    pull = np.abs(matrix).sum(axis=0).max(initial=0.0) or 1.0
    if rng.random() < 0.6:
        lam = rng.choice([0.0, 0.25, 0.5, 1.0, 10.0 ** rng.uniform(-3, 3) / pull])
        form, scaled = {"lam": lam}, {"lam": lam * heavy}
    else:
        share = rng.choice([0.0, 1.0, 2.0, 1e-3, rng.uniform(), rng.uniform() ** 3])
        bound = share * np.abs(matrix @ np.nan_to_num(y).ravel()).sum()
        form, scaled = {"bound": bound}, {"bound": bound * scale}

    # Lattices this small would never start from a guess.
    with mock.patch.object(guess, "_FEWEST_NODES", rng.choice([2, 10**9])):
        fit = solve((y + offset) * scale, tau=tau, weights=weights * heavy, **scaled)

    fitted = fit.fitted / scale - offset
    loss, roughness = oracle.loss_and_roughness(y, fitted, matrix, tau, weights)
    best = oracle.optimum(y, matrix, tau, weights=weights, **form)
    rounding = 1e-14 * (offset + np.nanmax(np.abs(y))) * np.abs(matrix).sum()
    allowed = 1e-7 * (weights.sum() + best) + form.get("lam", 0.0) * rounding
    assert not np.isnan(fitted[~np.isnan(y) & (weights > 0.0)]).any()
    assert abs(loss + form.get("lam", 0.0) * roughness - best) <= allowed
    assert abs(fit.objective / scale / heavy - best) <= allowed
    assert roughness <= form.get("bound", np.inf) * (1.0 + 1e-9) + rounding
