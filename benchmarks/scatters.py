"""The default's held-out loss on real scatters, over that of the best fixed lam."""

import numpy as np
import pandas as pd
from measure import DATA, header, row
from scipy import stats

import qtrend as qt

TAUS, FOLDS = (0.1, 0.5, 0.9), 5


def ratio(x, y, tau):
    step = np.median(np.diff(np.unique(x)))
    lams = np.geomspace(len(x) * np.ptp(x) / 4, step / 20, 24)
    losses = np.zeros(1 + len(lams))
    for fold in range(FOLDS):
        test = np.arange(len(x)) % FOLDS == fold
        train = {"y": y[~test], "x": x[~test], "tau": tau}
        at = np.clip(x[test], x[~test].min(), x[~test].max())
        fits = qt.trend_filter(**train), *qt.trend_path(**train, lams=lams)
        errors = np.array([y[test] - fit.predict(at) for fit in fits])
        losses += np.maximum(tau * errors, (tau - 1) * errors).sum(axis=1)
    return losses[0] / losses[1:].min()


def held_out(_largest):
    if not (path := DATA / "yardsticks" / "scatter.csv.gz").exists():
        return
    sets = [(each.x.to_numpy(), each.y.to_numpy()) for _, each in pd.read_csv(path).groupby("set")]
    ratios = np.array([[ratio(x, y, tau) for tau in TAUS] for x, y in sets])
    is_grouped = np.array([2 * len(np.unique(x)) <= len(x) for x, _ in sets])
    groups = {
        **{f"τ = {tau}": ratios[:, k] for k, tau in enumerate(TAUS)},
        "Two or more rows for each x": ratios[is_grouped].ravel(),
        "Fewer": ratios[~is_grouped].ravel(),
        "**All**": ratios.ravel(),
    }
    header("Cases", "Number", "Geometric mean", "Above 1.25", "Worst")
    for label, each in groups.items():
        mean, above = stats.gmean(each), np.mean(each > 1.25)
        row(label, len(each), f"{mean:.3f}", f"{above:.1%}", f"{each.max():.2f}")


SECTIONS = (held_out,)
