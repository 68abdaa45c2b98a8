"""Draw seasons.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import qtrend as qt

if __name__ == "__main__":
    time = pd.date_range("2026-03-02", periods=8 * 168, freq="h")
    weeks, day = np.arange(len(time)) / 168, 2 * np.pi * time.hour / 24
    usual = 50 + 3 * np.abs(weeks - 3) - 10 * np.cos(day) - 4 * np.sin(2 * day)
    noise = 1.5 * np.random.default_rng(0).standard_t(3, len(time))
    qt.decompose(pd.Series(usual - 8 * (time.day_of_week > 4) + noise, time, name="load")).plot()
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=85)
