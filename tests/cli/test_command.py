import gzip
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_array_equal
from problems import wave
from saved_tables import read_csv

import qtrend as qt

ROOT = Path(__file__).parents[2]
DAYS = pd.date_range("2024-01-01", periods=60)
TABLE = pd.DataFrame({"day": DAYS, "price": (1000 + 90 * wave(60)).round(2), "w": [1, 2, 3] * 20})
COLUMNS = "--y", "price", "--x", "day"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("in.csv", index=False)
    return tmp_path / "in.csv"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--tau 0.9,0.1 --order 3 --lam 4,5", {"tau": [0.9, 0.1], "order": 3, "lam": [4, 5]}),
        ("--bound 30 --weights w", {"bound": 30, "weights": TABLE["w"]}),
        ("--lam 0 --monotone decreasing", {"lam": 0, "monotone": "decreasing"}),
        ("--curvature convex --lam bic", {"curvature": "convex", "lam": "bic"}),
        ("--lam cv --cv-block 3D", {"lam": "cv", "cv_block": 3}),
        (
            "--lam cv --cv-splits w",
            {"lam": "cv", "cv_splits": [(TABLE["w"] != k, TABLE["w"] == k) for k in (1, 2, 3)]},
        ),
        (
            "--tau 0.4,0.5 --lam 1,99 --no-noncrossing",
            {"tau": [0.4, 0.5], "lam": [1, 99], "noncrossing": False},
        ),
    ],
)
def test_flags_carry_the_python_names(command, file, flags, options):
    output = command(file, *COLUMNS, *flags.split())
    fits = qt.trend_filter(TABLE["price"], x=DAYS, **{"tau": [0.5]} | options)
    assert list(output.table) == [*TABLE, *(f"price_q{tau}" for tau in fits)]
    assert_array_equal(output.table.iloc[:, 3:], fits.fitted)


def test_a_path_has_a_column_for_each_lam(command, file):
    output = command(file, *COLUMNS, "--lams", "50,2")
    assert_array_equal(
        output.table["price_q0.5_lam2"], qt.trend_path(TABLE.price, lams=[50, 2])[1].fitted
    )
    assert command(file, *COLUMNS, "--path").table.shape == (60, 33)


def test_the_summary_goes_to_standard_error(command, file):
    fit = qt.trend_filter(TABLE["price"], order=1, lam=2)
    *_, facts, names, numbers = command(file, *COLUMNS, "--order", 1, "--lam", 2).err.splitlines()
    assert "60 rows, order 1 (piecewise constant)" in facts
    summary = dict(zip(names.split(), numbers.split(), strict=True))
    assert (summary["lam"], int(summary["knots"])) == ("2", len(fit.knots))
    assert summary["below"] == f"{np.mean(fit.residuals < 0):.1%}"
    assert float(summary["gap"]) < 1e-8


def test_files_are_written(command, file):
    printed = command(file, *COLUMNS).out
    file.with_suffix(".csv.gz").write_bytes(gzip.compress(file.read_bytes()))
    flags = ["-o", "out.csv.gz", "--plot", "fit.png", "--plot-selection", "lam.svg"]
    assert command("in.csv.gz", *COLUMNS, *flags).out == ""
    assert gzip.decompress(file.with_name("out.csv.gz").read_bytes()).decode() == printed
    assert imread("fit.png").std() > 0.05
    assert "<svg" in file.with_name("lam.svg").read_text()


def test_input_cells_come_back_as_they_were(command, file):
    rows = ['007,1.50,"a, ""b""\nc"', "008,,NA", "009,3e0, padded "]
    file.write_text("\n".join(["id,y,note", *rows]))
    expected = [f"{row},{value}" for row, value in zip(rows, [1.5, 2.25, 3.0], strict=True)]
    assert command(file, "--y", "y", "--lam", 1).out == "\n".join(
        ["id,y,note,y_q0.5", *expected, ""]
    )


def test_several_series_by_group_match_single_fits(command, file, rng):
    table = TABLE.assign(cost=TABLE["price"][::-1].to_numpy(), shop=rng.choice(["b", "a"], 60))
    table.to_csv(file, index=False)
    flags = "--x day --by shop --weights w --tau 0.2,0.8 --lam 3 --plot all.png"
    output = command(file, "--y", "price,cost", *flags.split())
    assert "4 series" in output.err
    assert imread("all.png").std() > 0.05
    for _, rows in table.groupby("shop"):
        for y in "price", "cost":
            fits = qt.trend_filter(rows[y], x=rows.day, weights=rows.w, tau=[0.2, 0.8], lam=3)
            assert_array_equal(
                output.table.loc[rows.index, [f"{y}_q0.2", f"{y}_q0.8"]], fits.fitted
            )


@pytest.mark.parametrize("y", ["--y price --y w", "--y 2..", "--y price..w", "--y 2,w", "--y .."])
def test_ways_to_give_several_columns(command, file, y):
    output = command(file, "--x", 1, "--lam", 1, *y.split())
    assert list(output.table)[3:] == ["price_q0.5", "w_q0.5"]


def test_a_series_that_fails_does_not_cost_the_others(command, file):
    file.write_text("g,y\na,1\nb,\na,2\nb,\n")
    command(file, "--y", "y", "--by", "g", "--predict", "grid.csv", "--grid-step", 1, "-o", "o.csv")
    assert file.with_name("o.csv").read_text() == "g,y,y_q0.5\na,1,1.0\nb,,\na,2,2.0\nb,,\n"
    assert file.with_name("grid.csv").read_text().split()[1:] == [
        *("a,0.0,1.0", "a,1.0,2.0", "b,0.0,", "b,1.0,")
    ]
    output = command(file, "--y", "y", "--by", "g", "-o", "o.csv")
    assert output.status == 1
    assert "Not fitted: y, g b: y has no usable value" in output.err


def test_residuals_and_outliers(command, file):
    y = TABLE["price"].where(TABLE.index != 30, 9000.0)
    TABLE.assign(price=y).to_csv(file, index=False)
    flags = "--tau 0.25,0.75 --lam 5 --residuals --outliers --fence 4"
    output = command(file, *COLUMNS, *flags.split())
    fits = qt.trend_filter(y, tau=[0.25, 0.75], lam=5)
    assert_array_equal(output.table.iloc[:, 5:7], fits.residuals)
    assert_array_equal(output.table["price_outlier"] == "True", fits.outliers(fence=4))
    assert output.table["price_outlier"][30] == "True"


def test_segments_and_change_points(command, file, rng):
    y = np.repeat([0.0, 9.0], 30) + rng.normal(size=60)
    TABLE.assign(price=y).to_csv(file, index=False)
    flags = ["--order", 1, "--lam", 2, "--segments", "pieces.tsv", "--changepoints", "-"]
    table = command(file, *COLUMNS, *flags).table
    assert table.iloc[:, :2].to_dict("list") == {"tau": ["0.5"], "day": ["2024-01-31"]}
    changes = qt.trend_filter(y, x=DAYS, order=1, lam=2).changes()
    assert list(table)[2:] == list(changes)[1:]
    assert float(table["level_after"][0]) == changes["level_after"][0]
    pieces = read_csv("pieces.tsv", sep="\t", parse_dates=["start", "end"])
    expected = qt.trend_filter(y, x=DAYS, order=1, lam=2).segments()
    assert pieces.drop(columns="tau").to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize(
    ("flags", "grid", "derivative"),
    [
        ("--x day --grid-step 12h --grid-end 2024-03-09", ("2024-01-01", "2024-03-09", 137), 0),
        (
            "--x day --grid-start 2024-01-01 --grid-end 2024-07-18",
            ("2024-01", "2024-07-18", 200),
            1,
        ),
        ("--grid-start 0.1 --grid-end 0.7 --grid-step 0.1", np.arange(1, 8) / 10, 0),
    ],
)
def test_prediction_on_a_grid(command, file, flags, grid, derivative):
    asked = ["--lam", 2, "--predict", "grid.csv", "--derivative", derivative, *flags.split()]
    command(file, "--y", "price", *asked)
    dated = "day" in flags
    x = pd.date_range(*grid) if dated else grid
    table = read_csv("grid.csv", parse_dates=["day"] if dated else None)
    fit = qt.trend_filter(TABLE["price"], x=DAYS if dated else None, lam=2)
    assert list(table.iloc[:, 0]) == list(x)
    assert_array_equal(table.iloc[:, 1], fit.predict(x, derivative))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--window 20D", {"window": "20D"}),
        (
            "--window 9 --peaks down --tau 0.1 --order 2 --no-centre --weights w",
            {"window": 9, "peaks": "down", "tau": 0.1, "order": 2, "centre": False},
        ),
    ],
)
def test_baseline(command, file, flags, options):
    command(file, *COLUMNS, *flags.split(), "-o", "o.csv", "--plot", "b.png", name="baseline")
    weights = TABLE["w"] if "--weights" in flags else None
    expected = qt.baseline(TABLE["price"], x=DAYS, weights=weights, **options)
    assert_array_equal(read_csv("o.csv")["price_baseline"], expected.baseline)
    assert_array_equal(read_csv("o.csv")["price_corrected"], expected.corrected)
    assert imread("b.png").std() > 0.05


@pytest.fixture
def regression(file, rng):
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    table = table.assign(y=1 + 3 * table.a + rng.normal(size=40), w=[1, 2] * 20, name="Ann")
    table.to_csv(file)
    return table


@pytest.mark.parametrize(
    ("flags", "columns", "options"),
    [
        ("", "abcw", {}),
        ("--exclude b,w --tau 0.9,0.2 --lam bic", "ac", {"tau": [0.9, 0.2], "lam": "bic"}),
        ("--x c --x a --bound 1 --no-intercept", "ca", {"bound": 1, "intercept": False}),
        ("--weights w --lam 2 --plot c.png", "abc", {"lam": 2, "weights": [1, 2] * 20}),
    ],
)
def test_lasso_writes_the_coefficients(command, file, regression, flags, columns, options):
    output = command(file, "--y", "y", "--fitted", "rows.csv", *flags.split(), name="lasso")
    fits = qt.lasso(regression[list(columns)], regression.y, **{"tau": [0.5]} | options)
    table = output.table.set_index("term")
    assert list(table) == [f"y_q{tau}" for tau in fits]
    assert_array_equal(table.loc[list(columns)], fits.coef)
    constants = [fits.intercept.tolist()] * options.get("intercept", True)
    assert table.drop(list(columns)).to_numpy().tolist() == constants
    assert_array_equal(read_csv("rows.csv")[list(table)], fits.fitted)
    assert ("hold labels: 'column_1', 'name'." in output.err) == ("--x" not in flags)


def test_lasso_path(command, file, regression):
    output = command(
        file, "--y", "y", "--x", "a..c", "--lams", "9,1", "--plot", "p.png", name="lasso"
    )
    path = qt.lasso_path(regression[["a", "b", "c"]], regression.y, lams=[9, 1])
    assert_array_equal(output.table[["y_q0.5_lam9", "y_q0.5_lam1"]][1:].T, path.coef)
    assert imread("p.png").std() > 0.05


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,a\n1,2\n2,3\n3,oops\n4,1\n", "line 4: 'oops' in column 'a' is not a number"),
        ("y,a\n1,2\n,\n2,\n3,1\n", "line 4: '' in column 'a' is missing"),
        ("y,a\n1,x\n2,z\n", "no column of numbers is left"),
        ("y,a,a\n1,5,2\n2,3,3\n", "two predictors are called 'a'"),
    ],
)
def test_lasso_never_drops_a_damaged_predictor(command, file, text, message):
    file.write_text(text)
    assert message in command(file, "--y", "y", name="lasso").err


def test_help_imports_nothing_heavy():
    code = """if True:
        import sys
        from qtrend.cli import qtrend
        for words in [[], *([name] for name in qtrend.commands)]:
            qtrend.main([*words, "--help"], standalone_mode=False)
        heavy = "numpy scipy numba pandas matplotlib rich pyarrow openpyxl PIL joblib".split()
        sys.exit(" ".join(name for name in heavy if name in sys.modules) or 0)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Usage:") >= 4


def shell_examples():
    for page in "command-line.md", "files.md":
        text = (ROOT / "docs" / page).read_text("utf-8").replace("\\\n", "")
        yield from re.findall(r"^qtrend (\w+) (examples/.*)", text, re.MULTILINE)


@pytest.mark.parametrize(("name", "line"), list(shell_examples()))
def test_the_manual_s_examples_run(command, file, name, line):
    source, *words = shlex.split(line)
    output = command(ROOT / source, *words, name=name)
    assert output.status == 0, output.err
    written = [word for word in words if re.search(r"\.(csv|png|xlsx|parquet)$", word)]
    assert output.out or written
    assert all(Path(word).stat().st_size for word in written)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (b"", "", "the file is empty"),
        (b"x,y\n", "", "no rows"),
        (b"a,b\n1,2\n", "", "no column 'y'; the header seems to be 'a', 'b'"),
        (b"a,y\n1,2\n", "--x z", "no column 'z'"),
        (b"y,y\n1,2\n", "", "2 columns are called 'y'"),
        (b"x,y\n1,2\n\n2,oops\n", "", "line 4: 'oops' in column 'y' is not a number"),
        (b"x,y\n1,inf\n", "", "line 2: 'inf' in column 'y' is infinite"),
        (b"x,y\n1,2\n,3\n", "--x x", "line 3: '' in column 'x' is missing"),
        (b"x,y\n1,2\n2,3,4\n", "", "line 3 has 3 fields"),
        (b"x,y,z\n1,2,3\n2,3\n", "", "line 3 has 2 fields"),
        (b'x,y\n1,"2\n2,3\n', "", "quote"),
        (b"x;y\n1;1,234\n", "", "give --decimal"),
        (b"x,y\n01/02/2024,1\n02/02/2024,2\n", "--x x", "could be two dates; give --date-format"),
        (b"x,y\n2024-01-01,1\nsoon,2\n", "--x x", "line 3: 'soon'"),
        (b"x,y\n2024-01-01T00:00Z,1\n2024-01-02T00:00,2\n", "--x x", "has no time zone"),
        (b"x\xe9,y\n1,2\n", "", "--encoding"),
        (b"y,y_q0.5\n1,2\n", "", "already has a column"),
        (b"y\n1\n", "--tau 5", "strictly between 0 and 1"),
        (b"y\n1\n", "--tau half", "numbers separated by commas"),
        (b"y\n1\n", "--lam 1 --bound 1", "give one of them"),
        (b"y\n1\n", "--path --lam 1", "a path takes no"),
        (b"y\n1\n", "--lam 1 --plot-selection a.png", "needs a rule"),
        (b"y\n1\n", "-o in.csv", "named twice"),
        (b"y\n1\n", "-o nowhere/out.csv", "does not exist"),
        (b"y\n1\n", "-o out.xls", "end out.xls in .csv"),
        (b"y\n1\n", "--plot fit.doc", ".png"),
        (b"y\n1\n", "--outliers", "needs a band"),
        (b"y\n1\n", "--fence 0", "--fence needs --outliers"),
        (b"y\n1\n", "--path --residuals", "a path takes no --residuals"),
        (b"y,z\n1,2\n", "--y z --path", "a path is of one series"),
        (b"y\n1\n", "--segments - --predict -", "named twice"),
        (b"y\n1\n", "--segments in.csv", "named twice"),
        (b"y\n1\n2\n", "--predict - --grid-step 1e-9", "give a longer --grid-step"),
        (b"y\n1\n2\n", "--predict - --grid-step 0", "a number above 0"),
        (b"y\n1\n2\n", "--predict - --grid-start 9", "an end after its start"),
        (b"x,y\n2024-01-01,1\n", "--x x --predict - --grid-step 5", "a duration such as"),
        (b"y\n1\n", "--lines 3-9", "as in 20..4007"),
        (b"y\n1\n", "--sheet 1", "not a workbook"),
        (b"y\n1\n", "--colour", "No such option"),
    ],
)
def test_errors_are_one_clear_line(command, file, text, flags, message):
    file.write_bytes(text)
    output = command(file, "--y", "y", *flags.split())
    assert output.status in (1, 2)
    lines = [line for line in output.err.splitlines() if not line.startswith("Compiling")]
    assert (output.out, len(lines)) == ("", 1)
    assert message in output.err
    assert file.read_bytes() == text


def test_absent_and_damaged_files(command, file):
    assert "No such file" in command("absent.csv", "--y", "y").err
    file.with_name("cut.csv.gz").write_bytes(gzip.compress(file.read_bytes())[:90])
    assert "is damaged" in command("cut.csv.gz", *COLUMNS).err
    for name in "text.xlsx", "text.parquet":
        file.with_name(name).write_bytes(file.read_bytes())
        assert "is damaged" in command(file.with_name(name), *COLUMNS).err
