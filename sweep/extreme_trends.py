"""Tiny trends at the limits of double precision, against rational arithmetic."""

import numpy as np
from extremes import assert_exact, draw

import qtrend as qt


def check(rng):
    problem, form = draw(rng)
    try:
        assert_exact(problem, form)
    except qt.ConvergenceError:
        steps = np.diff(np.unique(problem["x"]))
        if problem["order"] < 3 or steps.max() < 1e5 * steps.min():
            raise
        return "refused: order 3 or 4, with steps in x that span over five decades"
