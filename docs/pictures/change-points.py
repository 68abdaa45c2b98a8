"""Draw change-points.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qtrend as qt

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    y = np.repeat([0, 3, 1, 9, 1], [300, 200, 250, 15, 235]) + rng.standard_t(3, 1000)
    fit = qt.trend_filter(y, order=1)
    ax, changes = fit.plot(), fit.changepoints()
    ax.set_title(f"{len(fit.knots)} knots, {len(changes)} change points", loc="left")
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=80)
