"""Draw background.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qtrend as qt

if __name__ == "__main__":
    rng, (row, column) = np.random.default_rng(0), np.mgrid[:200, :240]
    light = 50 + 100 * np.exp(-((row - 70) ** 2 + (column - 150) ** 2) / 110**2)
    for down, across, radius in rng.uniform([0, 0, 2], [200, 240, 4.5], (60, 3)):
        light += 60 * np.exp(-((row - down) ** 2 + (column - across) ** 2) / radius**2)
    qt.background(rng.normal(light, 2), window=30).plot()
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=80)
