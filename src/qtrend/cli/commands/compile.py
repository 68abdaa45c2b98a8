"""qtrend compile."""

import time
from collections.abc import Callable
from functools import partial

import click

import qtrend as qt
from qtrend.cli import report

_KINDS = ("trends", "jobs", "additive", "images", "lasso")


@click.command()
@click.argument("kinds", nargs=-1, type=click.Choice(_KINDS))
def compile(kinds: tuple[str, ...]) -> None:
    """Compile the solvers ahead, for a container image or a cluster; or only those of some KINDS.

    The code is kept beside the package, or else in your cache folder; NUMBA_CACHE_DIR names another
    place. It serves processors of this model only, unless NUMBA_CPU_NAME=generic is set both here
    and there.
    """
    for kind in kinds or _KINDS:
        start = time.monotonic()
        for fit in _examples()[kind]:
            fit()
        report.say(f"{kind}: ready in {time.monotonic() - start:.0f} s")


def _examples() -> dict[str, list[Callable[[], object]]]:
    """Small fits that between them run every kernel. Each order and layout has its own."""
    import numpy as np
    from scipy import sparse

    rng = np.random.default_rng(0)
    y = np.sin(np.arange(12_000) / 600) + rng.standard_t(3, 12_000)
    short, X = y[::40] + 9.0 * (np.arange(300) > 150), rng.normal(size=(4000, 12))
    image, chain = y.reshape(100, 120), [(k, k + 1) for k in range(299)]
    close, many = [0.49, 0.5], np.linspace(0.46, 0.54, 9)

    def trends(order: int) -> None:
        qt.trend_filter(y, order=order).changes()
        qt.trend_filter(y, order=order, bound=300.0 ** (1 - order)).segments()
        qt.trend_filter(short, order=order, tau=many, lam=9.0 + np.arange(9) % 2)
        qt.trend_filter(short, order=order, tau=close, bound=1, monotone="increasing")
        qt.trend_filter(short, order=order, curvature="convex", lam=1)
        qt.trend_filter(short, x=np.arange(300) // 2, order=order, lam=1)

    def uses() -> None:
        band = qt.trend_filter(short, tau=[0.05, 0.95])
        band.outliers(), band.interval(), band.forecast(5)
        qt.trend_filter(np.sin(np.arange(24_000) / 2000) + np.tile(y, 2), lam=9).changes()

    def lasso(matrix: object) -> None:
        qt.lasso(matrix, X[:, 0] + y[:4000]).predict(matrix)

    layouts = X, np.asfortranarray(X), X.astype(np.float32), sparse.csr_array(X)
    dummies = sparse.csr_array(np.eye(40)[np.arange(4000) % 40])
    return {
        "trends": [*(partial(trends, order) for order in range(1, 7)), uses],
        "jobs": [
            *(partial(qt.baseline, y[:3000], window=300, order=order) for order in range(1, 5)),
            partial(qt.anomalies, y),
            partial(qt.despike, y),
            partial(qt.despike, image),
            partial(qt.background, image, window=20),
        ],
        "additive": [
            *(partial(qt.additive, X[:, :2], y[:4000], order=order) for order in range(1, 4)),
            partial(qt.decompose, y, period=[24, 168]),
        ],
        "images": [
            partial(qt.denoise, image),
            partial(qt.denoise, image, bound=300),
            partial(qt.denoise, y.reshape(20, 20, 30)),
            *(partial(qt.denoise_graph, short, edges=chain, order=order) for order in (1, 2)),
            partial(qt.dyadic_cart, image),
            partial(qt.dyadic_cart, image, weights=np.abs(image)),
        ],
        "lasso": [partial(lasso, each) for each in (*layouts, dummies)],
    }
