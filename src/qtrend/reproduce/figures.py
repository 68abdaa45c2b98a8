"""The paper's Figure 1, and the errors against n."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import qtrend as qt
from qtrend.reproduce.settings import Settings

_POINTS = 1000
_LAYOUT = [
    ["truth 1", "data 1", "data 2", "data 3"],
    ["truth 4", "data 4", "truth 5", "data 5"],
    ["truth 6", "data 6", ".", "."],
]
_THEOREMS = {
    1: "constrained, slow",
    2: "constrained, fast",
    3: "penalised, slow",
    4: "penalised, fast",
    5: "lattices",
    6: "lasso",
}


def scenarios(settings: Settings) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    t = np.arange(1, _POINTS + 1) / _POINTS
    for label, ax in figure.subplot_mosaic(_LAYOUT).items():  # type: ignore[arg-type]
        number = int(label[-1])
        tau = 0.9 if number == 6 else 0.5
        rng = settings.rng(0, number, _POINTS, 0)
        y, truth = qt.datasets.scenario(number, _POINTS, tau=tau, rng=rng)
        if label.startswith("truth"):
            ax.plot(t, truth, color="C3")
            which = "Scenarios 1 to 3" if number == 1 else f"Scenario {number}"
            title = f"{which}: truth, τ = {tau}"
        else:
            ax.plot(t, y, ".", color="C0", markersize=3, markeredgewidth=0)
            title = f"Scenario {number}: data"
        ax.set_title(title, fontsize="medium")
    figure.supxlabel("i / n", fontsize="medium")
    return figure


def rates(points: pd.DataFrame, slopes: pd.DataFrame) -> Figure:
    theorems = slopes["theorem"].unique()
    columns = min(len(theorems), 3 if len(theorems) > 4 else 2)
    rows = -(-len(theorems) // columns)
    figure = Figure(figsize=(3.6 * columns + 0.4, 3.4 * rows + 0.4), layout="constrained")
    for panel, theorem in enumerate(theorems, 1):
        ax = figure.add_subplot(rows, columns, panel, xscale="log", yscale="log")
        for k, (_, fit) in enumerate(slopes[slopes["theorem"] == theorem].iterrows()):
            line = points[(points["theorem"] == theorem) & (points["case"] == fit["case"])]
            n, error, margin, rate = line[["n", "error", "margin", "rate"]].to_numpy().T
            label = f"{fit['case']}: {fit['slope']:.2f} ± {fit['margin']:.2f}".replace("-", "−")
            bars = error * np.abs(np.expm1([-margin, margin]))
            ax.errorbar(n, error, bars, fmt="o-", color=f"C{k}", markersize=3, label=label)
            ax.plot(n, rate * error[0] / rate[0], "--", color=f"C{k}", linewidth=1)
        ax.set_title(f"Theorem {theorem}: {_THEOREMS[theorem]}", fontsize="medium")
        for axis, steps in (ax.xaxis, (1, 3)), (ax.yaxis, (1, 2, 5)):
            axis.set_major_locator(LogLocator(subs=steps))
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter("")
        ax.legend(frameon=False, fontsize="small", loc="lower left")
    figure.supxlabel("n (dashed: the theorem's rate)", fontsize="medium")
    figure.supylabel("Huber error", fontsize="medium")
    return figure
