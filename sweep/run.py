"""Seeded hard problems for every estimator, each checked against an independent oracle.

Each other module here has `check(rng)`, which draws one problem and raises if its answer is wrong.
It may return a remark, such as a refusal under a documented limit; remarks are counted.
"""

import argparse
import faulthandler
import sys
import time
import traceback
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
FAMILIES = sorted({path.stem for path in HERE.glob("*.py")} - {"run"})
HANG_SECONDS = 300


def sweep(family, seeds):
    check, failures, start = import_module(family).check, 0, time.perf_counter()
    remarks = Counter()
    for seed in seeds:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            with warnings.catch_warnings(action="error"):
                remarks[check(np.random.default_rng(seed))] += 1
        except Exception as error:
            failures += 1
            print(f"{family}, seed {seed}: {error!r:.300}", flush=True)
            if len(seeds) == 1:
                traceback.print_exc()
    faulthandler.cancel_dump_traceback_later()
    seconds = time.perf_counter() - start
    print(f"{family}: {failures} of {len(seeds):,} failed, in {seconds:.0f} s", flush=True)
    for remark, count in remarks.items():
        if remark:
            print(f"  {count} {remark}")
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of: {', '.join(FAMILIES)}")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=3000, help="problems in each family")
    arguments = parser.parse_args()
    sys.path.append(str(HERE.parent / "tests" / "support"))  # The oracles.
    seeds = range(arguments.first, arguments.first + arguments.count)
    sys.exit(sum(sweep(family, seeds) for family in arguments.families or FAMILIES) > 0)
