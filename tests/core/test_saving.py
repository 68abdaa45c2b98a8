import copy
import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from problems import wave

import qtrend as qt

KEPT = Path(__file__).parents[1] / "saved"
Y, TAUS = np.exp(wave(60).clip(-3, 3)), [0.9, 0.1, 0.5]
STEPS = np.arange(90)
BEHIND = datetime.timezone(-datetime.timedelta(hours=3, minutes=30))
AXES = {
    "numbers": STEPS**1.3 / 7,
    "huge integers": 2**62 + 3 * STEPS,
    "unsigned integers": STEPS.astype(np.uint64) + np.uint64(2**63),
    "summer time": pd.date_range("2024-03-29", periods=90, freq="h", tz="Europe/Paris"),
    "an offset": pd.date_range("2024", periods=90, freq="7ns", tz=BEHIND),
    "old months": pd.date_range("1500", periods=90, freq="MS", unit="s"),
    "durations": pd.timedelta_range("-1h", periods=90, freq="90s"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(model, path):
    model.save(path)
    return qt.load(path)


@pytest.mark.parametrize("axis", [*AXES, "noleap", "360_day"])
def test_a_loaded_model_answers_bit_for_bit(axis, path):
    x = AXES.get(axis)
    if x is None:
        x = pytest.importorskip("cftime").num2date(STEPS, "days since 0001-02-01", axis)
    options = {"order": 3, "lam": 30, "transform": "sqrt", "limits": (None, 3)}
    fits = qt.trend_filter(Y, x=x[10:70], tau=TAUS, **options)
    loaded, y = reloaded(fits, path), np.linspace(0, 20, 90)
    assert repr(loaded) == repr(fits)
    for k in range(3):
        assert_array_equal(loaded.predict(x, k), fits.predict(x, k))
    assert_array_equal(loaded.cdf(y, x), fits.cdf(y, x))
    assert_array_equal(loaded.outliers(y=y, x=x), fits.outliers(y=y, x=x))
    pd.testing.assert_frame_equal(loaded.forecast(40), fits.forecast(40), check_exact=True)
    pd.testing.assert_frame_equal(loaded[0.1].segments(), fits[0.1].segments(), check_exact=True)
    text = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == text


def test_one_level_of_several_keeps_its_rank_beyond_the_data(path):
    x = np.tile([0.0, 1.0], 5)
    fit = qt.trend_filter(np.arange(10) * (1.1 - x), x=x, tau=TAUS, lam=1)[0.9]
    loaded = reloaded(fit, path)
    assert (type(loaded), loaded.tau) == (qt.TrendFit, 0.9)
    assert loaded.predict(9) == fit.predict(9) > fit.to_ppoly()(9)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([3.0], {"lam": 1}),
        (Y, {"lam": np.inf, "monotone": "decreasing", "curvature": "convex"}),
        (Y, {"bound": 0.5, "tau": [0.2, 0.8], "noncrossing": False}),
        (Y, {"order": 1, "lam": 0, "tau": [0.5]}),
        (Y, {"x": np.r_[0:30, 1e9 + np.arange(30)], "lam": 2}),
    ],
)
def test_odd_fits_survive(y, options, path):
    fit = qt.trend_filter(y, **options)
    loaded, x = reloaded(fit, path), options.get("x", STEPS - 9.5)
    assert repr(loaded) == repr(fit)
    assert_array_equal(loaded.predict(x), fit.predict(x))


def test_many_series_share_a_file(path):
    many = qt.trend_filter_many({"a": Y, ("b", 2): -Y, 7: Y[:9]}, lam=3)
    loaded = reloaded(many, path)
    assert {k: v.predict(4) for k, v in loaded.items()} == {
        k: v.predict(4) for k, v in many.items()
    }
    with pytest.raises(ValueError, match="needs the rows"):
        _ = loaded.fitted


def test_a_loaded_model_says_what_needs_the_rows_and_plots_without_them(path):
    fits = reloaded(qt.trend_filter(pd.Series(Y, name="cost"), tau=TAUS, lam=9), path)
    fit = fits[0.5]
    calls = fits.outliers, fit.interval, fit.changes, fit.changepoints
    for call in *calls, lambda: fits.fitted, lambda: fit.residuals:
        with pytest.raises(ValueError, match="needs the rows"):
            call()
    ax = fits.plot(Figure().add_subplot())
    assert (len(ax.lines), ax.get_ylabel()) == (3, "cost")


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    fit = qt.trend_filter(Y, lam=9)
    path.write_text("old")
    monkeypatch.setattr(Path, "replace", lambda *_: (path.parent / "no" / "room").touch())
    with pytest.raises(OSError, match=r"model\.json"):
        fit.save(path)
    monkeypatch.setattr("qtrend._core.saving.MOST_BYTES", 99)
    with pytest.raises(ValueError, match="larger lam"):
        fit.save(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "damaged or not a saved model"),
        (lambda text: "", "damaged or not a saved model"),
        (lambda text: "[" * 10**5, "damaged or not a saved model"),
        (lambda text: '{"tau": 0.5}', "is not a saved model"),
        (lambda text: text.replace('"version":1', '"version":2'), "format 2.*upgrade"),
        (lambda text: text.replace('"lam":9.0', '"lam":8.0'), "changed since it was saved"),
        (lambda text: text + " " * 10**6, "is over 1 MB"),
    ],
)
def test_a_bad_file_gets_a_clear_error(change, message, path, monkeypatch):
    monkeypatch.setattr("qtrend._core.saving.MOST_BYTES", 10**6)
    qt.trend_filter(Y, lam=9).save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=message):
        qt.load(path)


def test_a_reformatted_file_is_intact(path):
    fit = qt.trend_filter(pd.Series(Y, name="größe"), lam=9)
    fit.save(path)
    text = json.dumps(json.loads(path.read_bytes()), indent=2, sort_keys=True)
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert qt.load(path).predict(3.3) == fit.predict(3.3)


def test_files_of_format_1_still_load():
    """Every later release must pass this with the files as they are."""
    fits, x = qt.load(KEPT / "trend-1.json"), ["2024-03-12", "2024-04-01 12:00", "2024-03-24"]
    curves = [
        [3.646788590780207, 3.2448562174860043],
        [5.586157531167667, 4.447156956127985],
        [7.0, 6.204312417018012],
    ]
    assert_allclose(fits.predict(x), curves, rtol=1e-14)
    assert fits.cdf(3, x[0]) == pytest.approx(0.0013338748593948399, rel=1e-9)
    assert fits.outliers(y=[3, 30, 7], x=x).tolist() == [False, True, False]
    ahead = fits.forecast(2)
    assert str(ahead.index[1]) == "2024-04-28 00:00:00+02:00"
    assert_allclose(ahead.iloc[1], [2.0298897927836492, 1.4045127079462254], rtol=1e-14)

    cftime, many = pytest.importorskip("cftime"), qt.load(KEPT / "trends-1.json")
    x = {"numbers": 2**60 + 7, "durations": "7min", "calendar": cftime.Datetime360Day(2000, 3, 2)}
    assert [fit.predict(x[name]) for name, fit in many.items()] == [0.7230858817383246] * 3


def test_the_manual_s_recipe_reads_the_file():
    document, time = json.loads((KEPT / "trend-1.json").read_bytes()), "2024-04-01T10:00"
    elapsed = np.datetime64(time) - np.datetime64(document["axis"]["origin"])
    count, unit = document["axis"]["unit"].split()
    position, level = elapsed / np.timedelta64(int(count), unit), document["levels"][0]
    edge = np.searchsorted(level["edges"], position, "right") - 1
    terms = level["derivatives"][edge] * (position - level["edges"][edge]) ** np.arange(3)
    assert np.exp(terms @ [1, 1, 1 / 2]) == pytest.approx(4.447156956127985, rel=1e-12)


def places(value, place=()):
    """Every field, and the first item of every list."""
    yield place
    keys = value if isinstance(value, dict) else [0] if isinstance(value, list) and value else []
    for key in keys:
        yield from places(value[key], (*place, key))


@pytest.mark.parametrize("file", sorted(KEPT.glob("*.json")), ids=lambda file: file.stem)
def test_any_field_may_be_wrong(file, path):
    """Only a ValueError that names the file may come of it."""
    document = json.loads(file.read_bytes())
    del document["checksum"]
    refused = tried = 0
    for *route, key in list(places(document))[1:]:
        for wrong in None, "x", -1, 1e308, [], [[1]], {}, True:
            damaged = parent = copy.deepcopy(document)
            for step in route:
                parent = parent[step]
            parent[key], tried = wrong, tried + 1
            path.write_text(json.dumps(damaged))
            try:
                qt.load(path)
            except ValueError as error:
                refused += 1
                assert path.name in str(error)  # noqa: PT017
    assert refused > tried / 2
