"""Write plants.csv: a simulated trial in which two of five standardised conditions matter."""

from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(1)
conditions = ["light", "water", "warmth", "lime", "wind"]
table = pd.DataFrame(rng.normal(size=(150, len(conditions))), columns=conditions)
table.insert(0, "bed", rng.choice(["north", "south"], len(table)))
table["height"] = 40 + 6 * table["light"] + 3 * table["water"] + rng.standard_t(2, len(table))
table["leaves"] = rng.poisson(table["height"].clip(0) / 2)
table.round(2).to_csv(Path(__file__).with_name("plants.csv"), index=False)
