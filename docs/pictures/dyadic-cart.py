"""Draw dyadic-cart.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle

import qtrend as qt

if __name__ == "__main__":
    row, column = np.indices((96, 120))
    truth = 3.0 * ((row > 11) & (row < 40) & (column > 14) & (column < 90))
    truth += 5.0 * (np.hypot(row - 68, column - 75) < 20)
    fit = qt.dyadic_cart(truth + 0.7 * np.random.default_rng(0).standard_t(4, truth.shape))
    _, after = fit.plot()
    for top, bottom, left, right, _ in fit.boxes.itertuples(index=False):
        corner, size = (left - 0.5, top - 0.5), (right - left, bottom - top)
        after.add_patch(Rectangle(corner, *size, fill=False, color="#e07a5f", linewidth=0.6))
    plt.savefig(Path(__file__).with_suffix(".png"), dpi=56)
