import pickle

import matplotlib.pyplot as plt
import numpy as np
import oracle_graphs as oracle
import pandas as pd
import pytest
from scipy import sparse

import qtrend as qt


def random_edges(rng, nodes, density):
    return np.argwhere(np.triu(rng.random((nodes, nodes)) < density, 1))


@pytest.mark.parametrize("form", ["lam", "bound"])
@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_highs(seed, order, form):
    rng = np.random.default_rng(seed)
    edges, y = random_edges(rng, 20, [0.08, 0.3][seed % 2]), rng.standard_cauchy(20).round(seed)
    y[:: 6 + 20 * (seed % 2)] = np.nan
    weights, edge_weights = rng.uniform(0.2, 3.0, 20), rng.uniform(0.5, 2.0, len(edges))
    matrix, tau = oracle.differences(20, edges, edge_weights, order), [0.5, 0.2, 0.9, 0.5][seed]
    amount = {form: [0.3, 0.05, 0.0, 1.0][seed] / 3**order if form == "lam" else 4.0 * seed}

    fit = qt.denoise_graph(
        y, edges=edges, tau=tau, order=order, weights=weights, edge_weights=edge_weights, **amount
    )

    loss, roughness = oracle.loss_and_roughness(y, fit.fitted, matrix, tau, weights)
    assert (fit.loss, fit.roughness) == pytest.approx((loss, roughness), abs=1e-8)
    best = oracle.optimum(y, matrix, tau, weights=weights, **amount)
    assert fit.objective == pytest.approx(best, abs=1e-6)
    assert roughness <= amount.get("bound", np.inf) + 1e-7


def test_a_lattice_given_as_edges_has_the_lattices_fit(rng):
    y = rng.standard_cauchy((9, 11)).round()
    fit = qt.denoise_graph(y.ravel(), edges=oracle.lattice_edges(y.shape)[0], lam=0.5)
    assert np.array_equal(fit.fitted, qt.denoise(y, lam=0.5).fitted.ravel())


def test_every_way_to_give_the_edges_is_the_same_graph(rng):
    edges, y = random_edges(rng, 30, 0.2), rng.normal(size=30)
    upper = sparse.coo_matrix((np.ones(len(edges)), edges.T), (30, 30))
    expected = qt.denoise_graph(y, edges=edges, lam=0.1).fitted
    for same in (
        upper,
        sparse.csr_array(upper + upper.T + sparse.eye(30)).astype(bool),
        np.vstack([edges, edges[:, ::-1], [[4, 4]]]).astype(float),
        pd.DataFrame(edges),
        set(map(tuple, edges.tolist())),
    ):
        assert np.array_equal(qt.denoise_graph(y, edges=same, lam=0.1).fitted, expected)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("lam", [0.0, 5.0, np.inf, "auto", "bic", "cv"])
def test_lone_nodes_keep_their_value_and_a_component_without_data_is_nan(order, lam):
    y = [2.0, np.nan, 2.0, np.nan, np.nan, 7.0]
    fit = qt.denoise_graph(y, edges=[(0, 1), (1, 2), (3, 4)], order=order, lam=lam)
    np.testing.assert_array_equal(fit.fitted, [2.0, 2.0, 2.0, np.nan, np.nan, 7.0])
    assert qt.denoise_graph([3, 1], edges=[], order=order, lam=lam).fitted.tolist() == [3, 1]


@pytest.mark.parametrize(("order", "lam"), [(1, "auto"), (1, "bic"), (1, "cv"), (2, 0.3)])
def test_numbering_the_nodes_otherwise_changes_nothing(rng, order, lam):
    edges = oracle.lattice_edges((10, 10))[0]
    y, place = (np.arange(100) // 50 * 3 + rng.normal(size=100)).round(), rng.permutation(100)
    fit = qt.denoise_graph(y, edges=edges, order=order, lam=lam)
    moved = qt.denoise_graph(y[place.argsort()], edges=place[edges][::-1], order=order, lam=lam)
    assert moved.lam == fit.lam
    assert np.array_equal(moved.fitted[place], fit.fitted)


def test_order_2_follows_a_slope_and_ignores_a_huge_outlier(rng):
    truth = np.add.outer(np.arange(12.0), np.arange(12.0)).ravel()
    y, edges = truth + rng.normal(size=144), oracle.lattice_edges((12, 12))[0]
    y[40] = 1e15
    errors = [
        np.abs(qt.denoise_graph(y, edges=edges, order=k).fitted - truth).mean() for k in (1, 2)
    ]
    assert errors[1] < min(errors[0], 0.5)


def test_an_outlier_at_a_loose_end_does_not_decide_the_default(rng):
    truth = np.sin(np.arange(200) / 40.0)
    y, edges = truth + 0.3 * rng.normal(size=200), oracle.lattice_edges((200,))[0]
    y[0] = -1e9
    assert np.abs(qt.denoise_graph(y, edges=edges, order=3).fitted - truth).max() < 0.5


@pytest.mark.parametrize(
    ("name", "column", "weights"),
    [("nc_sids", "rate_per_1000", "births"), ("us_counties_1980", "pc_turnout", None)],
)
def test_counties(data_file, name, column, weights):
    nodes, edges = (pd.read_csv(data_file(f"{name}_{part}.csv")) for part in ("nodes", "edges"))
    y, options = nodes[column], {"edges": edges, "weights": nodes.get(weights)}
    for fit in qt.denoise_graph(y, **options), qt.denoise_graph(y, order=2, lam=900, **options):
        assert fit.fitted.index.equals(y.index)
        assert fit.fitted.max() < y.max()
        assert fit.duality_gap < 1e-8 * fit.objective


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": [(0, 3)]}, r"edges is \[0 3\] at position 0; .* from 0 to 2"),
        ({"edges": [(0, 0.5)]}, "pairs of positions"),
        ({"edges": [("a", "b")]}, "real numbers"),
        ({"edges": np.eye(3)}, r"shape \(3, 3\)"),
        ({"edges": sparse.eye(4)}, "square adjacency"),
        ({"edges": sparse.eye(3), "edge_weights": [1]}, "leave edge_weights out"),
        ({"edges": [(0, 1)], "edge_weights": [1, 2]}, "2 values for 1 edges"),
        ({"edges": [(0, 1)], "edge_weights": [-1]}, "edge_weights is -1"),
        ({"edges": [(0, 1), (1, 0)], "edge_weights": [1, 2]}, "no direction"),
    ],
)
def test_bad_edges_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        qt.denoise_graph([1, 2, 3], **options)


def test_graphs_that_would_fill_their_factors_are_refused(rng):
    y, star = rng.normal(size=20_000), np.column_stack([np.arange(20_000), np.zeros(20_000)])
    with pytest.raises(ValueError, match="so many neighbours"):
        qt.denoise_graph(y, edges=star, order=2, lam=1)
    with pytest.raises(ValueError, match="nodes across"):
        qt.denoise_graph(y, edges=rng.integers(0, 20_000, (60_000, 2)), order=2, lam=1)


@pytest.mark.parametrize("amount", [{"lam": 0.0}, {"lam": 0.2}, {"bound": 5.0}])
def test_neighbours_agree_with_highs_where_rows_repeat(rng, amount):
    points, node = rng.random((15, 2)), np.append(np.arange(15), rng.integers(0, 15, 10))
    y, weights = rng.standard_cauchy(25), rng.uniform(0.5, 2.0, 25)
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort()[:, 1:4]
    edges = {tuple(sorted((i, j))) for i in range(15) for j in nearest[i]}
    fit = qt.denoise_neighbours(points[node], y, k=3, tau=0.3, weights=weights, **amount)
    matrix = oracle.differences(15, list(edges))
    best = oracle.optimum(y, matrix, 0.3, weights=weights, node=node, **amount)
    assert fit.objective == pytest.approx(best, abs=1e-7)
    assert np.array_equal(fit.predict(points[node]), fit.fitted)


def test_neighbours_predict_quantiles_that_do_not_cross(rng):
    X, new = rng.random((2, 1500, 2))
    y = 5.0 * (X[:, 0] > 0.5) + rng.standard_cauchy(1500)
    predicted = qt.denoise_neighbours(X, y, tau=[0.25, 0.5, 0.75]).predict(new)
    truth = 5.0 * (new[:, :1] > 0.5) + [-1.0, 0.0, 1.0]
    assert (np.median(np.abs(predicted - truth), axis=0) < 0.3).all()
    assert (np.diff(predicted) >= 0.0).all()


def test_neighbours_treat_weights_as_shuffled_repeats(rng):
    X, weights = rng.integers(0, 8, (90, 2)), rng.integers(0, 4, 90)
    y = X[:, 0] + rng.normal(size=90)
    rows = rng.permutation(np.repeat(np.arange(90), weights))
    weighted, repeated = (
        qt.denoise_neighbours(X, y, weights=weights),
        qt.denoise_neighbours(X[rows], y[rows]),
    )
    assert repeated.lam == weighted.lam
    assert np.array_equal(repeated.predict(X), weighted.fitted)


def test_neighbours_speak_in_the_callers_table():
    table = pd.DataFrame(
        {"a": [0, 1, 5, 6, np.nan], "b": 0, "y": [1, 1, 4, 4, np.nan]}, list("vwxyz")
    )
    fit = pickle.loads(pickle.dumps(qt.denoise_neighbours(table[["a", "b"]], table.y, k=1)))
    pd.testing.assert_series_equal(fit.fitted, table.y)
    assert fit.predict(pd.DataFrame({"b": [9], "a": [7]}, ["new"])).to_dict() == {"new": 4.0}
    assert fit.predict(np.empty((0, 2))).shape == (0,)
    with pytest.raises(ValueError, match="column 'a' of X is nan at position 4"):
        fit.predict(table)
    with pytest.raises(ValueError, match="different indexes"):
        qt.denoise_neighbours(table[["b"]], table.y[::-1])
    with pytest.raises(ValueError, match="k is 0"):
        qt.denoise_neighbours(table[["b"]], table.y, k=0)


def test_plots_show_the_fitted_values(rng):
    X, y = rng.random((30, 2)), rng.normal(size=30)
    graph = qt.denoise_graph(y, edges=random_edges(rng, 30, 0.1), lam=0.2)
    plane, line = (qt.denoise_neighbours(each, y, lam=0.1) for each in (X, X[:, 0]))
    assert np.array_equal(graph.plot(positions=X)[1].collections[-1].get_array(), graph.fitted)
    assert np.array_equal(graph.plot()[0].lines[1].get_ydata(), np.sort(graph.fitted))
    assert np.array_equal(plane.plot()[1].collections[-1].get_array(), plane.fitted)
    assert np.array_equal(line.plot()[0].lines[1].get_ydata(), line.fitted[X[:, 0].argsort()])
    plt.close("all")
