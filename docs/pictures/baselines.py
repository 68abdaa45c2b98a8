"""Draw baselines.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import qtrend as qt

if __name__ == "__main__":
    shift = np.linspace(200, 1800, 1600)
    bands = [(420, 9, 500), (640, 22, 260), (1000, 5, 800), (1040, 9, 300), (1450, 25, 420)]
    peaks = sum(height * np.exp(-(((shift - at) / width) ** 2) / 2) for at, width, height in bands)
    counts = np.random.default_rng(0).poisson(150 + 900 * np.exp(-((shift / 900) ** 2)) + peaks)
    result = qt.baseline(counts, x=pd.Index(shift, name="shift"), window=150)
    result.plot(plt.subplots(figsize=(9, 5), layout="constrained")[1]).set(ylabel="counts")
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=85)
