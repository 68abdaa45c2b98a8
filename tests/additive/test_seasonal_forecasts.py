import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qtrend as qt

BAND = [0.05, 0.5, 0.95]


def test_the_season_and_its_spread_go_on_in_a_saved_model(rng, tmp_path):
    hours = np.arange(24 * 101)
    wave = np.cos(hours * np.pi / 12)
    centre, spread = 0.01 * hours + 10 * wave, 1.5 + wave
    y = pd.Series(centre + spread * rng.normal(size=len(hours)))
    y.index = pd.date_range("2026-01-01", periods=len(y), freq="h")
    fits = qt.decompose(y.iloc[:-24], period="1D", tau=BAND)
    table = fits.forecast("1D")
    assert table.index.equals(y.index[-24:])
    np.testing.assert_allclose(table[0.5], centre[-24:], atol=1)
    np.testing.assert_allclose(table[0.95] - table[0.05], 3.29 * spread[-24:], rtol=0.3)
    fits.save(tmp_path / "model.json")
    loaded = qt.load(tmp_path / "model.json").forecast(24)
    pd.testing.assert_frame_equal(loaded, table, check_exact=True)


def test_a_log_makes_the_season_grow(rng):
    truth = np.exp(0.02 * np.arange(264) + 0.5 * np.sin(np.arange(264) * np.pi / 6))
    y = truth[:240] * np.exp(0.02 * rng.normal(size=240))
    ahead = qt.decompose(y, period=12, transform="log").forecast(24)
    np.testing.assert_allclose(ahead, truth[240:], rtol=0.05)


def test_the_manual_finds_that_co2_growth_is_accelerating(data_file, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "intervals.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    monkeypatch.chdir(data_file("as-saved/co2_mm_mlo.csv").parent)
    exec(code, names := {})
    assert sum(map(bool, code.splitlines())) == 5
    assert capsys.readouterr().out.strip() in page
    least_squares = 2 * np.polyfit(names["co2"].index, names["co2"], 2)[0]
    assert 0 < names["lower"] < least_squares < names["upper"]
    assert names["upper"] == pytest.approx(least_squares, rel=0.3)
