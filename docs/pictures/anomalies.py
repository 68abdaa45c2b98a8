"""Draw anomalies.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import qtrend as qt

if __name__ == "__main__":
    time = pd.date_range("2026-05-04", periods=21 * 48, freq="30min")
    usual = 100 - 60 * np.cos(2 * np.pi * np.arange(len(time)) / 48)
    y = pd.Series(np.random.default_rng(0).normal(usual, 4), time, name="requests")
    y["2026-05-10 02:00"] += 50
    y["2026-05-19 09:00":"2026-05-19 15:00"] -= 70
    qt.anomalies(y).plot()
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=85)
