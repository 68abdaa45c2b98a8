"""The certificate must catch a solver that is wrong."""

from dataclasses import replace

import numpy as np
import pytest
from problems import usual_lam, wave

import qtrend as qt
from qtrend._problems import chain
from qtrend._solvers.chain import polyline
from qtrend._solvers.chain.reduced import Reduced


def shifted(pair):
    (spline,) = pair.splines
    states = spline.states + np.eye(1, spline.order) * 1e-3
    return replace(pair, splines=[replace(spline, states=states)])


def torn(pair):
    (spline,) = pair.splines
    return replace(pair, splines=[replace(spline, jumps=0.999 * spline.jumps)])


def unbalanced(pair):
    return replace(pair, group_duals=[np.clip(1.001 * pair.group_duals[0], -0.5, 0.5)])


def for_a_larger_lam(pair):
    return replace(pair, lams=0.999 * pair.lams)


@pytest.mark.parametrize("n", [300, 5000])
@pytest.mark.parametrize("spoil", [shifted, torn, unbalanced, for_a_larger_lam])
def test_a_spoilt_solution_is_refused(monkeypatch, spoil, n):
    honest = Reduced.solve_exactly
    monkeypatch.setattr(Reduced, "solve_exactly", lambda *given: spoil(honest(*given)))
    with pytest.raises(qt.ConvergenceError, match="duality gap"):
        qt.trend_filter(wave(n), order=3, lam=usual_lam(n, 3))


@pytest.mark.parametrize("spoil", [shifted, torn, unbalanced, for_a_larger_lam])
def test_a_spoilt_polyline_is_solved_again_by_the_other_method(monkeypatch, spoil):
    right, honest = qt.trend_filter(wave(300), lam=10), polyline.Candidate
    monkeypatch.setattr(polyline, "Candidate", lambda *given: spoil(honest(*given)))
    assert qt.trend_filter(wave(300), lam=10).objective == pytest.approx(right.objective, rel=1e-9)
    monkeypatch.setattr(Reduced, "solve_exactly", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        qt.trend_filter(wave(300), lam=10)


def test_spoilt_steps_are_refused(monkeypatch):
    honest = chain.fit_steps
    monkeypatch.setattr(chain, "fit_steps", lambda *given: honest(*given[:4], 4.0, 4.0))
    with pytest.raises(qt.ConvergenceError, match="duality gap"):
        qt.trend_filter(wave(300), order=1, lam=3.0)
