"""Baselines, change points, outliers and many series."""

import os
import threading
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
from measure import DATA, best_time, header, once, row, show
from scipy.signal import lfilter

import qtrend as qt

BACKGROUNDS = {
    "fluorescence": lambda t: 40 / (1 + 4 * t) + 8 * t**2,
    "halo": lambda t: 10 + 15 / (1 + ((t - 0.3) / 0.2) ** 2),
    "drift": lambda t: 15 + 4 * np.cos(10 * t) + 6 * np.tanh(6 * t - 4),
}
PEAKS = {
    "8 Gaussian": (8, 0.01, lambda u: np.exp(-u * u / 2)),
    "40 Gaussian": (40, 0.004, lambda u: np.exp(-u * u / 2)),
    "8 Lorentzian": (8, 0.005, lambda u: 1 / (1 + u * u)),
}
NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "skewed": lambda rng, n: rng.exponential(size=n),
    "counts": lambda rng, n: rng.poisson(2.67, n),
    "half zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.53),
    "widening": lambda rng, n: rng.standard_t(3, n) * np.linspace(0.1, 2, n),
    "AR(1), 0.5": lambda rng, n: lfilter([0.866], [1, -0.5], rng.normal(size=n + 99))[99:],
    "AR(1), 0.9": lambda rng, n: lfilter([0.436], [1, -0.9], rng.normal(size=n + 99))[99:],
}


def spectra(n, peaks, noise):
    """One spectrum on each background, with that background."""
    rng, t = np.random.default_rng(1), np.linspace(0, 1, n)
    count, widest, shape = PEAKS[peaks]
    for background in BACKGROUNDS.values():
        places, widths = rng.uniform(0.05, 0.95, count), widest * rng.uniform(0.3, 1, count)
        clean = background(t) + shape((t[:, None] - places) / widths) @ 10 ** rng.uniform(
            0.5, 2, count
        )
        y = rng.poisson(20 * clean) / 20 if noise == "counts" else rng.normal(clean, noise)
        yield y, background(t)


def best_tuned(method, y, truth, settings):
    """The least error over `settings`, and the time of that one call."""
    with warnings.catch_warnings(action="ignore"):
        errors = [np.sqrt(np.mean((method(y, **each)[0] - truth) ** 2)) for each in settings]
        return min(errors), once(lambda: method(y, **settings[np.argmin(errors)]))[0]


def simulated_baselines(largest):
    try:
        from pybaselines import Baseline
    except ImportError:
        print("\npybaselines is not installed.")
        return
    grids = {
        "arpls": [{"lam": lam} for lam in 10 ** np.arange(4, 13, 0.5)],
        "irsqr": [{"lam": 10.0**k, "quantile": q} for k in range(2, 8) for q in (0.05, 0.2, 0.4)],
    }
    cases = [(1000, peaks, noise) for peaks in PEAKS for noise in (0.1, 1, "counts")]
    header("n", "Peaks", "Noise", "qtrend", *grids)
    for n, peaks, noise in [*cases, (20_000, "8 Gaussian", 1)]:
        if n > largest:
            continue
        results, peer = [], Baseline(np.arange(n))
        for y, truth in spectra(n, peaks, noise):
            seconds, curve = best_time(lambda y=y: qt.baseline(y, window=len(y) / 10).baseline)
            theirs = [best_tuned(getattr(peer, name), y, truth, grids[name]) for name in grids]
            results.append([(np.sqrt(np.mean((curve - truth) ** 2)), seconds), *theirs])
        cells = [f"{error:.3f} in {show(seconds)}" for error, seconds in np.mean(results, axis=0)]
        row(f"{n:,}", peaks, noise, *cells)


def real_baselines(largest):
    def raman(**layout):
        return lambda path: np.loadtxt(path, encoding="latin-1", **layout).T[::-1]

    def indexed(**layout):
        return lambda path: (table := pd.read_csv(path, index_col=0, **layout), table.index)

    header("Data", "Series", "Rows", "Window", "Time")
    for name, read, window in [
        ("spod_day.csv.gz", indexed(parse_dates=True), "10min"),
        ("xrd_indium_oxide.csv", indexed(), 3),
        ("maldi_milk_spectra.csv.gz", indexed(), 2000),
        ("as-saved/ac8014.txt", raman(), 1000),
        ("as-saved/r010.txt", raman(), 700),
        ("as-saved/LS4.txt", raman(skiprows=19, max_rows=3988), 400),
        ("ecg_mitbih_100.csv.gz", lambda path: (pd.read_csv(path), None), 200),
    ]:
        if not (DATA / name).exists():
            continue
        y, x = read(DATA / name)
        if len(y) <= largest:
            seconds, _ = best_time(
                lambda y=y, x=x, w=window: qt.baseline(y, x=x, window=w).corrected
            )
            row(name, np.size(y) // len(y), f"{len(y):,}", window, show(seconds))


def change_counts(largest):
    def found(noise, n, height, order, seed):
        y = noise(np.random.default_rng(100 + seed), n)
        y = y + height * np.repeat([0, 1, 0], [3 * n // 10, 3 * n // 10, 4 * n // 10])
        return qt.trend_filter(y, order=order).changepoints()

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


def change_and_outlier_times(largest):
    header("n", "Order", "Fit", "`changepoints()`", "Of 19", "Band", "`outliers()`", "Of 20")
    for n in [each for each in (1000, 100_000, 1_000_000) if each <= largest]:
        rng = np.random.default_rng(0)
        noise = rng.normal(size=n)
        steps = noise + np.repeat(rng.choice([-3, 3], 20).cumsum(), n // 20)
        spiky = noise + 3 * np.sin(np.arange(n) / n * 12) + 12 * (np.arange(n) % (n // 20) == 9)
        for order in 1, 2:
            timed = best_time if n < 1_000_000 else once
            fitting, fit = timed(lambda y=steps, r=order: qt.trend_filter(y, order=r))
            banding, fits = timed(
                lambda y=spiky, r=order: qt.trend_filter(y, order=r, tau=[0.05, 0.95])
            )
            (finding, changes), (flagging, flags) = timed(fit.changepoints), timed(fits.outliers)
            cells = show(finding), len(changes), show(banding), show(flagging), flags.sum()
            row(f"{n:,}", order, show(fitting), *cells)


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
    simulated_baselines,
    real_baselines,
    change_counts,
    change_and_outlier_times,
    cores,
    through_xarray,
]
