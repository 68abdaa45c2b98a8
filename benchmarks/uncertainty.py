"""How often intervals and forecast bands hold the truth, and what they cost."""

import gzip
import json
import shutil
import subprocess
import tempfile
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import SEED, UNSEEN_SIGNALS
from measure import DATA, ROOT, best_time, header, row, show
from scipy import stats
from scipy.signal import lfilter

import qtrend as qt

# As in accuracy.py, none of these signals or noises was used to design the intervals.
NOISES = {0.1: stats.logistic(0, 0.5), 0.5: stats.laplace(0, 0.7), 0.9: stats.gumbel_r(0, 0.6)}
MEMORIES = 0.0, 0.6
BAND = np.array([0.05, 0.5, 0.95])
LEADS = np.array([1, 60])
SERIES = {
    "Latency": (DATA / "nab_ec2_request_latency.csv", None, 0),
    "Sensor": (ROOT / "examples" / "sensor.csv", None, 0),
    "Melbourne": (DATA / "melbourne_max_temp.csv", "year", 365),
    "Taxi": (DATA / "nab_nyc_taxi.csv", "7D", 336),
}


def noise(rng, tau, memory, n):
    """Its tau quantile is 0, and its dependence that of a Gaussian AR(1)."""
    normal = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n + 200))[200:]
    return NOISES[tau].ppf(stats.norm.cdf(normal)) - NOISES[tau].ppf(tau)


def draws(name, tau, memory, n, count):
    # At t = 1 the sawtooth drops for the last row alone, which no data could show.
    truth = UNSEEN_SIGNALS[name]((np.arange(n) + 0.5) / n)
    rng = np.random.default_rng([SEED, list(UNSEEN_SIGNALS).index(name), round(10 * tau)])
    return [(truth + noise(rng, tau, memory, n), truth) for _ in range(count)]


def holds(ends, truth):
    return (ends[0] <= truth) & (truth <= ends[1])


def scores(results):
    """From each draw's truth, fit, pointwise interval and simultaneous band."""
    truth, fitted, ends, band = (np.stack(each, -2) for each in zip(*results, strict=True))
    width = np.mean(ends[1] - ends[0]) / (3.92 * np.sqrt(np.mean((fitted - truth) ** 2)))
    return holds(ends, truth).mean(), width, holds(band, truth).all(1).mean()


def coverage_table(corner, cases):
    """`cases` maps a label to a function from the memory to the results that `scores` takes."""
    names = "Coverage", "Width", "Whole curve"
    header(corner, *(f"{name}, φ = {memory}" for memory in MEMORIES for name in names))
    table, forms = [], ("{:.1%}", "{:.2f}", "{:.0%}") * 2
    for label, case in cases.items():
        table.append(np.ravel([scores(case(memory)) for memory in MEMORIES]))
        row(label, *map(str.format, forms, table[-1]))
    row("**Mean**", *(f"**{each}**" for each in map(str.format, forms, np.mean(table, 0))))


def trends(_largest):
    def case(name, tau):
        def results(memory):
            for y, truth in draws(name, tau, memory, 1000, 25):
                fit = qt.trend_filter(y, tau=tau)
                yield truth, fit.fitted, fit.interval(), fit.interval(simultaneous=True)

        return results

    cases = product(UNSEEN_SIGNALS, NOISES)
    coverage_table("Signal", {f"{name}, τ = {tau}": case(name, tau) for name, tau in cases})


def terms(_largest):
    n, tau = 1000, 0.5
    time, growth = np.arange(n), UNSEEN_SIGNALS["growth"]

    def result(term, x, truth):
        return truth, term.predict(x), term.interval(), term.interval(simultaneous=True)

    @cache
    def fits(memory):
        rng, found = np.random.default_rng(SEED), []
        for _ in range(10):
            x = rng.random(n)
            trend, effect = growth(time / n), UNSEEN_SIGNALS["three bumps"](x)
            season = np.exp(np.sin(time * np.pi / 12))
            season, effect = season - season.mean(), effect - effect.mean()
            y = trend + season + effect + noise(rng, tau, memory, n)
            fit = qt.decompose(y, period=24, covariates=pd.DataFrame({"x": x}), tau=tau)
            truths = {"trend": (time, trend), 24: (time, season), "x": (x, effect)}
            found.append([result(fit.terms[name], *each) for name, each in truths.items()])
        return found

    labels = "Trend (growth)", "Season of 24", "Covariate (three bumps)"
    cases = {name: lambda m, k=k: [each[k] for each in fits(m)] for k, name in enumerate(labels)}
    coverage_table("Term", cases)


def peers(_largest):
    probe = ["Rscript", "-e", "library(qgam); library(quantreg)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return
    n, names = 300, ("qtrend", "qgam", "rqss")
    header("Noise", *(f"{name}: {what}" for name in names for what in ("coverage", "width")))
    for memory in MEMORIES:
        cases = product(UNSEEN_SIGNALS, NOISES)
        data = [(tau, *each) for name, tau in cases for each in draws(name, tau, memory, n, 2)]
        taus, series, truth = map(np.array, zip(*data, strict=True))
        with tempfile.TemporaryDirectory() as folder:
            given, found = Path(folder, "in"), Path(folder, "out")
            series.tofile(given)
            arguments = Path(__file__).with_name("intervals.R"), given, found, n, *taus
            subprocess.run(["Rscript", *map(str, arguments)], capture_output=True, check=True)
            theirs = np.fromfile(found).reshape(-1, 2, 2, n).transpose(1, 2, 0, 3)
        ours = np.stack([qt.trend_filter(y, tau=tau).interval() for tau, y, _ in data], 1)
        cells = [
            (holds(ends, truth).mean(), np.mean(ends[1] - ends[0])) for ends in (ours, *theirs)
        ]
        row(f"φ = {memory}", *(f"{share:.0%} | {width:.2f}" for share, width in cells))


def cost(largest):
    header("n", "Order", "Interval", "In default fits", "In fits at a given lam", "Forecast")
    for n, order in [(1000, 2), (10_000, 1), (10_000, 2), (10_000, 3), (100_000, 2)]:
        if n > largest:
            continue
        y = draws("growth", 0.5, 0.0, n, 1)[0][0]
        default, fit = best_time(lambda y=y, r=order: qt.trend_filter(y, order=r))

        def fixed(y=y, order=order, lam=fit.lam):
            return qt.trend_filter(y, order=order, lam=lam)

        single, interval = best_time(fixed)[0], best_time(fit.interval)[0]
        forecast = best_time(lambda fixed=fixed: fixed().forecast(60))[0] - single
        ratios = (f"{interval / each:.0f}" for each in (default, single))
        row(f"{n:,}", order, show(interval), *ratios, show(forecast))


def naive(y, season):
    """The last value, or the one a season before, with the quantiles of its own past errors."""
    backs = [season or lead for lead in LEADS]
    return np.array(
        [
            y[len(y) - 1 + lead - back] + np.quantile(y[back:] - y[:-back], BAND)
            for lead, back in zip(LEADS, backs, strict=True)
        ]
    )


def forecast_row(label, y, fit, season, count):
    # The stride is odd, so that the origins do not keep to one time of day.
    stride = (len(y) // 2 - LEADS[-1]) // count | 1
    origins, values = len(y) - LEADS[-1] - stride * np.arange(count), y.to_numpy(float)
    truth = values[origins[:, None] - 1 + LEADS][..., None]
    ours = np.array([fit(y.iloc[:at]).forecast(LEADS[-1]).to_numpy()[LEADS - 1] for at in origins])
    rivals = [np.array([naive(values[:at], each) for at in origins]) for each in {0, season}]
    losses = [((truth - q) * (BAND - (truth < q))).sum((0, 2)) for q in (ours, *rivals)]
    covered = holds((ours[..., 0], ours[..., 2]), truth[..., 0]).mean(0)
    ratios = losses[0] / np.min(losses[1:], 0)
    row(label, *(f"{each:.0%}" for each in covered), *(f"{each:.2f}" for each in ratios))


def forecasts(_largest):
    header("Series", *(f"{what}, step {lead}" for what in ("Coverage", "Loss") for lead in LEADS))
    for label, (path, period, season) in SERIES.items():
        if not path.exists():
            continue
        y = pd.read_csv(path, index_col=0, parse_dates=True).iloc[:, 0]
        # A trend's forecast does not depend on lam, so the quickest fit serves.
        forecast_row(label, y, lambda y: qt.trend_filter(y, tau=BAND, order=1, lam=10), 0, 150)
        if period:

            def fit(y, period=period):
                return qt.decompose(y, period=period, tau=BAND)

            forecast_row(f"{label}, decomposed", y, fit, season, 75)


def far_ahead(_largest):
    if not (path := DATA / "yardsticks" / "changes.json.gz").exists():
        return
    series = [np.array(each["y"], float) for each in json.load(gzip.open(path)).values()]  # noqa: SIM115
    header("Rows", "Stretches", "Step 1", "A quarter", "Half", "The length", "Twice")
    for n in 16, 32, 64, 128:
        leads, covered = np.array([1, n // 4, n // 2, n, 2 * n]), []
        for y in series:
            for start in range(0, len(y) - 3 * n + 1, max(n, len(y) // 12)):
                fits = qt.trend_filter(y[start : start + n], tau=BAND, order=1, lam=10)
                ends = fits.forecast(2 * n).to_numpy()[leads - 1].T[[0, 2]]
                covered.append(holds(ends, y[start + n - 1 + leads]))
        row(n, len(covered), *(f"{each:.0%}" for each in np.mean(covered, 0)))


SECTIONS = trends, terms, peers, cost, forecasts, far_ahead
