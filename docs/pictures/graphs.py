"""Draws graphs.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from scipy.spatial import Delaunay

import qtrend as qt

rng = np.random.default_rng(0)
places = rng.random((400, 2))
edges = Delaunay(places).simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
truth = 2.0 * (np.hypot(*(places - 0.4).T) < 0.28) + (places[:, 0] > 0.75)
readings = truth + 0.3 * rng.standard_cauchy(400)

figure, axes = plt.subplots(1, 2, figsize=(8.5, 3.7), layout="constrained")
qt.denoise_graph(readings, edges=edges).plot(axes, positions=places)
figure.savefig(path := Path(__file__).with_suffix(".png"), dpi=90)
Image.open(path).convert("RGB").quantize(128).save(path)
