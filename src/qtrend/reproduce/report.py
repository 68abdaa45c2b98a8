"""The outcome of a run, and the files that hold it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from qtrend.reproduce import figures
from qtrend.reproduce.settings import Settings

_TITLES = {1: "mean squared error", 2: "Huber error"}
_EDGES = {"lowest": "↓", "highest": "↑", "": ""}
_KEY = (
    "Each cell is the mean ± its standard error, then the printed value in brackets. Bold is over "
    "25% from the printed value. ↓ and ↑ mark a lam at the lowest or highest end of the grid."
)


@dataclass(frozen=True, eq=False)
class Report:
    """What `run` found.

    Attributes
    ----------
    tables
        A row for each cell of Tables 1 and 2: ten times the mean `error`, its `standard_error` and
        `median`, the best `lam`, the `edge` of the grid that it is on, and the `printed` value.
    rates
        A row for each theorem, case and n: the geometric mean `error`, the 95% `margin` of its
        logarithm, and the theorem's `rate`.
    slopes
        A row for each theorem and case: the `slope` and its 95% `margin`, the theorem's `exponent`,
        its slope `with_logs` over the same sizes, and the `constant` that multiplied its lam.
    cpu_seconds
        The cost of each part, including work done before an interruption.
    """

    settings: Settings
    tables: pd.DataFrame = field(repr=False)
    rates: pd.DataFrame = field(repr=False)
    slopes: pd.DataFrame = field(repr=False)
    cpu_seconds: dict[str, float] = field(repr=False)

    def markdown(self) -> str:
        sections = [self._table(number) for number in _TITLES if len(self.tables)]
        if len(self.slopes):
            sections.append(self._slopes())
        costs = ", ".join(f"{part} {seconds:.0f}" for part, seconds in self.cpu_seconds.items())
        return "\n\n".join([*sections, f"{self.settings}\n\nCPU seconds: {costs}.\n"])

    def save(self, folder: Path) -> None:
        (folder / "report.md").write_text(self.markdown(), encoding="utf-8")
        figures.scenarios(self.settings).savefig(folder / "scenarios.png", dpi=100)
        for name, table in ("tables", self.tables), ("rates", self.rates), ("slopes", self.slopes):
            if len(table):
                table.to_csv(folder / f"{name}.csv", index=False)
        if len(self.slopes):
            figures.rates(self.rates, self.slopes).savefig(folder / "rates.png", dpi=100)

    def _table(self, number: int) -> str:
        cells = self.tables[self.tables["table"] == number]
        methods, rows = list(cells["method"].unique()), []
        for key, group in cells.groupby(["scenario", "tau", "n"], sort=False):
            texts = {cell["method"]: _describe(cell) for _, cell in group.iterrows()}
            rows.append([*map(str, key), *(texts.get(method, "") for method in methods)])
        grid = _grid(["Scenario", "τ", "n", *methods], rows)
        return f"### Table {number}: ten times the {_TITLES[number]}\n\n{_KEY}\n\n{grid}"

    def _slopes(self) -> str:
        rows = [
            [
                str(row["theorem"]),
                row["case"],
                f"{row['slope']:.2f} ± {row['margin']:.2f}",
                f"{row['exponent']:.2f}",
                f"{row['with_logs']:.2f}",
                "" if math.isnan(row["constant"]) else f"{row['constant']:.2g}",
            ]
            for _, row in self.slopes.iterrows()
        ]
        header = ["Theorem", "Case", "Slope, 95%", "Exponent", "With its logs", "Constant of lam"]
        return f"### Slopes of log error against log n\n\n{_grid(header, rows)}"


def _describe(cell: "pd.Series[float]") -> str:
    error, spread, printed = cell["error"], cell["standard_error"], cell["printed"]
    if error < 1000.0:
        places = max(0, 1 - math.floor(math.log10(spread)))
        text = f"{error:.{places}f} ± {spread:.{places}f}"
    else:
        text = f"{error:.0e} ± {spread:.0e}"
    if abs(error / printed - 1.0) > 0.25:
        text = f"**{text}**"
    beside = "" if math.isnan(printed) else f" ({printed:.3g})"
    return f"{text}{_EDGES[str(cell['edge'])]}{beside}"


def _grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
