"""Times of warm public calls, certificate included, beside the peers on the same inputs."""

import numpy as np
import pandas as pd
import peers
from measure import DATA, best_time, header, row, show

import qtrend as qt

LARGEST = {"quantreg": 10**6, "Clarabel": 10**5, "HiGHS": 10**4}


def signals(n):
    rng, t = np.random.default_rng(0), np.arange(1, n + 1) / n
    yield "cosine, Cauchy", np.cos(6 * np.pi * t) + rng.standard_cauchy(n), 0.5
    yield "chirp, t(3)", 2 * np.sin(25 * t**2) + rng.standard_t(3, n), 0.9
    yield "sawtooth, skewed", 3 * (5 * t % 1) + (0.5 + t) * rng.exponential(size=n), 0.1


def usual_lam(n, order):
    """About the best for the cosine."""
    a, c = [(0.25, 1), (0.18, 0.1), (0.2, 0.005), (0.2, 0.0002)][order - 1]
    return c * (a * n ** (2 * order / (2 * order + 1))) ** (order - 0.5)


def recording(name, column):
    return pd.read_csv(DATA / name)[column].to_numpy(float) if (DATA / name).exists() else None


def timed(y, **options):
    def call():
        fit = qt.trend_filter(y, **options)
        np.asarray(fit.fitted)
        return fit

    return best_time(call)


def against(name, y, taus, order, lam, seconds, optimum):
    """A peer's time, its ratio to ours, and how far above the optimum its answer lies."""
    if name not in PEERS:
        return "not installed"
    result = PEERS[name](y, taus, order, lam)
    if result is None:
        return "no answer"
    excess = peers.objective(y, result[1], taus, order, lam) - optimum
    return f"{show(result[0])}, **{result[0] / seconds:.0f}×**, {excess:+.1g}"


def compare(label, y, tau, order, lam):
    seconds, fit = timed(y, tau=tau, order=order, lam=lam)
    cells = [
        against(name, y, [tau], order, lam, seconds, fit.objective)
        if len(y) <= largest / (10 if order > 2 and name == "quantreg" else 1)
        else ""
        for name, largest in LARGEST.items()
    ]
    row(order, f"{len(y):,}", label, tau, f"{lam:.3g}", show(seconds), *cells)


def simulated(largest):
    header("Order", "n", "Signal", "τ", "lam", "qtrend", *LARGEST)
    for order in 1, 2, 3, 4:
        for n in (n for n in (10**3, 10**4, 10**5, 10**6) if n <= largest):
            for label, y, tau in signals(n):
                compare(label, y, tau, order, usual_lam(n, order))


def recorded(largest):
    header("Order", "n", "Data", "τ", "lam", "qtrend", *LARGEST)
    for label, name, column, tau in [
        ("sensor day", "spod_day.csv.gz", "c", 0.05),
        ("ECG", "ecg_mitbih_100.csv.gz", "MLII", 0.5),
    ]:
        if (y := recording(name, column)) is not None:
            for lam in 10, 100, 1000, 30_000:
                compare(label, y[:largest], tau, 2, lam)


def variants(largest):
    """The other forms, as multiples of one penalised fit."""
    header("Order", "n", "Signal", "One fit", "`bound`", "auto", "bic", "cv")
    for order in 1, 2, 3:
        for n in (n for n in (10**3, 10**5) if n <= largest):
            for label, y, tau in signals(n):
                options = {"tau": tau, "order": order}
                auto, chosen = timed(y, **options)
                one, _ = timed(y, lam=chosen.lam, **options)
                others = [{"bound": 0.93 * chosen.roughness}, {"lam": "bic"}, {"lam": "cv"}]
                bound, bic, cv = (timed(y, **options, **other)[0] for other in others)
                ratios = (f"{each / one:.1f}×" for each in (bound, auto, bic, cv))
                row(order, f"{n:,}", label, show(one), *ratios)


def joint(largest):
    header("Problem", "qtrend", "Separate fits", "Clarabel")
    n = min(largest, 10**5)
    _, y, _ = next(signals(n))
    cases = [
        (f"9 levels, n = {n:,}", y, np.linspace(0.1, 0.9, 9), 2, usual_lam(n, 2), False),
        (f"9 close levels, n = {n:,}", y, np.linspace(0.48, 0.52, 9), 2, usual_lam(n, 2), False),
    ]
    if (y := recording("spod_day.csv.gz", "c")) is not None:
        y = y[:largest]
        cases.append(("sensor day, 3 levels, order 3", y, [0.01, 0.05, 0.1], 3, len(y) / 5, True))
    for label, y, taus, order, lam, with_peer in cases:
        options = {"tau": taus, "order": order, "lam": lam}
        seconds, fits = timed(y, **options)
        separate, _ = timed(y, noncrossing=False, **options)
        peer = (
            against("Clarabel", y, taus, order, lam, seconds, fits.objective) if with_peer else ""
        )
        row(label, show(seconds), f"{show(separate)} ({seconds / separate:.1f}×)", peer)


def shapes(largest):
    header("Shape, lam = 0", "n", "qtrend")
    for n in (n for n in (10**4, 10**6) if n <= largest):
        y = 3 * np.linspace(0, 1, n) ** 2 + np.random.default_rng(0).standard_cauchy(n)
        for shape in {"monotone": "increasing"}, {"curvature": "convex"}:
            row(*shape.values(), f"{n:,}", show(timed(y, lam=0, **shape)[0]))


PEERS = peers.installed()
SECTIONS = simulated, recorded, variants, joint, shapes
