"""Write sensor.csv: a simulated day of a drifting sensor, with changing noise and spikes."""

from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(4)
time = pd.date_range("2026-06-01", periods=24 * 60, freq="min")
hour = np.arange(len(time)) / 60
drift = np.interp(hour, [0, 5, 9, 13, 15, 20, 24], [20, 18, 27, 28, 23, 25, 21])
noise = np.interp(hour, [0, 7, 14, 24], [0.4, 0.5, 1.3, 0.5]) * rng.standard_t(4, len(time))
spikes = (rng.random(len(time)) < 0.02) * rng.exponential(7, len(time))
table = pd.DataFrame({"time": time, "reading": (drift + noise + spikes).round(2)})
table.to_csv(Path(__file__).with_name("sensor.csv"), index=False, date_format="%Y-%m-%d %H:%M")
