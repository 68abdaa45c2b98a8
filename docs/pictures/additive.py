"""Draws additive.png, the terms of the example in docs/additive.md."""

from pathlib import Path

import numpy as np
import pandas as pd

import qtrend as qt

rng = np.random.default_rng(0)
X = pd.DataFrame({"heat": rng.uniform(0, 35, 2000), "hour": rng.integers(0, 24, 2000)})
X["wind"], X["site"] = rng.gamma(4, 1, 2000), rng.choice(["city", "farm", "port"], 2000)
y = 2 * np.maximum(X.heat - 20, 0) - 8 * np.cos(X.hour * np.pi / 12) - 1.5 * X.wind
y += 40 + 6 * (X.site == "port") + 2 * rng.standard_t(2, 2000)

figure = qt.additive(X, y, linear=["wind"], periodic={"hour": 24}).plot()[0].figure
figure.set_size_inches(8, 5)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
