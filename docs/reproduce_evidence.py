"""The side experiments that reproduce.md cites. They read the cache of a full run.

python docs/reproduce_evidence.py reproduction
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import qtrend as qt
from qtrend.reproduce import Settings, methods, rates, tables
from qtrend.reproduce.cache import Cache

FULL = Settings()


def draws(scenario, n):
    return [
        qt.datasets.scenario(scenario, n, rng=FULL.rng(0, scenario, n, replicate))
        for replicate in range(FULL.replicates)
    ]


def tf2_on_a_grid_n_times_higher():
    for scenario in range(1, 6):
        for n in FULL.sizes:
            lams = n * methods.grid("TF2", 36)
            errors = [
                [np.mean((fit - truth) ** 2) for fit in methods.curves("TF2", y, 0.5, lams)]
                for y, truth in draws(scenario, n)
            ]
            print(f"TF2, scenario {scenario}, n {n}: {10 * np.mean(errors, axis=0).min():.3g}")


def qsreg_lam_that_gives_the_printed_error(cache):
    lams = methods.grid("QS", FULL.lams)
    for scenario in 1, 3:
        for n in 10_000, 5000:
            cell = tables.Cell("QS", scenario, 0.5, n)
            errors = cache.load(cell)[0]
            printed = tables.summarise({cell: errors}).printed[0]
            lam = lams[10 * errors[:, :, 0].mean(axis=0) <= printed].max()
            rounding = 1e-5 * np.median([y.std() for y, _ in draws(scenario, n)])
            print(f"QS, scenario {scenario}, n {n}: {2 * rounding * lam / n**4:.2g}")


def tf1_under_other_seeds():
    for scenario in 3, 4:
        for n in FULL.sizes:
            cell, found = tables.Cell("TF1", scenario, 0.5, n), []
            for settings in (Settings(seed=seed, lams=20) for seed in range(1, 11)):
                errors = np.array([cell.errors(settings, k) for k in range(FULL.replicates)])
                found.append(tables.summarise({cell: errors}).error)
            largest = max(np.abs(y - truth).max() for y, truth in draws(scenario, n))
            ranges = pd.DataFrame(found).agg(["min", "max"]).T.round(3).to_numpy().tolist()
            print(f"TF1, scenario {scenario}, n {n}: {ranges}; seed 0's outlier {largest:.0f}")


def least_huber_error_of_a_mean_filter():
    means = np.abs(np.random.default_rng(0).standard_cauchy((100_000, FULL.replicates)))
    floors = 10 * np.where(means < 0.5, means**2, means - 0.25).mean(axis=1)
    print(f"Floor: median {np.median(floors):.0f}, under 9.41 in {np.mean(floors < 9.41):.3%}")


def lasso_slope_in_squared_error():
    rate = rates.Rate(6, 1)
    sizes, errors = rate.sizes(FULL), np.empty((FULL.replicates, FULL.rate_sizes, 1))
    for replicate, k in np.ndindex(errors.shape[:2]):
        truth, (fit,) = rate.fit(FULL, sizes[k], replicate)
        errors[replicate, k] = np.mean((fit - truth) ** 2)
    print(*rates.summarise({rate: errors}, FULL), sep="\n")


if __name__ == "__main__":
    tf2_on_a_grid_n_times_higher()
    qsreg_lam_that_gives_the_printed_error(Cache(Path(sys.argv[1]) / "cache", FULL))
    tf1_under_other_seeds()
    least_huber_error_of_a_mean_filter()
    lasso_slope_in_squared_error()
