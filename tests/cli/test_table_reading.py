import datetime
import io
import sys
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
import saved_tables
from numpy.testing import assert_array_equal
from saved_tables import read

from qtrend.cli.tables.numbers import numbers
from qtrend.cli.tables.table import Column, Settings, Table

DAYS = pd.date_range("2024-01-01", periods=60)
TABLE = pd.DataFrame({"day": DAYS, "price": (1000 + 90 * np.sin(np.arange(60))).round(2), "w": 1})
NAN = np.nan


@pytest.fixture
def reading(tmp_path):
    def run(text, y="y", *x, **settings):
        (tmp_path / "in.txt").write_bytes(text.encode())
        return plain(read(tmp_path / "in.txt", y, x, **settings))

    return run


def plain(series):
    (y,) = series.y.values()
    return SimpleNamespace(y=y, x=series.x, notes="; ".join(series.table.notes))


def saved(table=TABLE, **options):
    return table.to_csv(index=False, **options)


@pytest.mark.parametrize(
    "text",
    [
        saved(sep=";", decimal=",", date_format="%d.%m.%Y"),
        saved(sep="\t", lineterminator="\r\n"),
        saved(lineterminator="\r"),
        saved(sep="|", date_format="%m/%d/%Y"),
        saved(sep=" ", date_format="%Y%m%d"),
        saved(date_format="%d/%m/%y %H:%M", quoting=1),
        saved(date_format="%d %b %Y"),
        saved(date_format="%B %d, %Y"),
        saved(date_format="%a %d/%m/%Y"),
        saved(TABLE.assign(price=TABLE["price"].map("{:,.2f}".format))),
        saved(quoting=1).replace(",", ", "),
        saved().replace("day,price", " DAY , Price"),
        "\ufeff" + saved(),
        "Daily price\n# source: a market, 2024\n\n" + saved(),
        "sep=;\n" + saved(sep=";"),
        "price,,\n" + saved().replace("\n", "\n,,\n\n", 9),
        saved().replace("\n", "\n,EUR,\n", 1),
        saved() + "Total,60000,60\n",
        saved() + "Source: a market\n\n2 days are estimates\n",
        "```\n" + saved() + "```\n",
    ],
    ids=range(20),
)
@pytest.mark.parametrize("columns", [("price", "day"), ("2", "1"), ("price",)])
def test_files_as_people_save_them_read_alike(reading, text, columns):
    result = reading(text, *columns)
    assert_array_equal(result.y, TABLE["price"])
    assert len(columns) == 1 or list(result.x) == list(DAYS)


@pytest.mark.parametrize(
    ("text", "y", "settings", "values", "note"),
    [
        ('y\n1\n""\n3\n', "y", {}, [1, NAN, 3], ""),
        ("y\n1,5\n2,5\n", "y", {}, [1.5, 2.5], "decimal commas"),
        ("x;y\n0;-200,0\n1;-\n2;***\n3;4\n", "y", {"na": ("-200", "-")}, [NAN] * 3 + [4], ""),
        ("x;y\n0;1,000\n1;2,000\n", "y", {"decimal": "."}, [1000, 2000], ""),
        ("x;y\n0,5;1,234\n1;2,000\n", "y", {}, [1.234, 2], "decimal commas"),
        ("x\ty\n0.5\t1.234\n", "y", {}, [1.234], ""),
        ("x;y\n0;1.234.567\n1;2.000\n", "y", {}, [1234567, 2000], ""),
        ("# x y\n 1 \t 2\n10   4\n", "y", {}, [2, 4], "separator ' '"),
        ('"two\nlines",y\n1,2\n', "y", {}, [2], ""),
        ("t,y\ns,mV\n,Smp\n1,5\n", "y", {}, [5], "lines 2 to 3 below the header skipped ('s mV')"),
        ("t,y\n1,5\n2,7\nTotal,12\n", "y", {}, [5, 7], "line 4 below the table skipped"),
        ("g,y\nTotal,1\nMen,2\nTotal,3\n", "y", {}, [1, 2, 3], ""),
        ("t,y\n,-\n1,\uff15\uff0e5\n", "y", {}, [5.5], "line 2 below the header skipped"),
        ("g,y\na,1\nb,\n", "y", {}, [1, NAN], ""),
        ("y,g\n1,a\nNA,b\n", "y", {}, [1, NAN], ""),
        ("c,y\n" + "1,2\n" * 9 + "\n" + "X,3\n" * 7, "y", {}, [2] * 9 + [3] * 7, "1 empty row"),
        ("x,1,2\n5,6,7\n", "1", {}, [6], ""),
        ("name,2019,2020\na,5,1\nb,2019,3\n", "2019", {}, [5, 2019], ""),
        ("0,1\n5,6\n", "1", {"header": 1}, [6], ""),
        ("0,1\n5,6\n", "2", {"header": 0}, [1, 6], "no header"),
        ("N,2\n4,5\n6,7\n8\n", "2", {"lines": (2, 3)}, [5, 7], "line 4 below the table"),
        ("1,5 2,5\n3,5 4\n", "2", {"separator": " "}, [2.5, 4], "no header"),
    ],
)
def test_what_is_read_and_what_is_said(reading, text, y, settings, values, note):
    result = reading(text, y, **settings)
    assert_array_equal(result.y, values)
    assert note in result.notes


@pytest.mark.parametrize(
    ("cells", "date_format", "hours"),
    [
        (["1/2/2024", "3/2/2024"], "%d/%m/%Y", 48),
        (["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00"], None, 1),
        (["13 Jan 2024", "13 Jan 2024 05:00"], None, 5),
        (["2023-Q4", "2024-Q1"], None, 92 * 24),
        (["202312", "202401"], None, 31 * 24),
        (["12.2023", "01.2024"], None, 31 * 24),
        (["May 2024", "Jun 2024"], None, 31 * 24),
        (["2024M01", "2024M02"], None, 31 * 24),
        (["13:05:00", "15:05:00"], None, 2),
        (["2024-01-01;23.00.00", "2024-01-02;01.00.00"], None, 2),
        (["1/31/2024;11:00 AM", "1/31/2024;2:00 PM"], None, 3),
        (["2024;2", "2024;3"], "%Y %m", 29 * 24),
    ],
)
def test_times(reading, cells, date_format, hours):
    header = "y;day;time" if ";" in cells[0] else "y;day"
    text = "\n".join([header, *(f"7;{cell}" for cell in cells)])
    x = reading(text, "y", "2..", date_format=date_format).x
    assert x[1] - x[0] == pd.Timedelta(hours=hours)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("x,y\n01/01/2024,1\n02/01/2024,2\n03/01/2024,2\n", "y x", "give --date-format"),
        ("x,y\n24/01/15,1\n24/01/16,2\n", "y x", "could be two dates"),
        ("x,y\n31.12.68,1\n01.01.69,2\n", "y x", "unclear century"),
        ("x,y\n23:59:00,1\n00:00:00,2\n", "y x", "line 3: .* on the next day"),
        ("x,y\n2024-01-01,1\nnow,2\n", "y x", "line 3: 'now'"),
        ("a,b,y\n2001,1,1\n2001,2,2\n", "y a,b", "--date-format"),
        ("x\ty\n0,5\t1.234\n", "y", "give --decimal"),
        ('x,y\n0.5,"1,234"\n', "y", "give --decimal"),
        ("x;y\n1;1.5\n2;2,5\n", "y", "line 3: '2,5'"),
        ("x,y\n1,2\n2,-\n", "y", "--na"),
        ("x,y\n1,2\n2,2024_01\n", "y", "line 3"),
        ("x,y\n1,2\nSource: us\n2,3\n", "y x", "line 3 has 1 fields"),
        ("x,y\n1,2\n\n# paused\n\n2,\n", "y x", "line 4 has 1 fields"),
        ("x,y\n1,2\nTotal,2\n2,3\n", "y x", "line 3: 'Total'"),
        ("x,y\n2024-01-01,2\n2024-01-0", "y x", "line 3 has 1 fields"),
        ('n,y\n"a\nb",1\nc,oops\nd,1\n', "y", "line 4: 'oops'"),
        ("x,y\n1,2\n2,3\nGesamt,5\n", "y", "line 4 may be a summary"),
        ("g,y\n" + "a,2\n" * 7 + ",14\n", "y", "line 9 may be a summary"),
        ("oops,9\n3,8\n5,6\n", "2", "line 1 is unlike the rows below"),
        ("#DIV/0!,9\n3,8\n5,6\n", "2", "line 1 is unlike the rows below"),
        ("0,1,2\n5,3,9\n", "2", "data or a header of numbers"),
        ("1,5 2,5\n3,5 4,5\n", "2", "--separator space"),
        ("4,9\n6,7\n", "7", "no header. Columns are numbered 1 to 2"),
        ("name,2001,2002,2003,2004\nrain,5,3,4,2\nsun,1,3,2,2\n", "rain", "run across the columns"),
    ],
)
def test_what_is_doubtful_or_damaged_is_refused(reading, text, columns, message):
    with pytest.raises(ValueError, match=message):
        reading(text, *columns.split())


@pytest.mark.parametrize("x", [[2**60, 2**60 + 1], [200001, 200002, 200013], [10.2001, 10.2002]])
def test_numbers_that_are_no_dates_stay_exact(reading, x):
    assert reading("x,y\n" + "".join(f"{each},1\n" for each in x), "y", "x").x.tolist() == x


def test_generated_files_are_read_rightly_or_refused(tmp_path):
    refusals = [saved_tables.check(np.random.default_rng(seed), tmp_path) for seed in range(300)]
    assert sum(map(bool, refusals)) < 20


def test_one_long_row_does_not_outvote_rows_whose_y_is_missing(tmp_path):
    (tmp_path / "y.txt").write_text("level;site\n2.5;north\nNaN;east\n-1.5;north;17\nNaN;east\n")
    with pytest.raises(ValueError, match="line 4 has 3 fields"):
        read(tmp_path / "y.txt", "1")


@pytest.mark.parametrize(
    ("text", "y", "values"),
    [
        ('2.54;7 up\nNA;"x;y"\nNA;north\n', "1", [2.54, NAN, NAN]),
        ("NA;south\nNA;north\n2.54;7 up\n", "1", [NAN, NAN, 2.54]),
        ("7 up;2.54\nsouth;NA\nnorth;NA\n", "2", [2.54, NAN, NAN]),
        ("y;code\n2.5;7\n3.5;8\n4.5;9\nNA;lost\n", "y", [2.5, 3.5, 4.5, NAN]),
        ("y;code\n2.5;7\n3.5;8\n4.5;9\n\nNA;not available\n", "y", [2.5, 3.5, 4.5]),
    ],
)
def test_a_row_without_y_is_kept_whatever_its_other_cells_hold(reading, text, y, values):
    assert_array_equal(reading(text, y).y, values)


def test_standard_input(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(b"y\n1\n2\n")))
    assert command("-", "--y", "y", "--lam", 1, "-o", "-").out == "y,y_q0.5\n1,1.0\n2,2.0\n"


def test_workbooks(tmp_path):
    book, day = openpyxl.Workbook(), datetime.date(2024, 1, 2)
    book.active.append(["Notes on the data"])
    for name, last in ("first", "1.234,5"), ("second", "#DIV/0!"):
        sheet = book.create_sheet(name)
        rows = [["day", "time", "y"], [day, datetime.time(6), 1.234], [day, datetime.time(7), last]]
        for row in [[], *rows]:
            sheet.append([None, *row])
    book.save(path := tmp_path / "book.XLSX")
    result = plain(read(path, "y", ["day,time"]))
    assert list(result.y) == [1.234, 1234.5]
    assert list(result.x) == list(pd.to_datetime(["2024-01-02 06:00", "2024-01-02 07:00"]))
    assert "sheet 'first'" in result.notes
    with pytest.raises(ValueError, match="line 4: '#DIV/0!'"):
        read(path, "y", sheet="second")
    with pytest.raises(ValueError, match="give one of 'Sheet', 'first', 'second'"):
        read(path, "y", sheet="4")


@pytest.mark.parametrize("day", [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.date, DAYS.astype(str)])
def test_parquet(tmp_path, day):
    price = TABLE["price"].where(TABLE.index != 3)
    TABLE.assign(day=day, price=price).to_parquet(tmp_path / "t.parquet")
    result = plain(read(tmp_path / "t.parquet", "price", ["1"]))
    assert_array_equal(result.y, price)
    assert list(result.x) == list(pd.to_datetime(day))


@pytest.mark.parametrize(
    ("name", "module"), [("t.xlsx", "python_calamine"), ("t.parquet", "pyarrow")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_bytes(b"?")
    with pytest.raises(ImportError, match="'tables' extra; install it with pip install"):
        read(tmp_path / name, "y")


AIR = "CO(GT)", "Date,Time", (9357, 15, 1683), ("2004-03-10 18:00", 2.6, "2005-04-04 14:00", 2.2)
AS_SAVED = {
    "AirQualityUCI.csv": AIR,
    "AirQualityUCI.xlsx": AIR,
    "co2_mm_mlo.csv": (
        "average",
        "decimal date",
        (798, 8, 0),
        (1958.2027, 315.71, 2024.625, 422.99),
    ),
    "GLB.Ts+dSST.csv": ("D-N", "Year", (143, 19, 1), (1880, NAN, 2022, 0.9)),
    "Europe_Brent_Spot_Price_FOB_Daily.csv": (
        "2",
        "Day",
        (8195, 2, 0),
        ("2019-08-26", 58.64, "1987-05-20", 18.63),
    ),
    "ert_bil_eur_m_1_Data.csv": (
        "Value",
        "TIME",
        (590, 6, 48),
        ("1995-01", NAN, "2019-07", 1.1218),
    ),
    "ac8014.txt": ("2", "1", (5566, 2, 0), (24.7175, 9894.14, 4000.03, 782.738)),
    "r010.txt": (
        "Intensity",
        "Wave",
        (3978, 2, 0),
        (4002.533203, 11487.369141, 101.146484, 40498.460938),
    ),
    "LS4.txt": ("2", "1", (3988, 2, 0), (580.2513, 28873.7, 1377.6512, 1928.39)),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_public_files_as_they_were_saved(data_file, name):
    y, x, counts, ends = AS_SAVED[name]
    series = read(data_file(f"as-saved/{name}"), y, [x], na=("-200",))
    result = plain(series)
    assert (len(result.y), len(series.table.columns), np.isnan(result.y).sum()) == counts
    assert list(result.x[[0, -1]]) == [pd.Timestamp(v) if type(v) is str else v for v in ends[::2]]
    assert_array_equal(result.y[[0, -1]], ends[1::2])


@pytest.mark.parametrize("y", ["Werkloze beroepsbevolking", "4", "value"])
def test_a_public_file_with_years_across_is_named_as_such(data_file, y):
    with pytest.raises(ValueError, match="across the columns"):
        read(data_file("as-saved/Beroepsbevolking_1800_2013.csv"), y)


@pytest.mark.parametrize("odd", ["", ".5", "+2", "007", "1e400"])
def test_numbers_are_read_as_float_reads_them(rng, odd):
    cells = [*map(repr, (rng.normal(size=99) * 1e20).tolist()), "9" * 30, "5e-324", odd or "1"]
    column = Column("y", text=cells, lines=range(len(cells)))
    table = Table([column], Settings(), ",")
    if odd == "1e400":
        with pytest.raises(ValueError, match="is infinite"):
            numbers(table, column)
    else:
        assert numbers(table, column).tolist() == list(map(float, cells))
