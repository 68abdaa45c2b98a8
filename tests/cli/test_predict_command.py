from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import wave

import qtrend as qt

DAYS = pd.date_range("2024-01-01", periods=80)
TABLE = pd.DataFrame(
    {"day": DAYS, "price": (50 + 9 * wave(80)).clip(1).round(2), "shop": ["a", "b"] * 40}
)
FIT = "in.csv", "--y", "price", "--x", "day", "--tau", "0.1,0.9", "--lam", 9


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("in.csv", index=False)


@pytest.fixture
def predict(command):
    def run(text, *flags):
        Path("new.csv").write_text(text)
        return command("m.json", "new.csv", *flags, name="predict")

    return run


def expected(rows=slice(None), **options):
    own = TABLE[rows]
    return qt.trend_filter(own["price"].to_numpy(), x=own["day"], tau=[0.1, 0.9], lam=9, **options)


def test_new_rows_get_predictions_levels_and_flags(command, predict):
    assert command(*FIT, "--transform", "log", "--limits", "45,", "--save", "m.json").status == 0
    fits, x = expected(transform="log", limits=(45, None)), ["2024-01-09", "2024-02-02"] * 2
    run = predict(f"Price,day\n52,{x[0]}\n9000,{x[1]}\n,{x[2]}\n0,{x[3]}\n")
    assert_array_equal(run.table[["price_q0.1", "price_q0.9"]], fits.predict(x))
    assert float(run.table["price_level"][0]) == fits.cdf(52, x[0])
    assert run.table["price_outlier"].tolist() == ["False", "True", "", "True"]
    assert "2 outliers" in run.err
    alone = predict(f"when\n{x[0]}\n", "--x", "when")
    assert list(alone.table) == ["when", "price_q0.1", "price_q0.9"]
    assert "No levels or flags for 'price'" in alone.err


def test_each_label_gets_its_own_series(command, predict):
    command(*FIT, "--by", "shop", "--save", "m.json")
    run = predict("day,shop\n2024-01-09,b\n2024-01-09,a\n")
    for row, rows in enumerate([slice(1, None, 2), slice(0, None, 2)]):
        assert run.table["price_q0.9"][row] == expected(rows)[0.9].predict("2024-01-09")
    run = predict("day,shop\n2024-01-09,c\n2024-01-09,a\n", "-o", "out.csv")
    assert (run.status, "no series for 'c'" in run.err) == (1, True)
    assert pd.read_csv("out.csv")["price_q0.9"].isna().tolist() == [True, False]


def test_a_model_from_python_needs_its_columns_named(predict):
    fit = qt.trend_filter(TABLE["price"].to_numpy(), x=20240100 + np.arange(80), lam=9)
    fit.save("m.json")
    assert "give them with --x" in predict("t\n20240105\n").err
    assert predict("t\n20240105\n", "--x", "t").table["y_q0.5"][0] == fit.predict(20240105)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("when\n2024-01-09\n", [], "no column 'day'"),
        ("day\n5\n", [], "the model needs a time"),
        ("day\n2024-01-09\n", ["--fence", 2], "a file with its y"),
        ("day,a\n2024-01-09,1\n", ["--by", "a"], "takes no --by"),
        ("day,price_q0.1\n2024-01-09,1\n", [], "already has a column"),
        ("day\n2024-01-09\n", ["-o", "m.csv", "--y", "cost"], "no column 'cost'"),
    ],
)
def test_faults_are_named(command, predict, text, flags, message):
    command(*FIT, "--save", "m.json")
    run = predict(text, *flags)
    assert run.status > 0
    assert message in run.err


def test_intervals_and_forecasts_are_those_of_python(command):
    flags = "--interval", "--level", 0.8, "--forecast", "f.csv", "--horizon", "7D"
    table, fits = command(*FIT, *flags, "--plot", "p.svg").table, expected()
    lower, upper = fits[0.9].interval(level=0.8)
    assert_array_equal(table[["price_q0.9_lower", "price_q0.9_upper"]], np.c_[lower, upper])
    ahead = pd.read_csv("f.csv", index_col="day", parse_dates=True, dtype=str).map(float)
    assert_array_equal(ahead, fits.forecast(7))
    assert_array_equal(ahead.index, pd.date_range("2024-03-21", periods=7))
    assert all(word in Path("p.svg").read_text() for word in ("80% interval", "forecast"))
    assert "needs --horizon" in command(*FIT, "--forecast", "-").err


def test_centiles_of_new_children(command, predict, data_file):
    boys, taus = data_file("dutch_boys_bmi.csv"), [0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]
    frame = pd.read_csv(boys).sample(frac=1, random_state=0)
    old, new = frame[:5000], frame[5000:]
    old.to_csv("old.csv", index=False)
    levels = ",".join(map(str, taus))
    command("old.csv", "--y", "bmi", "--x", "age", "--tau", levels, "--save", "m.json")
    assert Path("m.json").stat().st_size < 50_000
    table = predict(new.to_csv(index=False)).table
    fits = qt.trend_filter(old["bmi"], x=old["age"], tau=taus)
    assert_array_equal(table.filter(like="_q"), fits.predict(new["age"]))
    centiles = np.sort(table["bmi_level"].map(float))
    assert np.abs(centiles - np.linspace(0, 1, len(new))).max() < 0.035


def test_the_manual_s_example_gives_centiles(command):
    plants = Path(__file__).parents[2] / "examples" / "plants.csv"
    flags = "--y", "height", "--x", "light", "--tau", "0.1,0.5,0.9", "--save", "chart.json"
    fitted = command(plants, *flags).table
    table = command("chart.json", plants, name="predict").table
    assert_allclose(table.filter(like="_q"), fitted.filter(like="_q"), rtol=1e-12)
    assert table["height_level"].map(float).median() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("kind", ["lasso", "additive"])
def test_models_of_tables_find_their_columns_by_name(kind, predict):
    X = pd.DataFrame({"a": np.arange(80.0) % 7, "b": np.arange(80.0) ** 0.5})
    if kind == "additive":
        X = X.assign(day=DAYS, shop=TABLE["shop"], floor=pd.Categorical([1, 2, 3, 4] * 20))
        X = X.assign(open=np.arange(80) % 3 == 0)
    fits = getattr(qt, kind)(X, TABLE["price"], tau=[0.1, 0.9], lam=2)
    fits.save("m.json")
    run = predict(X.assign(price=TABLE["price"]).iloc[:, ::-1].to_csv(index=False))
    assert run.status == 0, run.err
    assert_array_equal(run.table.filter(like="_q"), fits.predict(X))
    assert_array_equal(run.table["price_level"].map(float), fits.cdf(TABLE["price"], X))
    assert_array_equal(run.table["price_outlier"] == "True", fits.outliers(y=TABLE["price"], x=X))


def test_a_decomposition_takes_its_covariates_from_the_file(command, predict):
    flags = "--period", "7D", "--covariates", "shop", "--save", "m.json"
    fitted = command(*FIT, *flags, name="decompose").table
    run = predict(TABLE.to_csv(index=False))
    assert_allclose(run.table["price_q0.9"], fitted["price_q0.9"], rtol=1e-12)
    assert {"price_level", "price_outlier"} < set(run.table)
    assert "line 2: 'c' in column 'shop' was not" in predict("day,shop\n2024-01-09,c\n").err
