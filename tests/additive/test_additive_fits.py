"""What `additive` reads, chooses and returns, in Python and at the command line."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import qtrend as qt

OPTIONS = {"linear": ["dose"], "periodic": {"hour": 24}}
SAVED = Path(__file__).parents[1] / "saved" / "additive-1.json"


@pytest.fixture
def data(rng):
    n = 400
    X = pd.DataFrame({"age": rng.random(n), "hour": rng.integers(0, 99, n)}, np.arange(n) + 7)
    X["site"], X["dose"] = rng.choice(["north", "$south$", "west"], n), rng.normal(size=n)
    X["sex"], X["day"] = rng.random(n) < 0.5, pd.date_range("2024-01-01", periods=n)
    truth = np.sin(6 * X.age) + np.cos(X.hour * np.pi / 12) + (X.site == "west") + 2 * X.dose
    return X, (truth + 0.2 * rng.standard_t(2, n)).rename("y"), truth


def test_every_kind_of_term_is_recovered(data):
    X, y, truth = data
    fit = qt.additive(X, y, **OPTIONS)
    kinds = ["smooth", "periodic", "categorical", "linear", "linear", "smooth"]
    assert [term.kind for term in fit.terms.values()] == kinds
    assert (fit.fitted - truth).abs().mean() < 0.08
    expected = {"site[north]": 0, "site[west]": 1, "dose": 2, "sex": 0}
    assert fit.coef.to_dict() == pytest.approx(expected, abs=0.1)
    assert len(fit.terms["day"].knots) == 0
    parts = pd.DataFrame({name: term.fitted for name, term in fit.terms.items()})
    assert parts.mean().abs().max() < 1e-12
    assert (parts.sum(axis=1) + fit.intercept - fit.fitted).abs().max() < 1e-12
    pd.testing.assert_series_equal(fit.predict(X.iloc[:, ::-1]), fit.fitted, check_names=False)
    assert qt.additive(X, y, lam=fit.lam, **OPTIONS).objective == fit.objective


def test_one_polyline_is_solved_as_a_trend(rng):
    x, y = rng.random(300), rng.standard_t(3, 300)
    fit, trend = qt.additive(x[:, None], y, lam=0.3), qt.trend_filter(y, x=x, lam=0.3)
    assert fit.objective == pytest.approx(trend.objective, rel=1e-9)
    assert fit.solver == trend.solver == "simplex"


def test_terms_beyond_the_data(data):
    X, y, _ = data
    terms = qt.additive(X, y, **OPTIONS).terms
    assert terms["age"].predict(9) == terms["age"].predict(X.age.max())
    assert terms["age"].predict(9, derivative=1) == 0
    assert terms["age"].predict(0.52, derivative=1) == pytest.approx(-6, abs=1.5)
    assert terms["hour"].predict([-22.5, 241.5]) == pytest.approx(terms["hour"].predict(1.5))
    assert terms["dose"].predict(100) > 150


def test_order_of_rows_and_repeats_change_nothing(data, rng):
    X, y, _ = data
    counts = rng.integers(1, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    weighted = qt.additive(X, y, weights=counts, **OPTIONS)
    repeated = qt.additive(X.iloc[rows], y.iloc[rows], **OPTIONS)
    assert np.array_equal(weighted.predict(X), repeated.predict(X))


def test_the_choice_follows_the_units(data):
    X, y, _ = data
    fit = qt.additive(X[["age", "dose"]], y)
    other = qt.additive(X[["age", "dose"]] * 1e6 + 5, y * 1e-9)
    assert other.lam["age"] == pytest.approx(1e6 * fit.lam["age"])
    assert other.objective == pytest.approx(1e-9 * fit.objective)


def test_duplicate_constant_and_collinear_columns(data):
    X, y, _ = data
    options = OPTIONS | {"lam": 0.1}
    more = X.assign(twin=X.age, one=1.0, place=X.site, other=~X.sex)
    best = qt.additive(X.drop(columns="day"), y, **options).objective
    assert qt.additive(more.drop(columns="day"), y, **options).objective == pytest.approx(best)
    assert qt.additive(more, y, **OPTIONS).residuals.abs().median() < 0.2
    assert (qt.additive(X, np.full(len(y), 3.0)).fitted == 3).all()


def test_rows_left_out_are_predicted_if_they_can_be(data):
    X, y, _ = data
    y.iloc[:3], X.iloc[0, 0], X.iloc[1, 2] = np.nan, np.nan, "east"
    fit = qt.additive(X, y, **OPTIONS)
    assert fit.fitted.isna().tolist()[:4] == [True, True, False, False]
    assert fit.objective == pytest.approx(qt.additive(X[3:], y[3:], **OPTIONS).objective)


def test_tables_of_every_kind_agree(data):
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    X, y = data[0].reset_index(drop=True), data[1].to_numpy()
    X["day"] = X.day.dt.tz_localize("Asia/Tokyo")
    fit = qt.additive(X, y, lam=1.0)
    same = [X.convert_dtypes(), X.astype({"site": "category"}), X.to_dict("list"), X.to_numpy()]
    for each in *same, polars.from_pandas(X), arrow.table(X), X.to_numpy().tolist():
        assert qt.additive(each, y, lam=1.0).objective == pytest.approx(fit.objective)
        assert np.asarray(fit.predict(each)) == pytest.approx(fit.fitted)


def test_levels_never_cross_and_counts_stay_positive(data, rng):
    X, _, truth = data
    counts = rng.poisson(np.exp(truth / 3))
    fits = qt.additive(X, counts, tau=[0.9, 0.45, 0.5], transform="log1p", **OPTIONS)
    assert (np.diff(fits.fitted[:, [1, 2, 0]]) >= 0).all()
    assert fits.fitted.min() >= 0
    assert np.array_equal(fits.predict(X), fits.fitted)
    alone = qt.additive(X, np.log1p(counts), tau=0.9, **OPTIONS)
    assert fits[0.9].objective == alone.objective
    assert fits.lam["age"][0] == alone.lam["age"]
    assert fits.coef.shape == (4, 3)


def test_the_choice_resolves_many_features_and_ignores_noise(rng):
    X = rng.random((5000, 2))
    truth = np.sin(150 * X[:, 0])
    fit = qt.additive(X, truth + 0.3 * rng.standard_cauchy(5000))
    assert np.abs(fit.fitted - truth).mean() < 0.11
    assert fit.terms[1].fitted.std() < 0.02


@pytest.mark.parametrize("n", [3, 8, 20])
def test_the_choice_does_not_interpolate_a_few_rows(rng, n):
    X, y = rng.random((n, 3)), rng.normal(size=n)
    assert min(qt.additive(X, y).lam.values()) > 0.2 / n


def test_a_monotone_term_with_a_twin_stays_small(rng):
    x = rng.random(110)
    X, y = np.c_[x, -2 * x], rng.normal(size=110)
    fit = qt.additive(X, y, tau=0.97, order=3, linear=[0], monotone={0: "decreasing"}, lam=0.01)
    assert fit.objective == pytest.approx(
        qt.additive(x, y, tau=0.97, order=3, lam=0.01 / 4).objective
    )
    assert abs(fit.coef[0]) < 1e5


def test_intervals_and_pictures(data):
    X, y, _ = data
    fit = qt.additive(X[["age", "site", "dose"]], y, linear="dose")
    lower, upper = fit.terms["age"].interval()
    assert lower.index.equals(y.index)
    assert (lower < upper).all()
    assert fit.summary().loc["dose", "lower"] < 2 < fit.summary().loc["dose", "upper"]
    axes = fit.plot(interval=True)
    axes[0].figure.canvas.draw()
    assert [ax.get_xlabel() for ax in axes] == ["age", "site", "dose"]
    assert not axes[1].get_xticklabels()[0].get_parse_math()
    plt.close("all")


def test_saved_models_predict_the_same(data, tmp_path):
    X, y, _ = data
    fits = qt.additive(X, np.exp(y.clip(-9, 9)), tau=[0.9, 0.1], transform="log", **OPTIONS)
    fits.save(tmp_path / "model.json")
    loaded = qt.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.predict(X), fits.predict(X), check_exact=True)
    assert loaded.cdf(y.abs(), X).equals(fits.cdf(y.abs(), X))
    assert repr(loaded) == repr(fits)
    with pytest.raises(ValueError, match="needs the rows"):
        _ = loaded.fitted


def test_a_file_of_the_first_format_still_predicts():
    """It is of y = |x - 3| + 2·(arm is b) + the distance of the hour from 0, round 4."""
    new = {"x": [0.5, 3, 99], "arm": ["a", "b", "a"], "hour": [0, 5.5, -1]}
    assert qt.load(SAVED).predict(new) == pytest.approx([2.5, 3.5, 4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": {"agee": 1}}, "lam names 'agee'"),
        ({"lam": [1, 2]}, "mapping by column"),
        ({"lam": "cv"}, "give 'auto'"),
        ({"lam": {"age": -1}}, "0 or more"),
        ({"order": 4}, "from 1 to 3"),
        ({"linear": ["nope"]}, "linear names 'nope'"),
        ({"periodic": 24}, "periods by column"),
        ({"periodic": {"site": 2}}, "no period"),
        ({"periodic": {"hour": 0}}, "above 0"),
        ({"periodic": {"hour": 24}, "monotone": {"hour": "increasing"}}, "is periodic"),
        ({"monotone": {"site": "increasing"}}, "is categorical"),
        ({"monotone": "up"}, "'increasing' or"),
        ({"transform": "log"}, "above 0"),
        ({"weights": [1, 2]}, "weights has 2 values"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        qt.additive(*data[:2], **options)


def test_bad_tables_are_named(data, rng):
    X, y, _ = data
    fit = qt.additive(X, y, lam=5.0)
    for call in fit.predict, lambda new: qt.additive(new, y):
        with pytest.raises(ValueError, match="column 'age' of X is missing at position 2"):
            call(X.assign(age=X.age.where(X.index != 9)))
        with pytest.raises(ValueError, match=r"column 'age' of X.* inf"):
            call(X.assign(age=np.inf))
    with pytest.raises(ValueError, match=r"'east'.*not fitted.*'north'"):
        fit.predict(X.assign(site="east"))
    with pytest.raises(ValueError, match="no column 'age'"):
        fit.predict(X.drop(columns="age"))
    with pytest.raises(ValueError, match="different indexes"):
        qt.additive(X, y[::-1])
    with pytest.raises(ValueError, match="399 rows"):
        qt.additive(X[1:], y)
    with pytest.raises(ValueError, match="too many to solve together"):
        qt.additive(rng.random((6000, 2)), rng.random(6000), lam=0)


def test_the_command_gives_the_same_fit(data, command, tmp_path):
    X, y, _ = data
    X.assign(y=y, note=[f"row {k}" for k in y.index]).to_csv(source := tmp_path / "in.csv")
    flags = "--y y --linear dose --periodic hour=24 --tau 0.9,0.1 --lam 5 --lam age=0.1,0.2"
    outputs = {"--terms": "terms.csv", "--plot": "plot.png", "--save": "model.json"}
    paths = [each for flag, name in outputs.items() for each in (flag, tmp_path / name)]
    done = command(source, *flags.split(), *paths, name="additive")
    assert done.status == 0, done.err
    assert "'column_1', 'note'" in done.err
    lam = {"hour": 5, "day": 5, "age": [0.1, 0.2]}
    fits = qt.additive(X, y, tau=[0.9, 0.1], lam=lam, **OPTIONS)
    assert done.table[["y_q0.9", "y_q0.1"]].to_numpy() == pytest.approx(fits.fitted, abs=1e-6)
    age = pd.read_csv(tmp_path / "terms.csv").query("term == 'age'")
    effects = fits[0.1].terms["age"].predict(age.x.astype(float))
    assert age["effect_q0.1"].to_numpy() == pytest.approx(effects, abs=1e-6)
    assert (tmp_path / "plot.png").stat().st_size > 10_000
    again = command(tmp_path / "model.json", source, name="predict")
    assert again.table["y_q0.9"].equals(done.table["y_q0.9"])


def test_the_command_with_gaps_and_errors(data, command, tmp_path):
    X, y, _ = data
    X.iloc[3, 2] = None
    X.assign(y=y)[:150].to_csv(source := tmp_path / "in.csv", index=False)
    flags = [source, "--y", "y", "--x", "site,dose", "--linear", "dose"]
    assert "line 5" in command(*flags, name="additive").err
    assert "hour=24" in command(*flags, "--periodic", "24", name="additive").err
    outputs = "--summary", tmp_path / "s.csv", "--terms", tmp_path / "t.csv", "--interval"
    done = command(*flags, "--drop-incomplete", *outputs, "-o", tmp_path / "o.csv", name="additive")
    assert "150 rows (1 left out)" in done.err
    summary, terms = pd.read_csv(tmp_path / "s.csv"), pd.read_csv(tmp_path / "t.csv")
    assert summary.term.tolist() == ["site[north]", "site[west]", "dose"]
    assert (terms["effect_q0.5_lower"] <= terms["effect_q0.5_upper"]).all()


@pytest.mark.parametrize(("tau", "quantile"), [(0.5, 0.0), (0.9, 1.28)])
def test_a_term_in_time_does_not_follow_correlated_noise(rng, tau, quantile):
    time, x = np.arange(3000), rng.random(3000)
    truth = 1.5 * np.sin(time / 430) + np.cos(5 * x)
    y = truth + lfilter([0.6], [1, -0.8], rng.normal(size=3000))
    rows = rng.permutation(3000)
    fit = qt.additive({"time": time[rows], "x": x[rows]}, y[rows], tau=tau)
    assert len(fit.terms["time"].knots) < 30
    assert np.mean((fit.fitted - truth[rows] - quantile) ** 2) < 0.15  # The noise's variance is 1.


def test_a_fast_wave_is_not_taken_for_correlated_noise(rng):
    time, x = np.arange(3000), rng.random(3000)
    truth = np.sin(time / 10) + x
    fit = qt.additive(np.c_[time, x], truth + 0.3 * rng.normal(size=3000))
    assert np.mean((fit.fitted - truth) ** 2) < 0.03


@pytest.mark.parametrize("order", [2, 3])
def test_no_term_reaches_for_a_fill_value(rng, order):
    x = np.sort(rng.lognormal(0, 1, 300))
    truth = np.sin(3 * np.log(x))
    y = truth + 1e-3 * rng.normal(size=300)
    y[[40, 290]] = 9.97e36, -1e15
    fit = qt.additive(x, y, order=order)
    assert np.abs(fit.fitted).max() < 3
    assert np.median(np.abs(fit.fitted - truth)) < 0.05
