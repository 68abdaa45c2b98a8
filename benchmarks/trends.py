"""Times of warm public calls, certificate included, beside the peers on the same inputs."""

import math
import time
from functools import partial
from resource import RUSAGE_SELF, getrusage

import numpy as np
import pandas as pd
import peers
from measure import DATA, afresh, best_time, header, peak_memory, row, show

import qtrend as qt

NAMES = "quantreg", "Clarabel", "HiGHS"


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


def compare(label, y, tau, order, lam, with_all=True):
    seconds, fit = timed(y, tau=tau, order=order, lam=lam)
    reach = {"quantreg": 10**6 if order <= 2 else 10**5, "Clarabel": 10**5, "HiGHS": 10**4}
    cells = [
        against(name, y, [tau], order, lam, seconds, fit.objective)
        if len(y) <= reach[name] and (with_all or name == "quantreg")
        else ""
        for name in NAMES
    ]
    row(order, f"{len(y):,}", label, tau, f"{lam:.3g}", show(seconds), *cells)


def simulated(largest):
    header("Order", "n", "Signal", "τ", "lam", "qtrend", *NAMES)
    for order in 1, 2, 3, 4:
        for n in (n for n in (10**3, 10**4, 10**5, 10**6) if n <= largest):
            for label, y, tau in signals(n):
                compare(label, y, tau, order, usual_lam(n, order), tau == 0.5 or n == 10**3)


def recorded(largest):
    header("Order", "n", "Data", "τ", "lam", "qtrend", *NAMES)
    for label, name, column, tau in [
        ("sensor day", "spod_day.csv.gz", "c", 0.05),
        ("ECG", "ecg_mitbih_100.csv.gz", "MLII", 0.5),
    ]:
        if (y := recording(name, column)) is not None:
            for lam in 10, 100, 1000, 30_000:
                compare(label, y[:largest], tau, 2, lam, lam == 10)


def variants(largest):
    """The other forms, as multiples of one penalised fit."""
    header("Order", "n", "Signal", "One fit", "The default", "`bound`", "auto", "bic", "cv")
    for order in 1, 2, 3:
        for n in (n for n in (10**3, 10**5) if n <= largest):
            for label, y, tau in signals(n):
                options = {"tau": tau, "order": order}
                auto, chosen = timed(y, **options)
                one, _ = timed(y, lam=chosen.lam, **options)
                others = [{"bound": 0.93 * chosen.roughness}, {"lam": "bic"}, {"lam": "cv"}]
                bound, bic, cv = (timed(y, **options, **other)[0] for other in others)
                ratios = (f"{each / one:.1f}×" for each in (bound, auto, bic, cv))
                row(order, f"{n:,}", label, show(one), show(auto), *ratios)


def paths(largest):
    header("Order", "Signal", "qtrend", "quantreg")
    n, lams = min(largest, 10**4), np.logspace(1, 4.5, 300)
    label, y, tau = next(signals(n))
    for order in 1, 2, 3:
        call = partial(qt.trend_path, y, tau=tau, order=order, lams=lams)
        seconds, _ = best_time(lambda call=call: [fit.fitted for fit in call()])
        peer = "quantreg" in PEERS and peers.quantreg(y, [tau], order, lams)
        row(
            order,
            label,
            show(seconds),
            f"{show(peer[0])}, **{peer[0] / seconds:.0f}×**" if peer else "",
        )


def drawn(rng, largest):
    """A problem that nothing was tuned to, and its description."""
    n, order = min(int(10 ** rng.uniform(2, 4.7)), largest), int(rng.choice([1, 2, 2, 3, 4]))
    steps = {"even": np.ones(n), "random": rng.exponential(size=n) + 0.01}
    steps["gappy"] = np.where(rng.random(n) < 0.01, 50.0, 1.0)
    spacing = rng.choice(list(steps))
    x = np.cumsum(steps[spacing])
    t = x / x[-1]
    shapes = {"flat": 0 * t, "Doppler": 9 * np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))}
    shapes |= {"walk": np.cumsum(rng.normal(size=n)) / 5, "peaks": 40 * np.sin(31 * t) ** 60}
    noises = {"normal": rng.normal(size=n), "Pareto": rng.pareto(1.2, n)}
    noises |= {
        "tiny": 1e-3 * rng.laplace(size=n),
        "zeros": rng.gamma(2, size=n) * (rng.random(n) < 0.3),
    }
    shape, noise, is_tied = rng.choice(list(shapes)), rng.choice(list(noises)), rng.random() < 0.3
    y = shapes[shape] + noises[noise]
    tau, length = rng.choice([0.01, 0.1, 0.5, 0.5, 0.75, 0.98]), (n / 2) ** rng.random()
    lam = 0.5 * min(tau, 1 - tau) * length**order / math.factorial(order)
    label = f"{shape}, {noise}{', rounded' * is_tied}, {spacing} x"
    return label, y.round() if is_tied else y, {"x": x, "tau": tau, "order": order, "lam": lam}


def survey(largest):
    """The worst of many random problems, among those that quantreg solves."""
    if "quantreg" not in PEERS:
        return
    results = []
    for seed in range(100):
        label, y, options = drawn(np.random.default_rng([7, seed]), largest)
        (x, tau, order, lam), (seconds, fit) = options.values(), timed(y, **options)
        peer = peers.quantreg(y, [tau], order, lam, x)
        excess = (
            np.inf
            if peer is None
            else peers.objective(y, peer[1], [tau], order, lam, x) - fit.objective
        )
        ratio = peer[0] / seconds if excess <= 1e-4 * fit.objective + 1e-6 else np.nan
        facts = f"{len(y):,}", label, tau, f"{lam:.3g}", len(fit.knots), show(seconds)
        results.append((ratio, order, len(y), facts))
    header("Order", "Problems", "quantreg misses", "Least ratio", "Median", "Median from n = 3,000")
    for order in 1, 2, 3, 4:
        ratios, sizes = np.array([(r, n) for r, each, n, _ in results if each == order]).T
        figures = (
            np.nanmin(ratios),
            np.nanmedian(ratios),
            np.nanmedian(ratios[sizes >= min(3000, sizes.max())]),
        )
        row(order, len(ratios), np.isnan(ratios).sum(), *(f"{each:.1f}×" for each in figures))
    header("Ratio", "Order", "n", "Data", "τ", "lam", "Knots", "qtrend")
    for ratio, order, _, facts in sorted(each for each in results if each[0] > 0)[:8]:
        row(f"{ratio:.1f}×", order, *facts)


def growth(largest):
    header("Order", "lam", "n = 10⁶", "n = 10⁷", "Ratio", "In user time", "Peak bytes a point")
    sizes = min(largest // 10, 10**6), min(largest, 10**7)
    for order, lam in (1, None), (2, None), (2, 10), (3, None), (4, None):
        peak, (small, large) = afresh(grow, sizes, order, lam)
        ratios = (f"{each:.1f}×" for each in large / small)
        row(order, lam or "usual", show(small[0]), show(large[0]), *ratios, round(peak / sizes[1]))


def grow(sizes, order, lam):
    """For each size, the best of four fits by the clock, and by the processor's user time."""
    series = [next(signals(n))[1] for n in sizes]
    timed(series[0][:50_000], order=order, lam=usual_lam(50_000, order))

    def fit(y):
        start = time.perf_counter(), getrusage(RUSAGE_SELF).ru_utime
        np.asarray(qt.trend_filter(y, order=order, lam=lam or usual_lam(len(y), order)).fitted)
        return np.subtract((time.perf_counter(), getrusage(RUSAGE_SELF).ru_utime), start)

    return peak_memory(lambda: [np.min([fit(y) for _ in range(4)], axis=0) for y in series])


def joint(largest):
    header("Problem", "qtrend", "Separate fits", "Clarabel")
    n = min(largest, 10**5)
    _, y, _ = next(signals(n))
    cases = [
        (f"9 levels, n = {n:,}", y, np.linspace(0.1, 0.9, 9), 2, usual_lam(n, 2), False),
        (f"9 close levels, n = {n:,}", y, np.linspace(0.48, 0.52, 9), 2, usual_lam(n, 2), False),
    ]
    short = np.sin(np.arange(1000) / 100) + 0.3 * np.random.default_rng(0).standard_t(3, 1000)
    for count in 19, 49, 99:
        taus = np.arange(1, count + 1) / (count + 1)
        cases.append((f"{count} levels, n = 1,000", short, taus, 2, 20, False))
    if (y := recording("maldi_milk_spectra.csv.gz", "s01")) is not None:
        for lam in 10, 100, 1000:
            label = f"MALDI spectrum, 9 levels, lam = {lam:,}"
            cases.append((label, y[:largest], np.linspace(0.1, 0.9, 9), 2, lam, False))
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
SECTIONS = simulated, recorded, paths, survey, growth, variants, joint, shapes
