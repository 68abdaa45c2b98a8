"""Draw intervals.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qtrend as qt

if __name__ == "__main__":
    x = np.linspace(0, 10, 1000)
    fit = qt.trend_filter(np.sin(x) + 0.5 * np.random.default_rng(0).standard_t(3, 1000), x=x)
    _, (top, bottom) = plt.subplots(2, figsize=(9, 6), sharex=True, layout="constrained")
    fit.plot(top, interval=True).plot(x, np.sin(x), "k--", linewidth=1)
    bottom.fill_between(x, *fit.interval(derivative=1), alpha=0.3, label="95% interval")
    bottom.plot(x, fit.predict(x, derivative=1), label="fitted slope")
    bottom.plot(x, np.cos(x), "k--", linewidth=1, label="true slope")
    bottom.legend(ncols=3)
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=80)
