"""Seasons and anomalies."""

import gzip
import json

import numpy as np
import pandas as pd
from measure import DATA, best_time, header, once, row, show
from scipy.signal import lfilter

import qtrend as qt

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "t(2)": lambda rng, n: rng.standard_t(2, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
}
NO_CYCLE = NOISES | {
    "exponential": lambda rng, n: rng.exponential(size=n),
    "AR(1), 0.8": lambda rng, n: lfilter([1], [1, -0.8], rng.normal(size=n)),
    "random walk": lambda rng, n: rng.normal(size=n).cumsum(),
}
TRENDS = {
    "wave": lambda t: 3 * np.sin(5 * t),
    "kink": lambda t: 8 * np.abs(t - 0.6),
    "S-curve": lambda t: 3 * np.tanh(8 * (t - 0.4)),
}


def robust_mstl(y, periods):
    from statsmodels.tsa.seasonal import MSTL

    return MSTL(y, periods=periods, stl_kwargs={"robust": True}).fit()


def days_and_weeks(count, per_day):
    day = np.arange(count) / per_day
    season = 3 * np.sin(2 * np.pi * day) + np.sin(4 * np.pi * day) - 2 * (day % 7 >= 5)
    return season - season.mean()


def taxi():
    return pd.read_csv(DATA / "nab_nyc_taxi.csv", index_col=0, parse_dates=True)["value"]


def trend_errors(largest):
    header("Noise", "Trend: qtrend", "robust MSTL", "Seasons: qtrend", "robust MSTL")
    count = 12 * 7 * 12
    season, t = days_and_weeks(count, 12), np.linspace(0, 1, count)
    for name, noise in NOISES.items():
        rng, errors = np.random.default_rng(0), []
        for trend in [each(t) for each in TRENDS.values()] * 2:
            y = trend + season + noise(rng, count)
            ours, theirs = qt.decompose(y, period=[12, 84]), robust_mstl(y, (12, 84))
            misses = [ours.trend - trend, theirs.trend - trend]
            misses += [ours.seasonal - season, theirs.seasonal.sum(axis=1) - season]
            errors.append(np.sqrt(np.mean(np.square(misses), axis=1)))
        row(name, *(f"{each:.3f}" for each in np.mean(errors, axis=0)))


def taxi_time(largest):
    if not (DATA / "nab_nyc_taxi.csv").exists():
        return
    y = taxi()
    header("Call", "Time", "Robust MSTL over it")
    theirs, _ = once(lambda: robust_mstl(y.to_numpy(float), (48, 336)))
    row("Robust `MSTL`", show(theirs), "")
    calls = {
        '`decompose(y, period=["1D", "7D"])`': lambda: qt.decompose(y, period=["1D", "7D"]),
        "`decompose(y)`": lambda: qt.decompose(y),
        "`anomalies(y)`": lambda: qt.anomalies(y),
    }
    for name, call in calls.items():
        seconds, _ = best_time(call)
        row(name, show(seconds), f"{theirs / seconds:.0f}")


def minute_time(largest):
    header("Rows", "Periods found", "Time", "Error of the fit")
    qt.decompose(days_and_weeks(1000, 24))
    for count in [each for each in (28 * 1440, 365 * 1440) if each <= largest]:
        x = pd.date_range("2024", periods=count, freq="min")
        truth = TRENDS["wave"](np.arange(count) / (365 * 1440)) + days_and_weeks(count, 1440)
        y = pd.Series(truth + np.random.default_rng(0).standard_t(3, count), x)
        seconds, fit = once(lambda y=y: qt.decompose(y))
        error = np.sqrt(np.mean((fit.fitted - truth) ** 2))
        row(f"{count:,}", fit.description, show(seconds), f"{error:.3f}")


def co2_growth(largest):
    if not (path := DATA / "as-saved" / "co2_mm_mlo.csv").exists():
        return
    table = pd.read_csv(path, comment="#")
    dates = pd.DatetimeIndex(pd.to_datetime(table[["year", "month"]].assign(day=1)))
    axes = {"Decimal years": table["decimal date"].to_numpy(), "Dates": dates}
    header("x", "Found", "Present growth, ppm a year", "Distance from NOAA's trend, ppm")
    for name, x in axes.items():
        fit = qt.decompose(table["average"], x=x)
        year = pd.Timedelta(days=365.2425) / fit.x_unit if fit.x_unit else 1
        distance = (fit.trend - table["deseasonalized"]).abs().mean()
        growth = year * fit.terms["trend"].predict(x[-1], derivative=1)
        row(name, fit.description, f"{growth:.2f}", f"{distance:.2f}")


def found_and_false(flags, windows):
    """False flags are one event while they are at most 12 rows apart."""
    is_labelled = np.zeros(len(flags), bool)
    for first, last in windows:
        is_labelled[first : last + 1] = True
    false = np.flatnonzero(flags & ~is_labelled)
    found = sum(flags[first : last + 1].any() for first, last in windows)
    return found, np.count_nonzero(np.diff(false, prepend=-99) > 12)


def labelled_anomalies(largest):
    if not (path := DATA / "yardsticks" / "anomalies.json.gz").exists():
        return
    series, scores = json.loads(gzip.decompress(path.read_bytes())), {}
    for name, each in series.items():
        x = pd.Timestamp(each["start"]) + pd.to_timedelta(np.cumsum(each["seconds"]), unit="s")
        scores[name] = qt.anomalies(each["y"], x=x).scores
    total = sum(len(each["windows"]) for each in series.values())
    header("`strictness`", f"Windows found, of {total}", "False events", "Taxi events found, of 5")
    for strictness in 0.7, 1, 1.5, 2:
        counts = {k: found_and_false(scores[k] > strictness, series[k]["windows"]) for k in series}
        found, false = np.sum(list(counts.values()), axis=0)
        row(strictness, found, false, counts["realKnownCause/nyc_taxi"][0])


def plain_noise(largest):
    counts = 50, 500, 5000
    header("Noise", "Series with a period", *(f"Events in {each:,} rows" for each in counts))
    for name, noise in NO_CYCLE.items():
        rng = np.random.default_rng(0)
        results = [[qt.anomalies(noise(rng, count)) for _ in range(20)] for count in counts]
        periods = sum(bool(each.periods) for some in results for each in some)
        events = (np.mean([len(each.events()) for each in some]) for some in results)
        row(name, f"{periods} of 60", *(f"{each:.2f}" for each in events))


SECTIONS = [trend_errors, taxi_time, minute_time, co2_growth, labelled_anomalies, plain_noise]
