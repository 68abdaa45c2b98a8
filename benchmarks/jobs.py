"""Change points, outliers and many series."""

import gzip
import json
import os
import threading
from contextlib import contextmanager

import numpy as np
from measure import DATA, best_time, header, once, row, show
from scipy.signal import lfilter

import qtrend as qt

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "skewed": lambda rng, n: rng.exponential(size=n),
    "counts": lambda rng, n: rng.poisson(2.67, n),
    "half zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.53),
    "widening": lambda rng, n: rng.standard_t(3, n) * np.linspace(0.1, 2, n),
    "AR(1), 0.5": lambda rng, n: lfilter([0.866], [1, -0.5], rng.normal(size=n + 99))[99:],
    "AR(1), 0.9": lambda rng, n: lfilter([0.436], [1, -0.9], rng.normal(size=n + 99))[99:],
    "AR(1), 0.97": lambda rng, n: lfilter([0.243], [1, -0.97], rng.normal(size=n + 99))[99:],
}
CURVES = {
    "three waves": lambda t: np.cos(6 * np.pi * t),
    "chirp": lambda t: np.sin(30 * t**2),
    "bump": lambda t: 2 * np.exp(-50 * (t - 0.45) ** 2),
    "logistic": lambda t: 1 + np.tanh(6 * t - 3),
    "exponential": lambda t: 2 * np.exp(4 * t - 4),
}
BREAKS = {
    "tent": lambda t: 2 - 4 * abs(t - 0.5),
    "level, then rising": lambda t: 6 * np.maximum(t - 0.5, 0),
    "step on a wave": lambda t: np.sin(10 * t) + 2 * (t >= 0.5),
    "kink on a wave": lambda t: 0.7 * np.sin(7 * t) + 8 * abs(t - 0.5),
}


def f1_score(found, annotations):
    """A change matches at most one annotation, within 5 rows. Row 0 counts as a change."""

    def matches(marked):
        free = set(found)
        for each in sorted(marked):
            nearest = min(sorted(free), key=lambda change: abs(change - each), default=np.inf)
            if abs(nearest - each) <= 5:
                free.remove(nearest)
        return len(found) - len(free)

    precision = matches(set().union(*annotations)) / len(found)
    recall = np.mean([matches(marked) / len(marked) for marked in annotations])
    return 2 * precision * recall / (precision + recall)


def covering(found, annotations, n):
    """Each annotated segment's best Jaccard overlap with one that was found, by its length."""
    ours, shares = np.array([*found, n]), []
    for marked in annotations:
        theirs = np.array([*marked, n])[:, None]
        both = np.minimum(theirs[1:], ours[1:]) - np.maximum(theirs[:-1], ours[:-1])
        either = np.maximum(theirs[1:], ours[1:]) - np.minimum(theirs[:-1], ours[:-1])
        shares.append((both / either).max(axis=1) @ np.diff(theirs[:, 0]) / n)
    return np.mean(shares)


def annotated_changes(largest):
    if not (path := DATA / "yardsticks" / "changes.json.gz").exists():
        print("\nThe annotated series are absent.")
        return
    header("Series", "Rows", "Changes", "qtrend", "Binary segmentation", "No changes")
    scores = []
    for name, series in json.loads(gzip.decompress(path.read_bytes())).items():
        y, marks = series["y"], [sorted({0, *each}) for each in series["annotations"]]
        found = [0, *qt.trend_filter(y).changepoints()]
        ours, none = ((f1_score(c, marks), covering(c, marks, len(y))) for c in (found, [0]))
        scores.append([ours, (series["binseg"]["f1"], series["binseg"]["cover"]), none])
        row(name, len(y), len(found) - 1, *(f"{a:.2f}, {b:.2f}" for a, b in scores[-1]))
    row("**Mean**", "", "", *(f"**{a:.3f}, {b:.3f}**" for a, b in np.mean(scores, axis=0)))


def change_counts(largest):
    def found(noise, n, height, order, seed):
        y = noise(np.random.default_rng(100 + seed), n)
        y = y + height * np.repeat([0, 1, 0], [3 * n // 10, 3 * n // 10, 4 * n // 10])
        return qt.trend_filter(y, order=order, lam=np.inf).changepoints()

    def is_right(changes, n):
        return len(changes) == 2 and abs(changes - [0.3 * n, 0.6 * n]).max() <= 5 + n / 100

    settings = [(n, order) for n in (100, 1000) for order in (1, 2)]
    header("Noise", *(f"n = {n:,}, order {order}" for n, order in settings))
    for name, noise in NOISES.items():
        cells = []
        for n, order in settings:
            false = sum(len(found(noise, n, 0, order, seed)) > 0 for seed in range(40))
            right = sum(is_right(found(noise, n, 3, order, seed), n) for seed in range(40))
            cells.append(f"{false} false, {right} right")
        row(name, *cells)


def curve_counts(largest):
    def found(curve, n, scale, seed):
        y = curve(np.arange(n) / n) + scale * np.random.default_rng(100 + seed).standard_t(3, n)
        order, tau = [(2, 0.5), (1, 0.5), (3, 0.5), (2, 0.9)][seed % 4 * (curve in CURVES.values())]
        return qt.trend_filter(y, tau=tau, order=order, lam=np.inf).changepoints() / n

    settings = [(n, scale) for n in (100, 1000) for scale in (0.03, 0.3, 1)]
    header("Curve", *(f"n = {n:,}, noise {scale}" for n, scale in settings))
    for name, curve in (CURVES | BREAKS).items():
        runs = [[found(curve, *setting, seed) for seed in range(20)] for setting in settings]
        if name in CURVES:
            row(name, *(f"{sum(len(each) > 0 for each in run)} false" for run in runs))
        else:
            right = [sum(len(c) == 1 and abs(c[0] - 0.5) <= 0.05 for c in run) for run in runs]
            row(name, *(f"{count} right" for count in right))


def outlier_counts(largest):
    bands = [0.25, 0.75], [0.05, 0.95], [0.01, 0.99]
    header("n", *(f"τ = {low}, {high}" for low, high in bands))
    for n in 20, 50, 150, 1000:
        cells = []
        for tau in bands:
            found = false = 0
            for seed in range(40):
                rng = np.random.default_rng(100 + seed)
                y, spike = rng.normal(size=n) + np.sin(np.arange(n) / n * 6), rng.integers(n)
                y[spike] += 12 * (-1) ** seed
                flags = qt.trend_filter(y, tau=tau).outliers()
                found, false = found + flags[spike], false + flags.sum() - flags[spike]
            cells.append(f"{found} found, {false} false")
        row(f"{n:,}", *cells)


def change_and_outlier_times(largest):
    header("n", "Order", "Steps", "Of 19", "On a slope", "Of 19", "`outliers()`", "Of 20")
    for n in [each for each in (1000, 100_000, 1_000_000) if each <= largest]:
        rng, t = np.random.default_rng(0), np.arange(n)
        noise, timed = rng.normal(size=n), best_time if n < 1_000_000 else once
        steps = noise + np.repeat(rng.choice([-3, 3], 20).cumsum(), n // 20)
        spiky = noise + 3 * np.sin(t / n * 12) + 12 * (t % (n // 20) == 9)
        for order in 1, 2:
            cells = []
            for y in [steps, steps + 100 * t / n][:order]:
                seconds, changes = timed(qt.trend_filter(y, order=order).changepoints)
                cells += [show(seconds), len(changes)]
            # Flags are remembered, so only a fit's first call shows their cost.
            bands = [
                qt.trend_filter(spiky, order=order, tau=[0.05, 0.95])
                for _ in range(1 + (n == 1000))
            ]
            seconds, flags = [once(band.outliers) for band in bands][-1]
            row(f"{n:,}", order, *[*cells, "", ""][:4], show(seconds), flags.sum())


def noisy_waves(count, n, seed=0):
    return np.cos(np.linspace(0, 18, n)) + np.random.default_rng(seed).standard_t(3, (count, n))


def cores(largest):
    jobs = {
        'lam="auto"': lambda y, **more: qt.trend_filter_many(y, axis=1, **more).fitted,
        "lam=30": lambda y, **more: qt.trend_filter_many(y, axis=1, lam=30, **more).fitted,
        "baseline": lambda y, **more: (
            qt.baseline(y, axis=1, window=y.shape[1] / 10, **more).baseline
        ),
    }
    header("Series", "Rows", "Job", "One core", f"{os.cpu_count()} cores", "Ratio")
    for count, n, name in [
        (10_000, 1000, 'lam="auto"'),
        (10_000, 1000, "lam=30"),
        (100, 1000, 'lam="auto"'),
        (40, 100_000, "baseline"),
    ]:
        y = noisy_waves(max(min(count, largest // n), 2), n)
        jobs[name](y[:2])
        one, both = (
            once(lambda p=p, job=jobs[name], y=y: job(y, parallel=p))[0] for p in (False, True)
        )
        row(f"{len(y):,}", f"{n:,}", name, show(one), show(both), f"**{one / both:.2f}×**")


@contextmanager
def peak_memory(pids):
    """Yields a list whose last entry is the most that any of these processes held, in MB."""
    import psutil

    processes, peak, done = [psutil.Process(pid) for pid in pids], [0.0], threading.Event()

    def watch():
        while not done.wait(0.1):
            peak.append(max(peak[-1], *(each.memory_info().rss / 1e6 for each in processes)))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def through_xarray(largest):
    import dask.array as da
    import xarray as xr
    from distributed import Client, LocalCluster

    from qtrend import xarray as qx

    def lazy_job(count):
        noise = da.random.default_rng(0).standard_t(3, (count, 1000), chunks=(100, -1))
        y = xr.DataArray(noise + np.cos(np.linspace(0, 18, 1000)), dims=["sensor", "time"])
        return abs(qx.trend_filter(y, "time", lam=30).residuals).max("time")

    counts = [max(min(count, largest // 1000), 200) for count in (10_000, 30_000)]
    header("Array", "Series", "Data", "Time", "Peak memory of a worker")
    y = xr.DataArray(noisy_waves(counts[0], 1000), dims=["sensor", "time"])
    seconds, _ = once(lambda: qx.trend_filter(y, "time", lam=30))
    row("NumPy", f"{len(y):,}", f"{y.nbytes / 1e6:.0f} MB", show(seconds), "")
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            host="127.0.0.1", n_workers=2, threads_per_worker=1, scheduler_kwargs=quiet
        ) as cluster,
        Client(cluster) as client,
    ):
        lazy_job(800).compute()
        for count in counts:
            with peak_memory(client.run(os.getpid).values()) as peak:
                seconds, _ = once(lazy_job(count).compute)
            row("Dask", f"{count:,}", f"{count * 8e-3:.0f} MB", show(seconds), f"{peak[-1]:.0f} MB")


SECTIONS = [
    annotated_changes,
    change_counts,
    curve_counts,
    outlier_counts,
    change_and_outlier_times,
    cores,
    through_xarray,
]
