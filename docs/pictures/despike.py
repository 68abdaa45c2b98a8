"""Draws despike.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qtrend as qt

rng = np.random.default_rng(0)
centres, heights = np.array([[40], [110], [122], [210]]), np.array([60, 100, 35, 80])
spectrum = rng.normal(heights @ 2.0 ** -(((np.arange(260) - centres) / 2.5) ** 2), 1.5)
spectrum[[20, 75, 76, 160, 214]] += 45, 90, 60, 25, 50

down, across = 2.0 ** -(((np.arange(64) - rng.uniform(3, 61, (2, 14, 1))) / 1.5) ** 2)
sky = rng.normal((rng.uniform(15, 60, (14, 1)) * down).T @ across)
sky[*rng.integers(0, 64, (2, 12))] += 50

figure, axes = plt.subplots(1, 2, figsize=(9, 3.3), width_ratios=[2, 1], layout="constrained")
qt.despike(spectrum).plot(axes[0])
qt.despike(sky).plot(axes[1])
figure.savefig(Path(__file__).with_suffix(".png"), dpi=96)
