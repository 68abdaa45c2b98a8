"""Lattices and graphs: warm public calls, certificate included, beside the peers."""

import os
from importlib.util import find_spec
from unittest import mock

import numpy as np
import pandas as pd
from measure import DATA, afresh, best_time, header, once, peak_memory, row, show
from scipy.ndimage import median_filter, zoom
from skimage import color, data
from skimage.restoration import denoise_tv_chambolle

import qtrend as qt

TUNED_ON = ["camera", "coins", "moon", "text"]
OTHERS = ["astronaut", "brick", "cell", "chelsea", "coffee", "grass", "page", "rocket"]


def picture(name):
    image = getattr(data, name)()
    return color.rgb2gray(image) if image.ndim == 3 else image / 255.0


def noisy(side, kind="float", name="camera"):
    clean = picture(name)
    clean = zoom(clean, np.divide(side, clean.shape), order=1)
    y = clean + 0.1 * np.random.default_rng(0).standard_cauchy(clean.shape)
    return y if kind == "float" else np.clip(255.0 * y, 0, 255).round().astype(np.uint8)


def objective(y, fitted, lam):
    steps = sum(np.abs(np.diff(fitted, axis=axis)).sum() for axis in range(y.ndim))
    return np.abs(y - fitted).sum() / 2.0 + lam * steps


def bisect_with_maxflow(y, lam):
    """Each cut halves every pixel's range of levels. A neighbour in another range only pulls."""
    import maxflow

    values, rank = np.unique(y, return_inverse=True)
    rank, low = rank.reshape(y.shape), np.zeros(y.shape, int)
    for bit in reversed(range((len(values) - 1).bit_length())):
        graph = maxflow.Graph[float](y.size, 2 * y.size)
        nodes, pull = graph.add_grid_nodes(y.shape), np.where(rank >= low + 2**bit, 0.5, -0.5)
        for axis in range(2):
            side = np.sign(np.diff(low, axis=axis, append=np.take(low, [-1], axis)))
            pull += lam * (side - np.roll(side, 1, axis))
            # Only the edges within a range are added, so that none has a capacity of 0.
            tails = np.delete(nodes, -1, axis)[np.delete(side, -1, axis) == 0]
            prices = np.full(len(tails), lam)
            graph.add_edges(tails, tails + (y.shape[1], 1)[axis], prices, prices)
        graph.add_grid_tedges(nodes, np.maximum(-pull, 0.0), np.maximum(pull, 0.0))
        graph.maxflow()
        low += 2**bit * graph.get_grid_segments(nodes)
    return values[low].astype(float)


def on_one_thread(call):
    with mock.patch.dict(os.environ, QTREND_THREADS="1"):
        return min(once(call)[0] for _ in range(2))


def cuts(largest):
    if not find_spec("maxflow"):
        return
    header("Image", "lam", "One thread", "All cores", "PyMaxflow", "Ratios", "Its objective")
    for side in [side for side in (64, 512, 1024) if side**2 <= largest]:
        for kind, lam in [(kind, lam) for kind in ("float", "8-bit") for lam in (0.4, 1.5)]:
            compare_cuts(f"{side}², {kind}", noisy(side, kind), lam)


def compare_cuts(label, y, lam):
    seconds, fit = best_time(lambda: qt.denoise(y, lam=lam))
    alone = on_one_thread(lambda: qt.denoise(y, lam=lam))
    theirs, fitted = once(lambda: bisect_with_maxflow(y, lam))
    ratios = f"**{theirs / alone:.1f}×**, **{theirs / seconds:.1f}×**"
    excess = objective(y, fitted, lam) / fit.objective - 1.0
    row(label, lam, show(alone), show(seconds), show(theirs), ratios, f"{excess:+.0e}")


def clarabel(largest):
    if not find_spec("cvxpy"):
        return
    import cvxpy as cp

    side, lam = min(512, int(largest**0.5)), 0.4
    y, theta = noisy(side), cp.Variable((side, side))
    steps = sum(cp.sum(cp.abs(cp.diff(theta, axis=axis))) for axis in range(2))
    problem = cp.Problem(cp.Minimize(cp.sum(cp.abs(y - theta)) / 2.0 + lam * steps))
    problem.solve(cp.CLARABEL)
    theirs = problem.solver_stats.solve_time
    seconds, fit = best_time(lambda: qt.denoise(y, lam=lam))
    alone = on_one_thread(lambda: qt.denoise(y, lam=lam))
    header("Image", "lam", "One thread", "All cores", "Clarabel", "Ratios", "Its objective")
    ratios = f"**{theirs / alone:.0f}×**, **{theirs / seconds:.0f}×**"
    excess = objective(y, theta.value, lam) / fit.objective - 1.0
    row(f"{side}², float", lam, show(alone), show(seconds), show(theirs), ratios, f"{excess:+.0e}")


def cost(label, call, **options):
    """A search, beside one penalised fit at the lam that it finds."""
    seconds, fit = once(lambda: call(**options))
    one = best_time(lambda: call(lam=fit.lam))[0]
    asked = "bound" if "bound" in options else f"lam={options['lam']!r}"
    row(label, asked, f"{fit.lam:.3g}", show(seconds), f"**{seconds / one:.1f}**")


def searches(largest):
    side, n = min(512, int(largest**0.5)), min(10**6, largest)
    y, rng = noisy(side, name="astronaut"), np.random.default_rng(0)
    series = np.cos(6 * np.pi * np.arange(n) / n) + rng.standard_cauchy(n)
    cases = {
        f"{side}² image": (lambda **options: qt.denoise(y, **options), (0.33, 0.7, 1.5)),
        f"Order-1 trend, n = {n:,}": (
            lambda **options: qt.trend_filter(series, order=1, **options),
            (3.0, 15.0, 50.0),
        ),
    }
    header("Data", "Asked for", "lam found", "Time", "In penalised fits")
    for label, (call, lams) in cases.items():
        bounds = [1.013 * call(lam=lam).roughness for lam in lams]
        call(bound=bounds[0])
        for bound in bounds:
            cost(label, call, bound=bound)
        for rule in ("auto", "bic", "cv") if "image" in label else ():
            cost(label, call, lam=rule)


def waves(shape):
    y = np.random.default_rng(0).standard_cauchy(shape)
    y *= 0.1
    y += np.sin(sum(np.ogrid[tuple(map(slice, shape))]) / 20.0)
    return y


def denoise_waves(shape):
    qt.denoise(waves((30,) * len(shape)))

    def call():
        y = waves(shape)
        return once(lambda: qt.denoise(y).lam)

    return peak_memory(call)


def large(largest):
    header("Cells", "Time, default lam", "lam", "Peak bytes a cell, y included")
    for shape in [each for each in ((4096,) * 2, (256,) * 3) if np.prod(each) <= largest]:
        memory, (seconds, lam) = afresh(denoise_waves, shape)
        row(
            " × ".join(map(str, shape)), show(seconds), f"{lam:.3g}", round(memory / np.prod(shape))
        )


def graphs(largest):
    header("Call", "Nodes", "Given lam", "Default lam")

    def both(label, nodes, call):
        call(lam=0.3)
        seconds, fit = once(call)
        row(label, f"{nodes:,}", show(best_time(lambda: call(lam=fit.lam))[0]), show(seconds))

    def counties(name, column, order):
        y, edges = (pd.read_csv(DATA / f"{name}_{part}.csv") for part in ("nodes", "edges"))
        label, options = f"`denoise_graph`, {name}, order {order}", {"edges": edges, "order": order}
        both(label, len(y), lambda **lam: qt.denoise_graph(y[column], **options, **lam))

    def scattered(n):
        rng = np.random.default_rng(0)
        X = rng.random((n, 2))
        y = np.sin(6.0 * X[:, 0]) + (X[:, 1] > 0.5) + 0.3 * rng.standard_cauchy(n)
        both("`denoise_neighbours`", n, lambda **lam: qt.denoise_neighbours(X, y, **lam))

    for name, column in ("nc_sids", "rate_per_1000"), ("us_counties_1980", "pc_turnout"):
        for order in (1, 2) if (DATA / f"{name}_nodes.csv").exists() else ():
            counties(name, column, order)
    for n in 1000, min(100_000, largest):
        scattered(n)


def errors(largest):
    rng = np.random.default_rng(0)
    noises = {
        "20% salt and pepper": lambda x: np.where(
            rng.random(x.shape) < 0.2, rng.integers(0, 2, x.shape), x
        ),
        "Cauchy, scale 0.05": lambda x: x + 0.05 * rng.standard_cauchy(x.shape),
        "Gaussian, sd 0.1": lambda x: x + 0.1 * rng.normal(size=x.shape),
    }
    for label, spoil in noises.items():
        header(label, "lam", "`denoise`", "Median filter", "`denoise_tv_chambolle`")
        for name in OTHERS + TUNED_ON:
            whole = picture(name)
            top, left = (max(side - 256, 0) // 2 for side in whole.shape)
            clean = whole[top : top + 256, left : left + 256]
            y = spoil(clean)
            fit, inside = qt.denoise(y), np.clip(y, 0.0, 1.0)
            rivals = [
                [fit.fitted],
                [median_filter(y, size) for size in (3, 5, 7, 9)],
                [denoise_tv_chambolle(inside, weight) for weight in np.geomspace(0.03, 1.0, 11)],
            ]
            best = [255.0 * min(np.mean((each - clean) ** 2) for each in r) ** 0.5 for r in rivals]
            cells = [f"**{each:.1f}**" if each == min(best) else f"{each:.1f}" for each in best]
            row(name + " †" * (name in TUNED_ON), f"{fit.lam:.2f}", *cells)


SECTIONS = [cuts, clarabel, searches, large, graphs, errors]
