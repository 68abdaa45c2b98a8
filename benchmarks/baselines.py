"""Baselines of spectra and backgrounds of images."""

import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from measure import DATA, afresh, best_time, header, once, peak_memory, row, show
from scipy.ndimage import gaussian_filter
from simulated_spectra import FAMILIES, IMAGES, image, spectrum

import qtrend as qt

MULTIPLES = (1, 2, 3)


def lacks(*peers):
    if absent := [name for name in peers if find_spec(name) is None]:
        print(f"\n{absent[0]} is not installed.")
    return bool(absent)


def errors(cases, fit):
    with warnings.catch_warnings(action="ignore"):
        return np.array([np.sqrt(np.mean((fit(y, foot) - truth) ** 2)) for y, truth, foot in cases])


def best_tuned(cases, fit, settings):
    """The errors at the one setting whose median error is least."""
    tried = (errors(cases, lambda y, foot, each=each: fit(y, foot, each)) for each in settings)
    return min(tried, key=np.median)


def cell(found):
    return f"{np.median(found):.3f}, {found.max():.2f}"


def ours(function, cases):
    return [
        cell(errors(cases, lambda y, foot, k=k: function(y, window=k * foot).baseline))
        for k in MULTIPLES
    ]


def baseline_errors(largest):
    if lacks("pybaselines"):
        return
    from pybaselines import Baseline

    header("Family", "`arpls`", *(f"Window × {k}" for k in MULTIPLES))
    for seed, (name, options) in enumerate(FAMILIES.items(), 3000):
        n, rng = options.get("n", 1000), np.random.default_rng(seed)
        if n <= largest:
            cases, peer = (
                [spectrum(rng, **options) for _ in range(30 if n < 2000 else 8)],
                Baseline(),
            )
            lams = 10 ** np.arange(3.5, 7.6, 0.5) * (n / 1000) ** 4
            theirs = best_tuned(cases, lambda y, _, lam, peer=peer: peer.arpls(y, lam)[0], lams)
            row(name, cell(theirs), *ours(qt.baseline, cases))


def correct_a_map(count, n, lam):
    """The seconds for each spectrum, qtrend's and then the peer's, and qtrend's memory."""
    from pybaselines import Baseline

    rng, peer = np.random.default_rng(0), Baseline()
    y = np.empty((count, n))
    for each in y:
        each[:] = spectrum(rng, n)[0]
    qt.baseline(y[:2], window=150, axis=1)
    peer.arpls(y[0], lam)
    rise, (seconds, _) = peak_memory(
        lambda: once(lambda: qt.baseline(y, window=150, axis=1, parallel=False).corrected)
    )
    theirs, _ = once(lambda: [each - peer.arpls(each, lam)[0] for each in y])
    return seconds / count, theirs / count, rise / y.nbytes


def baseline_times(largest):
    if lacks("pybaselines"):
        return
    from pybaselines import Baseline

    header("Spectra", "Channels", "qtrend, each", "`arpls`, each", "Memory over the data's")
    rng = np.random.default_rng(0)
    for n, count in (1024, 1), (20_000, 1), (1024, max(min(10_000, largest // 1024), 2)):
        lam = 3e5 * (n / 1e3) ** 4
        if count > 1:
            seconds, theirs, memory = afresh(correct_a_map, count, n, lam)
            row(f"{count:,}", f"{n:,}", show(seconds), show(theirs), f"{memory:.1f}")
            continue
        stack, peer = [spectrum(rng, n)[0] for _ in range(10)], Baseline()
        theirs = np.mean([best_time(lambda y=y, p=peer, a=lam: p.arpls(y, a))[0] for y in stack])
        fits = [lambda y=y: qt.baseline(y, window=0.15 * len(y)).corrected for y in stack]
        row(1, f"{n:,}", show(np.mean([best_time(f)[0] for f in fits])), show(theirs), "")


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


def ball(y, foot, multiple):
    """After smoothing, as its manual advises for noise."""
    from skimage.restoration import rolling_ball

    return rolling_ball(gaussian_filter(y.astype(float), 2), radius=round(multiple * foot))


def surface(y, _, lam):
    from pybaselines import Baseline2D

    return Baseline2D().arpls(y, lam=lam)[0]


def background_errors(largest):
    if lacks("pybaselines", "skimage"):
        return
    header("Family", "`rolling_ball`", "`Baseline2D`", *(f"Window × {k}" for k in MULTIPLES))
    for seed, (name, options) in enumerate(IMAGES.items(), 5000):
        rng = np.random.default_rng(seed)
        cases = [image(rng, **options) for _ in range(5)]
        theirs = best_tuned(cases, ball, (0.5, 1)), best_tuned(cases, surface, (1e2, 1e3, 1e4, 1e5))
        row(name, *map(cell, theirs), *ours(qt.background, cases))


def background_times(largest):
    if lacks("pybaselines", "skimage"):
        return
    from skimage.restoration import rolling_ball

    header("Pixels", "Window", "qtrend", "`rolling_ball`", "`Baseline2D`")
    for side, foot in (512, 12), (512, 24), (512, 96), (2048, 48):
        if side**2 <= largest:
            y = image(np.random.default_rng(0), side, foot)[0]
            seconds = best_time(lambda y=y, w=foot: qt.background(y, window=w).corrected)[0]
            rolled = once(lambda y=y, w=foot: rolling_ball(y, radius=w // 2))[0]
            fitted = once(lambda y=y: surface(y, None, 1e5))[0] if side < 2048 else None
            row(f"{side}²", foot, show(seconds), show(rolled), show(fitted) if fitted else "")


SECTIONS = [baseline_errors, baseline_times, real_baselines, background_errors, background_times]
