"""Tables 1 and 2: each method's error at the one lam that is best on average.

`printed.csv` holds the values that the paper prints.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pandas as pd

import qtrend as qt
from qtrend._core.arrays import Floats
from qtrend.reproduce import methods
from qtrend.reproduce.settings import Settings

_CASES = ((1, 0.5), (2, 0.5), (3, 0.5), (4, 0.5), (5, 0.5), (6, 0.9), (6, 0.1))


@dataclass(frozen=True)
class Cell:
    method: str
    scenario: int
    tau: float
    n: int

    @property
    def name(self) -> str:
        return f"{self.method}-scenario{self.scenario}-tau{self.tau}-n{self.n}"

    def errors(self, settings: Settings, replicate: int) -> Floats:
        """The mean squared and the Huber error at each lam. Every method sees the same draws."""
        rng = settings.rng(0, self.scenario, self.n, replicate)
        y, truth = qt.datasets.scenario(self.scenario, self.n, tau=self.tau, rng=rng)
        curves = methods.curves(self.method, y, self.tau, methods.grid(self.method, settings.lams))
        return np.array([(np.mean((c - truth) ** 2), qt.huber_error(c, truth)) for c in curves])


def cells(method: str, settings: Settings) -> list[Cell]:
    return [
        Cell(method, scenario, tau, n)
        for scenario, tau in _CASES
        for n in settings.sizes
        if tau == 0.5 or not method.startswith("TF")
    ]


def summarise(results: Mapping[Cell, Floats]) -> pd.DataFrame:
    """One row for each cell of each table. As in the paper, errors are multiplied by 10."""
    rows = []
    for cell, errors in results.items():
        lams = methods.grid(cell.method, errors.shape[1])
        for table, by_lam in enumerate(10.0 * errors.T, 1):
            best = int(by_lam.mean(axis=1).argmin())
            values = by_lam[best]
            edge = {lams.min(): "lowest", lams.max(): "highest"}.get(lams[best], "")
            spread = values.std(ddof=1) / np.sqrt(len(values))
            found = values.mean(), spread, np.median(values), lams[best], edge
            rows.append((table, cell.scenario, cell.tau, cell.n, cell.method, *found))
    keys = ["table", "scenario", "tau", "n"]
    columns = [*keys, "method", "error", "standard_error", "median", "lam", "edge"]
    with files("qtrend.reproduce").joinpath("printed.csv").open() as file:
        printed = pd.read_csv(file).melt(keys, var_name="method", value_name="printed")
    measured = pd.DataFrame(rows, columns=columns).sort_values("table", kind="stable")
    return measured.merge(printed, how="left", on=[*keys, "method"])
