"""Tables as monitoring tools and pandas export them."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def fit(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments, name="fit"):
        Path("in.csv").write_text(text)
        exact = ["--lam", 0] * (name == "fit")
        return command("in.csv", "--y", "y", *exact, *arguments, name=name)

    return run


@pytest.mark.parametrize(("unit", "ticks"), [("s", 1), ("ms", 1000)])
def test_times_since_1970(fit, unit, ticks):
    rows = (f"{(1_700_000_000 + 60 * k) * ticks},{9 * (k in (20, 21))}" for k in range(40))
    text = "t,y\n" + "\n".join(rows)
    result = fit(text, "--x", "t", "--window", "10min", name="baseline")
    assert f"'t' as {unit} since 1970" in result.err
    assert float(result.table.y_corrected[20]) == pytest.approx(9)
    assert "steps of 0 days 00:01:00" in fit(text, "--x", "t", "--date-format", unit).err


@pytest.mark.parametrize("form", ["{}%", "{} %", "${}", "{} ms", "{}€", "{} kb/s", "{}°C"])
def test_one_unit_in_every_cell(fit, form):
    cells = [form.format(each) for each in (1.5, 12.3, 2)]
    text = "A title\nx,y\n" + "".join(f"{k},{cell}\n" for k, cell in enumerate(cells))
    result = fit(text, "--x", "x")
    assert result.table["y_q0.5"].tolist() == [1.5, 12.3, 2]
    assert result.table.y.tolist() == cells


def test_mixed_units_are_named(fit):
    result = fit("x,y\n1,900 b/s\n2,1.2 kb/s\n3,800 b/s\n", "--x", "x")
    assert "line 3: '1.2 kb/s'" in result.err
    assert "units are mixed" in result.err


def test_a_currency_in_the_units_row(fit):
    assert fit("x,k,y\n,,$\n1,a,5\n2,b,6\n", "--x", "x").table["y_q0.5"].tolist() == [5, 6]


def test_year_and_week(fit):
    text = "year,week,y\n2020,52,1\n2020,53,2\n2021,1,4\n"
    assert "'%G %V' for ISO weeks" in fit(text, "--x", "year,week").err
    assert "steps of 7 days" in fit(text, "--x", "year,week", "--date-format", "%G %V").err


@pytest.mark.parametrize("others", [[], ["--by", "k"], ["--weights", "w"]])
def test_a_row_with_neither_x_nor_y_is_copied_and_left_out(fit, others):
    text = "x,y,k,w\n2024-01-01,1,a,1\n,,restart,\n2024-01-02,5,a,1\n2024-01-03,2,a,1\n"
    assert fit(text, "--x", "x", "-o", "out.parquet", *others).status == 0
    table = pd.read_parquet("out.parquet")
    np.testing.assert_array_equal(table["y_q0.5"], [1, np.nan, 5, 2])
    assert table.x.isna().tolist() == [False, True, False, False]


def test_parquet_keeps_what_pandas_stored_and_finds_float32_marks(command, tmp_path):
    table = pd.DataFrame(
        {
            "y": np.float32([1, -999.9, 3]),
            "count": pd.array([1, None, 3], "Int64"),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
        },
        pd.Index(list("abc"), name="label"),
    )
    table.to_parquet(tmp_path / "in.parquet")
    arguments = "--y", "y", "--na=-999.9", "--lam", 0.01, "-o", tmp_path / "out.parquet"
    assert command(tmp_path / "in.parquet", *arguments).status == 0
    expected = table.assign(**{"y_q0.5": [1.0, 2, 3]})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


def test_a_gzip_that_expands_past_the_limit_is_refused(command, tmp_path):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(b"1\n" * 2**19) * 1024)
    assert "expands to over 256 MB" in command(tmp_path / "in.csv.gz", "--y", 1).err
