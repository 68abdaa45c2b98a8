"""Draws lasso.png, the path of the example in docs/lasso.md."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import qtrend as qt

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 1000))).add_prefix("gene")
y = 5 + 2 * X.gene3 - 1.5 * X.gene40 + X.gene512 + rng.standard_t(1.5, 300)

_, ax = plt.subplots(figsize=(8, 3.8), layout="constrained")
qt.lasso_path(X, y).plot(ax)
lam = qt.lasso(X, y).lam
ax.axvline(lam, color="0.3", linestyle="--", linewidth=1)
ax.annotate('lam="auto"', (lam, 1.75), xytext=(-4, 0), textcoords="offset points", ha="right")
ax.figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
