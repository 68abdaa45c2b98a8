"""Draw many-series.png."""

from pathlib import Path

import matplotlib.pyplot as plt

import qtrend as qt

if __name__ == "__main__":
    series = {f"scenario {k}": qt.datasets.scenario(k, 600, rng=k)[0] for k in (3, 4, 5)}
    _, axes = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
    for (name, fit), ax in zip(qt.trend_filter_many(series).items(), axes, strict=True):
        fit.plot(ax).set_title(f"{name}, lam = {fit.lam:.3g}", loc="left")
        ax.set_ylim(-4, 5)
        ax.get_legend().remove()
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=80)
