"""Times of whole `qtrend` processes, from start to exit."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import DATA, ROOT, header, once, row, show

import qtrend as qt

SENSOR = [ROOT / "examples" / "sensor.csv", "--y", "reading", "--x", "time"]
SMALL = {
    "`fit`": ["fit", *SENSOR],
    "`fit --order 1`": ["fit", *SENSOR, "--order", "1"],
    "`fit --tau 0.05,0.5,0.95`": ["fit", *SENSOR, "--tau", "0.05,0.5,0.95"],
    "`baseline`": ["baseline", *SENSOR, "--window", "30min"],
    "`lasso`": ["lasso", ROOT / "examples" / "plants.csv", "--y", "height"],
}
IMPORTS = "import click, numba, numpy, pandas, scipy.linalg"
FIT_ONLY = """
import atexit, gc, sys
gc.set_threshold(200_000), atexit.register(gc.freeze)  # As the command does.
import numpy as np, qtrend as qt
data = np.load(sys.argv[1])
qt.trend_filter(data["y"], x=data.get("x"), lam=1000).fitted
"""


def python(*words, repeats=1, **environment):
    """The best time of a process, run in an empty folder."""
    with TemporaryDirectory() as folder:
        command, env = [sys.executable, *map(str, words)], os.environ | environment
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.

        def run():
            subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True)

        return min(once(run)[0] for _ in range(repeats))


def command(*words, output="out.csv", **options):
    return python("-m", "qtrend", *words, "-o", output, **options)


def first_run(_largest):
    header("Command", "With an empty cache")
    for label in "`fit`", "`lasso`":
        with TemporaryDirectory() as cache:
            row(label, show(command(*SMALL[label], NUMBA_CACHE_DIR=cache)))


def small(_largest):
    header("Command", "Time", "Times the imports")
    imports = python("-c", IMPORTS, repeats=3)
    row("The imports alone", show(imports), "1.0×")
    times = {"`fit --help`": python("-m", "qtrend", "fit", "--help", repeats=3)}
    times |= {label: command(*words, repeats=3) for label, words in SMALL.items()}
    for label, seconds in times.items():
        row(label, show(seconds), f"{seconds / imports:.1f}×")


def long_tables(n):
    y, _ = qt.datasets.scenario(5, n, rng=0)
    dated = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=n, freq="s"), "y": y.round(3)})
    yield "times and readings", ".csv", dated
    yield "two columns of 17 digits", ".csv", pd.DataFrame({"x": np.arange(n) / 3, "y": y})
    yield "one column of integers", ".csv", pd.DataFrame({"y": (100 * y).astype(int)})
    yield "times and readings", ".parquet", dated


def with_pandas(file, dates):
    if file.suffix == ".parquet":
        pd.read_parquet(file).to_parquet(file.with_stem("out"))
    else:
        pd.read_csv(file, parse_dates=dates).to_csv(file.with_stem("out"), index=False)


def million_rows(largest):
    header("File", "The command", "The fit alone", "Added", "pandas", "Added / pandas")
    for label, suffix, table in long_tables(min(largest, 10**6)):
        with TemporaryDirectory() as folder:
            file, arrays = Path(folder, f"in{suffix}"), Path(folder, "in.npz")
            (table.to_csv if suffix == ".csv" else table.to_parquet)(file, index=False)
            np.savez(arrays, **table)
            columns = [word for name in table for word in (f"--{name}", name)]
            output, dates = f"out{suffix}", list(table.select_dtypes("datetime"))
            fit = python("-c", FIT_ONLY, arrays, repeats=2)
            whole = command("fit", file, *columns, "--lam", 1000, output=output, repeats=2)
            peer = once(partial(with_pandas, file, dates))[0]
        times = map(show, (whole, fit, whole - fit, peer))
        row(f"{label}, `{suffix}`", *times, f"**{(whole - fit) / peer:.2f}**")


def many_files(_largest):
    header("Command", "One file", "200 files", "Each further file")
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{k}.txt") for k in range(200)]
        for k, file in enumerate(files):
            y = np.random.default_rng(k).normal(500, 9, 1024)
            np.savetxt(file, np.column_stack([np.linspace(100, 3000, 1024), y]), "%.4f", "\t")
        for line in "baseline --x 1 --y 2 --window 100", "despike --x 1 --y 2":
            one = command(*line.split(), files[0], output="out/", repeats=2)
            every = command(*line.split(), *files, output="out/")
            row(f"`{line}`", show(one), show(every), show((every - one) / 199))


def recorded(_largest):
    header("Data", "Command", "Time")
    for label, name, line in [
        ("Sensor day, 86,401 × 3", "spod_day", "baseline --x time --y c,d,e --window 20min"),
        ("ECG, 650,000 × 2", "ecg_mitbih_100", "fit --y MLII,V5 --lam 1000"),
        ("MALDI, 21,451 × 45", "maldi_milk_spectra", "baseline --x mz --y 2.. --window 1000"),
    ]:
        if (file := DATA / f"{name}.csv.gz").exists():
            row(label, f"`{line}`", show(command(*line.split(), file.resolve())))


SECTIONS = first_run, small, many_files, million_rows, recorded
