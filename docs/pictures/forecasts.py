"""Draw forecasts.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import qtrend as qt

if __name__ == "__main__":
    rng = np.random.default_rng(1)
    values = 100 + (0.1 + 0.6 * rng.normal(size=730)).cumsum() + 1.5 * rng.normal(size=730)
    y = pd.Series(values, pd.date_range("2024-01-01", periods=730), name="orders")
    qt.trend_filter(y, tau=[0.05, 0.5, 0.95]).plot(horizon="150D")
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=80)
