"""Simulated spectra and images, each with its true background."""

import numpy as np

FOOT = 8.0
"""The width at the foot of a Gaussian peak, in deviations."""


def gaussian(u):
    return np.exp(-u * u / 2)


def lorentzian(u):
    return 1 / (1 + u * u)


def tailing(u):
    return gaussian(np.where(u < 0, 2 * u, u / 1.5))


def smooth_background(rng, t):
    a, b, c = rng.uniform(size=3)
    return [
        40 / (1 + (2 + 6 * a) * t) + 8 * b * t**2,
        10 + 15 / (1 + ((t - a) / (0.2 + 0.2 * b)) ** 2),
        15 + 4 * np.cos((6 + 6 * a) * t + 6 * b) + 6 * np.tanh(6 * t - 6 * c),
        5 + 60 * gaussian((t - a) / (0.18 + 0.15 * b)),
        5 + 80 * np.exp(-t / (0.1 + 0.2 * a)),
    ][rng.integers(5)]


FAMILIES = {
    "sparse": {},
    "low noise": {"noise": 0.05},
    "weak peaks": {"noise": 2.0, "heights": (0.5, 1.3)},
    "counts": {"noise": "counts"},
    "correlated noise": {"memory": 5},
    "broad peaks": {"count": 3, "widest": 0.025},
    "dense": {"count": 40, "widest": 0.004},
    "dense, low noise": {"count": 40, "widest": 0.004, "noise": 0.1},
    "Lorentzian": {"shape": lorentzian, "widest": 0.004, "foot": 20},
    "tailing": {"shape": tailing},
    "peaks near the ends": {"ends": (0.02, 0.05)},
    "peaks cut by the ends": {"ends": (0.0, 0.015)},
    "dips": {"dips": 2},
    "a jump": {"jump": 15},
    "8,000 channels": {"n": 8000},
}


def spectrum(
    rng,
    n=1000,
    count=8,
    widest=0.01,
    heights=(0.5, 2),
    shape=gaussian,
    foot=FOOT,
    noise=0.5,
    memory=1,
    ends=None,
    dips=0,
    jump=0,
):
    """y, its background, and the rows at the foot of its widest peak or cluster of peaks."""
    t = np.linspace(0, 1, n)
    truth = smooth_background(rng, t) + jump * ((t > rng.uniform(0.3, 0.7)) ^ (rng.random() < 0.5))
    places, widths = rng.uniform(0.05, 0.95, count), widest * rng.uniform(0.3, 1, count)
    if ends:
        places[:2] = abs([0, 1] - rng.uniform(*ends, 2))
    clean = truth + shape((t[:, None] - places) / widths) @ 10 ** rng.uniform(*heights, count)
    for _ in range(dips):
        clean -= rng.uniform(5, 20) * gaussian((t - rng.uniform(0.1, 0.9)) / (0.4 * widest))
    if noise == "counts":
        y = rng.poisson(20 * clean) / 20
    else:
        white = rng.normal(0, noise / np.sqrt(memory), n + memory - 1)
        y = clean + np.convolve(white, np.ones(memory), "valid")
    is_covered = (abs(t[:, None] - places) < 3 * widths).any(axis=1)
    cluster = np.diff(np.flatnonzero(np.r_[True, ~is_covered, True])).max()
    return y, truth, max(foot * widths.max() * n, cluster)


IMAGES = {
    "sparse spots": {},
    "dense spots": {"cover": 1.0},
    "faint spots": {"heights": (0.2, 0.8)},
    "low noise": {"noise": 0.1},
    "counts": {"noise": "counts"},
    "large discs": {"foot": 48, "is_flat": True},
    "small stars": {"foot": 12},
    "dead pixels": {"dead": 0.002},
}


def image(rng, side=256, foot=24, cover=0.3, heights=(0.7, 2), noise=2.0, is_flat=False, dead=0):
    """The image, its background, and the pixels at the foot of its widest spot."""
    v, u = np.mgrid[:side, :side] / side
    a, b, c = rng.uniform(size=3)
    truth = [
        30 + 100 * gaussian(np.hypot(u - 0.3 - 0.4 * a, v - 0.3 - 0.4 * b) / (0.25 + 0.2 * c)),
        60 + 30 * u + 15 * np.cos((4 + 4 * a) * u + 6 * b) * np.cos((4 + 4 * c) * v),
        40 + 80 * np.exp(-np.hypot(u + 0.2, v - a) / (0.3 + 0.3 * b)),
    ][rng.integers(3)]
    clean, places = truth.copy(), np.arange(side)
    for _ in range(int(cover * (side / foot) ** 2 * (1 if is_flat else 2.5))):
        (row, column), radius = rng.uniform(0, side, 2), foot / 2 * rng.uniform(0.5, 1)
        near = np.ix_(abs(places - row) < foot, abs(places - column) < foot)
        distance = np.hypot(near[0] - row, near[1] - column) / radius
        shape = distance < 1 if is_flat else gaussian(distance * FOOT / 2)
        clean[near] += 10 ** rng.uniform(*heights) * shape
    y = rng.poisson(clean) if noise == "counts" else rng.normal(clean, noise)
    return np.where(rng.random(y.shape) < dead, 0.0, y), truth, foot
