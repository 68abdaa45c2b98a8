import csv
import io
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from qtrend.cli import main

os.environ["MPLBACKEND"] = "Agg"
DATA = Path(os.environ.get("QTREND_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data_file():
    """The path of a public data set, which is not part of the project."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not in {DATA}")
        return DATA / name

    return find


@pytest.fixture
def always_shrink(monkeypatch):
    """Send small problems down the route of large ones, where the oracle can still follow."""
    for name, value in {"_FEW_ROWS": 0, "_SHORT_LENGTH": 1.5, "_CROWDED": 0.9}.items():
        monkeypatch.setattr(f"qtrend._trend.solvers.working_set.{name}", value)
    monkeypatch.setattr("qtrend._trend.solvers.program._MOST_LANE_ROWS", 0)


@pytest.fixture
def command(monkeypatch, capfd):
    """Run `qtrend fit`, or the command with this `name`, in this process."""

    def run(*arguments, name="fit"):
        monkeypatch.setattr("sys.argv", ["qtrend", name, *map(str, arguments)])
        status = 0
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        out, err = capfd.readouterr()
        table = pd.DataFrame(csv.DictReader(io.StringIO(out))).apply(numbers) if out else None
        return SimpleNamespace(status=status, out=out, err=err, table=table)

    return run


def numbers(column):
    """Parsed exactly, which pandas's reader does not promise; only the fitted columns."""
    return column.map(float) if "_q0" in column.name else column
