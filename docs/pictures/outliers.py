"""Draw outliers.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import qtrend as qt

if __name__ == "__main__":
    load = 1 - np.cos(np.arange(864) * 2 * np.pi / 288)
    values = 40 + 10 * load + (0.7 + 1.5 * load) * np.random.default_rng(0).normal(size=864)
    values[[285, 420, 690, 830]] += [9, 28, -26, 12]
    y = pd.Series(values, pd.date_range("2026-03-02", periods=864, freq="5min"), name="latency")
    fits = qt.trend_filter(y, tau=[0.05, 0.5, 0.95])
    fits.plot()
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=80)
