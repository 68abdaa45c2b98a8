"""qtrend decompose and qtrend anomalies."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import qtrend as qt


@pytest.fixture
def shops(rng, tmp_path):
    day = pd.date_range("2026-01-05", periods=84)
    usual = 40 + 15 * (day.day_of_week == 5) + np.arange(84) / 10
    table = pd.concat([pd.DataFrame({"day": day, "shop": s, "sales": usual}) for s in "ab"])
    table["offer"] = rng.choice(["none", "half"], 168, p=[0.8, 0.2])
    table["sales"] = (table.sales + rng.normal(size=168)).round(2)
    table.iloc[100, 2] = 5
    table.to_csv(tmp_path / "shops.csv", index=False)
    table[:84].to_csv(tmp_path / "shop.csv", index=False)
    return table.reset_index(drop=True)


def read(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def test_each_series_is_decomposed_with_its_own_covariates(command, shops, tmp_path):
    options = "--y", "sales", "--x", "day", "--by", "shop", "--covariates", "offer"
    result = command(
        tmp_path / "shops.csv", *options, "--plot", tmp_path / "p.png", name="decompose"
    )
    table, own = read(result), shops[84:]
    fit = qt.decompose(own.sales, x=own.day, covariates=own[["offer"]])
    parts = {"": fit.fitted, "_trend": fit.trend, "_seasonal": fit.seasonal}
    for ending, values in (parts | {"_residual": fit.residuals}).items():
        assert_allclose(table[f"sales_q0.5{ending}"][84:], values, atol=1e-9)
    assert "period 7D" in result.err
    assert (tmp_path / "p.png").stat().st_size > 10_000


def test_intervals_forecasts_and_saved_models(command, shops, tmp_path):
    file, ahead, model = (tmp_path / name for name in ("shop.csv", "ahead.csv", "model.json"))
    options = "--y", "sales", "--x", "day", "--period", "7D", "--lam", "trend=300,7D=0.5"
    extras = "--interval", "--level", 0.8, "--forecast", ahead, "--horizon", "7D", "--save", model
    table = read(command(file, *options, *extras, name="decompose"))
    y = shops[:84].set_index("day").sales
    fit = qt.decompose(y, period="7D", lam={"trend": 300, "7D": 0.5})
    assert_allclose(table["sales_q0.5_trend_lower"], fit.trend_interval(level=0.8)[0])
    assert_allclose(pd.read_csv(ahead)["sales_q0.5"], fit.forecast(7))
    assert_allclose(read(command(model, file, name="predict"))["sales_q0.5"], fit.fitted)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--period", "fortnightly"], "give a duration"),
        (["--period", "year"], "covers only"),
        (["--lam", "stiff"], "give auto, a number"),
        (["--horizon", "3"], "needs --forecast"),
        (["--covariates", "sales"], "both --y and --covariates"),
        (["--by", "shop", "--save", "unwritten.json"], "for one series"),
    ],
)
def test_bad_options_get_one_line(command, shops, tmp_path, options, message):
    result = command(
        tmp_path / "shops.csv", "--y", "sales", "--x", "day", *options, name="decompose"
    )
    assert result.status != 0
    assert message in result.err


def test_anomalies_are_flagged_listed_and_drawn(command, shops, tmp_path):
    events, picture = tmp_path / "events.csv", tmp_path / "events.png"
    options = tmp_path / "shops.csv", "--y", "sales", "--x", "day", "--by", "shop"
    result = command(*options, "--events", events, "--plot", picture, name="anomalies")
    assert np.flatnonzero(read(result).sales_anomaly).tolist() == [100]
    assert pd.read_csv(events)[["shop", "start"]].to_numpy().tolist() == [["b", "2026-01-21"]]
    assert "period 7D, 1 event" in result.err
    assert picture.stat().st_size > 10_000
    calm = command(
        *options, "--strictness", 99, "--period", "none", "--events", "-", name="anomalies"
    )
    assert calm.out.split() == ["shop,start,end,peak,rows,size,score"]
