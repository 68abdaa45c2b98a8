"""Draws images.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qtrend as qt

rng = np.random.default_rng(0)
row, column = np.indices((96, 96))
clean = 0.2 + 0.5 * (np.hypot(row - 40, column - 38) < 24) + 0.3 * ((row > 56) & (column > 44))
noisy = clean + 0.1 * rng.standard_cauchy(clean.shape)

figure, axes = plt.subplots(1, 2, figsize=(7.2, 3.3), layout="constrained")
qt.denoise(noisy).plot(axes)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=96)
