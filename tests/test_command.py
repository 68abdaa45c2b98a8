import gzip

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_array_equal
from problems import wave

import qtrend as qt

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


def saved(table=TABLE, **options):
    return table.to_csv(index=False, **options)


@pytest.mark.parametrize(
    "text",
    [
        saved(sep=";", decimal=",", date_format="%d.%m.%Y"),
        saved(sep="\t", lineterminator="\r\n"),
        saved(sep="|", date_format="%m/%d/%Y"),
        saved(sep=" ", date_format="%Y%m%d"),
        saved(date_format="%d/%m/%y %H:%M", quoting=1),
        saved(date_format="%d %b %Y"),
        saved(date_format="%B %d, %Y"),
        saved(TABLE.assign(price=TABLE["price"].map("{:,.2f}".format))),
        saved().replace("day,price", " DAY , Price"),
        "\ufeff" + saved(),
        "Daily price\n# source: a market, 2024\n\n" + saved(),
        "price,,\n" + saved().replace("\n", "\n,,\n\n", 9),
    ],
    ids=range(12),
)
def test_files_as_people_save_them_give_the_same_fit(command, file, text):
    clean = command(file, *COLUMNS).table
    file.write_bytes(text.encode())
    assert_array_equal(command(file, *COLUMNS).table.iloc[:, -1], clean.iloc[:, -1])


@pytest.mark.parametrize(
    ("text", "flags", "fitted"),
    [
        ('y\n1\n""\n3\n', "", [1, 2, 3]),
        ("y\n1,5\n2,5\n", "", [1.5, 2.5]),
        ("x,y\n0,1\n1,-200\n2,***\n3,4\n", "--missing -200 --missing ***", [1, 2, 3, 4]),
        ("x;y\n0;1,000\n1;2,000\n", "--decimal .", [1000, 2000]),
        ("x,y\n1/2/2024,0\n2/2/2024,\n5/2/2024,4\n", "--x x --date-format %d/%m/%Y", [0, 1, 4]),
        (
            "x,y\n2024-03-31T01:00+01:00,0\n2024-03-31T03:00+02:00,\n2024-03-31T04:00+02:00,2\n",
            "--x x",
            [0, 1, 2],
        ),
    ],
)
def test_options_settle_how_cells_are_read(command, file, text, flags, fitted):
    file.write_text(text)
    output = command(file, "--y", "y", "--lam", 9, *flags.split())
    np.testing.assert_allclose(output.table["y_q0.5"], fitted, atol=1e-12)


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
        (b"y\n1\n", "-o out.xlsx", "written as CSV"),
        (b"y\n1\n", "--plot fit.doc", ".png"),
        (b"y\n1\n", "--colour", "No such option"),
    ],
)
def test_errors_are_one_clear_line(command, file, text, flags, message):
    file.write_bytes(text)
    output = command(file, "--y", "y", *flags.split())
    assert output.status in (1, 2)
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert message in output.err
    assert file.read_bytes() == text


def test_absent_and_damaged_files(command, file):
    assert "No such file" in command("absent.csv", "--y", "y").err
    file.with_name("cut.csv.gz").write_bytes(gzip.compress(file.read_bytes())[:90])
    assert "is damaged" in command("cut.csv.gz", *COLUMNS).err
