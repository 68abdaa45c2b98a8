"""Tables with a known reading, saved in random ways and sometimes damaged."""

import csv
import datetime
import gzip
import io
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
from numpy.testing import assert_array_equal

from qtrend.cli.tables.files import Files
from qtrend.cli.tables.series import SeriesTable
from qtrend.cli.tables.table import Settings

LAYOUTS = [
    ["%Y-%m-%d %H:%M:%S"],
    ["%Y-%m-%dT%H:%M"],
    ["%Y/%m/%d %H:%M"],
    ["%d/%m/%Y %H:%M"],
    ["%m/%d/%Y %I:%M %p"],
    ["%d.%m.%Y %H:%M:%S"],
    ["%d %b %Y %H:%M"],
    ["%B %d, %Y %H:%M"],
    ["%d/%m/%Y", "%H.%M.%S"],
    ["%Y-%m-%d", "%H:%M"],
]
LABELS = ["north", "Côte d'Or", "a, b", "x;y", 'the "old" one', "two\nlines", "=1+1", "7 up", ""]
TITLES = [
    ["Level at the weir"],
    ["# made by logger 2.1, on 3 May"],
    ["Exported", "2024-05-03"],
    ["Points", "40"],
    ["level", "metres"],
    ['"Big" data'],
    [],
]
FOOTERS = [
    [["Source: the water board"]],
    [[], ["1) provisional"]],
    [["# end"]],
    [[], ["[Settings]"], ["Operator", "AB"], ["Exposure", "300 sec"]],
]


def read(path, y, x=(), **settings):
    options = {"y": [y], "x": x, "by": None, "weights": None}
    return SeriesTable(Files(path, None, Settings(**settings), False), options)


def draw(rng):
    """The rows of a table as text, the reading they must give, and how they are to be saved."""

    def pick(choices):
        return choices[rng.integers(len(choices))]

    n, separator = pick([3, 5, 12, 40]), pick(",,;\t| ")
    mark = pick(".,") if separator != "," else "."
    has_header = rng.random() < 0.7
    y = (rng.standard_cauchy(n) * pick([1, 3000])).round(2)
    y[1:][rng.random(n - 1) < pick([0, 0.2])] = np.nan
    gap = pick(["NA", "***", "NaN"] + [""] * 3 * (separator != " "))
    spelling = pick(["{:.2f}", "{!r}", "{:,.2f}", "{:.12e}"])
    marks = str.maketrans(".,", ",.") if mark == "," else {}
    cells = [gap if np.isnan(v) else spelling.format(v).translate(marks) for v in y.tolist()]

    x, columns, kind = None, {}, pick(["none", "numbers", "times"])
    if kind == "numbers":
        x = rng.permutation(n) * 2.5 + 100.25
        columns["depth"] = [str(each).translate(marks) for each in x]
    elif kind == "times":
        start = datetime.datetime(2024, 1, 20, 18)
        x = [start + datetime.timedelta(hours=31 * k) for k in range(n)]
        for name, layout in zip(["date", "time"], pick(LAYOUTS), strict=False):
            columns[name] = [each.strftime(layout) for each in x]
    x_names = list(columns) if rng.random() < 0.8 else []
    columns["level"] = cells
    if rng.random() < 0.4:
        labels = LABELS[:1] if separator == " " else [pick(LABELS) for _ in range(3)]
        columns["site"] = [pick(labels) for _ in range(n)]
    if rng.random() < 0.4:
        columns["count"] = [str(each) for each in rng.integers(10, 5000, n)]
    if not x_names and "count" not in columns:  # A row with no cell filled counts as empty.
        columns["level"] = [cell or "NA" for cell in cells]
    names = list(rng.permutation(list(columns))) if rng.random() < 0.4 else list(columns)

    by_name = has_header and rng.random() < 0.7
    y_spec, *x_specs = (str(k if by_name else names.index(k) + 1) for k in ["level", *x_names])
    # Where rows start with a label, "Points,40" or a padded "1) provisional" is one more row.
    is_labelled = names[0] == "site"
    titles = [[]] if is_labelled and not has_header else TITLES
    footers = FOOTERS[::2] if is_labelled and not x_names else FOOTERS
    above = [pick(titles) for _ in range(pick([0, 0, 1, 3]))]
    above += [names] * has_header + [[f"unit {k}" for k in names]] * has_header * pick([0, 0, 1])
    totals = [["Total" if k == 0 else "55" for k in range(len(names))]]
    below = pick([[], [], pick(footers), totals if names[0] != "level" else []])
    return SimpleNamespace(
        above=above,
        rows=[list(row) for row in zip(*map(columns.get, names), strict=True)],
        below=below,
        separator=separator,
        column=names.index("level"),
        specs=(y_spec, x_specs),
        x=x if x_names else None,
        y=y,
        by_name=by_name,
    )


def damage(table, rng):
    """Spoil one row between the first and the last, so that no reading is right."""
    index = rng.integers(1, len(table.rows) - 1)
    row, column = table.rows[index], table.column
    spoilt = [
        [*row, "17"],
        [*row[:column], "oops", *row[column + 1 :]],
        [*row[:column], "1.2.3", *row[column + 1 :]],
        ["logger restarted"],
        ["Source: the water board"],
        ["# paused"],
    ]
    # Once padded, a note in a column that is not read is just a row whose y is missing.
    spoilt = spoilt if column == 0 or table.x is not None else spoilt[:3]
    table.rows[index] = spoilt[rng.integers(len(spoilt))]
    if rng.random() < 0.3:
        table.rows.insert(index, [])


def save(table, rng, folder, workbook=False):
    rows = [each for row in table.rows for each in [row] + [[]] * (rng.random() < 0.03)]
    rows = [*table.above, *rows, *table.below]
    if workbook:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([cell.lstrip("=") for cell in row])
        book.save(path := folder / "table.xlsx")
        return path
    if table.separator != " " and rng.random() < 0.2:  # As a spreadsheet pads them.
        width = max(map(len, rows)) + rng.integers(2)
        rows = [row + [""] * (width - len(row)) if width > 1 else row for row in rows]
    text = io.StringIO()
    ending = ["\n", "\r\n"][rng.integers(2)]
    quoting = csv.QUOTE_ALL if rng.random() < 0.2 else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=table.separator, lineterminator=ending, quoting=quoting)
    writer.writerows(rows)
    data = text.getvalue().encode("utf-8-sig" if rng.random() < 0.2 else "utf-8")
    path = folder / ("table.csv.gz" if rng.random() < 0.1 else "table.txt")
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def scramble(path, rng):
    data = bytearray(path.read_bytes())
    for _ in range(rng.integers(1, 8)):
        start = rng.integers(len(data) + 1)
        noise = rng.choice(list(b'\0\r\n\t ",;.-#:/e09\xff'), rng.integers(3)).tolist()
        data[start : start + rng.choice([0, 1, 9, 999])] = noise
    path.write_bytes(data)


def check(rng, folder):
    """Raises on a traceback or a misreading. Returns the error, if a sound file was refused."""
    table, fate = draw(rng), rng.choice(["sound", "sound", "damaged", "scrambled"])
    if fate == "damaged":
        damage(table, rng)
    workbook = len(table.rows[0]) > 1 and rng.random() < 0.05
    path = save(table, rng, folder, workbook)
    if fate == "scrambled":
        scramble(path, rng)
    try:
        series = read(path, *table.specs)
    except ValueError as error:
        if type(error) is not ValueError or (";" not in str(error) and "no rows" not in str(error)):
            raise
        return str(error) if fate == "sound" else None
    if fate != "scrambled":
        kept = series.groups[None]  # A note in a column that is not read has neither x nor y.
        assert fate == "damaged" or kept == slice(None)
        assert_array_equal(next(iter(series.y.values()))[kept], np.asarray(table.y)[kept])
        assert table.x is None or list(series.x[kept]) == list(
            np.array(list(table.x), object)[kept]
        )
    return None


def read_csv(path, **options):
    """Before version 3, pandas misses the last bit of some numbers unless asked."""
    exact = {"float_precision": "round_trip"} if pd.__version__.startswith("2.") else {}
    return pd.read_csv(path, **exact, **options)
