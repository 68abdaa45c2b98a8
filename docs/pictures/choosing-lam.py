"""Draw choosing-lam.png."""

from pathlib import Path

import matplotlib.pyplot as plt

import qtrend as qt

if __name__ == "__main__":
    y, _ = qt.datasets.scenario(5, 2000, rng=0)
    chosen = qt.trend_filter(y)
    fits = {
        "Too small": qt.trend_filter(y, lam=chosen.lam / 30),
        "Chosen": chosen,
        "Too large": qt.trend_filter(y, lam=chosen.lam * 50),
    }
    _, axes = plt.subplots(2, 2, figsize=(10, 5.5), layout="constrained")
    for (name, fit), ax in zip(fits.items(), axes.flat, strict=False):
        fit.plot(ax).set_title(f"{name}: lam = {fit.lam:,.0f}, {len(fit.knots)} knots", loc="left")
        ax.set_ylim(-4, 4)
        ax.get_legend().remove()
    chosen.selection.plot(axes[1, 1])
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=72)
