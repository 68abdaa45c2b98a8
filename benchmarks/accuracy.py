"""The default's mean squared error over that of the best fixed lam, both averaged over draws."""

import numpy as np
from measure import header, row
from scipy import stats
from scipy.signal import lfilter

import qtrend as qt

SEED = 1000
"""The rule was designed on seeds below this."""

# These played no part in the rule's design, apart from the pilot's crowding.
UNSEEN_SIGNALS = {
    "heavisine": lambda t: 2 * np.sin(4 * np.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t),
    "three bumps": lambda t: sum(
        h * np.exp(-(((t - c) / w) ** 2))
        for h, c, w in [(3, 0.2, 0.08), (2, 0.55, 0.02), (4, 0.8, 0.04)]
    ),
    "growth": lambda t: 5 * np.sqrt(t) + 2 / (1 + np.exp(-40 * (t - 0.7))),
    "sawtooth": lambda t: 3 * (4 * t % 1),
}
UNSEEN_NOISES = [
    ("Laplace", stats.laplace, 0.5),
    ("exponential", stats.expon, 0.8),
    ("logistic", stats.logistic(0, 0.5), 0.1),
]


def ratio(draw, draws, tau, order, x=None, least=0.3):
    data = [draw(np.random.default_rng(SEED + k)) for k in range(draws)]
    n = len(data[0][0])
    lams = np.geomspace(least, max(n**order / 10**order, n**order / 4 * (n < 500)), 16 + 12 * order)
    options = {"x": x, "tau": tau, "order": order}
    fixed = [
        [np.mean((fit.fitted - truth) ** 2) for fit in qt.trend_path(y, lams=lams, **options)]
        for y, truth in data
    ]
    chosen = [np.mean((qt.trend_filter(y, **options).fitted - q) ** 2) for y, q in data]
    return np.mean(chosen) / np.mean(fixed, axis=0).min()


def table(corner, columns, rows):
    """`rows` maps a label to the arguments of `ratio` for each column."""
    header(corner, *columns)
    results = []
    for label, cells in rows.items():
        results.append([ratio(*cell) for cell in cells])
        row(label, *(f"{each:.2f}" for each in results[-1]))
    row("**Geometric mean**", *(f"**{each:.2f}**" for each in stats.gmean(results)))


def scenarios(largest):
    sizes = [(n, draws) for n, draws in [(1000, 60), (10_000, 30)] if n <= largest]
    settings = [(order, n, draws) for order in (2, 1) for n, draws in sizes]
    rows = {
        f"{number}, τ = {tau}": [
            (
                lambda rng, a=(number, n), t=tau: qt.datasets.scenario(*a, tau=t, rng=rng),
                draws,
                tau,
                order,
            )
            for order, n, draws in settings
        ]
        for number, tau in [*((k, 0.5) for k in range(1, 6)), (6, 0.1), (6, 0.9)]
    }
    table("Scenario", [f"order {order}, n = {n:,}" for order, n, _ in settings], rows)


def _with_noise(signal, noise, tau, memory=0.0, n=2000, draws=20):
    """Noise with this marginal law, and the dependence of a Gaussian AR(1)."""

    def draw(rng):
        normal = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n + 200))[200:]
        centre = signal(np.arange(1, n + 1) / n)
        return centre + noise.ppf(stats.norm.cdf(normal)), centre + noise.ppf(tau)

    return draw, draws, tau, 2


def correlated(_largest):
    signals = {
        "steps (design)": lambda t: 2.0 * ((t < 1 / 3) | (t > 2 / 3)),
        "cosine (design)": lambda t: np.cos(6 * np.pi * t),
    } | UNSEEN_SIGNALS
    memories = 0.0, 0.5, 0.8, 0.9
    rows = {
        label: [_with_noise(signal, stats.norm, 0.5, memory) for memory in memories]
        for label, signal in signals.items()
    }
    table("Signal", [f"φ = {memory}" for memory in memories], rows)


def unseen(_largest):
    settings = [(*noise, memory) for noise in UNSEEN_NOISES for memory in (0.0, 0.7)]
    rows = {
        label: [_with_noise(signal, noise, tau, memory) for _, noise, tau, memory in settings]
        for label, signal in UNSEEN_SIGNALS.items()
    }
    table("Signal", [f"{name}, τ = {tau}, φ = {phi}" for name, _, tau, phi in settings], rows)


def short(_largest):
    signals = {
        "line": lambda t: t,
        "wave": lambda t: 2 * np.sin(6 * t),
        "bump": lambda t: 4 * np.exp(-(((t - 0.4) / 0.1) ** 2)),
    }
    sizes = 20, 40, 80, 160
    rows = {
        f"{label}, φ = {phi}": [_with_noise(signal, stats.norm, 0.5, phi, n, 40) for n in sizes]
        for label, signal in signals.items()
        for phi in (0.0, 0.6)
    }
    table("Signal", [f"n = {n}" for n in sizes], rows)


def cycles(_largest):
    def cell(period, share, n):
        height = np.sqrt(2 * share / (1 - share))
        signal = lambda t: height * np.sin(2 * np.pi * t * n / period)  # noqa: E731
        return *_with_noise(signal, stats.norm, 0.5, 0.0, n, 5), None, 0.1

    settings = [(share, n) for n in (120, 600) for share in (0.3, 0.5, 0.7, 0.9)]
    rows = {period: [cell(period, *each) for each in settings] for period in (4, 5, 7, 12, 24)}
    table("Period", [f"{share:.0%}, n = {n}" for share, n in settings], rows)


def clocks(_largest):
    def cell(ticks, rows, memory):
        x = np.arange(ticks * rows) // rows
        signal = lambda _: 2 * np.sin(6 * x / ticks)  # noqa: E731
        return *_with_noise(signal, stats.norm, 0.5, memory, len(x), 10), x

    memories, layouts = (0.0, 0.5, 0.8), [(40, 25), (100, 3), (100, 20), (200, 10), (400, 5)]
    rows = {f"{a} × {b}": [cell(a, b, memory) for memory in memories] for a, b in layouts}
    table("Ticks × rows", [f"φ = {memory}" for memory in memories], rows)


SECTIONS = scenarios, correlated, unseen, short, cycles, clocks
