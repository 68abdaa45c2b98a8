import csv
import datetime
import io
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qtrend.cli.output import whole_file
from qtrend.cli.tables.writing import check_writable

FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "-A1", "@SUM(A1)", "\t=A1", "-1+2", "=\n1"]
HARMLESS = ["-0.5", "-1,5", "+3e-2", "-", "--", "-inf", "a=b", "+44 20 7946", "a\rb", "a\n=b"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_notes(notes):
    with open("in.csv", "w", encoding="utf-8", newline="") as file:
        rows = [["=y", "note"], *([k % 2, note] for k, note in enumerate(notes))]
        csv.writer(file).writerows(rows)


@pytest.mark.parametrize("flags", [[], ["--keep-formulas"]])
def test_text_that_a_spreadsheet_would_run_is_marked_openly(command, flags):
    save_notes(HARMLESS + FORMULAS)
    output = command("in.csv", "--y", "=y", "--lam", 1, *flags)
    header, *rows = csv.reader(io.StringIO(output.out, newline=""))
    mark = "" if flags else "'"
    assert header == [f"{mark}=y", "note", f"{mark}=y_q0.5"]
    assert [row[1] for row in rows] == HARMLESS + [mark + each for each in FORMULAS]
    assert ("Put ' before 9 cells" in output.err) == (not flags)


def test_text_stays_text_in_a_workbook(command):
    notes = [*FORMULAS, "#N/A", "007", " é ", "nul\0", "a\rb", "_x0041_"]
    save_notes(notes)
    assert command("in.csv", "--y", "=y", "--lam", 1, "-o", "out.xlsx").status == 0
    header, *rows = openpyxl.load_workbook("out.xlsx").active
    assert {cell.data_type for cell in [*header, *(row[1] for row in rows)]} == {"s"}
    command("out.xlsx", "--y", "=y", "--tau", 0.4, "--lam", 1, "-o", "back.parquet")
    assert pq.read_table("back.parquet")["note"].to_pylist() == notes


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet"])
def test_numbers_and_dates_get_their_types(command, name):
    Path("in.csv").write_text(
        "day;y;id;n;t\n30.01.2024;0,30000000000000004;007;5;1,5\n31.01.2024;2;12;6;NA\n"
    )
    command("in.csv", "--y", "y", "--x", "day", "--lam", 0, "-o", name)
    if name == "out.xlsx":
        rows = list(openpyxl.load_workbook(name).active.values)[1:]
    else:
        rows = [tuple(row.values()) for row in pq.read_table(name).to_pylist()]
    assert rows == [
        (datetime.datetime(2024, 1, 30), 0.1 + 0.2, "007", 5, 1.5, 0.1 + 0.2),
        (datetime.datetime(2024, 1, 31), 2, "12", 6, None, 2),
    ]


def test_parquet_columns_pass_through_every_format(command):
    times = pd.date_range("2024-01-01", periods=2, tz="Europe/Paris")
    table = pa.table({"t": times, "y": [1, 3], "id": [2**60 + 1, None], "tags": [["a"], []]})
    pq.write_table(table, "in.parquet")
    for name in "out.parquet", "out.xlsx", "out.tsv":
        assert command("in.parquet", "--y", "y", "--x", "t", "--lam", 1, "-o", name).status == 0
    assert pq.read_table("out.parquet").drop_columns("y_q0.5").equals(table)
    first = ["2024-01-01 00:00:00+01:00", 1, str(2**60 + 1), "['a']", 1.0]
    assert list(list(openpyxl.load_workbook("out.xlsx").active.values)[1]) == first
    assert Path("out.tsv").read_text().splitlines()[1] == "\t".join(map(str, first))


def test_limits_are_refused(command):
    with pytest.raises(ValueError, match="1,048,576 rows by 1 columns do not fit a workbook"):
        check_writable(Path("a.xlsx"), 2**20, ["y"])
    with pytest.raises(ValueError, match="2 columns are called 'a'"):
        check_writable(Path("a.parquet"), 1, ["a", "b", "a"])
    save_notes(["a" * 40_000])
    assert "32,767 characters" in command("in.csv", "--y", "=y", "-o", "out.xlsx").err
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_a_file_is_replaced_only_when_whole():
    path = Path("out.csv")
    path.write_text("old")
    path.chmod(0o600)

    def write(ending):
        with whole_file(path) as file:
            file.write(b"new")
            file.write(ending)

    with pytest.raises(TypeError):
        write(None)
    assert (path.read_text(), list(Path().iterdir())) == ("old", [path])
    write(b"er")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("newer", 0o600)
